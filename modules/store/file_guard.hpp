#pragma once

#include <sys/stat.h>

#include "sqlite.hpp"

namespace molt::store {

/// Notices that a store's files are no longer the ones that were opened. SQLite does not: it goes on committing to a
/// file that has been deleted, and those writes end with the process.
class FileGuard {
 public:
  /// The connection must have its write-ahead log open.
  explicit FileGuard(Connection& connection);

  /// Throws `store_failed` if a file has been deleted, replaced or overwritten; and from then on, whatever happens.
  void check();
  /// The same, but it lets an orphaned store pass.
  void check_readable();
  /// Whether, at the last check, the open files were one whole store whose name is gone. A backup can save it.
  [[nodiscard]] bool is_orphaned() const { return loss_ == Loss::unlinked; }

 private:
  enum class Loss : std::uint8_t { none, unlinked, overwritten };
  using Status = struct stat;

  void look();
  [[nodiscard]] bool is_log_overwritten(const Connection::LogIndex& index, const Status& log) const;

  Connection& connection_;
  const std::string path_;
  const std::string log_path_;
  /// As they were last seen. The main file changes only in a checkpoint, and the log's index records each of those.
  Connection::LogIndex index_;
  Status file_;
  const Status log_;
  Loss loss_ = Loss::none;
};

}  // namespace molt::store
