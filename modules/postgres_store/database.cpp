#include "database.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "merged_write.hpp"
#include "read.hpp"
#include "schema.hpp"

namespace molt::postgres_store {
namespace {

/// Other nodes wait for a transaction's locks, so sharing must not make it long.
constexpr std::size_t most_shared_bytes = std::size_t{1} << 20U;
constexpr int attempts_when_shared = 2;
constexpr int attempts_alone = 20;

/// How many of these can share a transaction. A Get between two writes joins them, at the price of a lock.
std::size_t run_length(Requests requests) {
  if (!requests.front()->writes())
    return static_cast<std::size_t>(std::ranges::find_if(requests, &Request::writes) - requests.begin());
  std::size_t length = 1;
  std::size_t bytes = requests.front()->bytes;
  for (std::size_t i = 1; i < requests.size() && requests[i]->as<store::Scan>() == nullptr; ++i) {
    bytes += requests[i]->bytes;
    if (bytes > most_shared_bytes) break;
    if (requests[i]->writes()) length = i + 1;
  }
  return length;
}

void fail_all(Requests requests, const Error& error) {
  for (const auto& request : requests) request->error = error;
}

/// A write that was given up may still be on its way, or waiting in the server, and must not take effect after a later
/// request. So each of a store's sessions holds the same advisory lock, which it gets by ending the one before.
void end_earlier_session(Connection& connection, std::int64_t identity) {
  connection.execute(fmt::format(R"(
    DO $$ BEGIN
      IF NOT pg_try_advisory_lock({0}) THEN
        PERFORM pg_terminate_backend(pid) FROM pg_locks
          WHERE locktype = 'advisory' AND objsubid = 1 AND ((classid::bigint << 32) | objid::bigint) = {0};
        PERFORM pg_advisory_lock({0});
      END IF;
    END $$)",
                                 identity));
}

}  // namespace

Database::Database(Config config, std::int64_t identity) : config_(std::move(config)), identity_(identity) {}

void Database::create() { connect(true); }

void Database::connect(bool create) {
  connection_.reset();
  Connection connection(config_);
  configure_session(connection, config_);
  end_earlier_session(connection, identity_);
  check_schema(connection, create);
  prepare_read(connection);
  MergedWrite::prepare(connection);
  connection_ = std::move(connection);
}

// A table that has gone is not made again: its users would take the empty store for the truth.
Connection& Database::connected() try {
  if (!connection_ || !connection_->is_usable()) connect(false);
  return connection_.value();  // NOLINT(bugprone-unchecked-optional-access): connect() has set it
} catch (const Error& error) {
  throw Failure(Failure::Kind::away, error.code() == "bad_store" ? "bad_store" : "store_failed", error.text());
}

Database::Performed Database::perform(Requests requests) {
  performed_ = {};
  while (!requests.empty()) {
    const std::size_t length = run_length(requests);
    perform_run(requests.first(length));
    requests = requests.subspan(length);
  }
  return performed_;
}

void Database::perform_run(Requests run) {
  if (performed_.outage) return fail_all(run, *performed_.outage);
  try {
    if (std::ranges::none_of(run, &Request::writes)) return read_run(run);
    if (try_write(run)) return;
    if (run.size() == 1) return fail_all(run, Error("store_locked", "other writers keep getting in this one's way"));
  } catch (const Failure& failure) {
    if (failure.kind == Failure::Kind::away) performed_.outage = failure;
    if (failure.kind != Failure::Kind::too_big || run.size() == 1) return fail_all(run, failure);
  } catch (const Error& error) {
    return fail_all(run, Error("store_failed", error.text()));
  }
  // Nothing has been written. In the end, the request that is at fault stands alone.
  perform_run(run.first(run.size() / 2));
  perform_run(run.subspan(run.size() / 2));
}

void Database::read_run(Requests run) {
  try {
    read(connected(), run);
  } catch (const Failure& failure) {
    if (failure.kind != Failure::Kind::cut) throw;
    read(connected(), run);
  }
  ++performed_.transactions;
}

// It tries again only when the server has said that nothing was written.
bool Database::try_write(Requests run) {
  MergedWrite write(run);
  for (int left = run.size() == 1 ? attempts_alone : attempts_when_shared; left > 0; --left) {
    try {
      const bool is_done = write.attempt(connected());
      ++performed_.transactions;
      if (is_done) return true;
    } catch (const Failure& failure) {
      if (failure.kind != Failure::Kind::conflict) throw;
    }
  }
  return false;
}

}  // namespace molt::postgres_store
