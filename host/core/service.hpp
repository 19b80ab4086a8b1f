#pragma once

#include <list>

#include "base/lazy.hpp"
#include "core/durability.hpp"
#include "core/launch.hpp"
#include "core/recovery.hpp"
#include "core/service/blocked_sends.hpp"
#include "core/service/held_effects.hpp"
#include "core/service/held_messages.hpp"
#include "core/service/instance.hpp"
#include "core/service/lifecycle.hpp"
#include "core/service/mailbox.hpp"
#include "core/service/owed_replies.hpp"
#include "core/service/pending_calls.hpp"
#include "core/service/quiescing.hpp"
#include "core/service/stats.hpp"
#include "core/service/timers.hpp"
#include "sched/runnable.hpp"

struct molt_context {};

namespace molt::host {

struct Core;
class Extension;

/// A service, as it looks from outside.
struct Snapshot {
  ServiceId id = 0;
  std::shared_ptr<Generation> generation;
  /// It is in the middle of a move, and may yet go back to another generation.
  bool moving = false;
  bool isolated = false;
  std::uint64_t born = 0;
  Phase phase = Phase::starting;
  Rank rank = Rank::launched;
  std::uint64_t depth = 0;
  std::uint64_t peak = 0;
  std::uint64_t messages = 0;
  std::uint64_t refused = 0;
  std::uint64_t errors = 0;
  std::uint64_t crashes = 0;
  std::uint64_t calls = 0;
  std::uint64_t timers = 0;
  Nanos busy = 0;
  double load = 0;
  std::uint64_t handling = 0;
  /// Whom its latest unanswered call went to.
  ServiceId awaited = 0;
  /// Null unless it is an entity.
  std::shared_ptr<Durability> durability;
};

/// The host's side of one service. It joins the parts in core/service/: it takes messages from the mailbox, decides
/// which must be held, gives the others to the instance, and moves the lifecycle on. Parts that a service has not used
/// yet do not exist. Unless marked otherwise, its functions are for the service's own turn.
///
/// These objects are reused, and their memory stays readable while the node lives: see ServiceTable.
class alignas(64) Service final : public Runnable, public molt_context {
 public:
  /// Pins are counted in one word: the service's own in the lowest bit, and above it a half for each of the two
  /// instances that a move involves. A value is what one pin adds.
  enum class Pin : std::uint64_t { own = 1, low_half = 2, high_half = std::uint64_t{1} << 32U };

  /// What few services need.
  struct Control {
    /// Null for the node's.
    std::shared_ptr<const Policy> policy;
    std::string config;
    Lazy<HeldMessages> held;
    /// From the first time that the service commits.
    Lazy<Recovery> recovery;
    /// It never changes.
    std::shared_ptr<Durability> durability;
    BlockedSends blocked_sends;
    /// What stop() has sent without regard to the receivers' limits.
    Backlog sent_while_stopping;
    std::list<std::pair<std::size_t, std::function<void()>>> room_waiters;
    std::vector<std::function<void(const Ending&)>> end_waiters;
    std::list<std::pair<Caller, std::function<void()>>> relaunches;
    /// Instances that have been replaced, but are still pinned.
    std::list<std::pair<Instance, std::function<void(Instance&)>>> retired;
    Nanos start_by = never;
    std::uint64_t start_deadline = 0;
    /// Of start(), or of the latest hook.
    std::optional<Error> failure;
    Ending ending;
    bool traced = false;
    bool watches_remotely = false;
  };

  Service() = default;
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  ~Service() = default;

  static Service& from(molt_context* context) noexcept { return *static_cast<Service*>(context); }

  /// Whose offloaded job this thread is running, for a crash report.
  static inline constinit thread_local Service* offloading = nullptr;

  bool run(Budget& budget) override;
  void prefetch() const noexcept override;

  // What it is

