#pragma once

#include <string>

namespace molt::postgres_store {

/// Throws `bad_config`, which quotes no part of the URL, unless libpq's messages about it are sure to be free of its
/// password.
void check_url(const std::string& url);

}  // namespace molt::postgres_store
