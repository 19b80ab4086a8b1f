#pragma once

#include "loader/loader.hpp"

namespace molt::host {

/// The right to change one module's current generation. There is one at a time. It keeps the module's History in step;
/// if that cannot be written it logs a warning, and goes on.
class Loader::Edit {
 public:
  Edit(Loader& loader, std::string_view module);

  /// Null if the module has never been loaded.
  [[nodiscard]] std::shared_ptr<Build> current() const { return module_.current; }

  /// These load nothing into the node. The first is the folder's file, and the second what a rollback leads to.
  Candidate stage();
  Candidate stage_previous();
  [[nodiscard]] Candidate stage_current() const {
    return {module_.current->file, module_.current->number, module_.current};
  }
  /// Sets its `build`.
  void load(Candidate& candidate);

  /// For a module that is not loaded: makes the folder's file current, or the last good build if that one is bad.
  void start();
  /// Loads the folder's file and publishes it. False if it was current already.
  bool reload();

  /// Makes it the one that new services get.
  void publish(const std::shared_ptr<Build>& build, bool as_rollback);
  /// Before a service moves to a build that is not published.
  void note_canary(const Build& build);
  /// The published build has failed to take over a service.
  void note_failure();
  /// Undoes publish().
  void withdraw();

  /// The node is stopping, and so its current build has proved good.
  void note_orderly_end();

  [[nodiscard]] bool restart_runs_current() const;

 private:
  Candidate stage(const std::filesystem::path& path, bool is_private);
  [[nodiscard]] Candidate candidate_for(std::shared_ptr<const BuildFile> file) const;
  [[nodiscard]] std::vector<std::shared_ptr<Build>> live() const;
  [[nodiscard]] std::shared_ptr<const BuildFile> last_that_ran() const;
  void set_current(std::shared_ptr<Build> build);
  Record& record_of(const Build& build);
  void watch_for_crash(const Build& build);
  void remember(const std::function<void()>& write);

  Loader& loader_;
  Module& module_;
  std::unique_lock<std::mutex> lock_;
  History history_;
  Lineage before_publishing_;
};

}  // namespace molt::host
