// The store's file, whose format docs/services.md gives. Everything here blocks, and is for one thread at a time.
#pragma once

#include <functional>
#include <molt/services/store.hpp>
#include <span>

#include "file_guard.hpp"

namespace molt::store {

struct Config {
  std::string path = "store.db";
  std::chrono::milliseconds lock_timeout = std::chrono::seconds(2);
};
MOLT_STRUCT(Config, path, lock_timeout)

class Database;

/// One message's work.
struct Operation {
  bool writes = false;
  /// Runs again if the transaction that it shared has failed.
  std::function<void(Database&)> run;
  std::optional<Error> error;
};

class Database {
 public:
  /// Throws `bad_store`, having changed nothing, for a file that is not a store or has a newer format.
  Database(const Config& config, bool create);

  /// Runs them in order, with one commit if it can. Each ends up either on disk or with its error.
  void perform(std::span<const std::shared_ptr<Operation>> operations);
  /// Folds the write-ahead log into the file as this closes.
  void checkpoint_on_close();
  void copy_to(const std::string& path);
  /// These three are FileGuard's.
  void check_files() { guard_.check(); }
  void check_readable() { guard_.check_readable(); }
  [[nodiscard]] bool is_orphaned() const { return guard_.is_orphaned(); }
  /// Throws unless a write could be made.
  void check_writable();

  // For operations

  Value get(std::string_view key);
  /// Returns whether a row was written or deleted.
  bool put(std::string_view key, const Value& value);
  Page scan(const Scan& scan);

 private:
  void transact(std::span<const std::shared_ptr<Operation>> operations);

  Connection connection_;
  FileGuard guard_{connection_};
  Statement select_{connection_, "SELECT value FROM entries WHERE key = ?"};
  Statement upsert_{connection_,
                    "INSERT INTO entries VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value"};
  Statement delete_{connection_, "DELETE FROM entries WHERE key = ?"};
  Statement range_{connection_, "SELECT key, value FROM entries WHERE key >= ? ORDER BY key"};
};

}  // namespace molt::store
