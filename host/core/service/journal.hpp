#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "core/service/message.hpp"

namespace molt::host {

/// The sends and calls that a service has been given since its last commit, so that they can be given again. Timers'
/// and sockets' messages are sends by now. Not thread-safe.
class Journal {
 public:
  struct Entry {
    Envelope message;
    std::string payload;
    /// It may have caused a crash. So it gets a commit to itself, and takes the blame if it meets another.
    bool is_suspect = false;
  };

  /// It is due after those that are due already.
  void add(const Envelope& message, std::string_view payload) { entries_.push_back({message, std::string(payload)}); }
  [[nodiscard]] bool has_due() const noexcept { return delivered_ < entries_.size(); }
  /// It stays valid until it is committed or taken.
  [[nodiscard]] const Entry& next() const noexcept { return entries_[delivered_]; }
  /// The same, which now counts as delivered.
  const Entry& deliver() noexcept { return entries_[delivered_++]; }

  /// Forgets what has been delivered.
  void commit() {
    for (; delivered_ > 0; --delivered_) entries_.pop_front();
  }

  /// Takes out the one that was delivered last.
  Entry take_last() {
    const auto last = entries_.begin() + static_cast<std::ptrdiff_t>(--delivered_);
    Entry taken = std::move(*last);
    entries_.erase(last);
    return taken;
  }

  /// What has been delivered is due again, in the same order.
  void rewind(bool as_suspects) noexcept {
    for (; delivered_ > 0; --delivered_) entries_[delivered_ - 1].is_suspect |= as_suspects;
  }

  /// Empties it, and returns the callers of those that were due.
  std::vector<Caller> close() {
    commit();
    std::vector<Caller> callers;
    for (; !entries_.empty(); entries_.pop_front()) {
      if (entries_.front().message.kind == Kind::call) callers.push_back(Caller::of(entries_.front().message));
    }
    return callers;
  }

 private:
  std::deque<Entry> entries_;
  std::size_t delivered_ = 0;
};

}  // namespace molt::host
