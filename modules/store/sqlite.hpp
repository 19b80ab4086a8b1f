// As much of SQLite as the store uses, with ownership and exceptions. Everything here blocks.
#pragma once

#include <sqlite3.h>

#include <array>
#include <chrono>
#include <initializer_list>
#include <memory>
#include <molt/error.hpp>

namespace molt::store {

/// For one thread at a time. Its failures are `store_locked`, `store_full` and `store_failed`.
class Connection {
 public:
  /// Changes when the write-ahead log starts again from its beginning.
  using Salt = std::array<std::uint32_t, 2>;

  /// What all programs that have the store open know of its log.
  struct LogIndex {
    Salt salt{};
    std::uint32_t page_size = 0;
    std::uint32_t frames = 0;
    /// By checkpoints, into the main file.
    std::uint32_t frames_copied = 0;
    std::uint32_t frames_attempted = 0;

    [[nodiscard]] std::int64_t log_size() const noexcept { return 32 + (std::int64_t{frames} * (page_size + 24)); }
    [[nodiscard]] bool may_have_checkpointed_since(const LogIndex& before) const noexcept {
      return salt != before.salt || frames_attempted != before.frames_copied;
    }
    friend bool operator==(const LogIndex&, const LogIndex&) = default;
  };

  /// Reads and writes nothing yet, though with `create` it makes an empty file where there is none.
  Connection(std::string path, bool create, std::chrono::milliseconds lock_timeout);

  void execute(const char* sql);
  /// The one number that a query gives.
  std::int64_t number(const char* sql);
  /// The file's first 100 bytes, or all of a shorter one, read with no lock, recovery or other side effect.
  std::string header();
  /// For these two the log must be open.
  LogIndex log_index();
  /// As the log's own header has it.
  Salt log_salt();
  [[noreturn]] void fail() const;

  [[nodiscard]] sqlite3* get() const noexcept { return handle_.get(); }
  [[nodiscard]] const std::string& path() const noexcept { return path_; }

 private:
  [[nodiscard]] sqlite3_file* file(int which) const;

  std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_{nullptr, sqlite3_close_v2};
};

class Statement {
 public:
  /// One run of a statement.
  class Rows {
   public:
    /// The arguments are bound as blobs, and must outlive this.
    Rows(Statement& statement, std::initializer_list<std::string_view> arguments);

    bool next();
    /// Valid until next().
    [[nodiscard]] std::string_view blob(int column) const;
    [[nodiscard]] std::int64_t number(int column) const { return sqlite3_column_int64(running_.get(), column); }

   private:
    Connection& connection_;
    std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> running_;
  };

  Statement(Connection& connection, const char* sql);
  Rows run(std::initializer_list<std::string_view> arguments) { return {*this, arguments}; }

 private:
  Connection& connection_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_{nullptr, sqlite3_finalize};
};

}  // namespace molt::store
