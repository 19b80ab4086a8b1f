// Time on the socket thread.
#pragma once

#include <boost/asio/steady_timer.hpp>
#include <functional>
#include <molt/value.hpp>

#include "base/clock.hpp"
#include "net/stream.hpp"

namespace molt::host::net {

/// Sockets keep the machine's time, whatever the node's clock says.
inline Nanos time_now() noexcept { return read_clock(CLOCK_MONOTONIC); }
inline Nanos time_after(std::chrono::milliseconds delay) { return later(time_now(), detail::to_nanoseconds(delay)); }

class Timer {
 public:
  explicit Timer(asio::io_context& io) : timer_(io.get_executor()) {}

  /// In place of what it was set for. What had already fallen due may still run.
  void set(Nanos when, std::function<void()> then) {
    timer_.expires_at(std::chrono::steady_clock::time_point(std::chrono::nanoseconds(when)));
    timer_.async_wait([then = std::move(then)](ErrorCode cancelled) {
      if (!cancelled) then();
    });
  }
  void cancel() { timer_.cancel(); }

 private:
  asio::basic_waitable_timer<std::chrono::steady_clock, asio::wait_traits<std::chrono::steady_clock>, Executor> timer_;
};

/// One timer for all of an object's deadlines. It keeps to the earliest, so one that moves on costs nothing, and the
/// object finds out for itself what is due.
class EarliestTimer {
 public:
  explicit EarliestTimer(asio::io_context& io) : timer_(io) {}

  /// `owner` is held by a shared_ptr, and has this as a member.
  template <auto Check, class Owner>
  void wake_at(Nanos time, Owner& owner) {
    if (time >= due_) return;
    timer_.set(due_ = time, [this, weak = owner.weak_from_this()] {
      const std::shared_ptr<Owner> alive = weak.lock();
      if (!alive) return;
      due_ = never;
      std::invoke(Check, *alive);
    });
  }
  void cancel() { timer_.cancel(); }

 private:
  Timer timer_;
  Nanos due_ = never;
};

}  // namespace molt::host::net
