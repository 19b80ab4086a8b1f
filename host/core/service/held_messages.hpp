#pragma once

#include <molt/address.hpp>
#include <mutex>
#include <unordered_map>

#include "base/spin_lock.hpp"
#include "core/service/message_queue.hpp"

namespace molt::host {

/// The messages that a service has reached but may not handle yet, in order. They still count against its mailbox.
///
/// Only its turn changes them. The lock lets a kill list the callers while the service is stuck in a handler, which is
/// also why a message stays here until it has been handled.
class HeldMessages {
 public:
  [[nodiscard]] bool empty() const noexcept { return counts_.empty(); }
  [[nodiscard]] bool has_from(molt_address sender) const { return counts_.contains(Address(sender)); }

  void push(const Envelope& message) {
    ++counts_[Address(message.from)];
    const std::lock_guard guard(lock_);
    queue_.push(message, message.payload());
  }

  // Each of these passes messages to `deliver`, oldest first, and removes them. `deliver` must not use this object.

  template <class Deliver>
  void deliver_first(Deliver deliver) {
    deliver_if([](const Envelope& /*message*/) { return true; }, deliver, 1);
  }

  template <class Deliver>
  void deliver_from(molt_address sender, Deliver deliver) {
    const auto found = counts_.find(Address(sender));
    if (found == counts_.end()) return;
    deliver_if([&](const Envelope& message) { return Address(message.from) == Address(sender); }, deliver,
               found->second);
  }

  /// Those that are `wanted`, and whatever their senders sent before them, for as long as `may_go_on()`. Messages from
  /// nobody, such as timers, are no one sender's, and so do not take each other along.
  template <class Wanted, class MayGoOn, class Deliver>
  void deliver_wanted(Wanted wanted, MayGoOn may_go_on, Deliver deliver) {
    std::unordered_map<Address, std::size_t> wanted_from;
    queue_.each([&](const Envelope& message) {
      if (message.kind != Kind::gone && wanted(message)) ++wanted_from[Address(message.from)];
      return true;
    });
    const auto is_due = [&](const Envelope& message) {
      const auto sender = wanted_from.find(Address(message.from));
      if (sender == wanted_from.end() || !may_go_on()) return false;
      if (!wanted(message)) return message.from.node != 0;
      if (--sender->second == 0) wanted_from.erase(sender);
      return true;
    };
    deliver_if(is_due, deliver, SIZE_MAX);
  }

  /// Any thread.
  void add_callers(std::vector<Caller>& callers) {
    const std::lock_guard guard(lock_);
    queue_.add_callers(callers);
  }

 private:
  template <class Wanted, class Deliver>
  void deliver_if(Wanted wanted, Deliver deliver, std::size_t most) {
    queue_.each([&](Envelope& message) {
      if (message.kind == Kind::gone || !wanted(message)) return true;
      deliver(std::as_const(message));
      const auto sender = counts_.find(Address(message.from));
      if (--sender->second == 0) counts_.erase(sender);
      const std::lock_guard guard(lock_);
      message.kind = Kind::gone;
      return --most > 0;
    });
    const std::lock_guard guard(lock_);
    while (!queue_.empty() && queue_.front().kind == Kind::gone) queue_.pop();
  }

  SpinLock lock_;
  MessageQueue queue_;
  /// How many each sender has here, so that most replies need no search.
  std::unordered_map<Address, std::size_t> counts_;
};

}  // namespace molt::host
