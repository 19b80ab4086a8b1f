#pragma once

#include <sys/types.h>

#include <optional>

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
  /// For after a commit, which may have been followed by a checkpoint.
  void check_after_write();
  /// Whether the open files are still one whole store, though its name is gone. A backup can save it.
  bool is_orphaned();

 private:
  enum class Loss : std::uint8_t { none, unlinked, overwritten };
  using Inode = std::optional<std::pair<dev_t, ino_t>>;

  /// The main file changes only in a checkpoint, and the log's index records each of those.
  struct Contents {
    std::string header;
    Connection::Checkpoints checkpoints;
  };

  void look();
  [[nodiscard]] bool is_unlinked() const;
  [[nodiscard]] Contents contents();

  Connection& connection_;
  const std::string log_path_;
  const Inode file_;
  const Inode log_;
  Contents contents_;
  Loss loss_ = Loss::none;
};

}  // namespace molt::store
