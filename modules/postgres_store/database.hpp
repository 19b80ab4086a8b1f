// The store's side of one database, over a connection that is made again whenever it has ended. Everything here
// blocks, and is for one thread at a time.
#pragma once

#include <cstdint>
#include <optional>

#include "connection.hpp"
#include "request.hpp"

namespace molt::postgres_store {

class Database {
 public:
  struct Performed {
    std::size_t transactions = 0;
    /// Why nothing more should be tried for now.
    std::optional<Error> outage;
  };

  /// No other store has the same `identity`.
  Database(Config config, std::int64_t identity);

  /// Connects, and makes the table if there is none.
  void create();
  /// Runs them in order, in as few transactions as it can. Each ends up with its reply or its error.
  Performed perform(Requests requests);

 private:
  Connection& connected();
  void connect(bool create);
  void perform_run(Requests run);
  void read_run(Requests run);
  bool try_write(Requests run);

  Config config_;
  std::int64_t identity_;
  std::optional<Connection> connection_;
  Performed performed_;
};

}  // namespace molt::postgres_store
