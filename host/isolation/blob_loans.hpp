#pragma once

#include <molt/blobs_abi.h>

#include <bit>
#include <map>
#include <mutex>

#include "isolation/lane.hpp"

namespace molt::host {

/// The blobs that one child has copies of. The node holds each, so that its handle stays its own. Thread-safe.
class BlobLoans {
 public:
  BlobLoans() = default;
  BlobLoans(const BlobLoans&) = delete;
  BlobLoans& operator=(const BlobLoans&) = delete;
  ~BlobLoans() {
    for (const auto& [handle, blob] : loans_) table_->release(blob);
  }

  /// Takes over an acquired blob, and returns its handle.
  std::uint64_t lend(const molt_blobs& table, const molt_blob* blob) {
    const auto handle = std::bit_cast<std::uint64_t>(blob);
    const std::lock_guard guard(mutex_);
    table_ = &table;
    if (!loans_.emplace(handle, blob).second) table.release(blob);
    return handle;
  }

  /// Calls `use(table, blob)`. Like drop(), it throws Garbage for a handle that was not lent.
  template <class Use>
  void visit(std::uint64_t handle, Use use) {
    const std::lock_guard guard(mutex_);
    const molt_blob* blob = find(handle)->second;
    use(*table_, blob);
  }

  void drop(std::uint64_t handle) {
    const std::lock_guard guard(mutex_);
    const molt_blob* blob = loans_.extract(find(handle)).mapped();
    table_->release(blob);
  }

 private:
  using Loans = std::map<std::uint64_t, const molt_blob*>;

  Loans::iterator find(std::uint64_t handle) {
    const auto found = loans_.find(handle);
    if (found == loans_.end()) throw Garbage("it has named a blob that it does not have");
    return found;
  }

  std::mutex mutex_;
  const molt_blobs* table_ = nullptr;
  Loans loans_;
};

}  // namespace molt::host
