// Durable storage. Each handler queues its operation, and then takes a turn at a lock. If its operation is still
// queued when the turn comes, it offloads the whole queue as one transaction; so whatever arrives during one commit
// shares the next. The lock is first come, first served, which keeps operations and replies in order, and lets only
// one job at a time touch the database. Reads take the same way, and so never see a write that is not on disk.
//
// A job shares all that it touches, since a kill destroys the handlers while it runs.
#include <deque>
#include <molt/molt.hpp>

#include "database.hpp"

namespace molt::store {
namespace {

constexpr std::size_t longest_key = 4096;
constexpr std::size_t most_in_commit = 1024;
constexpr std::size_t most_queued_bytes = std::size_t{256} << 20U;

std::size_t checked_size(const std::string& key, const Value& value = {}) {
  if (key.size() > longest_key) throw Error("too_large", fmt::format("a key is longer than {} bytes", longest_key));
  return key.size() + value.encoded().size();
}

struct Store : Service {
  Config config;
  struct {
    /// Empty after an upgrade, until the next job opens it.
    std::shared_ptr<std::optional<Database>> database = std::make_shared<std::optional<Database>>();
    std::deque<std::shared_ptr<Operation>> queue;
    std::size_t queued_bytes = 0;
    Lock turn;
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
    if (scan.limit < 1 || scan.limit > 10'000) throw Error("bad_message", "a scan's limit is from 1 to 10000");
    const std::size_t size = checked_size(scan.prefix) + checked_size(scan.after.value_or(""));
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
    std::size_t size = 0;
    for (const Entry& entry : batch.writes) size += checked_size(entry.key, entry.value);
    for (const Entry& entry : batch.expected) size += checked_size(entry.key, entry.value);
    return submit(true, size, [batch = std::move(batch)](Database& file) {
      if (std::ranges::any_of(batch.expected, [&](const Entry& entry) { return file.get(entry.key) != entry.value; }))
        return false;
      for (const Entry& entry : batch.writes) file.put(entry.key, entry.value);
      return true;
    });
  }

  Task<> on(Backup backup) {
    {
      const auto guard = co_await acquire(transient.turn);  // so that the copy has every earlier write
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
    co_await perform({writes, [result, work = std::move(work)](Database& file) { *result = work(file); }}, size);
    co_return std::move(*result);
  }

  Task<> perform(Operation wanted, std::size_t size) {
    if (transient.queued_bytes > most_queued_bytes) throw Error("mailbox_full", "256 MiB are waiting for the disk");
    const auto operation = transient.queue.emplace_back(std::make_shared<Operation>(std::move(wanted)));
    transient.queued_bytes += size;
    const auto guard = co_await acquire(transient.turn);
    if (!transient.queue.empty() && transient.queue.front() == operation) co_await commit_queue();
    transient.queued_bytes -= size;
    if (const std::optional<Error>& error = operation->error) throw Error(*error);
  }

  Task<> commit_queue() {
    const auto end = transient.queue.begin() + std::min<std::ptrdiff_t>(std::ssize(transient.queue), most_in_commit);
    const std::vector<std::shared_ptr<Operation>> group(transient.queue.begin(), end);
    transient.queue.erase(transient.queue.begin(), end);
    try {
      co_await offload([database = transient.database, wanted = config, group] {
        if (!*database) database->emplace(wanted, false);
        (*database)->perform(group);
      });
    } catch (const Error& error) {
      for (const auto& operation : group) operation->error = error;
    } catch (const std::exception& error) {
      for (const auto& operation : group) operation->error.emplace("store_failed", error.what());
    }
    add_metric("store_transactions_total");
    add_metric("store_operations_total", static_cast<double>(group.size()));
  }
};

}  // namespace

MOLT_MODULE(store, Store, Get, Put, Delete, CompareAndSwap, Batch, Scan, Backup)

}  // namespace molt::store
