#pragma once

#include <functional>
#include <mutex>
#include <set>
#include <span>

#include "core/service/image.hpp"
#include "entity/records.hpp"
#include "schema/changes.hpp"

namespace molt::host::entity {

/// The schemas of the states that the store holds, and what a build makes of each. Thread-safe.
class Catalog {
 public:
  using Accepts = std::function<bool(std::string_view field)>;

  /// What stands between a build and a kind's stored states.
  struct Verdict {
    std::vector<Change> losses;
    /// Why some cannot be read at all, or nothing.
    std::string obstacle;
    std::set<SchemaId> schemas;
    /// Of those schemas.
    std::uint64_t records = 0;

    /// Empty if the build loses nothing.
    [[nodiscard]] std::string text() const;
  };

  static SchemaId id_of(std::string_view kind, const ModuleSchema& build);

  /// Why a build could not load what another one stores, or nothing.
  static std::string why_cannot_follow(const ModuleSchema& running, const ModuleSchema& build);

  /// From the store. What this node has allowed, and not stored yet, is kept. Throws if it makes no sense.
  void load(StoredSchema schema);
  /// For a build that is about to write a record.
  SchemaId add(const std::string& kind, const ModuleSchema& build);

  /// The state that this build is to restore.
  [[nodiscard]] Result<Image> read(std::string_view kind, const Record& record, const ModuleSchema& build) const;
  [[nodiscard]] bool can_read(SchemaId id, const ModuleSchema& build) const;
  [[nodiscard]] Verdict judge(std::string_view kind, const ModuleSchema& build, const Accepts& accepts = {}) const;

  /// Before a build runs: notes what it may lose, and the build to go back to if it has yet to prove itself.
  void admit(const std::string& kind, const ModuleSchema& build, const ModuleSchema* way_back, const Accepts& accepts);
  /// For a kind's current build: takes back what admit() has allowed, as far as no node needs it. It does
  /// nothing unless `is_current()`, which no admit() can overtake.
  void settle(const std::string& kind, const ModuleSchema& build, bool is_on_trial,
              const std::function<bool()>& is_current);

  /// How many records each of a kind's schemas has.
  [[nodiscard]] std::map<SchemaId, std::uint64_t> records_of(std::string_view kind) const;
  [[nodiscard]] std::uint32_t version_of(SchemaId id) const;

  /// Whether other nodes run the kind too.
  [[nodiscard]] bool is_shared(const std::string& kind) const;
  /// Of the schemas that are stored, or that any node runs, those that this build loads without loss.
  [[nodiscard]] std::set<SchemaId> readable_by(const std::string& kind, const ModuleSchema& build) const;

  // For the Worker

  using Changes = std::vector<std::pair<SchemaId, StoredSchema>>;
  [[nodiscard]] bool has_changes() const;
  [[nodiscard]] Changes changes() const;
  /// The store has them.
  void forget_changes(const Changes& stored);
  void set_counts(const Counts& counts);
  /// How the other nodes run each kind.
  void set_others(std::map<std::string, std::vector<Hosting>> others);

 private:
  struct Entry {
    StoredSchema stored;
    /// Only its state and version are set.
    ModuleSchema schema;
    std::uint64_t records = 0;
  };

  /// What a build would lose of an entry's records, or nothing if it cannot read them.
  static std::optional<std::vector<Change>> losses(const Entry& entry, const ModuleSchema& build);
  /// The same, less what has been dropped.
  static std::optional<std::vector<Change>> new_losses(const Entry& entry, const ModuleSchema& build);
  static bool is_readable(const Entry& entry, const ModuleSchema& build);
  /// The entry itself if the build can read it, and otherwise its way back, if it has one.
  [[nodiscard]] SchemaId stand_in_for(SchemaId id, const ModuleSchema& build) const;
  [[nodiscard]] std::span<const Hosting> others_of(const std::string& kind) const;
  SchemaId add_locked(const std::string& kind, const ModuleSchema& build);

  mutable std::mutex mutex_;
  std::map<SchemaId, Entry> entries_;
  /// Those that the store does not have like this yet.
  std::set<SchemaId> changed_;
  std::map<std::string, std::vector<Hosting>> others_;
};

}  // namespace molt::host::entity
