#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <span>

#include "base/executor.hpp"
#include "core/service/generation.hpp"
#include "loader/build_contents.hpp"
#include "loader/folders.hpp"
#include "loader/history.hpp"

namespace molt::host {

class Log;
class MessageNames;

/// A generation, with what only the loader and the admin need of it.
struct Build : Generation {
  static const Build& of(const Generation& generation) { return static_cast<const Build&>(generation); }

  [[nodiscard]] const ModuleSchema& schema() const noexcept { return file->schema; }

  std::shared_ptr<const BuildFile> file;
  /// It was started in place of the folder's file, which the node's file may have been written for.
  bool is_fallback = false;
};

/// What the node's file says of a module.
struct ModuleOptions {
  bool isolate = false;
  /// 0 for none.
  Nanos trial = 0;
  Nanos hang_after = nanos(std::chrono::seconds(10));

  friend bool operator==(const ModuleOptions&, const ModuleOptions&) = default;
};
using OptionsByModule = std::map<std::string, ModuleOptions, std::less<>>;

/// A build that a probe has found sound, and that the node need not have loaded.
struct Candidate {
  std::shared_ptr<const BuildFile> file;
  /// The generation that it is, or would be.
  std::uint32_t number = 0;
  /// Null until it is loaded.
  std::shared_ptr<Build> build;
};

/// One line of `modules`.
struct GenerationInfo {
  std::string module;
  std::uint32_t number = 0;
  std::string build_id;
  std::chrono::system_clock::time_point loaded;
  std::uint64_t services = 0;
  /// "current", "old", "canary", or "retained" for one that has no services and stays mapped.
  std::string status;
  /// Why it is retained, or why it runs in place of the folder's file.
  std::string note;
  bool is_isolated = false;
  /// Of its own process, or 0.
  int pid = 0;
  /// Its services wait until then after a crash.
  Nanos restart_at = 0;
  /// When its trial ends, if it is on one.
  std::optional<Nanos> trial_ends_at;
  /// Of all the module's generations.
  std::uint64_t crashes = 0;
};

/// A node's modules and their generations. Thread-safe. Whatever fails throws molt::Error and changes nothing.
class Loader final : public ModuleSource {
 public:
  class Edit;

  /// `copies` is a folder of its own in the node's `run_dir`, which it makes and, unless the process dies, removes.
  /// `background` runs the loads that launches need.
  Loader(Folders folders, LuaOptions lua, std::filesystem::path copies, std::unique_ptr<Executor> background,
         MessageNames& message_names, Log& log);
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;
  ~Loader() override;

  Lease current(std::string_view module) override;
  void load_then(std::string module, std::function<void(const Result<>&)> done) override;
  /// Finishes the loads that launches are waiting for, and takes no more.
  void stop() { background_->stop(); }

  using MakeIsolation = std::function<std::shared_ptr<Isolation>(const Build&)>;
  /// Before anything is loaded.
  void set_isolator(MakeIsolation make) { make_isolation_ = std::move(make); }
  /// Likewise. It throws to refuse a build that `reload` would make current.
  void set_reload_check(std::function<void(const BuildFile&)> check) { check_reload_ = std::move(check); }
  /// A generation that is loaded already stays where it runs, until an upgrade of its module.
  void set_options(OptionsByModule options);
  [[nodiscard]] ModuleOptions options_of(std::string_view module) const;
  void count_crash(std::string_view module);
  /// Of all the isolated generations so far.
  [[nodiscard]] std::uint64_t crashes() const;

  /// Once the logger runs: logs which builds run in place of the folders' files, now and from now on.
  void open_log();

  /// The current generation, loaded now if there is none.
  std::shared_ptr<Build> ensure_loaded(std::string_view module);
  /// Null if there is none.
  [[nodiscard]] std::shared_ptr<Build> find_current(std::string_view module) const;
  [[nodiscard]] bool is_loaded(std::string_view module) const { return find_current(module) != nullptr; }
  [[nodiscard]] std::vector<GenerationInfo> generations();
  /// Those that have services, or that services can still get.
  [[nodiscard]] std::vector<std::shared_ptr<Build>> live_builds() const;
  [[nodiscard]] const Folders& folders() const noexcept { return folders_; }
  [[nodiscard]] const LuaOptions& lua() const noexcept { return lua_; }
  [[nodiscard]] BuildContents read(const std::filesystem::path& file) const {
    return BuildContents::read(file, folders_, lua_);
  }
  /// The build that those folders have.
  [[nodiscard]] BuildContents read_module(std::string_view name) const { return read(find_module(folders_, name)); }

  /// For a process that is dying: keeps the build at fault from running after the restart, if this run was upgraded to
  /// it. That is the first on the stack, or else the one that was `running`. It allocates nothing, and waits for
  /// little.
  void blame(std::span<void* const> stack, const Generation* running) const noexcept;

 private:
  struct Record {
    GenerationInfo info;
    std::weak_ptr<Build> build;
    /// Set only if it stays mapped for good.
    std::shared_ptr<const BuildFile> kept;
    const void* library = nullptr;
    /// The files to create if it crashes the node.
    std::set<std::string> crash_verdicts;
  };

  /// What a rollback needs to know.
  struct Lineage {
    std::shared_ptr<Build> current;
    /// The last build before it that ran. It is not mapped for this.
    std::shared_ptr<const BuildFile> previous;
    /// The generation that a rollback has replaced with the current one, or 0.
    std::uint32_t left_behind = 0;
    /// The current one has come by a rollback, and not by one that undid another.
    bool rolled_back = false;
    /// The current one has failed to take over a service.
    bool failed = false;
    /// As in Edit::Standing.
    bool fell_short = false;
    bool sat_out = false;
    /// The release that brought the current one has left services, and so may be run again.
    bool unfinished = false;
    /// Only while the current one is on trial: what to go back to.
    std::shared_ptr<const Lineage> before_trial;
  };

  struct Module : Lineage {
    std::string name;
    /// Held by its Edit. `current` and `records` change under both this and the loader's mutex.
    std::mutex editing;
    std::vector<Record> records;
    std::uint32_t last_number = 0;
    /// Each file's Generation::build_number, by its hash.
    std::map<std::uint64_t, std::uint32_t> build_numbers;
    /// Under the loader's mutex.
    std::uint64_t crashes = 0;
  };

  Module& entry(std::string_view module);

  MessageNames& message_names_;
  Log& log_;
  const Folders folders_;
  const LuaOptions lua_;
  const std::filesystem::path copies_;
  mutable std::mutex mutex_;
  std::map<std::string, Module, std::less<>> modules_;
  OptionsByModule options_;
  MakeIsolation make_isolation_;
  std::function<void(const BuildFile&)> check_reload_;
  bool is_log_open_ = false;
  const std::unique_ptr<Executor> background_;
};

}  // namespace molt::host