  [[nodiscard]] Core& core() const noexcept { return *core_; }
  [[nodiscard]] ServiceId id() const noexcept { return id_; }
  [[nodiscard]] molt_address address() const noexcept;
  [[nodiscard]] const Instance& instance() const noexcept { return instance_; }
  [[nodiscard]] const Lease& generation() const noexcept { return instance_.generation(); }
  [[nodiscard]] const Lifecycle& lifecycle() const noexcept { return lifecycle_; }
  [[nodiscard]] Mailbox& mailbox() noexcept { return mailbox_; }
  /// Any thread, and any slot. One that has gone dormant has lost its vtable pointer, so this is its only valid use.
  [[nodiscard]] __attribute__((no_sanitize("vptr"))) static Mailbox& mailbox_in(Runnable* slot) noexcept {
    return static_cast<Service*>(slot)->mailbox_;
  }
  [[nodiscard]] Stats& stats() noexcept { return stats_; }
  Timers& timers();
  [[nodiscard]] bool has_timers() const noexcept { return timers_.get() != nullptr; }
  [[nodiscard]] std::string_view config() const noexcept;
  Control& control() { return control_.get_or_make(); }
  /// Null if its state lives in memory.
  [[nodiscard]] Durability* durability() const noexcept {
    return is_durable_ ? control_.get()->durability.get() : nullptr;
  }
  /// Whether each dispatch is a part of a commit.
  [[nodiscard]] bool commits() const noexcept { return instance_.is_isolated() || is_durable_; }
  /// Has the node's Series told of the service's end.
  void use_series() noexcept { uses_series_ = true; }

  // Effects. Every function of the ABI that changes anything goes through these.

  /// True when the module's calls must change nothing: see molt_host.
  [[nodiscard]] bool inert() const noexcept { return frozen_ || lifecycle_.killed(); }
  /// Null unless a commit is holding its effects.
  [[nodiscard]] HeldEffects* held_effects() const noexcept { return held_effects_.get(); }
  void hold_effects(HeldEffects* effects) noexcept { held_effects_.set(effects); }
  /// Carries an effect out now, or when the commit is confirmed. It must own all that it uses, but for `arguments`,
  /// which are copied only if it is held.
  template <class Effect, class... Arguments>
  void emit(Effect&& effect, const Arguments&... arguments) {
    if (HeldEffects* held = held_effects())
      return held->hold(std::bind_front(std::forward<Effect>(effect), arguments...));
    effect(arguments...);
  }
  /// For a change that was made at once: says how to undo it, should a commit be holding effects and then fail.
  template <class Undo>
  void on_rollback(Undo&& undo) {
    if (HeldEffects* held = held_effects()) [[unlikely]]
      held->on_rollback(std::forward<Undo>(undo));
  }

  /// For an effect that changes which messages the service is to get: a commit that holds it takes no more of them.
  void hurry_commit() const noexcept {
    if (HeldEffects* held = held_effects()) held->hurry();
  }
  /// For what an extension does after a dispatch, and must not do before that dispatch's effects have left.
  void when_committed(std::function<void()> then);

  // Waits and owed replies

  /// Begins a wait, which Router::reply or Router::fail can end from any thread. Null if none can be begun.
  PendingCalls::Wait* add_wait(PendingCalls::Purpose purpose, Nanos deadline, std::uint64_t tag = 0,
                               ServiceId callee = 0);
  /// The same for an answer. The result's `call` is 0 if none was begun.
  Caller begin_wait(Nanos timeout, std::uint64_t tag, ServiceId callee = 0);
  [[nodiscard]] PendingCalls* pending_calls() const noexcept { return pending_calls_.get(); }
  [[nodiscard, gnu::always_inline]] PendingCalls::Wait* find_wait(std::uint64_t wait) const noexcept {
    return pending_calls() != nullptr ? pending_calls()->find(wait) : nullptr;
  }
  /// Begins a wait of the host's own, and returns its id.
  std::uint64_t set_deadline(PendingCalls::Purpose purpose, Nanos time);
  void cancel_wait(std::uint64_t wait);

