// What the store keeps in the database, whose format docs/services.md gives, and what it needs of a session.
#pragma once

#include <string>
#include <string_view>

#include "connection.hpp"

namespace molt::postgres_store {

/// Makes a new connection fit for the store's statements, whatever the server's defaults are.
void configure_session(Connection& connection, const Config& config);
/// Throws `bad_store`, having changed nothing, for a table that is not a store or has a newer format. With `create`,
/// it makes whatever is missing.
void check_schema(Connection& connection, bool create);

// An index entry has room for about 2,700 bytes. So a key's first 2,048 are in the column `key` and any others in
// `rest`, and `digest` stands for those in the index. These give SQL, for an expression that is a whole key.

/// The value of the column `key`.
std::string indexed_part(std::string_view key);
/// The values of `key`, `digest` and `rest`.
std::string key_columns(std::string_view key);
/// A subquery for one column of the key's row. Unlike a join, it can only be planned as a look-up in the index.
std::string look_up(std::string_view column, std::string_view key);

}  // namespace molt::postgres_store
