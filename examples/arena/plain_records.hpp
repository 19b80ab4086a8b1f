// An arena without entities keeps "account/NAME" and "score/NAME" in the store, with NAME's ASCII letters in lower
// case.
#pragma once

#include <molt/molt.hpp>

namespace arena {

/// Moves those into entities, and says how many accounts there were. It can be cut short, and run again.
molt::Task<std::size_t> import_plain_records(molt::Service& service);

}  // namespace arena
