#include "loader/loader.hpp"

#include <thread>

#include "core/log.hpp"
#include "loader/edit.hpp"
#include "loader/linker.hpp"

namespace molt::host {

namespace fs = std::filesystem;

Loader::Loader(Folders folders, LuaOptions lua, fs::path copies, std::unique_ptr<Executor> background,
               MessageNames& message_names, Log& log)
    : message_names_(message_names),
      log_(log),
      folders_(std::move(folders)),
      lua_(std::move(lua)),
      copies_(std::move(copies)),
      background_(std::move(background)) {
  for (const fs::path& folder : folders_) refuse_if_world_writable(folder);
  make_private_folder(copies_);
}

Loader::~Loader() {  // NOLINT(bugprone-exception-escape): only an unknown module would throw
  stop();
  for (const auto& [name, module] : modules_) Edit(*this, name).note_good();
  modules_.clear();
  std::error_code ignored;
  fs::remove_all(copies_, ignored);
}

Loader::Module& Loader::entry(std::string_view module) {
  std::unique_lock lock(mutex_);
  if (const auto known = modules_.find(module); known != modules_.end()) return known->second;
  lock.unlock();
  find_module(folders_, module);  // so that mistyped names leave nothing behind
  lock.lock();
  const auto [found, added] = modules_.try_emplace(std::string(module));
  if (added) found->second.name = module;
  return found->second;
}

std::shared_ptr<Build> Loader::find_current(std::string_view module) const {
  const std::lock_guard guard(mutex_);
  const auto found = modules_.find(module);
  return found != modules_.end() ? found->second.current : nullptr;
}

Lease Loader::current(std::string_view module) {
  const std::lock_guard guard(mutex_);  // held while the lease is counted: see Lease
  const auto found = modules_.find(module);
  return found != modules_.end() && found->second.current ? Lease(found->second.current) : Lease();
}

void Loader::set_options(OptionsByModule options) {
  const std::lock_guard guard(mutex_);
  options_ = std::move(options);
}

ModuleOptions Loader::options_of(std::string_view module) const {
  const std::lock_guard guard(mutex_);
  const auto found = options_.find(module);
  return found != options_.end() ? found->second : ModuleOptions();
}

void Loader::count_crash(std::string_view module) {
  const std::lock_guard guard(mutex_);
  ++modules_.find(module)->second.crashes;
}

std::uint64_t Loader::crashes() const {
  std::uint64_t all = 0;
  const std::lock_guard guard(mutex_);
  for (const auto& [name, module] : modules_) all += module.crashes;
  return all;
}

void Loader::open_log() {
  std::vector<std::string> notes;
  std::unique_lock lock(mutex_);
  is_log_open_ = true;
  for (const auto& [name, module] : modules_) {
    for (const Record& record : module.records) {
      if (!record.info.note.empty()) notes.push_back(record.info.note);
    }
  }
  lock.unlock();
  for (const std::string& note : notes) log_(Level::warn, "{}", note);
}

std::shared_ptr<Build> Loader::ensure_loaded(std::string_view module) {
  if (std::shared_ptr<Build> build = find_current(module)) return build;
  Edit edit(*this, module);
  if (!edit.current()) edit.start();
  return edit.current();
}

void Loader::load_then(std::string module, std::function<void(const Result<>&)> done) {
  const auto load = [this, module = std::move(module), done] {
    try {
      ensure_loaded(module);
    } catch (const std::exception& error) {
      const auto* known = dynamic_cast<const Error*>(&error);
      return done(known != nullptr ? *known : detail::make_error(MOLT_REFUSED, error.what()));
    }
    done({});
  };
  if (!background_->submit(load))
    done(detail::make_error(MOLT_REFUSED, "the loader is stopping, or has too much to do"));
}

std::vector<GenerationInfo> Loader::generations() {
  std::vector<std::pair<Record, std::uint32_t>> records;
  {
    const std::lock_guard guard(mutex_);
    for (const auto& [name, module] : modules_) {
      for (const Record& record : module.records)
        records.emplace_back(record, module.current ? module.current->number : 0).first.info.crashes = module.crashes;
    }
  }
  std::vector<GenerationInfo> all;
  for (auto& [record, current_number] : records) {
    if (const std::shared_ptr<Build> build = record.build.lock()) {
      record.info.services = build->services;
      record.info.status =
          build->number == current_number ? "current" : (build->number < current_number ? "old" : "canary");
      record.info.is_isolated = build->is_isolated;
      record.info.restart_at = build->isolation->restart_at();
      record.info.pid = build->isolation->pid();
      if (const auto trial = build->trial(); trial && !trial->failure()) record.info.trial_ends_at = trial->ends_at();
    } else if (record.kept) {
      record.info.status = "retained";
      record.info.note = record.kept->reach.why_kept;
    } else {
      continue;
    }
    all.push_back(std::move(record.info));
  }
  return all;
}

std::vector<std::shared_ptr<Build>> Loader::live_builds() const {
  std::vector<std::shared_ptr<Build>> builds;
  // It may be the last to hold one, which must not be unmapped under the mutex.
  std::vector<std::shared_ptr<Build>> spent;
  const std::lock_guard guard(mutex_);
  for (const auto& [name, module] : modules_) {
    for (const Record& record : module.records) {
      std::shared_ptr<Build> build = record.build.lock();
      if (!build) continue;
      if (build->services > 0 || !module.current || build->number >= module.current->number) {
        builds.push_back(std::move(build));
      } else {
        spent.push_back(std::move(build));
      }
    }
  }
  return builds;
}

void Loader::blame(std::span<void* const> stack, const Generation* running) const noexcept {
  std::unique_lock lock(mutex_, std::defer_lock);
  for (int tries = 0; !lock.try_lock(); ++tries) {
    if (tries == 100) return;  // this very thread may have it
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  const auto convict = [&](const auto& is_at_fault) {
    bool found = false;
    for (const auto& [name, module] : modules_) {
      for (const Record& record : module.records) {
        if ((record.build.expired() && !record.kept) || !is_at_fault(record)) continue;
        found = true;
        for (const std::string& verdict : record.crash_verdicts)
          close(open(verdict.c_str(), O_CREAT | O_WRONLY | O_CLOEXEC, 0600));
      }
    }
    return found;
  };
  for (void* const frame : stack) {
    const void* library = library_at(frame);
    if (library != nullptr && convict([&](const Record& record) { return record.library == library; })) return;
  }
  if (running == nullptr) return;
  convict([&](const Record& record) {
    return record.info.module == running->module && record.info.number == running->number;
  });
}

}  // namespace molt::host
