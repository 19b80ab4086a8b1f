#pragma once

#include "core/feature.hpp"
#include "entity/release_check.hpp"
#include "entity/store_worker.hpp"

namespace molt::host::entity {

/// A node's entities: it owns the parts, and opens and closes the store. Its owner gives the Router its directory, and
/// the Upgrader and the Loader its check.
class Entities final : public Feature {
 public:
  struct Parts {
    Router& router;
    Launcher& launcher;
    Jobs& jobs;
    Loader& loader;
    Log& log;
  };

  Entities(const Parts& parts, const EntityOptions& options);

  /// Once the store runs; until then entities wait to be loaded. `configs` are encoded, one for each kind. Throws if
  /// the store cannot be read, or a build does not fit what it holds.
  void open(const std::vector<std::string>& configs);
  void stop_accepting() override { queue_.holds_posts = true; }
  [[nodiscard]] std::vector<Measure> measures() override;

  Directory& directory() noexcept { return directory_; }
  ReleaseCheck& check() noexcept { return check_; }
  [[nodiscard]] bool is_open() const noexcept { return check_.is_open; }
  /// Throws until it is open.
  StoreClient& store();
  [[nodiscard]] std::uint64_t count_stored(const EntityKind& kind) const;

  struct Migration {
    std::uint64_t migrated = 0;
    /// The first few that could not start, with the causes.
    std::vector<std::pair<std::string, std::string>> failures;
    /// How many are still stored in another schema.
    std::uint64_t left = 0;
  };
  /// Stores each entity of a kind in the current build's schema. It blocks, and throws if the store fails.
  Migration migrate(const EntityKind& kind, const std::function<void(std::uint64_t)>& progress = {});

 private:
  void read_head();

  Jobs& jobs_;
  Catalog catalog_;
  StoreQueue queue_;
  Directory directory_;
  WorkerSetup setup_;
  StoreClient store_{directory_, setup_.keys, jobs_};
  ReleaseCheck check_{directory_, store_};
};

}  // namespace molt::host::entity
