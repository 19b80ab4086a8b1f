#pragma once

#include <molt/address.hpp>
#include <unordered_map>

#include "core/message.hpp"

namespace molt::host {

/// The messages that a service has reached but may not handle yet, in order. They still count against its mailbox.
class Held {
 public:
  [[nodiscard]] bool empty() const noexcept { return senders_.empty(); }

  void push(const Envelope& message) {
    queue_.push(message, message.payload());
    ++senders_[Address(message.from)];
  }

  /// Takes the oldest, and passes it to `deliver`.
  template <class Deliver>
  void take_first(Deliver deliver) {
    take_if([](const Envelope& /*message*/) { return true; }, deliver, 1);
  }

  /// The same for all from one sender.
  template <class Deliver>
  void take_from(molt_address sender, Deliver deliver) {
    const auto found = senders_.find(Address(sender));
    if (found == senders_.end()) return;
    take_if([&](const Envelope& message) { return Address(message.from) == Address(sender); }, deliver, found->second);
  }

  /// The same for the first `most` that are `wanted`. `deliver` may take more.
  template <class Wanted, class Deliver>
  void take_if(Wanted wanted, Deliver deliver, std::size_t most = SIZE_MAX) {
    ++depth_;
    queue_.each([&](Envelope& message) {
      if (message.kind == Kind::gone || !wanted(message)) return true;
      const auto sender = senders_.find(Address(message.from));
      if (--sender->second == 0) senders_.erase(sender);
      MessageQueue own;
      own.push(message, message.payload());
      message.kind = Kind::gone;
      deliver(own.front());
      return --most > 0;
    });
    if (--depth_ > 0) return;
    while (!queue_.empty() && queue_.front().kind == Kind::gone) queue_.pop();
  }

 private:
  MessageQueue queue_;
  /// How many each sender has here, so that most replies need no search.
  std::unordered_map<Address, std::size_t> senders_;
  int depth_ = 0;
};

}  // namespace molt::host
