#pragma once

#include <cstddef>
#include <molt/services/store.hpp>
#include <vector>

#include "connection.hpp"

namespace molt::postgres_store {

/// Entries on their way into an empty store. They wait in a temporary table, over a connection that is never made
/// again, so an interruption leaves nothing. Everything here blocks, and is for one thread at a time.
class Staging {
 public:
  /// This and publish() throw `refused` unless the store is empty.
  explicit Staging(const Config& config);

  void add(const std::vector<store::Entry>& entries);
  /// Moves them all into the store, in one transaction.
  void publish();

 private:
  Connection connection_;
  std::size_t entries_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace molt::postgres_store
