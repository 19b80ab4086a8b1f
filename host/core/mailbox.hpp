// Many senders, one consumer: whichever worker has the service's turn.
//
// Protocol. `scheduled_` is true from the moment a sender finds the service at rest until its consumer finds nothing
// left. Both decisions are taken under the lock, together with the push or the look that justifies them:
//   - push() appends and sets the flag in one step, so exactly one sender is told to schedule the service;
//   - refill_or_rest() looks and clears the flag in one step. Were they separate, a message pushed between the two
//     would see the flag still set, and wait for a turn that never comes.
// The lock also hands the service's memory from one turn to the next, and checks that the address still names this
// mailbox: mailboxes are reused but never freed, so a sender needs no reference count.
//
// The consumer takes all that has come in at once and works through it unlocked. A sender that finds the service at
// rest takes its message for it, as nobody else can be its consumer just then, and so spares the turn a lock. Senders
// count what they push and the consumer what it settles; the others read that only when their count nears a limit.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "core/message.hpp"
#include "core/policy.hpp"
#include "core/spin_lock.hpp"

namespace molt::host {

class Context;

/// Host work that needs a service's turn. It is given null if the service has ended.
using Job = std::function<void(Context*)>;

class Mailbox {
 public:
  struct Pushed {
    molt_status status = MOLT_OK;
    /// The caller must hand the service to the scheduler.
    bool schedule = false;
    /// The mailbox is at a limit. A source that is never refused should pause.
    bool full = false;
    /// The depth has just reached 2 to this power, for the first time; or 0.
    std::uint8_t grown = 0;
  };

  // Any thread

  [[gnu::always_inline]] Pushed push(ServiceId to, const Envelope& message, std::string_view payload) {
    if (payload.size() > MessageQueue::large_payload) [[unlikely]]
      return push_large(to, Envelope(message), payload);
    const std::lock_guard guard(lock_);
    const Pushed pushed = admit(to, message.kind, payload.size());
    if (pushed.status == MOLT_OK) incoming_.push(message, payload);
    if (pushed.schedule) take_incoming();
    return pushed;
  }

  /// Jobs go ahead of queued messages. `job` is left alone if it is refused.
  Pushed push_job(ServiceId to, Job& job);

  /// Runs `look`, which must be brief, if the mailbox is still that service's, and keeps it so meanwhile.
  template <class Look>
  bool visit(ServiceId id, Look look) {
    const std::lock_guard guard(lock_);
    if (owner_.get() != id || id == 0) return false;
    look();
    return true;
  }

  /// Within visit(): refuses everything from now on, and gives back what the consumer has not taken yet.
  MessageQueue shut();

  [[nodiscard]] ServiceId owner() const noexcept { return owner_.get(); }
  [[nodiscard]] std::uint64_t depth() const noexcept;
  [[nodiscard]] std::uint64_t peak() const noexcept { return std::max<std::uint64_t>(peak_.get(), depth()); }
  [[nodiscard]] std::uint64_t settled() const noexcept { return settled_count_.get(); }
  [[nodiscard]] std::uint64_t refused() const noexcept { return refused_.get(); }

  // The consumer

  void open(ServiceId owner, const Policy& policy);
  [[nodiscard]] const Policy& policy() const noexcept { return *policy_; }
  /// Requests are refused from now on.
  void refuse_requests();
  /// Ends the mailbox's life with this owner, and gives back all that was left in it.
  void close(MessageQueue& unread, std::vector<Job>& jobs);

  [[nodiscard]] bool has_jobs() const noexcept { return has_jobs_.get(); }
  std::vector<Job> take_jobs();

  /// What the consumer has taken and not yet looked at.
  MessageQueue& taken() noexcept { return taken_; }

  /// False means that the turn is over: the service may be running elsewhere already.
  [[gnu::always_inline]] bool refill_or_rest() noexcept {
    const std::lock_guard guard(lock_);
    if (incoming_.empty() && !has_jobs()) return scheduled_ = false;
    take_incoming();
    return true;
  }

  /// A message no longer counts against the limits.
  void settle(const Envelope& message) noexcept {
    settled_count_.add(1);
    settled_bytes_.add(message.size);
  }

  /// Whether it has drained enough for a paused sender to go on, with a payload of this size.
  [[nodiscard]] bool has_room(std::size_t size) const noexcept;

 private:
  enum class Door : std::uint8_t { open, no_requests, shut };

  [[gnu::always_inline]] Pushed admit(ServiceId to, Kind kind, std::size_t size) noexcept {
    Pushed pushed;
    if (owner_.get() != to || door_ != Door::open || pushed_count_.get() >= check_count_at_ ||
        pushed_bytes_.get() + size > check_bytes_at_) [[unlikely]] {
      pushed = check(to, kind, size);
      if (pushed.status != MOLT_OK) return pushed;
    }
    pushed_count_.add(1);
    pushed_bytes_.add(size);
    pushed.schedule = !std::exchange(scheduled_, true);
    return pushed;
  }

  void take_incoming() noexcept {
    taken_.append(incoming_);
    const std::uint64_t now = pushed_count_.get() - settled_count_.get();
    if (now > peak_.get()) peak_.set(static_cast<std::uint32_t>(now));
  }

  Pushed check(ServiceId to, Kind kind, std::size_t size) noexcept;
  Pushed push_large(ServiceId to, const Envelope& message, std::string_view payload);

  // The senders' cache line.
  SpinLock lock_;
  bool scheduled_ = false;
  Door door_ = Door::shut;
  std::uint8_t next_growth_ = 0;
  Published<std::uint32_t> refused_;
  Published<ServiceId> owner_;
  Published<std::uint64_t> pushed_count_;
  Published<std::uint64_t> pushed_bytes_;
  std::uint64_t check_count_at_ = 0;
  std::uint64_t check_bytes_at_ = 0;
  MessageQueue incoming_;

  // The consumer's.
  MessageQueue taken_;
  Published<std::uint64_t> settled_count_;
  Published<std::uint64_t> settled_bytes_;
  Published<std::uint32_t> peak_;
  Published<bool> has_jobs_;
  const Policy* policy_ = nullptr;
  std::unique_ptr<std::vector<Job>> jobs_;
};

}  // namespace molt::host
