#include "sqlite.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <system_error>

namespace molt::store {

Connection::Connection(std::string path, bool create, std::chrono::milliseconds lock_timeout) : path_(std::move(path)) {
  if (path_.empty() || path_.find('\0') != std::string::npos)
    throw Error("store_failed", "a path is empty, or has a NUL byte");
  // To SQLite, ":memory:" and "file:..." are not files.
  const std::string file = path_.starts_with('/') ? path_ : "./" + path_;
  sqlite3* opened = nullptr;
  const int status = sqlite3_open_v2(
      file.c_str(), &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (create ? SQLITE_OPEN_CREATE : 0), nullptr);
  handle_.reset(opened);
  if (status != SQLITE_OK) fail();
  sqlite3_busy_timeout(opened, static_cast<int>(std::clamp<std::int64_t>(lock_timeout.count(), 0, INT32_MAX)));
  // Closing must not wait for the disk: an upgrade does it on a worker. Nor may it change a file that was refused.
  sqlite3_db_config(opened, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
}

void Connection::execute(const char* sql) {
  if (sqlite3_exec(get(), sql, nullptr, nullptr, nullptr) != SQLITE_OK) fail();
}

std::int64_t Connection::number(const char* sql) {
  Statement query(*this, sql);
  Statement::Rows rows = query.run({});
  return rows.next() ? rows.number(0) : 0;
}

// SQLite's own descriptor: closing another one would drop every lock that this process has on the file.
sqlite3_file* Connection::file(int which) const {
  sqlite3_file* found = nullptr;
  sqlite3_file_control(get(), "main", which, static_cast<void*>(&found));
  return found;
}

std::string Connection::header() {
  sqlite3_file& main = *file(SQLITE_FCNTL_FILE_POINTER);
  if (sqlite3_int64 size = 0; main.pMethods->xFileSize(&main, &size) == SQLITE_OK) {
    std::string bytes(static_cast<std::size_t>(std::min<sqlite3_int64>(size, 100)), '\0');
    if (main.pMethods->xRead(&main, bytes.data(), static_cast<int>(bytes.size()), 0) == SQLITE_OK) return bytes;
  }
  throw Error("store_failed", path_ + ": its header cannot be read");
}

// The offsets are those of "The WAL-Index Header" in SQLite's walformat.html.
Connection::LogIndex Connection::log_index() {
  constexpr int region_size = 32'768;
  sqlite3_file& main = *file(SQLITE_FCNTL_FILE_POINTER);
  volatile void* index = nullptr;
  if (main.pMethods->xShmMap(&main, 0, region_size, 0, &index) != SQLITE_OK || index == nullptr)
    throw Error("store_failed", path_ + ": its -shm file is read-only, or cannot be mapped");
  const auto word = [&](std::size_t offset) { return static_cast<volatile std::uint32_t*>(index)[offset / 4]; };
  return {{word(32), word(36)}, static_cast<volatile std::uint16_t*>(index)[7], word(16), word(96), word(128)};
}

Connection::Salt Connection::log_salt() {
  Salt salt{};
  sqlite3_file& log = *file(SQLITE_FCNTL_JOURNAL_POINTER);
  const int status = log.pMethods->xRead(&log, salt.data(), sizeof salt, 16);
  if (status != SQLITE_OK && status != SQLITE_IOERR_SHORT_READ)
    throw Error("store_failed", path_ + ": its -wal file cannot be read");
  return salt;
}

void Connection::fail() const {
  const int status = sqlite3_errcode(get());
  int cause = status == SQLITE_IOERR || status == SQLITE_CANTOPEN ? sqlite3_system_errno(get()) : 0;
  // After a commit that failed, only the log's own file knows why.
  if (status == SQLITE_IOERR && cause == 0) {
    sqlite3_file* log = file(SQLITE_FCNTL_JOURNAL_POINTER);
    if (log != nullptr && log->pMethods != nullptr) log->pMethods->xFileControl(log, SQLITE_FCNTL_LAST_ERRNO, &cause);
  }
  std::string text = fmt::format("{}: {}", path_, sqlite3_errmsg(get()));
  if (cause != 0) text += fmt::format(" ({})", std::generic_category().message(cause));
  if (status == SQLITE_BUSY || status == SQLITE_LOCKED) throw Error("store_locked", text);
  const bool full = status == SQLITE_FULL || cause == ENOSPC || cause == EDQUOT || cause == EFBIG;
  throw Error(full ? "store_full" : "store_failed", text);
}

Statement::Statement(Connection& connection, const char* sql) : connection_(connection) {
  sqlite3_stmt* prepared = nullptr;
  if (sqlite3_prepare_v2(connection.get(), sql, -1, &prepared, nullptr) != SQLITE_OK) connection.fail();
  handle_.reset(prepared);
}

Statement::Rows::Rows(Statement& statement, std::initializer_list<std::string_view> arguments)
    : connection_(statement.connection_), running_(statement.handle_.get(), sqlite3_reset) {
  int index = 0;
  for (const std::string_view bytes : arguments) {
    // A null pointer would bind NULL in place of an empty blob.
    const char* data = bytes.empty() ? "" : bytes.data();
    if (sqlite3_bind_blob64(running_.get(), ++index, data, bytes.size(), SQLITE_STATIC) != SQLITE_OK)
      connection_.fail();
  }
}

bool Statement::Rows::next() {
  const int status = sqlite3_step(running_.get());
  if (status != SQLITE_ROW && status != SQLITE_DONE) connection_.fail();
  return status == SQLITE_ROW;
}

std::string_view Statement::Rows::blob(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(running_.get(), column));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(running_.get(), column))};
}

}  // namespace molt::store
