#include "database.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "limits.hpp"

namespace molt::store {
namespace {

constexpr std::int64_t application_id = 0x6d6f6c74;  // "molt"
constexpr std::int64_t format_version = 1;

void check_format(const Connection& file, std::int64_t id, std::int64_t version) {
  if (id != application_id || version < 1) throw Error("bad_store", file.path() + " is not a molt store");
  if (version > format_version)
    throw Error("bad_store", fmt::format("{} has format version {}, and this store reads up to {}: use a newer molt",
                                         file.path(), version, format_version));
}

/// Before any statement, since even a query would run recovery on another program's database.
void check_header(Connection& file) {
  const std::string header = file.header();
  if (header.empty()) return;
  const auto word = [&](std::size_t at) {
    std::uint32_t value = 0;
    if (header.size() == 100 && header.starts_with("SQLite format 3")) std::memcpy(&value, &header[at], sizeof value);
    return detail::big_endian(value);
  };
  check_format(file, word(68), word(60));
}

/// Whoever writes one of SQLite's special names means something other than a new file of that name.
void refuse_special_name(const std::string& path) {
  if ((path != ":memory:" && !path.starts_with("file:")) || access(path.c_str(), F_OK) == 0) return;
  throw Error("store_failed", fmt::format("a store is always a file, and '{0}' is SQLite's name for something else: "
                                          "write './{0}' for a file of that name, or use a datacenter",
                                          path));
}

Connection open_store(const Config& config, bool create) {
  refuse_special_name(config.path);
  // SQLite reports a file of one byte as empty.
  if (std::error_code ignored; std::filesystem::file_size(config.path, ignored) == 1)
    throw Error("bad_store", config.path + " is not a molt store");
  Connection file(config.path, create, config.lock_timeout);
  check_header(file);
  // SQLite falls back to reading when it may not write. That will do for a backup, but not for a start.
  if (create && sqlite3_db_readonly(file.get(), "main") != 0)
    throw Error("store_failed", config.path + " is read-only: check its owner, its mode and its file system");
  file.execute("PRAGMA synchronous = FULL");
  // The marks are set before the switch to a write-ahead log, so that they are in the file's own header.
  if (file.number("PRAGMA page_count") == 0) {
    file.execute(fmt::format("BEGIN IMMEDIATE; PRAGMA application_id = {}; PRAGMA user_version = {};"
                             "CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY NOT NULL, value BLOB NOT NULL);"
                             "COMMIT",
                             application_id, format_version)
                     .c_str());
  }
  // A newer version may so far be in the log alone.
  check_format(file, file.number("PRAGMA application_id"), file.number("PRAGMA user_version"));
  file.execute("PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 67108864");
  file.number("PRAGMA user_version");  // the first read opens the log
  // A log that has been recovered looks to FileGuard as if a checkpoint were under way, until there has been one.
  if (const Connection::LogIndex index = file.log_index(); index.may_have_checkpointed_since(index))
    sqlite3_wal_checkpoint_v2(file.get(), "main", SQLITE_CHECKPOINT_PASSIVE, nullptr, nullptr);
  return file;
}

[[noreturn]] void fail_backup(const std::string& path, int cause) {
  throw Error(cause == ENOSPC || cause == EDQUOT ? "store_full" : "store_failed",
              fmt::format("cannot back up to {}: {}", path, std::generic_category().message(cause)));
}

void sync_folder_of(const std::string& path) {
  const int folder = open(std::filesystem::absolute(path).parent_path().c_str(), O_RDONLY | O_CLOEXEC);
  const int cause = folder < 0 || fsync(folder) != 0 ? errno : 0;
  if (folder >= 0) close(folder);
  if (cause != 0) fail_backup(path, cause);
}

}  // namespace

Database::Database(const Config& config, bool create) : connection_(open_store(config, create)) {}

void Database::transact(std::span<const std::shared_ptr<Operation>> operations) try {
  const bool writes = std::ranges::any_of(operations, [](const auto& operation) { return operation->writes; });
  if (writes) {
    guard_.check();
  } else {
    guard_.check_readable();
  }
  connection_.execute(writes ? "BEGIN IMMEDIATE" : "BEGIN");
  for (const auto& operation : operations) operation->run(*this);
  connection_.execute("COMMIT");
  if (writes) guard_.check();
} catch (...) {
  sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);  // fails if SQLite has done it already
  throw;
}

void Database::perform(std::span<const std::shared_ptr<Operation>> operations) {
  try {
    transact(operations);
  } catch (const Error& error) {
    // One at a time, so that a write that does not fit takes no other with it. A lock has been waited for already.
    for (const auto& operation : operations) {
      if (operations.size() == 1 || (operation->writes && error.code() == "store_locked")) {
        operation->error = error;
      } else {
        perform({&operation, 1});
      }
    }
  }
}

// The -wal and -shm files can be read-only by themselves, and only a write's lock shows that.
void Database::check_writable() try { connection_.execute("BEGIN IMMEDIATE; ROLLBACK"); } catch (const Error& error) {
  if (error.code() != "store_locked") throw;
}

void Database::checkpoint_on_close() {
  guard_.check();
  sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr);
}

// The copy gets its name only when it is whole, and never one that is taken.
void Database::copy_to(const std::string& path) {
  if (path.empty() || path.find('\0') != std::string::npos) fail_backup(path, EINVAL);
  refuse_special_name(path);
  if (access(path.c_str(), F_OK) == 0) fail_backup(path, EEXIST);
  std::string partial = path + ".partial-XXXXXX";
  const int made = mkostemp(partial.data(), O_CLOEXEC);
  if (made < 0) fail_backup(path, errno);
  close(made);
  const std::unique_ptr<const char, int (*)(const char*)> remove_partial(partial.c_str(), unlink);
  {
    Connection copy(partial, false, {});
    copy.execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = FULL");
    sqlite3_backup* backup = sqlite3_backup_init(copy.get(), "main", connection_.get(), "main");
    if (backup == nullptr) copy.fail();
    const int status = sqlite3_backup_step(backup, -1);
    if (sqlite3_backup_finish(backup) != SQLITE_OK) copy.fail();
    if (status != SQLITE_DONE) throw Error("store_locked", connection_.path() + ": " + sqlite3_errstr(status));
  }
  // Some network file systems can only link.
  if (renameat2(AT_FDCWD, partial.c_str(), AT_FDCWD, path.c_str(), RENAME_NOREPLACE) != 0 &&
      (errno != EINVAL || link(partial.c_str(), path.c_str()) != 0))
    fail_backup(path, errno);
  sync_folder_of(path);
}

Value Database::get(std::string_view key) {
  Statement::Rows rows = select_.run({key});
  return rows.next() ? Value::from_encoded(rows.blob(0)) : Value();
}

bool Database::put(std::string_view key, const Value& value) {
  (value.is_null() ? delete_.run({key}) : upsert_.run({key, value.encoded()})).next();
  return sqlite3_changes(connection_.get()) != 0;
}

Page Database::scan(const Scan& scan) {
  const std::string first = first_key(scan);
  Page page;
  std::size_t bytes = 0;
  for (Statement::Rows rows = range_.run({first}); rows.next() && rows.blob(0).starts_with(scan.prefix);) {
    bytes += rows.blob(0).size() + rows.blob(1).size();
    if (!page.entries.empty() && (page.entries.size() >= scan.limit || bytes > page_bytes)) {
      page.next = page.entries.back().key;
      break;
    }
    page.entries.push_back({std::string(rows.blob(0)), Value::from_encoded(rows.blob(1))});
  }
  return page;
}

}  // namespace molt::store
