// Many senders, one consumer: whichever worker has the service's turn.
//
// Protocol. `scheduled_` is true from the moment a sender finds the service idle until its consumer finds nothing
// left. Both decisions are taken under the lock, together with the push or the check that justifies them:
//   - push() appends and sets the flag in one step, so exactly one sender is told to schedule the service;
//   - refill_or_idle() checks and clears the flag in one step. Were those separate, a message pushed between the two
//     would see the flag still set, and wait for a turn that never comes.
// The lock also hands the service's memory from one turn to the next, and checks that the address still names this
// mailbox. Mailboxes are reused but never freed, so a sender needs no reference count.
//
// The consumer takes all that has come in as one batch, and reads it unlocked. A sender that finds the service idle
// makes the batch for it, which saves the turn a lock. Senders count what they push, and the consumer what it has
// handled. Senders read the consumer's counts only when their own come near a limit.
//
// Kills. The consumer may be stuck in a handler, so shut() must find the calls in its batch. The consumer therefore
// frees the batch's memory only under a lock, and pops a message only after it has been handled.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "base/relaxed_atomic.hpp"
#include "base/spin_lock.hpp"
#include "core/service/message_queue.hpp"
#include "core/service/policy.hpp"

namespace molt::host {

class Service;

/// Host work that needs a service's turn. It is given null if the service has ended.
using Job = std::function<void(Service*)>;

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
  enum class Tried : std::uint8_t { declined, queued, must_schedule };
  /// Whether a request is refused when the mailbox is full.
  enum class Limits : bool { ignore, apply };

  // Any thread

  Pushed push(ServiceId to, const Envelope& message, std::string_view payload, Limits limits = Limits::apply);

  /// push() for the usual case: a small message for an open mailbox that is far from its limits. It gives `declined`,
  /// and does nothing, in any other.
  [[gnu::always_inline]] Tried try_push(ServiceId to, const Envelope& message, std::string_view payload) {
    if (payload.size() > MessageQueue::large_payload) [[unlikely]]
      return Tried::declined;
    const std::lock_guard guard(lock_);
    const Backlog pushed = pushed_with(payload.size());
    if (needs_check(to, pushed)) [[unlikely]]
      return Tried::declined;
    if (scheduled_) {
      incoming_.push(message, payload);
      count_pushed(pushed);
      return Tried::queued;
    }
    batch_.push_first(message, payload);
    count_pushed(pushed);
    set_scheduled(pushed);
    return Tried::must_schedule;
  }

  /// What push() would say to a request of this size, had `ahead` been pushed first. A refusal is counted.
  molt_status check_request(ServiceId to, std::size_t size, Backlog ahead);

  /// Jobs go ahead of queued messages. `job` is left alone if it is refused.
  Pushed push_job(ServiceId to, Job& job);

  /// Runs `action`, which must be brief, if the mailbox is still that service's, and keeps it so meanwhile.
  template <class Action>
  bool visit(ServiceId id, Action action) {
    const std::lock_guard guard(lock_);
    if (owner_.get() != id || id == 0) return false;
    action();
    return true;
  }

  /// Within visit(): refuses all messages from now on. Lists the callers in the consumer's batch, the one being handled
  /// included, and returns the messages behind the batch.
  MessageQueue shut(std::vector<Caller>& callers);

  /// For an unused mailbox whose memory is about to be zeroed, which unlocks it: no sender may be inside then.
  void lock() noexcept { lock_.lock(); }
  void unlock() noexcept { lock_.unlock(); }

  [[nodiscard]] ServiceId owner() const noexcept { return owner_.get(); }
  [[nodiscard]] std::uint64_t depth() const noexcept;
  [[nodiscard]] std::uint64_t peak() const noexcept { return std::max<std::uint64_t>(peak_.get(), depth()); }
  [[nodiscard]] std::uint64_t handled() const noexcept { return handled_count_.get(); }
  [[nodiscard]] std::uint64_t refused() const noexcept { return refused_.get(); }

  // The consumer

  void open(ServiceId owner, const Policy& policy);
  [[nodiscard]] const Policy& policy() const noexcept { return *policy_; }
  /// Requests are refused from now on.
  void refuse_requests();
  /// The same, unless a request or an event is waiting. Returns whether it did.
  bool refuse_requests_if_unused();
  /// Ends the mailbox's life with this owner, and gives back all that was left in it.
  void close(MessageQueue& unread, std::vector<Job>& jobs);

