#include "upgrade/trials.hpp"

#include "schema/changes.hpp"
#include "schema/prune.hpp"

namespace molt::host {
namespace {

/// One build's part in a trial.
class BuildTrial final : public Trial {
 public:
  BuildTrial(std::shared_ptr<ReleaseTrial> of, const Build& tried, const std::shared_ptr<Build>& way_back)
      : release(std::move(of)) {
    const Transition back = compare(tried.schema(), way_back->schema());
    previous = way_back;
    version = back.state_version.value_or(0);
    saved_ = *back.saved;
    restored_ = *back.restored;
  }

  void fail(const std::string& cause) override { release->fail(cause); }
  [[nodiscard]] std::optional<std::string> failure() const override { return release->failure(); }
  [[nodiscard]] Nanos ends_at() const override { return release->ends_at; }
  [[nodiscard]] Result<Image> fit(Image image) const override try {
    return Image{image.version, prune(image.state, saved_, restored_, nullptr).encoded};
  } catch (const Error& error) {
    return error;
  }

  const std::shared_ptr<ReleaseTrial> release;

 private:
  Type saved_;
  Type restored_;
};

}  // namespace

ReleaseTrial::ReleaseTrial(const std::vector<std::shared_ptr<Build>>& builds, Nanos end, Nanos move_timeout,
                           std::function<void()> on_failure)
    : ends_at(end), timeout(move_timeout), builds_(builds.begin(), builds.end()), on_failure_(std::move(on_failure)) {}

std::shared_ptr<ReleaseTrial> ReleaseTrial::of(const Generation& generation) {
  const std::shared_ptr<Trial> trial = generation.trial();
  return trial ? static_cast<const BuildTrial&>(*trial).release : nullptr;
}

std::vector<std::shared_ptr<Build>> ReleaseTrial::builds() const {
  std::vector<std::shared_ptr<Build>> own;
  for (const std::weak_ptr<Build>& each : builds_) {
    if (std::shared_ptr<Build> build = each.lock(); build && of(*build).get() == this) own.push_back(std::move(build));
  }
  return own;
}

void ReleaseTrial::fail(const std::string& cause) {
  std::unique_lock lock(mutex_);
  if (has_passed_ || failure_) return;
  failure_ = cause;
  const std::shared_ptr<ReleaseTrial> successor = successor_.lock();
  lock.unlock();
  if (successor) successor->fail(cause);
  kill_builds(cause);
  on_failure_();
}

void ReleaseTrial::kill_builds(const std::string& cause) const {
  for (const std::shared_ptr<Build>& build : builds()) {
    build->is_condemned = true;
    build->isolation->kill("its trial has failed: " + cause);
  }
}

void ReleaseTrial::hand_over(const std::shared_ptr<ReleaseTrial>& successor) {
  std::unique_lock lock(mutex_);
  successor_ = successor;
  const std::optional<std::string> cause = failure_;
  lock.unlock();
  if (cause) successor->fail(*cause);
}

bool ReleaseTrial::pass() {
  const std::lock_guard guard(mutex_);
  return has_passed_ = !failure_;
}

std::optional<std::string> ReleaseTrial::failure() const {
  const std::lock_guard guard(mutex_);
  return failure_;
}

std::shared_ptr<Build> Trials::way_back(const std::shared_ptr<Build>& current) {
  const std::shared_ptr<Trial> trial = current->trial();
  return trial ? std::static_pointer_cast<Build>(trial->previous) : current;
}

std::string Trials::check(const BuildFile& tried, const BuildFile& previous) {
  if (std::string why = tried.why_not_isolable(); !why.empty()) return why;
  if (!previous.restores) return fmt::format("the running build of {} has no restore to go back with", tried.name);
  if (compare(tried.schema, previous.schema).state_version) return {};
  return fmt::format("{} could not go back after a crash, having no migration from state version {} to {}", tried.name,
                     tried.schema.state_version, previous.schema.state_version);
}

void Trials::begin(WaysBack builds, const std::set<std::shared_ptr<ReleaseTrial>>& earlier, Nanos ends_at,
                   Nanos move_timeout) {
  const auto tell_thread = [this] {
    const std::lock_guard guard(mutex_);
    has_news_ = true;
    changed_.notify_one();
  };
  for (const std::shared_ptr<ReleaseTrial>& each : earlier) {
    for (const std::shared_ptr<Build>& build : each->builds()) builds.try_emplace(build, way_back(build));
  }
  std::vector<std::shared_ptr<Build>> tried;
  for (const auto& [build, previous] : builds) tried.push_back(build);
  const auto trial = std::make_shared<ReleaseTrial>(tried, ends_at, move_timeout, tell_thread);
  // First, so that no build that has failed is ever seen on a trial that has not.
  for (const std::shared_ptr<ReleaseTrial>& each : earlier) each->hand_over(trial);
  for (const auto& [build, previous] : builds)
    build->isolation->set_trial(std::make_shared<BuildTrial>(trial, *build, previous));
  if (const std::optional<std::string> cause = trial->failure()) trial->kill_builds(*cause);
  {
    const std::lock_guard guard(mutex_);
    std::erase_if(pending_, [](const auto& each) { return each.use_count() == 1; });  // no build is on it
    pending_.push_back(trial);
    if (!thread_.joinable() && !is_stopped_) thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  }
  tell_thread();
}

void Trials::stop() {
  std::unique_lock lock(mutex_);
  is_stopped_ = true;
  const std::jthread ending = std::move(thread_);
  lock.unlock();
}

void Trials::run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "molt-trials");
  const auto due_at = [](const std::shared_ptr<ReleaseTrial>& trial) { return trial->failure() ? 0 : trial->ends_at; };
  for (std::unique_lock lock(mutex_); !stop.stop_requested();) {
    const auto next = std::ranges::min_element(pending_, {}, due_at);
    const Nanos due = next != pending_.end() ? due_at(*next) : never;
    if (due > read_clock(CLOCK_MONOTONIC)) {
      changed_.wait_until(lock, stop, std::chrono::steady_clock::time_point(std::chrono::nanoseconds(due)),
                          [&] { return std::exchange(has_news_, false); });
      continue;
    }
    const std::shared_ptr<ReleaseTrial> trial = std::move(*next);
    pending_.erase(next);
    lock.unlock();
    conclude_(*trial);
    lock.lock();
  }
}

}  // namespace molt::host
