#pragma once

#include "schema/schema.hpp"

namespace molt::cli {

/// The `Api` type of the JavaScript client, for these modules by name. Throws if two of them mean different things by
/// one message's name.
std::string typescript_of(const std::map<std::string, host::ModuleSchema>& modules);

}  // namespace molt::cli