  [[nodiscard]] bool has_jobs() const noexcept { return has_jobs_.get(); }
  std::vector<Job> take_jobs();

  /// The batch's next message, or null at its end.
  [[nodiscard]] const Envelope* front() const noexcept { return batch_.peek(); }
  /// Takes what front() has given. Returns what that would give now.
  [[gnu::always_inline]] const Envelope* pop(const Envelope& handled) noexcept {
    if (const Envelope* next = batch_.skip(handled); next != nullptr || !batch_.has_more_chunks()) [[likely]]
      return next;
    const std::lock_guard guard(batch_lock_);
    batch_.drop_chunk();
    return front();
  }

  /// At the end of a batch. False means that the turn is over: the service may be running elsewhere already.
  [[gnu::always_inline]] bool refill_or_idle() noexcept {
    MessageQueue used;  // freed after unlocking
    const std::lock_guard guard(lock_);
    used.append(batch_);
    if (incoming_.empty() && !has_jobs()) [[likely]]
      return scheduled_ = false;
    batch_.append(incoming_);
    update_peak(pushed_count_.get());
    return true;
  }

  /// The message no longer counts against the limits. A held one is popped first, and counted when it is delivered.
  void count_handled(const Envelope& message) noexcept {
    handled_count_.add(1);
    handled_bytes_.add(message.size);
  }

  /// Whether it has drained enough for a paused sender to go on, with a payload of this size.
  [[nodiscard]] bool has_room(std::size_t size) const noexcept;

 private:
  enum class Accepts : std::uint8_t { all, no_requests, nothing };

  /// All that has ever been pushed, and one more message of this size.
  [[nodiscard]] Backlog pushed_with(std::size_t size) const noexcept {
    return {pushed_count_.get() + 1, pushed_bytes_.get() + size};
  }

  [[nodiscard]] bool needs_check(ServiceId to, Backlog pushed) const noexcept {
    return owner_.get() != to || accepts_ != Accepts::all || pushed.messages > check_count_at_ ||
           pushed.bytes > check_bytes_at_;
  }

  /// An idle service has nothing queued, so its message can go straight into the batch.
  MessageQueue& destination() noexcept { return scheduled_ ? incoming_ : batch_; }

  void count_pushed(Backlog pushed) noexcept {
    pushed_count_.set(pushed.messages);
    pushed_bytes_.set(pushed.bytes);
  }
  void set_scheduled(Backlog pushed) noexcept {
    update_peak(pushed.messages);
    scheduled_ = true;
  }

  void update_peak(std::uint64_t pushed) noexcept {
    const std::uint64_t now = pushed - handled_count_.get();
    if (now > peak_.get()) peak_.set(static_cast<std::uint32_t>(now));
  }

  [[nodiscard]] Backlog backlog() const noexcept;
  void plan_next_check(Backlog queued) noexcept;
  molt_status refuse_request_if(bool full, std::size_t size) noexcept;
  Pushed check(ServiceId to, Kind kind, std::size_t size, Limits limits) noexcept;

  // The senders' cache line.
  SpinLock lock_;
  bool scheduled_ = false;
  Accepts accepts_ = Accepts::nothing;
  std::uint8_t next_growth_ = 0;
  RelaxedAtomic<std::uint32_t> refused_;
  RelaxedAtomic<ServiceId> owner_;
  RelaxedAtomic<std::uint64_t> pushed_count_;
  RelaxedAtomic<std::uint64_t> pushed_bytes_;
  std::uint64_t check_count_at_ = 0;
  std::uint64_t check_bytes_at_ = 0;
  MessageQueue incoming_;

  // The consumer's.
  MessageQueue batch_;
  RelaxedAtomic<std::uint64_t> handled_count_;
  RelaxedAtomic<std::uint64_t> handled_bytes_;
  RelaxedAtomic<std::uint32_t> peak_;
  RelaxedAtomic<bool> has_jobs_;
  SpinLock batch_lock_;
  const Policy* policy_ = nullptr;
  std::unique_ptr<std::vector<Job>> jobs_;
};

}  // namespace molt::host
