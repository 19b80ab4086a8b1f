// How a store shares commits. Each handler queues its operation, and then takes a turn at a lock. If its operation is
// still queued when the turn comes, it commits the whole queue; so whatever arrives during one commit shares the next.
// The lock is first come, first served, which keeps operations and replies in order, and lets only one job at a time
// touch the database.
#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <molt/molt.hpp>
#include <optional>
#include <vector>

namespace molt::store {

/// An Operation has a `std::optional<Error> error`.
template <class Operation>
class CommitQueue {
 public:
  using Group = std::vector<std::shared_ptr<Operation>>;

  /// Returns once some handler's `co_await commit(group)` has covered the operation, or throws its error. What a
  /// commit throws is the error of all its group.
  template <class Commit>
  Task<> perform(Service& service, std::shared_ptr<Operation> operation, std::size_t size, Commit commit) {
    if (bytes_ > most_bytes) throw Error("mailbox_full", "256 MiB are waiting for the disk");
    waiting_.push_back(operation);
    bytes_ += size;
    const auto guard = co_await service.acquire(turn);
    if (!waiting_.empty() && waiting_.front() == operation) {
      const Group group = take_group();
      try {
        co_await commit(group);
      } catch (const Error& error) {
        for (const auto& each : group) each->error = error;
      } catch (const std::exception& error) {
        for (const auto& each : group) each->error.emplace("store_failed", error.what());
      }
      service.add_metric("store_operations_total", static_cast<double>(group.size()));
    }
    bytes_ -= size;
    if (const std::optional<Error>& error = operation->error) throw Error(*error);
  }

  /// Fails the operations that no commit has taken yet.
  void fail_waiting(const Error& error) {
    for (const auto& operation : waiting_) operation->error = error;
    waiting_.clear();
  }

  /// Whoever holds it comes after every earlier operation, and is alone with the database.
  Lock turn;

 private:
  static constexpr std::ptrdiff_t most_in_group = 1024;
  static constexpr std::size_t most_bytes = std::size_t{256} << 20U;

  Group take_group() {
    const auto end = waiting_.begin() + std::min(std::ssize(waiting_), most_in_group);
    Group group(waiting_.begin(), end);
    waiting_.erase(waiting_.begin(), end);
    return group;
  }

  std::deque<std::shared_ptr<Operation>> waiting_;
  std::size_t bytes_ = 0;
};

}  // namespace molt::store
