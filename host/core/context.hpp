#pragma once

#include <molt/messages.hpp>

#include "core/generation.hpp"
#include "core/mailbox.hpp"
#include "core/waits.hpp"

struct molt_context {};

namespace molt::host {

class Core;
class Slice;
struct Extras;

/// A shutdown stops services in this order.
enum class Rank : std::uint8_t { launched, unique, configured };
enum class Phase : std::uint8_t { starting, running, draining, stopping, ended };

/// How a service ended.
struct Ending {
  /// Empty after an orderly end.
  std::string failure;
  std::vector<std::string> names;
};

/// What to start.
struct Launch {
  std::string module;
  std::vector<std::string> names;
  /// Encoded; empty for the module's defaults.
  std::string config;
  /// A unique launch joins the service that has its first name, if there is one.
  Rank rank = Rank::launched;
  /// Null for the node's.
  std::shared_ptr<const Policy> policy;
};

/// A service, as it looks from outside.
struct Snapshot {
  ServiceId id = 0;
  std::shared_ptr<Generation> generation;
  std::uint64_t born = 0;
  Phase phase = Phase::starting;
  Rank rank = Rank::launched;
  std::uint64_t depth = 0;
  std::uint64_t peak = 0;
  std::uint64_t messages = 0;
  std::uint64_t refused = 0;
  std::uint64_t errors = 0;
  std::uint64_t calls = 0;
  std::uint64_t timers = 0;
  Nanos busy = 0;
  /// The share of the last few seconds that it was running for.
  double load = 0;
  /// The type of the message that it handled last; 0 if that was the end of a wait.
  std::uint64_t handling = 0;
  /// Whom its latest unanswered call went to.
  ServiceId awaited = 0;
};

/// The host's side of one service. Unless marked otherwise, its functions are for the service's own turn.
/// Contexts are reused, and never freed while the node lives.
///
/// context.cpp has the turn; context_calls.cpp, calls and waits; context_life.cpp, the start and the end; and
/// context_move.cpp, the steps of an upgrade.
class alignas(64) Context : public molt_context {
 public:
  Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  static Context& from(molt_context* context) noexcept { return *static_cast<Context*>(context); }

  /// Whose offloaded job this thread is running, for a crash report.
  static inline constinit thread_local Context* offloading = nullptr;

  Mailbox mailbox;
  /// The scheduler's link.
  Context* next_ready = nullptr;

  [[nodiscard]] Core& core() const noexcept { return *core_; }
  [[nodiscard]] ServiceId id() const noexcept { return id_; }
  [[nodiscard]] molt_address address() const noexcept;
  [[nodiscard]] const Lease& generation() const noexcept { return generation_; }
  [[nodiscard]] Phase phase() const noexcept { return phase_.get(); }
  [[nodiscard]] std::uint64_t handling() const noexcept { return handling_.get(); }
  [[nodiscard]] std::uint32_t suspended_handlers() const noexcept { return load_.handlers; }
  /// True when the module's calls must change nothing: see molt_host. Every extension checks this.
  [[nodiscard]] bool inert() const noexcept { return frozen_ || killed_.get(); }

  // The turn

  /// Handles messages until there are none, or the slice is spent. True if there may be more.
  bool run(Slice& slice);
  /// Hands the module a message that expects no answer: for an extension that delivers an event.
  void dispatch_send(std::uint64_t type, molt_address from, std::string_view payload);
  /// Calls `go_on` once the mailbox has room for a payload of this size, or the service has ended.
  void when_room(std::size_t size, std::function<void()> go_on);
  void use_extensions();
  void set_traced(bool traced);

  // Calls and waits, as molt_host describes them

  molt_status send(const molt_target& to, std::uint64_t type, std::string_view payload);
  std::uint64_t send_when_ready(const molt_target& to, std::uint64_t type, std::string_view payload, Nanos timeout,
                                std::uint64_t tag);
  std::uint64_t call(const molt_target& to, std::uint64_t type, std::string_view payload, Nanos timeout,
                     std::uint64_t tag);
  std::uint64_t sleep(Nanos duration, std::uint64_t tag);
  /// Begins a wait that Core::reply or Core::fail can end from any thread. Its `call` is 0 if none was begun.
  Caller begin_wait(Nanos timeout, std::uint64_t tag);
  void cancel_wait(std::uint64_t wait);
  std::uint64_t keep();
  void reply(std::uint64_t kept, std::string_view payload);
  void fail(std::uint64_t kept, std::string_view code, std::string_view text);
  void forward(std::uint64_t kept, const molt_target& to, std::uint64_t type, std::string_view payload);
  void fault(molt_status status, std::string_view message, std::string_view text);
  std::uint64_t set_timer(std::uint32_t clock, Nanos when, Nanos period, std::uint64_t type, std::string_view payload);
  bool cancel_timer(std::uint64_t timer);
  molt_status register_name(std::string_view name);
  void watch(const molt_target& target);

