// Durable storage in an SQLite file. Reads wait in the same queue as writes, and so never see one that is not on disk.
//
// A job shares all that it touches, since a kill destroys the handlers while it runs.
#include <molt/molt.hpp>

#include "commit_queue.hpp"
#include "database.hpp"
#include "limits.hpp"

namespace molt::store {
namespace {

struct Store : Service {
  Config config;
  struct {
    /// Empty after an upgrade, until the next job opens it.
    std::shared_ptr<std::optional<Database>> database = std::make_shared<std::optional<Database>>();
    CommitQueue<Operation> queue;
  } transient;

  Task<> start() {
    return offload(
        [database = transient.database, wanted = config] { database->emplace(wanted, true).check_writable(); });
  }

  Task<> stop() {
    return offload([database = transient.database, wanted = config] {
      if (!*database) database->emplace(wanted, false);
      (*database)->checkpoint_on_close();
      database->reset();
    });
  }

  /// The next build opens the store by its name, and would not find what only this one still has open.
  void suspend() const {
    if (std::optional<Database>& database = *transient.database) database->check_files();
  }

  void reconfigure(const Config& before) {
    if (config.path != before.path || config.lock_timeout != before.lock_timeout)
      throw Error("refused", "a store's config changes only with a restart");
  }

  Task<Value> on(Get get) {
    const std::size_t size = checked_size(get.key);
    return submit(false, size, [key = std::move(get.key)](Database& file) { return file.get(key); });
  }

  Task<Page> on(Scan scan) {
    const std::size_t size = checked_size(scan);
    return submit(false, size, [scan = std::move(scan)](Database& file) { return file.scan(scan); });
  }

  Task<> on(Put put) { co_await on(Batch{.writes = {{std::move(put.key), std::move(put.value)}}}); }

  Task<bool> on(Delete erase) {
    const std::size_t size = checked_size(erase.key);
    return submit(true, size, [key = std::move(erase.key)](Database& file) { return file.put(key, {}); });
  }

  Task<bool> on(CompareAndSwap swap) {
    return on(Batch{.writes = {{swap.key, std::move(swap.value)}}, .expected = {{swap.key, std::move(swap.expected)}}});
  }

  Task<bool> on(Batch batch) {
    const std::size_t size = checked_size(batch);
    return submit(true, size, [batch = std::move(batch)](Database& file) {
      if (std::ranges::any_of(batch.expected, [&](const Entry& entry) { return file.get(entry.key) != entry.value; }))
        return false;
      for (const Entry& entry : batch.writes) file.put(entry.key, entry.value);
      return true;
    });
  }

  Task<> on(Backup backup) {
    {
      const auto guard = co_await acquire(transient.queue.turn);  // so that the copy has every earlier write
      // A store whose file is gone can be read only through the connection that has it open.
      const bool copied = co_await offload([database = transient.database, path = backup.path] {
        if (!*database) return false;
        Database& file = **database;
        file.check_readable();
        if (!file.is_orphaned()) return false;
        file.copy_to(path);
        return true;
      });
      if (copied) co_return;
    }
    co_await offload([source = config, path = std::move(backup.path)] { Database(source, false).copy_to(path); });
  }

 private:
  template <class Work, class T = std::invoke_result_t<Work&, Database&>>
  Task<T> submit(bool writes, std::size_t size, Work work) {
    const auto result = std::make_shared<T>();
    const auto operation = std::make_shared<Operation>(
        Operation{writes, [result, work = std::move(work)](Database& file) { *result = work(file); }});
    co_await transient.queue.perform(*this, operation, size, [this](const auto& group) { return commit(group); });
    co_return std::move(*result);
  }

  Task<> commit(const CommitQueue<Operation>::Group& group) {
    add_metric("store_transactions_total");
    return offload([database = transient.database, wanted = config, group] {
      if (!*database) database->emplace(wanted, false);
      (*database)->perform(group);
    });
  }
};

}  // namespace

MOLT_MODULE(store, Store, Get, Put, Delete, CompareAndSwap, Batch, Scan, Backup)

}  // namespace molt::store
