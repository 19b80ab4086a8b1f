#pragma once

#include <molt/blobs_abi.h>

#include <atomic>
#include <map>
#include <mutex>

#include "isolation/wire.hpp"

namespace molt::host {

/// The blobs that one child has copies of. The node holds each until it has told the child that it is no longer
/// current. Thread-safe.
class BlobLoans {
 public:
  BlobLoans() = default;
  BlobLoans(const BlobLoans&) = delete;
  BlobLoans& operator=(const BlobLoans&) = delete;
  ~BlobLoans() {
    for (const auto& [blob, handle] : handles_) table_->release(blob);
  }

  /// Takes over an acquired blob. Writes its handle, and then its bytes unless the child has them.
  void lend(const molt_blobs& table, const molt_blob* blob, std::string& out) {
    const std::lock_guard guard(mutex_);
    table_ = &table;
    const auto [loan, is_new] = handles_.try_emplace(blob, last_handle_ + 1);
    wire::put_all(out, loan->second, is_new ? table.bytes(blob) : molt_bytes{});
    if (is_new) ++last_handle_;
    if (!is_new) table.release(blob);
  }

  /// Lets go of those that have been replaced or withdrawn, and writes their handles.
  void recall_stale(std::string& out) {
    std::string stale;
    if (last_handle_.load(std::memory_order_relaxed) != 0) {
      const std::lock_guard guard(mutex_);
      std::erase_if(handles_, [&](const auto& loan) {
        if (table_->is_current(loan.first) != 0) return false;
        wire::put(stale, loan.second);
        table_->release(loan.first);
        return true;
      });
    }
    wire::put(out, detail::to_abi(stale));
  }

 private:
  std::mutex mutex_;
  const molt_blobs* table_ = nullptr;
  std::map<const molt_blob*, std::uint64_t> handles_;
  std::atomic<std::uint64_t> last_handle_{0};
};

}  // namespace molt::host
