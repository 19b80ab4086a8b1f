#pragma once

#include "core/feature.hpp"
#include "entity/worker.hpp"

namespace molt::host::entity {

/// A node's entities: it owns the parts, and opens and closes the store. Its owner gives the Router its routes, and
/// the Upgrader and the Loader its check. In a cluster, a node that declares no kind has one too, to reach the others'.
class Entities final : public Feature {
 public:
  struct Parts {
    Router& router;
    Launcher& launcher;
    const Clock& clock;
    Loader& loader;
    Log& log;
  };

  Entities(const Parts& parts, const EntityOptions& options);

  /// Before the node has any link.
  void start() override;
  /// Once it has its first ones: waits a moment to hear of their kinds and their store.
  void await_peers();
  /// Once the store runs; until then entities wait to be loaded. `configs` are encoded, one for each kind. Throws if
  /// the store cannot be read, or a build does not fit what it holds.
  void open(const std::vector<std::string>& configs);
  void stop_accepting() override { queue_.holds_posts = true; }
  [[nodiscard]] std::vector<Measure> measures() override;

  /// Moves its shards to the other nodes, and takes no more. It blocks.
  DrainReport drain(const DrainNode& request);
  /// Once its instances have ended: waits until all is stored, and gives up its shards. Throws if that fails.
  void close(Nanos timeout);

  [[nodiscard]] bool has_kinds() const noexcept { return !directory_.options.kinds.empty(); }
  [[nodiscard]] const Keys& keys() const noexcept { return setup_.keys; }
  Routes& routes() noexcept { return routes_; }
  Directory& directory() noexcept { return directory_; }
  ReleaseCheck& check() noexcept { return check_; }
  [[nodiscard]] bool is_open() const noexcept { return check_.is_open; }
  /// Throws until it is open, and if it is not the cluster's.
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
  /// Makes one if there is none.
  void find_head();

  Catalog catalog_;
  StoreQueue queue_;
  Directory directory_;
  Routes routes_{directory_};
  WorkerSetup setup_{directory_, routes_, check_};
  StoreClient store_{directory_, setup_.keys};
  ReleaseCheck check_{directory_, store_};
};

}  // namespace molt::host::entity
