#pragma once

#include <molt/testing.hpp>

#include "core/core.hpp"
#include "entity/entities.hpp"
#include "entity/table.hpp"
#include "testing/manual_driver.hpp"
#include "testing/memory_store.hpp"
#include "upgrade/upgrade.hpp"

namespace molt::detail {

/// The test kit's entities, their store, and the node's crashes. A crash kills every service but the stand-ins and the
/// store, which hears nothing more from them. All that the entities had in memory is then made anew.
class TestEntities {
 public:
  TestEntities(host::Core& core, host::ManualDriver& driver, host::Loader& loader, host::Upgrader& upgrader,
               const std::vector<testing::Entity>& kinds);

  TestEntities(const TestEntities&) = delete;
  TestEntities& operator=(const TestEntities&) = delete;
  ~TestEntities() { core_.router.set_keyed_names(nullptr); }

  /// Starts the store and the entities, if there are any kinds.
  void start();
  void restart();
  /// Null without kinds.
  [[nodiscard]] host::entity::Entities* running() const noexcept { return entities_.get(); }

  /// Its limits count from the next start.
  host::EntityOptions options;
  MemoryStore store;
  /// Has the say over each request, unless the node is about to crash.
  std::function<MemoryStore::Fate(const store::Batch*)> faults;
  std::uint64_t commits = 0;
  /// The number of the commit to crash at, or 0.
  std::uint64_t crash_at = 0;
  bool crash_is_after_write = false;
  /// A release uses the entities throughout, so a crash waits for the first commit after it.
  bool is_upgrading = false;

 private:
  MemoryStore::Fate fate_of(const store::Batch* batch);
  void open();

  host::Core& core_;
  host::ManualDriver& driver_;
  host::Loader& loader_;
  host::Upgrader& upgrader_;
  std::vector<std::string> configs_;
  host::entity::Table table_;
  std::unique_ptr<host::entity::Entities> entities_;
  host::ServiceId store_service_ = 0;
  bool is_crashing_ = false;
  /// The entities are in use until open() returns, and may commit before that.
  bool is_opening_ = false;
};

}  // namespace molt::detail
