#include "file_guard.hpp"

#include <sys/stat.h>

namespace molt::store {
namespace {

std::optional<std::pair<dev_t, ino_t>> inode_of(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

}  // namespace

FileGuard::FileGuard(Connection& connection)
    : connection_(connection),
      log_path_(sqlite3_filename_wal(sqlite3_db_filename(connection.get(), "main"))),
      file_(inode_of(connection.path())),
      log_(inode_of(log_path_)),
      contents_(contents()) {}

FileGuard::Contents FileGuard::contents() {
  const Connection::Checkpoints before = connection_.checkpoints();
  return {connection_.header(), before};
}

bool FileGuard::is_unlinked() const { return inode_of(connection_.path()) != file_ || inode_of(log_path_) != log_; }

void FileGuard::look() {
  if (loss_ != Loss::none) return;
  if (is_unlinked()) {
    loss_ = Loss::unlinked;
    // Empties the log into the open file. A deleted log's writes are then safe, and a log that is still there cannot
    // be replayed into a file that has taken the store's name.
    sqlite3_wal_checkpoint_v2(connection_.get(), "main", SQLITE_CHECKPOINT_TRUNCATE, nullptr, nullptr);
  } else if (connection_.header() != contents_.header && contents_.checkpoints.are_finished() &&
             connection_.checkpoints() == contents_.checkpoints) {
    loss_ = Loss::overwritten;
  }
}

void FileGuard::check() {
  look();
  if (loss_ == Loss::unlinked) {
    throw Error("store_failed", connection_.path() +
                                    " or its -wal file has been deleted or replaced, so a write would be lost: "
                                    "save the data with Backup, and restart the store");
  }
  if (loss_ == Loss::overwritten) {
    throw Error("store_failed", connection_.path() +
                                    " has been overwritten while in use: stop the store, delete its -wal file, and "
                                    "put the file in place again");
  }
}

void FileGuard::check_after_write() {
  contents_ = contents();
  check();
}

bool FileGuard::is_orphaned() {
  look();
  return loss_ == Loss::unlinked;
}

}  // namespace molt::store