  /// Whether the send that is being dispatched is a timer's.
  [[nodiscard]] bool is_handling_timer() const noexcept { return current_->kind == Kind::timer; }
  /// Takes over the answer to the message being dispatched.
  OwedReply take_current() noexcept;
  /// For a call that is being dispatched: someone else will answer it, so a kill must not fail it.
  void disown_current() noexcept;
  /// Moves the current answer to owed_replies(), and returns its id; or 0.
  std::uint64_t keep_current();
  [[nodiscard]] OwedReplies* owed_replies() const noexcept { return owed_replies_.get(); }
  [[nodiscard]] std::vector<std::uint64_t> kept_replies() const;
  /// Above those in the ids of all its timers and kept replies so far.
  [[nodiscard]] std::uint64_t next_serial() const noexcept;
  /// Whether it has a suspended handler, an answer to give or a socket.
  [[nodiscard]] bool is_busy() const;
  [[nodiscard]] bool has_sockets() const;
  /// Takes the outcome of start(), stop() or a hook. `error` is null for success.
  void finish(OwedReply::To what, const Error* error);

  // For extensions

  [[nodiscard]] Extension* extension(std::string_view name) const noexcept;
  /// Has them told of the service's end.
  void use_extensions() noexcept { uses_extensions_ = true; }
  /// Hands the module a message that expects no answer.
  void dispatch_send(std::uint64_t type, molt_address from, std::string_view payload);
  /// Calls `go_on` once the mailbox has room for a payload of this size, or the service has ended.
  void when_room(std::size_t size, std::function<void()> go_on);
  void set_traced(bool traced);

  // Its life

  /// Before the service is visible.
  void open(Core& core, ServiceId id, Lease generation, const Launch& launch, std::uint64_t born);
  /// Answers with the address once the service has started.
  void when_started(const Caller& caller);
  /// For one that is leaving: calls `relaunch` once its names are free. If it turns out to be waiting on the caller, so
  /// that neither could go on, it answers with its own address instead.
  void when_replaceable(const Caller& caller, std::function<void()> relaunch);
  void when_ended(std::function<void(const Ending&)> then);
  /// Ends it in order. A `failure` is what its watchers are told.
  void stop(std::string_view failure);
  /// Ends it before it handles anything more.
  void abort(std::string failure, std::vector<std::string> released_names = {});
  Result<> reconfigure(std::string config);

  // Replacing its instance: upgrade/move.cpp has the steps

  /// Calls `then` with true at the first moment when nothing is suspended, or with false if it ends before that.
  void when_quiet(std::function<void(bool)> then);
  /// Until that steady time, sets aside what does not pass the rule. It replaces an earlier hold.
  void hold_requests(HoldRule rule, Nanos until);
  void end_hold();
  /// Ends the hold, and forgets what when_quiet() was given.
  void stop_quiescing();
  [[nodiscard]] Quiescing* quiescing() const noexcept { return quiescing_.get(); }

  /// Dispatches MOLT_SUSPEND, MOLT_RESUME or MOLT_CONFIGURE.
  Result<> run_hook(std::uint32_t kind, std::string_view payload = {});
  /// While the service is down, this is its last commit.
  Result<Image> save(std::uint32_t version);
  Result<Image> save(const Instance& instance, std::uint32_t version);
  Result<> restore(Instance& blank, const Image& image);
  void swap_instance(Instance& other);
  /// Returns the kept replies that the instance let go of, sorted. They are still owed. Fails if it was lost.
  Result<std::vector<std::uint64_t>> release(Instance& instance);
  /// The kept replies that an image holds, sorted. They are those that an instance restored from it lets go of.
  Result<std::vector<std::uint64_t>> replies_in(const Image& image, const std::shared_ptr<Generation>& generation);
  /// Passes the instance to `release_it` once no signal or offloaded job can be using it.
  void retire(Instance instance, std::function<void(Instance&)> release_it);

  /// Null if it has never had commits.
  [[nodiscard]] Recovery* recovery() const noexcept {
    return control_.get() != nullptr ? control_.get()->recovery.get() : nullptr;
  }
  Recovery& make_recovery();
  /// It has lost its instance, and has no new one yet.
  [[nodiscard]] bool is_down() const noexcept { return recovery() != nullptr && recovery()->is_down(); }

