#pragma once

#include <molt/abi.h>

namespace molt::host {

/// What every module is given.
extern const molt_host host_api;

}  // namespace molt::host
