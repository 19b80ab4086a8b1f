#pragma once

#include "core/service.hpp"
#include "upgrade/rehearsal_wire.hpp"

namespace molt::host {

/// A service in a rehearsal. It has its address, the time and the settings, and is alone in the world.
struct InertContext : molt_context {
  const RehearsalSetup* node = nullptr;
  ServiceId id = 0;
};

/// The ABI's functions for an InertContext.
extern const molt_host inert_host;

}  // namespace molt::host
