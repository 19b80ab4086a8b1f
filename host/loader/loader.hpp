#pragma once

#include <chrono>
#include <map>
#include <mutex>

#include "base/executor.hpp"
#include "core/service/generation.hpp"
#include "loader/folders.hpp"
#include "schema/schema.hpp"

namespace molt::host {

class Log;
class MessageNames;

/// A generation, with what only the loader and the admin need of it.
struct Build : Generation {
  static const Build& of(const Generation& generation) { return static_cast<const Build&>(generation); }

  ModuleSchema schema;
  /// The private copy that is mapped. It goes when the generation does.
  std::filesystem::path copy;
  std::size_t fingerprint = 0;
};

/// One line of `modules`.
struct GenerationInfo {
  std::string module;
  std::uint32_t number = 0;
  std::string build_id;
  std::chrono::system_clock::time_point loaded;
  std::uint64_t services = 0;
  /// "current", "old", "canary", or "retained" for one that has no services and would not unmap.
  std::string status;
};

/// A node's modules and their generations. Thread-safe. Whatever fails throws molt::Error and changes nothing.
class Loader final : public ModuleSource {
  struct Module;

 public:
  /// The right to change one module's current generation. There is one at a time.
  class Edit {
   public:
    Edit(Loader& loader, std::string_view module);

    /// The folder's file, loaded; or the live generation that has the same bytes.
    std::shared_ptr<Build> prepare();
    /// Likewise, the build that a rollback leads to.
    std::shared_ptr<Build> prepare_previous();
    /// Makes it the one that new services get.
    void publish(const std::shared_ptr<Build>& build, bool as_rollback = false);
    /// Null if the module has never been loaded.
    [[nodiscard]] std::shared_ptr<Build> current() const;

   private:
    std::shared_ptr<Build> load(const std::filesystem::path& file);
    [[nodiscard]] std::vector<std::shared_ptr<Build>> live() const;

    Loader& loader_;
    Module& module_;
    std::unique_lock<std::mutex> lock_;
  };

  /// `copies` is a folder of its own, which it makes and, unless the process dies, removes. `background` runs the loads
  /// that launches need.
  Loader(Folders folders, std::filesystem::path copies, std::unique_ptr<Executor> background,
         MessageNames& message_names, Log& log);
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;
  ~Loader() override;

  Lease current(std::string_view module) override;
  void load_then(std::string module, std::function<void(const Result<>&)> done) override;
  /// Finishes the loads that launches are waiting for, and takes no more.
  void stop() { background_->stop(); }

  /// The current generation, loaded now if there is none.
  std::shared_ptr<Build> ensure_loaded(std::string_view module);
  [[nodiscard]] bool is_loaded(std::string_view module) const { return find_current(module) != nullptr; }
  [[nodiscard]] std::vector<GenerationInfo> generations();
  [[nodiscard]] const Folders& folders() const noexcept { return folders_; }

 private:
  struct Record {
    GenerationInfo info;
    std::weak_ptr<Build> build;
    std::filesystem::path copy;
  };

  struct Module {
    std::string name;
    /// Held by its Edit. The rest changes under both this and the loader's mutex.
    std::mutex editing;
    std::shared_ptr<Build> current;
    std::vector<Record> records;
    std::uint32_t last_number = 0;
    /// The build that was current before, whose bytes are kept though it is not mapped.
    std::optional<std::size_t> previous;
    bool rolled_back = false;
  };

  struct Library {
    std::string path;
    std::size_t fingerprint = 0;
  };

  Module& entry(std::string_view module);
  [[nodiscard]] std::shared_ptr<Build> find_current(std::string_view module) const;
  void check_libraries(const std::vector<std::string>& paths);

  MessageNames& message_names_;
  Log& log_;
  const Folders folders_;
  const std::filesystem::path copies_;
  mutable std::mutex mutex_;
  std::map<std::string, Module, std::less<>> modules_;
  /// The shared libraries that modules have brought in, by file name.
  std::map<std::string, Library> libraries_;
  const std::unique_ptr<Executor> background_;
};

}  // namespace molt::host
