#include "file_guard.hpp"

#include <filesystem>

namespace molt::store {
namespace {

/// All zeros if there is no such file.
struct stat status_of(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) == 0 || errno == ENOENT || errno == ENOTDIR) return status;
  throw Error("store_failed", path + ": " + std::generic_category().message(errno));
}

bool is_same_file(const struct stat& a, const struct stat& b) { return a.st_dev == b.st_dev && a.st_ino == b.st_ino; }

bool is_same_time(timespec a, timespec b) { return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec; }

/// `touch` gives both times one value, which a write does not.
bool has_changed(const struct stat& now, const struct stat& before) {
  return now.st_size != before.st_size ||
         (!is_same_time(now.st_mtim, before.st_mtim) && !is_same_time(now.st_mtim, now.st_atim));
}

}  // namespace

FileGuard::FileGuard(Connection& connection)
    : connection_(connection),
      path_(std::filesystem::absolute(connection.path())),
      log_path_(sqlite3_filename_wal(sqlite3_db_filename(connection.get(), "main"))),
      index_(connection.log_index()),
      file_(status_of(path_)),
      log_(status_of(log_path_)) {}

bool FileGuard::is_log_overwritten(const Connection::LogIndex& index, const Status& log) const {
  return index.frames != 0 && (log.st_size < index.log_size() || connection_.log_salt() != index.salt);
}

// Another program may be writing. So the index is read before and after the files, and only one that has stayed the
// same proves anything.
void FileGuard::look() {
  if (loss_ != Loss::none) return;
  const Connection::LogIndex index = connection_.log_index();
  const Status file = status_of(path_);
  const Status log = status_of(log_path_);
  if (!is_same_file(file, file_) || !is_same_file(log, log_)) {
    loss_ = Loss::unlinked;
    // Empties the log into the open file. A deleted log's writes are then safe, and a log that is still there cannot
    // be replayed into a file that has taken the store's name.
    sqlite3_wal_checkpoint_v2(connection_.get(), "main", SQLITE_CHECKPOINT_TRUNCATE, nullptr, nullptr);
    return;
  }
  const bool changed_unrecorded = has_changed(file, file_) && !index.may_have_checkpointed_since(index_);
  if ((changed_unrecorded || is_log_overwritten(index, log)) && connection_.log_index() == index)
    loss_ = Loss::overwritten;
  index_ = index;
  file_ = file;
}

void FileGuard::check() {
  check_readable();
  if (is_orphaned()) {
    throw Error("store_failed", connection_.path() +
                                    " or its -wal file has been deleted or replaced, so a write would be lost: "
                                    "save the data with Backup, and restart the store");
  }
}

void FileGuard::check_readable() {
  look();
  if (loss_ == Loss::overwritten) {
    throw Error("store_failed",
                connection_.path() +
                    " or its -wal file has been overwritten while in use: stop the store, delete the -wal "
                    "file, and put a whole store in place");
  }
}

}  // namespace molt::store
