#include "connection.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <climits>
#include <new>
#include <vector>

namespace molt::postgres_store {
namespace {

std::string on_one_line(std::string_view text) {
  std::string line;
  for (const char c : text) {
    if (std::isspace(static_cast<unsigned char>(c)) == 0) {
      line += c;
    } else if (!line.ends_with(' ')) {
      line += ' ';
    }
  }
  if (line.ends_with(' ')) line.pop_back();
  return line;
}

/// Without the error's detail, which may quote keys and values.
Failure failure_of(const Rows& result) {
  using enum Failure::Kind;
  const auto field = [&](int which) {
    const char* text = PQresultErrorField(result.get(), which);
    return std::string_view(text != nullptr ? text : "");
  };
  const std::string_view state = field(PG_DIAG_SQLSTATE);
  const std::string text =
      "PostgreSQL: " + on_one_line(state.empty() ? PQresultErrorMessage(result.get()) : field(PG_DIAG_MESSAGE_PRIMARY));
  if (state == "40001" || state == "40P01") return {conflict, "store_locked", text};  // serialization, deadlock
  if (state == "55P03") return {other, "store_locked", text};                         // lock_timeout
  if (state == "53100") return {too_big, "store_full", text};                         // disk_full
  if (state == "54000") return {too_big, "store_failed", text};                       // program_limit_exceeded
  return {other, "store_failed", text};
}

}  // namespace

std::chrono::milliseconds time_for(std::size_t bytes, std::size_t elements) {
  return std::chrono::milliseconds((bytes / 2000) + (elements / 10));
}

Connection::Connection(const Config& config) : timeout_(config.timeout) {
  // The URL overrides what comes before it. A standby is never wanted: its reads would miss acknowledged writes.
  const std::array<const char*, 5> names{"fallback_application_name", "keepalives_idle", "dbname",
                                         "target_session_attrs", nullptr};
  const std::array<const char*, 5> values{"molt", "30", config.url.c_str(), "read-write", nullptr};
  handle_.reset(PQconnectStartParams(names.data(), values.data(), 1));
  if (!handle_) throw std::bad_alloc();
  PQsetNoticeProcessor(get(), [](void* /*unused*/, const char* /*notice*/) {}, nullptr);
  connect();
}

void Connection::connect() {
  const Clock::time_point deadline = Clock::now() + timeout_;
  for (auto step = PGRES_POLLING_WRITING; step != PGRES_POLLING_OK; step = PQconnectPoll(get())) {
    if (step == PGRES_POLLING_FAILED || PQstatus(get()) == CONNECTION_BAD) {
      throw Failure(PQconnectionUsedPassword(get()) != 0 ? Failure::Kind::denied : Failure::Kind::away, "store_failed",
                    "cannot connect to PostgreSQL: " + on_one_line(PQerrorMessage(get())));
    }
    await(step == PGRES_POLLING_READING ? POLLIN : POLLOUT, deadline);
  }
  if (PQsetnonblocking(get(), 1) != 0) fail_as_cut();
}

Rows Connection::execute(const std::string& sql, std::chrono::milliseconds extra_time) {
  return finish(PQsendQuery(get(), sql.c_str()), extra_time);
}

void Connection::prepare(const char* name, const std::string& sql) {
  finish(PQsendPrepare(get(), name, sql.c_str(), 0, nullptr), {});
}

Rows Connection::run(const char* name, std::initializer_list<const Array*> parameters) {
  constexpr int binary = 1;
  std::vector<const char*> values;
  std::vector<int> lengths;
  std::size_t bytes = 0;
  std::size_t elements = 0;
  for (const Array* array : parameters) {
    bytes += array->encoded().size();
    elements += array->size();
    if (bytes >= std::size_t{1} << 30U)
      throw Failure(Failure::Kind::too_big, "too_large", "PostgreSQL takes less than 1 GiB in one request");
    values.push_back(array->encoded().data());
    lengths.push_back(static_cast<int>(array->encoded().size()));
  }
  const std::vector<int> formats(values.size(), binary);
  return finish(PQsendQueryPrepared(get(), name, static_cast<int>(values.size()), values.data(), lengths.data(),
                                    formats.data(), binary),
                time_for(bytes, elements));
}

// Between requests, a server has next to nothing to say but that it is closing the connection.
bool Connection::is_usable() const {
  if (PQtransactionStatus(get()) != PQTRANS_IDLE) return false;
  pollfd socket{PQsocket(get()), POLLIN, 0};
  return poll(&socket, 1, 0) == 0;
}

// The limit is on each silence, so that a long transfer is not taken for a lost server.
Rows Connection::finish(int was_sent, std::chrono::milliseconds extra_time) {
  if (was_sent == 0) fail_as_cut();
  Rows last;
  for (;;) {
    const int unsent = PQflush(get());
    if (unsent < 0) fail_as_cut();
    if (PQisBusy(get()) != 0) {
      await(unsent != 0 ? POLLIN | POLLOUT : POLLIN, Clock::now() + timeout_ + extra_time);
      if (PQconsumeInput(get()) == 0) fail_as_cut();
    } else if (PGresult* next = PQgetResult(get())) {
      last = Rows(next);
    } else {
      break;
    }
  }
  if (PQstatus(get()) != CONNECTION_OK) fail_as_cut();
  const ExecStatusType status = PQresultStatus(last.get());
  if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) throw failure_of(last);
  return last;
}

void Connection::await(short events, Clock::time_point deadline) {
  pollfd socket{PQsocket(get()), events, 0};
  int ready = 0;
  do {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    ready = poll(&socket, 1, static_cast<int>(std::clamp<std::int64_t>(left, 0, INT_MAX)));
  } while (ready < 0 && errno == EINTR);
  if (ready > 0) return;
  const std::string text =
      fmt::format("PostgreSQL at {}, port {}, has not answered in time", PQhost(get()), PQport(get()));
  handle_.reset();
  throw Failure(Failure::Kind::away, "store_failed", text);
}

void Connection::fail_as_cut() {
  const std::string text = "the connection to PostgreSQL has ended: " + on_one_line(PQerrorMessage(get()));
  handle_.reset();
  throw Failure(Failure::Kind::cut, "store_failed", text);
}

}  // namespace molt::postgres_store