  // Any thread, within Mailbox::visit

  [[nodiscard]] Snapshot snapshot() const;
  /// Makes the service inert. Lists, oldest first, the callers whom it will now never answer, but for those in the
  /// queue that it returns.
  MessageQueue mark_killed(std::vector<Caller>& callers);
  /// Keeps the current instance and its code until the result is given to unpin().
  [[nodiscard]] Pin pin() noexcept;
  /// Outside visit(). The last one after the end releases the instance.
  void unpin(Pin pin);

 private:
  /// It stands between the service and an instance that commits, and so does in its place what the turn would.
  friend class Recovery;

  /// The general loop of a turn, for all that run() does not do in a straight line.
  bool continue_turn(Budget& budget);
  [[nodiscard]] bool wants_housekeeping() const noexcept { return needs_housekeeping_ || mailbox_.has_jobs(); }
  /// Does what a turn has to do besides taking the next message. True if that was a message's worth of work.
  bool do_housekeeping();
  void serve_control(Control& control);
  bool deliver_held();
  void update_needs_housekeeping() noexcept;

  [[nodiscard]] HeldMessages* held_messages() const noexcept;
  [[nodiscard]] const HoldRule* hold() const noexcept;
  [[nodiscard]] bool can_take_request() const noexcept;
  [[nodiscard]] bool is_quiet() const;
  [[nodiscard]] bool is_retired_pinned() const noexcept;
  void deliver_or_hold(const Envelope& message);
  void deliver_past_hold(const Envelope& message);

  void deliver(const Envelope& message);
  void deliver_answer(const Envelope& answer);
  void deliver_other(const Envelope& message);
  void expire(const PendingCalls::Wait& wait);
  void dispatch(const molt_message& message, OwedReply::To owed);
  /// The same, out of line, for its Recovery.
  void dispatch_slowly(const molt_message& message, OwedReply::To owed);
  /// These two bypass its Recovery. The second is the first, out of line.
  void dispatch_to_instance(const molt_message& message, OwedReply::To owed);
  void dispatch_uncommitted(const molt_message& message, OwedReply::To owed);
  void answer_by_default();

  void start(const Envelope& launch);
  void finish_start(const Error* error);
  void break_relaunch_cycles();
  void add_owed_callers(std::vector<Caller>& callers) const;
  void end();
  [[nodiscard]] Instance::Binding binding();
  [[nodiscard]] std::string describe_wait();
  [[nodiscard]] std::uint64_t first_serial() const noexcept {
    return is_durable_ ? durability()->status.first_serial : 0;
  }

  // The order of these keeps the mailbox's senders on a cache line of their own, and what each message needs on few.
  [[no_unique_address]] Instance instance_;
  Rank rank_ = Rank::launched;
  bool is_durable_ : 1 = false;
  bool uses_extensions_ : 1 = false;
  bool uses_series_ : 1 = false;
  std::uint32_t max_in_flight_ = 0;
  alignas(64) Mailbox mailbox_;
  const Envelope* current_ = nullptr;

  Core* core_ = nullptr;
  ServiceId id_ = 0;
  RelaxedAtomic<HeldEffects*> held_effects_;
  Lazy<PendingCalls> pending_calls_;
  std::uint16_t trace_ = 0;
  /// What the message being dispatched is still owed.
  OwedReply::To owed_ = OwedReply::To::nothing;
  bool needs_housekeeping_ = false;
  /// True during save, restore and release, and after the end.
  bool frozen_ = false;
  Lifecycle lifecycle_;
  /// Which half counts the current instance's pins. It changes under the mailbox's lock.
  bool pins_high_ = false;
  std::atomic<std::uint64_t> pins_{0};
  Stats stats_;

  std::uint64_t born_ = 0;
  Lazy<OwedReplies> owed_replies_;
  Lazy<Timers> timers_;
  Lazy<Quiescing> quiescing_;
  Lazy<Control> control_;
};

}  // namespace molt::host