  // Life

  /// Before the service is visible.
  void open(Core& core, ServiceId id, Lease generation, Launch& launch, std::uint64_t born);
  /// Answers with the address once the service has started.
  void when_started(const Caller& caller);
  void when_ended(std::function<void(const Ending&)> then);
  void stop(std::string_view failure);
  /// Has the service end before it handles anything more.
  void abort(std::string failure, std::vector<std::string> released_names = {});
  Result<> reconfigure(std::string config);

  // Upgrades

  Result<std::string> save(std::uint32_t version);
  /// Restores the state into an instance of `next`, and throws that away.
  Result<> rehearse(const Generation& next, std::uint32_t version);
  /// Holds requests until nothing is suspended, and then calls `then` with true; or with false when the time is up,
  /// or the service ends.
  void hold_until_quiet(Nanos limit, std::function<void(bool)> then);
  /// Only when quiet. If it fails, the service goes on as it was.
  Result<> move_to(Lease next, std::uint32_t version);
  std::vector<detail::TaskReport> tasks();

  // Any thread, within Mailbox::visit

  [[nodiscard]] Snapshot snapshot() const;
  /// Makes the service inert, and returns what was on its way in.
  MessageQueue mark_killed();
  /// The monitor has found it running, which stands for this much time.
  void add_busy(Nanos time) noexcept;
  void set_awaited(ServiceId service) noexcept { awaited_.set(service); }
  /// Keeps the instance and its code, which it returns, until unpin().
  std::pair<void*, const molt_module*> pin() noexcept;
  /// Outside visit(): the last one after the end releases the instance.
  void unpin();

 private:
  /// What the message being dispatched is still owed.
  enum class Duty : std::uint8_t { none, call, start, stop, step };
  friend struct Extras;

  Extras& extras();
  /// Whatever a turn has to do besides taking the next message. True if that was a message's worth of work.
  bool attend();
  void update_attention() noexcept;
  [[nodiscard]] bool holds_requests() const noexcept;
  void screen(const Envelope& message);
  void deliver(const Envelope& message);
  void deliver_rare(const Envelope& message);
  void dispatch(const molt_message& message, Duty duty);
  void discharge_by_default();

  Waits::Wait* add_wait(Waits::Purpose purpose, Nanos deadline, std::uint64_t tag);
  std::uint64_t set_deadline(Waits::Purpose purpose, Nanos timeout);
  void remove_wait(Waits::Wait& wait);
  void end_wait(const Envelope& outcome);
  void expire_waits(Nanos now);
  void flush_parcels(ServiceId target);
  /// Takes over a duty, so that it is met only once.
  Duty take_duty(std::uint64_t kept, Caller& caller);
  void discharge(Duty duty, const Error* error);

  void start(const Envelope& launch);
  void started(const Error* error);
  void stop_when_drained();
  void end();
  void release(const molt_module& code, void* instance);

  Result<> step(std::uint32_t kind, std::string_view payload = {});
  Result<void*> restore(const Generation& next, std::uint32_t version);
  [[nodiscard]] bool quiet() const noexcept;
  void end_hold(bool became_quiet);
  [[nodiscard]] double load_at(std::uint32_t milliseconds) const noexcept;
  void swap_instance(Lease& generation, void*& instance);

  Core* core_ = nullptr;
  ServiceId id_ = 0;
  std::atomic<void*> instance_{nullptr};
  decltype(molt_module::dispatch) dispatch_ = nullptr;
  const Envelope* current_ = nullptr;
  /// What few services need, made when one first does.
  std::unique_ptr<Extras> extras_;
  Published<std::uint64_t> handling_;
  molt_load load_{};
  std::uint32_t max_in_flight_ = 0;
  std::uint16_t trace_ = 0;
  Duty duty_ = Duty::none;
  /// Whether attend() has anything to do.
  bool attention_ = false;

  bool frozen_ = false;
  Published<bool> killed_;
  Published<Phase> phase_;
  Rank rank_ = Rank::launched;
  std::atomic<std::uint32_t> pins_{0};
  Published<std::uint32_t> calls_;
  Published<std::uint32_t> timers_;
  Published<ServiceId> awaited_;
  Published<std::uint64_t> errors_;
  Published<Nanos> busy_;
  /// A decaying average, as of `load_time_`, in milliseconds that may wrap.
  Published<float> load_average_;
  Published<std::uint32_t> load_time_;
  std::uint64_t born_ = 0;
  Lease generation_;
};

}  // namespace molt::host
