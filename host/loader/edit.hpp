#pragma once

#include "loader/loader.hpp"

namespace molt::host {

/// The right to change one module's current generation. There is one at a time. It keeps the module's History in step;
/// if that cannot be written it logs a warning, and goes on.
class Loader::Edit {
 public:
  /// What a rollback would be undoing.
  enum class Standing : std::uint8_t {
    upgraded,     ///< an upgrade; or there is the rest of a rollback to do
    rolled_back,  ///< a rollback
    fell_short,   ///< nothing: the latest upgrade came to nothing, or a restart has undone it
    sat_out,      ///< an upgrade before the latest release, which left this module as it was
  };

  /// It begins with settle_trial().
  Edit(Loader& loader, std::string_view module);

  /// Null if the module has never been loaded.
  [[nodiscard]] std::shared_ptr<Build> current() const { return module_.current; }
  [[nodiscard]] Standing standing() const;

  /// These load nothing into the node. The first is the folder's file, and the second what a rollback leads to.
  Candidate stage();
  Candidate stage_previous();
  [[nodiscard]] Candidate stage_current() const {
    return {module_.current->file, module_.current->number, module_.current};
  }
  /// Sets its `build`, and where that runs new instances: in a process of its own, or in the node.
  void load(Candidate& candidate, bool isolated);
  /// Whether the node's file has the module isolated.
  [[nodiscard]] bool is_isolated() const { return loader_.options_of(module_.name).isolate; }

  /// For a module that is not loaded: makes the folder's file current, or the last good build if that one is bad.
  void start();
  /// Likewise, so that a trial of the folder's file has a way back: makes the last good build of an earlier run
  /// current, if there is one that is another build and still loads.
  void start_last_good();
  /// Loads the folder's file and publishes it. False if it was current already.
  bool reload();

  /// Makes it the one that new services get.
  void publish(const std::shared_ptr<Build>& build, bool as_rollback);
  /// Undoes that.
  void withdraw();

  /// If the current build has failed its trial, goes back to what was before.
  void settle_trial();
  /// For a build that is not current, or no longer.
  void note_failed_trial(const Build& build);
  /// That build has lasted, or has been promoted.
  void pass_trial(const Build& build);

  /// The current build has not failed, in its moves or until the node's end. If it has run, it is the last good one.
  void note_good();
  /// It has failed to take over a service.
  void note_failure();
  /// Before a service moves to a build that is not published.
  void note_canary(const Build& build);
  /// This build will not be published, since another of its release has failed.
  void note_held_back(const BuildFile& file);
  void note_fell_short() { module_.fell_short = true; }
  /// At the end of an upgrade. With `unchanged`, it has changed other modules and not this one.
  void note_release(bool unchanged, bool finished);
  /// If `needed`, which is a build of the `other` module, crashes the node, then `file` does not run after the restart
  /// either.
  void tie(const BuildFile& file, Edit& other, const Build& needed);

  /// Whether start() would choose the current build again.
  [[nodiscard]] bool restart_runs_current() const;

 private:
  [[nodiscard]] BuildContents read_from_folder() const { return loader_.read_module(module_.name); }
  /// A file that `is_private` is one of the History's, and is used where it is. Any other is copied, so that
  /// overwriting or deleting it harms nothing.
  Candidate stage(const BuildContents& contents, bool is_private);
  [[nodiscard]] Candidate candidate_for(std::shared_ptr<const BuildFile> file) const;
  [[nodiscard]] std::vector<std::shared_ptr<Build>> live() const;
  [[nodiscard]] std::shared_ptr<const BuildFile> last_that_ran() const;
  std::shared_ptr<Build> add_generation(const Candidate& candidate, bool isolated);
  void go_back_to(Lineage lineage);
  void show_failed_trial(const Build& failed, const Build& in_its_place);
  void set_lineage(Lineage lineage);
  Record& record_of(const Build& build);
  /// Has Loader::blame() create the file of that verdict if the build crashes the node.
  void on_crash(const Build& build, const std::filesystem::path& verdict);
  /// Whether there are services for a rollback to take to the current build.
  [[nodiscard]] bool has_strays() const;
  void keep_last_that_ran();
  /// Runs a change to the History, and logs a warning if it throws.
  void remember(const std::function<void()>& write);

  Loader& loader_;
  Module& module_;
  std::unique_lock<std::mutex> lock_;
  History history_;
  Lineage before_publishing_;
};

}  // namespace molt::host
