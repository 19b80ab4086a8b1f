#pragma once

#include "entity/directory.hpp"

namespace molt::host::entity {

/// What a StoreWorker begins with.
struct WorkerSetup {
  Directory* directory = nullptr;
  Keys keys;
  Head head;
  /// As the store has it: null for one that has never held entities.
  Value stored_head;
  /// Brings the Catalog up to date with the kinds' builds. True while one of those is on trial.
  std::function<bool()> settle;
};

/// Starts the service that does all of the entities' loading, saving and delivering. The setup must outlive it.
ServiceId launch_store_worker(const WorkerSetup& setup);

}  // namespace molt::host::entity
