// Passwords, and their hashes.
#pragma once

#include <molt/value.hpp>

namespace arena {

/// Throws bad_password.
void check_password(std::string_view password);

/// Of Argon2id. A hash records its own cost, so changing this locks nobody out.
struct HashCost {
  std::uint32_t passes = 2;
  std::uint32_t kibibytes = 19 * 1024;
};
MOLT_STRUCT(HashCost, passes, kibibytes)

/// These two take tens of milliseconds: offload them.
std::string hash_password(const std::string& password, HashCost cost);
bool password_matches(const std::string& password, const std::string& hash);

}  // namespace arena
