#pragma once

#include "entity/release_check.hpp"
#include "entity/routes.hpp"

namespace molt::host::entity {

/// What a Worker uses.
struct WorkerSetup {
  Directory& directory;
  Routes& routes;
  ReleaseCheck& check;
  /// These two are set before it is asked to open the store.
  Keys keys;
  std::string identity;
};

/// Starts the service that does all of the entities' loading, saving, delivering and moving. Its calls and its waits
/// need no thread, and so run on the test kit's clock too. The setup must outlive it.
ServiceId launch_worker(const WorkerSetup& setup);

}  // namespace molt::host::entity
