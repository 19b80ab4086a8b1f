// As much of libpq as the store uses, with ownership, exceptions and a limit on every wait. Everything here blocks.
#pragma once

#include <libpq-fe.h>

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <molt/codec.hpp>
#include <molt/error.hpp>
#include <string>
#include <string_view>

#include "binary.hpp"

namespace molt::postgres_store {

struct Config {
  std::string url;
  std::chrono::milliseconds timeout = std::chrono::seconds(5);
};
MOLT_STRUCT(Config, url, timeout)

/// An error, with what can be done about it.
struct Failure : Error {
  enum class Kind : std::uint8_t {
    /// There is no connection to be had, or the server is silent. The next request would fare no better.
    away,
    /// The server has asked for the password, and then refused the connection.
    denied,
    /// The connection has ended. A write may have been made.
    cut,
    /// Rolled back in favour of another transaction.
    conflict,
    /// Rolled back, though a part of it might fit.
    too_big,
    other,
  };

  Failure(Kind its_kind, std::string_view code, std::string_view text) : Error(code, text), kind(its_kind) {}

  Kind kind;
};

class Rows {
 public:
  explicit Rows(PGresult* result = nullptr) : result_(result, PQclear) {}

  [[nodiscard]] int size() const { return PQntuples(get()); }
  [[nodiscard]] bool is_null(int row, int column) const { return PQgetisnull(get(), row, column) != 0; }
  /// Empty for NULL.
  [[nodiscard]] std::string_view at(int row, int column) const {
    return {PQgetvalue(get(), row, column), static_cast<std::size_t>(PQgetlength(get(), row, column))};
  }
  [[nodiscard]] PGresult* get() const { return result_.get(); }

 private:
  std::unique_ptr<PGresult, void (*)(PGresult*)> result_;
};

/// How much longer than `timeout` a healthy server may work in silence on this much data.
std::chrono::milliseconds time_for(std::size_t bytes, std::size_t elements);

/// For one thread at a time. It throws Failure.
class Connection {
 public:
  /// The URL must have passed check_url().
  explicit Connection(const Config& config);

  /// Runs statements that hold no user's text, as one message and one transaction. Gives the last one's rows, as text.
  Rows execute(const std::string& sql, std::chrono::milliseconds extra_time = {});
  void prepare(const char* name, const std::string& sql);
  /// Runs a prepared statement, and gives its rows in binary.
  Rows run(const char* name, std::initializer_list<const Array*> parameters);
  /// False if it is known to have ended. Sends nothing.
  [[nodiscard]] bool is_usable() const;

 private:
  using Clock = std::chrono::steady_clock;

  void connect();
  Rows finish(int was_sent, std::chrono::milliseconds extra_time);
  void await(short events, Clock::time_point deadline);
  [[noreturn]] void fail_as_cut();
  [[nodiscard]] PGconn* get() const { return handle_.get(); }

  std::chrono::milliseconds timeout_;
  std::unique_ptr<PGconn, void (*)(PGconn*)> handle_{nullptr, PQfinish};
};

}  // namespace molt::postgres_store
