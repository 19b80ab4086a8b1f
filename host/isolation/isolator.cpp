#include "isolation/isolator.hpp"

#include "core/log.hpp"
#include "core/router.hpp"
#include "isolation/crash_report.hpp"
#include "isolation/proxy.hpp"
#include "loader/loader.hpp"
#include "schema/words.hpp"

namespace molt::host {

/// One generation's processes, one after another. A process is started when an instance needs it, and dismissed when
/// neither an instance nor this keeps it.
class Isolator::OfGeneration final : public Isolation {
 public:
  OfGeneration(Isolator& isolator, const Build& build)
      : build_(build), shared_(std::make_shared<Shared>(isolator, build)) {}
  OfGeneration(const OfGeneration&) = delete;
  OfGeneration& operator=(const OfGeneration&) = delete;
  ~OfGeneration() override {
    let_go();
    set_trial(nullptr);
  }

  [[nodiscard]] const molt_module& code() const noexcept override { return Proxy::table(build_.file->takes_signals); }
  void* create() override { return new Proxy(process()); }
  [[nodiscard]] std::optional<Loss> loss_of(void* object) const override { return static_cast<Proxy*>(object)->loss(); }
  std::optional<Loss> release(void* object) override {
    return std::unique_ptr<Proxy>(static_cast<Proxy*>(object))->release();
  }
  bool admit(Runnable& service) override { return shared_->admission().admit(service); }
  [[nodiscard]] Nanos restart_at() const noexcept override { return shared_->restart_at; }

  [[nodiscard]] std::shared_ptr<Trial> trial() const override {
    const std::lock_guard guard(shared_->mutex);
    return shared_->trial;
  }
  void set_trial(std::shared_ptr<Trial> trial) override {
    const std::lock_guard guard(shared_->mutex);
    shared_->trial.swap(trial);
  }

  [[nodiscard]] int pid() const override {
    const std::shared_ptr<Process> running = current();
    return running ? running->keeper().pid() : 0;
  }
  void let_go() override {
    const std::lock_guard guard(shared_->mutex);
    shared_->kept.reset();
  }
  void kill(const std::string& cause) override {
    if (const std::shared_ptr<Process> running = current()) running->kill(cause);
  }

 private:
  /// What a process may need after its generation has gone.
  struct Shared final : Process::Owner, std::enable_shared_from_this<Shared> {
    Shared(Isolator& of, const Build& build)
        : isolator(of),
          file(build.file),
          number(build.number),
          slow_handlers(of.parts_.driver, std::max(of.parts_.router.options().workers, 2U)) {}

    Admission& admission() override { return slow_handlers; }
    [[nodiscard]] Nanos hang_after() const override { return isolator.parts_.loader.options_of(file->name).hang_after; }
    void wake(ServiceId service) override {
      isolator.parts_.router.run_on(service, [](Service* /*woken*/) {});
    }
    void on_death(Process& process, Death& death, Backoff::Life life) override;
    void log_stack(const std::string& label, const std::vector<Frame>& frames, bool keeps_crashing);

    Isolator& isolator;
    const std::shared_ptr<const BuildFile> file;
    const std::uint32_t number;
    Admission slow_handlers;
    std::atomic<Nanos> restart_at{0};
    /// For the reporter alone.
    Symbols symbols;
    std::vector<std::string> last_stack;

    std::mutex mutex;
    /// Dropping the last of these pointers dismisses the process.
    std::weak_ptr<Process> current;
    std::shared_ptr<Process> kept;
    std::shared_ptr<Trial> trial;
    Backoff backoff;
  };

  [[nodiscard]] std::shared_ptr<Process> current() const {
    const std::lock_guard guard(shared_->mutex);
    return shared_->current.lock();
  }

  std::shared_ptr<Process> process() {
    std::unique_lock lock(shared_->mutex);
    std::shared_ptr<Process> used = shared_->current.lock();
    const std::shared_ptr<Process> fresh = used ? nullptr : std::make_shared<Process>(shared_);
    if (fresh) shared_->current = used = dismissed_with_last_user(fresh);
    if (build_.is_isolated) shared_->kept = used;
    lock.unlock();
    if (fresh) shared_->isolator.keep(fresh, build_.file);
    return used;
  }

  static std::shared_ptr<Process> dismissed_with_last_user(const std::shared_ptr<Process>& process) {
    return {process.get(),
            [own = process](Process* /*same*/) mutable { std::exchange(own, nullptr)->keeper().dismiss(); }};
  }

  const Build& build_;
  const std::shared_ptr<Shared> shared_;
};

void Isolator::OfGeneration::Shared::log_stack(const std::string& label, const std::vector<Frame>& frames,
                                               bool keeps_crashing) {
  std::vector<std::string> lines = symbols.describe(frames);
  if (std::exchange(last_stack, lines) == lines && keeps_crashing && !lines.empty()) lines = {"the same as before"};
  for (const std::string& line : lines) isolator.parts_.log(Level::error, "stack of {}: {}", label, line);
}

void Isolator::OfGeneration::Shared::on_death(Process& process, Death& death, Backoff::Life life) {
  const Parts& parts = isolator.parts_;
  std::unique_lock lock(mutex);
  const std::shared_ptr<Trial> on_trial = trial;
  const Nanos wait = death.is_crash ? backoff.after(life) : 0;
  if (wait != 0) restart_at = later(parts.clock.steady(), wait);
  lock.unlock();

  if (death.is_crash) {
    death.cause = describe_crash(death, file->name, parts.router, parts.message_names);
    parts.loader.count_crash(file->name);
    const std::string sequel = on_trial    ? "its services go back to the previous build"
                               : wait != 0 ? "it keeps crashing, so its services go on in " + duration_text(wait)
                                           : "its services go on from their last commit";
    parts.log(Level::error, "{} ({} generation {}, build {:.12}); {}", death.cause, file->name, number, file->build_id,
              sequel);
    isolator.reporter_->submit([self = shared_from_this(), frames = locate_frames(death.stack, *file), wait,
                                label = death.culprit ? parts.router.label(death.culprit->service) : file->name] {
      self->log_stack(label, frames, wait != 0);
    });
    if (on_trial) on_trial->fail(death.cause);
  }

  // Last, so that no new process is started for a trial that is about to fail.
  lock.lock();
  if (current.lock().get() != &process) return;
  current.reset();
  kept.reset();
}

Isolator::Isolator(const Parts& parts, std::unique_ptr<Executor> reporter)
    : parts_(parts), reporter_(std::move(reporter)) {
  parts_.loader.set_isolator([this](const Build& build) { return std::make_shared<OfGeneration>(*this, build); });
}

void Isolator::keep(const std::shared_ptr<Process>& process, const std::shared_ptr<const BuildFile>& file) {
  {
    const std::lock_guard guard(mutex_);
    std::erase_if(processes_, std::mem_fn(&std::weak_ptr<Process>::expired));
    processes_.push_back(process);
  }
  if (!keepers_.submit([process, file] { process->run(file->name, file->descriptor.get()); }))
    process->fail_to_start("the node cannot start another thread");
}

void Isolator::stop() {
  std::unique_lock lock(mutex_);
  const std::vector<std::weak_ptr<Process>> all = std::exchange(processes_, {});
  lock.unlock();
  for (const std::weak_ptr<Process>& each : all) {
    if (const std::shared_ptr<Process> process = each.lock()) process->keeper().dismiss();
  }
  keepers_.stop();
  reporter_->stop();
}

}  // namespace molt::host
