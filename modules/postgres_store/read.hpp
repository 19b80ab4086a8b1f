// Any number of Gets and Scans as one query, and so with one snapshot.
#pragma once

#include "connection.hpp"
#include "request.hpp"

namespace molt::postgres_store {

void prepare_read(Connection& connection);
/// Gives each request its reply or its error, unless it throws.
void read(Connection& connection, Requests requests);

}  // namespace molt::postgres_store
