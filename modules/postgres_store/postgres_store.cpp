// The messages of `store`, on a PostgreSQL database that several nodes may share. Requests wait in one queue and go
// over one connection, which keeps them in order.
//
// A job shares all that it touches, since a kill destroys the handlers while it runs.
#include <chrono>
#include <functional>
#include <memory>
#include <molt/molt.hpp>
#include <molt/services/postgres_store.hpp>
#include <random>
#include <utility>

#include "../store/commit_queue.hpp"
#include "../store/limits.hpp"
#include "database.hpp"
#include "staging.hpp"
#include "url.hpp"

namespace molt::postgres_store {
namespace {

using namespace std::chrono_literals;
using store::Backup, store::Batch, store::CompareAndSwap, store::Delete, store::Get, store::Put, store::Scan;

struct State {
  /// Tells this store's sessions from those of other nodes.
  std::int64_t identity = 0;
};
MOLT_STRUCT(State, identity)

/// What one pass over a store has seen.
struct Summary {
  std::uint64_t entries = 0;
  std::size_t hash = 0;

  void add(const store::Entry& entry) {
    ++entries;
    for (const std::string* part : {&entry.key, &entry.value.encoded()})
      hash = (hash * 1'000'003) + std::hash<std::string>()(*part);
  }
  friend bool operator==(const Summary&, const Summary&) = default;
};

struct PostgresStore : Service {
  using Queue = store::CommitQueue<Request>;

  Config config;
  State state;
  struct {
    std::shared_ptr<Database> database;
    Queue queue;
    bool is_in_outage = false;
  } transient;

  Task<> start() {
    check_url(config.url);
    if (config.timeout < 1ms || config.timeout > 1h) throw Error("bad_config", "timeout is from 1ms to 1h");
    std::random_device entropy;
    state.identity = std::uniform_int_distribution<std::int64_t>()(entropy);
    resume();
    for (const auto deadline = now() + config.timeout;; co_await sleep(50ms)) {
      try {
        co_return co_await offload([database = transient.database] { database->create(); });
      } catch (const Failure& failure) {
        const bool may_be_starting = failure.kind == Failure::Kind::away || failure.kind == Failure::Kind::cut;
        if (!may_be_starting || now() >= deadline) throw;
      }
    }
  }

  /// The first request connects, so an upgrade does not need the server.
  void resume() { transient.database = std::make_shared<Database>(config, state.identity); }

  void reconfigure(const Config& before) {
    if (config.url != before.url || config.timeout != before.timeout)
      throw Error("refused", "a store's config changes only with a restart");
  }

  Task<Value> on(Get get) {
    const std::size_t size = store::checked_size(get.key);
    return submit<Value>(std::move(get), size);
  }

  Task<store::Page> on(Scan scan) {
    const std::size_t size = store::checked_size(scan);
    return submit<store::Page>(std::move(scan), size);
  }

  Task<bool> on(Delete erase) {
    const std::size_t size = store::checked_size(erase.key);
    return submit<bool>(std::move(erase), size);
  }

  Task<bool> on(Batch batch) {
    const std::size_t size = store::checked_size(batch);
    return submit<bool>(std::move(batch), size);
  }

  Task<> on(Put put) { co_await on(Batch{.writes = {{std::move(put.key), std::move(put.value)}}}); }

  Task<bool> on(CompareAndSwap swap) {
    return on(Batch{.writes = {{swap.key, std::move(swap.value)}}, .expected = {{swap.key, std::move(swap.expected)}}});
  }

  void on(const Backup& /*backup*/) {
    throw Error("refused", "a postgres_store makes no backups: use pg_dump on its database");
  }

  Task<std::uint64_t> on(Import request) {
    const auto staging = co_await offload([wanted = config] { return std::make_shared<Staging>(wanted); });
    const Summary copied = co_await read_all(request.from, staging);
    // Each page is read at its own moment, so they make one whole only if nothing has changed.
    if (co_await read_all(request.from, nullptr) != copied)
      throw Error("refused", fmt::format("'{}' changed while it was copied: stop whatever writes to it", request.from));
    co_await offload([staging] { staging->publish(); });
    log("imported {} entries from '{}'", copied.entries, request.from);
    co_return copied.entries;
  }

 private:
  template <class T>
  Task<T> submit(Request::Message message, std::size_t size) {
    const auto request = std::make_shared<Request>(Request{std::move(message), size});
    co_await transient.queue.perform(*this, request, size, [this](const auto& group) { return commit(group); });
    co_return std::get<T>(std::move(request->reply));
  }

  Task<> commit(Queue::Group group) {
    const auto [transactions, outage] = co_await offload(
        [database = transient.database, requests = std::move(group)] { return database->perform(requests); });
    add_metric("store_transactions_total", static_cast<double>(transactions));
    // Otherwise each group would wait for a silent server in its turn.
    if (outage) transient.queue.fail_waiting(*outage);
    if (std::exchange(transient.is_in_outage, outage.has_value()) == outage.has_value()) co_return;
    if (outage) {
      log(Level::warn, "{}", outage->text());
    } else {
      log("PostgreSQL is back");
    }
  }

  Task<Summary> read_all(std::string from, std::shared_ptr<Staging> copy) {
    Summary summary;
    for (Scan scan{.limit = store::most_in_page};;) {
      store::Page page = co_await call(from, scan);
      for (const store::Entry& entry : page.entries) summary.add(entry);
      if (copy) co_await offload([copy, entries = std::move(page.entries)] { copy->add(entries); });
      if (!page.next) co_return summary;
      scan.after = std::move(page.next);
    }
  }
};

}  // namespace

MOLT_MODULE(postgres_store, PostgresStore, Get, Put, Delete, CompareAndSwap, Batch, Scan, Backup, Import)

}  // namespace molt::postgres_store
