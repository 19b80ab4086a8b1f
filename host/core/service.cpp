// Holding. While a service is starting or down, has max_in_flight handlers suspended, or is asked to by an upgrade, it
// sets its requests, timers and events aside in order, and replies go on. A reply or a notice from X would then pass
// what X sent before it, so what is held from X is delivered first. Only a service that is starting cannot do that.
//
// Ending. An orderly stop refuses new requests, and queues a marker behind those already in. When the marker has been
// reached and no handler or call is outstanding, stop() runs. Every end, orderly or not, goes through abort() and then,
// between two messages, end(). The instance is released when the last pin goes, which may be later still.
#include "core/service.hpp"

#include "core/core.hpp"
#include "core/host_api.hpp"
#include "core/messaging.hpp"

namespace molt::host {

using Purpose = PendingCalls::Purpose;

/// Long enough that most stops which merely happen to call the asker are over by then.
constexpr Nanos cycle_check_interval = nanos(std::chrono::milliseconds(250));

static_assert(sizeof(Service) <= 320, "an idle service is to cost under 512 bytes, its instance included");

molt_address Service::address() const noexcept { return core_->router.address_of(id_); }

Extension* Service::extension(std::string_view name) const noexcept { return core_->extensions.find(name); }

Timers& Service::timers() {
  return timers_.get_or_make(
      [&] { return std::make_unique<Timers>(id_, core_->timers, core_->clock, first_serial()); });
}

// The turn

bool Service::run(Budget& budget) {
  // Most turns are one message and nothing else, which this does in a straight line.
  if (const Envelope* message = mailbox_.front(); message != nullptr && !wants_housekeeping()) [[likely]] {
    if (budget.spent()) [[unlikely]]
      return true;
    deliver(*message);
    budget.spend();
    if (mailbox_.pop(*message) == nullptr && !wants_housekeeping() && !mailbox_.refill_or_idle()) [[likely]]
      return false;
  }
  return continue_turn(budget);
}

void Service::prefetch() const noexcept {
  instance_.prefetch();
  prefetch_lines(pending_calls(), 2);
}

[[gnu::noinline]] bool Service::continue_turn(Budget& budget) {
  for (const Envelope* message = mailbox_.front();;) {
    if (wants_housekeeping()) [[unlikely]] {
      if (instance_.is_isolated() && !generation()->isolation->admit(*this)) return false;
      const bool worked = do_housekeeping();
      if (lifecycle_.phase() == Phase::ended) {
        unpin(Pin::own);
        return false;
      }
      if (worked) {
        budget.spend();
        if (budget.spent()) return true;
        continue;
      }
    }
    if (message == nullptr) {
      if (!mailbox_.refill_or_idle()) return false;
      if ((message = mailbox_.front()) == nullptr) continue;
    }
    if (budget.spent()) return true;
    if (needs_housekeeping_) [[unlikely]] {
      deliver_or_hold(*message);
    } else {
      deliver(*message);
    }
    message = mailbox_.pop(*message);
    budget.spend();
  }
}

bool Service::do_housekeeping() {
  bool worked = mailbox_.has_jobs();
  if (recovery() != nullptr) {
    recovery()->check_for_loss();
    if (worked) recovery()->commit();  // a job may show the state, or end the service
  }
  if (worked) {
    for (const Job& job : mailbox_.take_jobs()) job(this);
  }
  if (lifecycle_.phase() == Phase::ending) {
    end();
    return true;
  }
  if (Control* control = control_.get()) serve_control(*control);

  if (quiescing() != nullptr && quiescing()->when_quiet && is_quiet()) {
    const std::function<void(bool)> then = std::move(quiescing()->when_quiet);
    stop_quiescing();
    then(true);
    worked = true;
  } else if ((recovery() != nullptr && recovery()->catch_up()) || deliver_held()) {
    worked = true;
  } else if (lifecycle_.phase() == Phase::draining && instance_.suspended_handlers() == 0 &&
             pending_calls()->answers() == 0 && !is_down()) {
    if (recovery() != nullptr && recovery()->commit()) return true;  // a loss here is no failure of stop()
    lifecycle_.on(Lifecycle::Event::work_finished);
    stats_.handling.set(0);
    dispatch({MOLT_STOP, generation()->build_number, {}, {}, {}}, OwedReply::To::stop);
    worked = true;
  } else if (recovery() != nullptr && mailbox_.front() == nullptr) {
    worked |= recovery()->commit();
  }
  update_needs_housekeeping();
  return worked;
}

void Service::serve_control(Control& control) {
  for (auto& waiters = control.room_waiters; !waiters.empty() && mailbox_.has_room(waiters.front().first);) {
    waiters.front().second();
    waiters.pop_front();
  }
  while (!control.retired.empty() && !is_retired_pinned()) {
    control.retired.front().second(control.retired.front().first);
    control.retired.pop_front();
  }
}

void Service::update_needs_housekeeping() noexcept {
  const Control* control = control_.get();
  needs_housekeeping_ =
      lifecycle_.phase() != Phase::running || instance_.suspended_handlers() >= max_in_flight_ ||
      quiescing() != nullptr || instance_.is_isolated() ||
      (control != nullptr && (control->traced || held_messages() != nullptr || !control->room_waiters.empty() ||
                              !control->retired.empty() || (recovery() != nullptr && recovery()->needs_turn())));
}

// Holding

/// Null if there are none.
HeldMessages* Service::held_messages() const noexcept {
  HeldMessages* held = control_.get() != nullptr ? control_.get()->held.get() : nullptr;
  return held != nullptr && !held->empty() ? held : nullptr;
}

const HoldRule* Service::hold() const noexcept {
  const Quiescing* state = quiescing();
  return state != nullptr && state->hold ? &*state->hold : nullptr;
}

bool Service::can_take_request() const noexcept {
  return !lifecycle_.is_starting() && instance_.suspended_handlers() < max_in_flight_ && !is_down() &&
         !(is_durable_ && durability()->status.is_blocked);
}

void Service::deliver_or_hold(const Envelope& message) {
  if (message.kind >= Kind::start) return deliver(message);
  const bool is_answer = message.kind == Kind::reply || message.kind == Kind::failure;
  const bool holds_all = lifecycle_.is_starting() || is_down();
  if (is_answer && holds_all) return deliver(message);
  if (is_answer && quiescing() != nullptr && message.from.id != 0) quiescing()->repliers.emplace(message.from);

  if (message.kind < Kind::notice || holds_all) {
    const HoldRule* rule = hold();
    const bool may_pass = rule != nullptr ? rule->lets_through(message) : held_messages() == nullptr;
    if (!may_pass || !can_take_request()) {
      if (may_pass && rule != nullptr) quiescing()->recheck_held = true;
      return control().held.get_or_make().push(message);
    }
  }
  if (HeldMessages* held = held_messages(); held != nullptr && message.from.node != 0)
    held->deliver_from(message.from, [&](const Envelope& earlier) { deliver_past_hold(earlier); });
  deliver_past_hold(message);
}

void Service::deliver_past_hold(const Envelope& message) {
  if (hold() != nullptr && is_request(message.kind) && message.from.id != 0)
    quiescing()->let_through.emplace(message.from);
  deliver(message);
}

/// False if nothing that is held may go yet.
bool Service::deliver_held() {
  HeldMessages* held = held_messages();
  if (held == nullptr || !can_take_request()) return false;
  const auto deliver_one = [&](const Envelope& message) { deliver_past_hold(message); };
  const HoldRule* rule = hold();
  if (rule == nullptr) {
    held->deliver_first(deliver_one);
    return true;
  }
  if (!quiescing()->recheck_held) return false;
  held->deliver_wanted([&](const Envelope& message) { return rule->lets_through(message); },
                       [&] { return can_take_request(); }, deliver_one);
  quiescing()->recheck_held = !can_take_request();
  return true;
}

// Delivery

[[gnu::always_inline]] inline void Service::dispatch_to_instance(const molt_message& message, OwedReply::To owed) {
  owed_ = owed;
  if (!lifecycle_.killed() && lifecycle_.phase() < Phase::ending) [[likely]]
    instance_.dispatch(message);
  if (owed_ != OwedReply::To::nothing) [[unlikely]]
    answer_by_default();
  if (instance_.suspended_handlers() >= max_in_flight_) [[unlikely]]
    needs_housekeeping_ = true;
}

[[gnu::always_inline]] inline void Service::dispatch(const molt_message& message, OwedReply::To owed) {
  if (commits()) [[unlikely]] {
    if (held_effects() == nullptr) return recovery()->dispatch(molt_message(message), owed);
  }
  dispatch_to_instance(message, owed);
}

void Service::dispatch_slowly(const molt_message& message, OwedReply::To owed) { dispatch(message, owed); }

void Service::dispatch_uncommitted(const molt_message& message, OwedReply::To owed) {
  dispatch_to_instance(message, owed);
}

[[gnu::always_inline]] inline void Service::deliver(const Envelope& message) {
  mailbox_.count_handled(message);
  current_ = &message;
  trace_ = message.trace;
  if (needs_housekeeping_ || message.trace != 0) [[unlikely]] {
    if (core_->tracer.active())
      trace_ = core_->tracer.trace(id_, message, control_.get() != nullptr && control_.get()->traced);
  }
  if (is_request(message.kind)) [[likely]] {
    stats_.handling.set(message.type);
    dispatch(
        {static_cast<std::uint32_t>(message.kind), message.type, message.from, detail::to_abi(message.payload()), {}},
        message.kind == Kind::call ? OwedReply::To::call : OwedReply::To::nothing);
  } else if (message.kind == Kind::reply || message.kind == Kind::failure) {
    deliver_answer(message);
  } else {
    deliver_other(message);
  }
}

[[gnu::always_inline]] inline void Service::deliver_answer(const Envelope& answer) {
  PendingCalls::Wait* wait = find_wait(answer.id);
  if (wait == nullptr || wait->purpose != Purpose::answer) [[unlikely]]
    return core_->router.count_late_reply();
  molt_message message{MOLT_REPLY, wait->tag, answer.from, detail::to_abi(answer.payload()), {}};
  if (answer.kind == Kind::failure) [[unlikely]] {
    const Failure failure = Failure::decode(answer.payload());
    message = {MOLT_FAILURE, wait->tag, answer.from, detail::to_abi(failure.text), detail::to_abi(failure.code)};
  }
  trace_ = wait->trace;
  pending_calls()->remove(*wait);
  stats_.handling.set(0);
  dispatch(message, OwedReply::To::nothing);
}

void Service::deliver_other(const Envelope& message) {
  switch (message.kind) {
    case Kind::timer: {
      std::uint64_t type = 0;
      std::string payload;
      timers().prefetch(message.payload_as<std::uint64_t>());
      if (lifecycle_.takes_events() && timers().fire(message.id, type, payload)) dispatch_send(type, {}, payload);
      return;
    }
    case Kind::event:
      if (lifecycle_.takes_events()) core_->extensions.at(message.extension).deliver(*this, message);
      return;
    case Kind::drain: lifecycle_.on(Lifecycle::Event::queue_drained); return;
    case Kind::notice:
      // A service may watch for its own reasons and have no handler; that is not a fault worth a log line.
      if (generation()->message_name(message.type) != nullptr)
        dispatch_send(message.type, message.from, message.payload());
      return;
    case Kind::start: return start(message);
    case Kind::alarm:
      // By the time when the alarm fired, and not by now: a reply that was queued in time must not lose to it.
      stats_.handling.set(0);
      return pending_calls()->expire(message.payload_as<Nanos>(), [&](const auto& wait) { expire(wait); });
    case Kind::room: return flush_blocked_sends(*this, message.from.id);
    default: return;
  }
}

void Service::expire(const PendingCalls::Wait& wait) {
  trace_ = wait.trace;
  switch (wait.purpose) {
    case Purpose::answer: {
      const molt_bytes code = detail::to_abi(molt_status_code(MOLT_TIMEOUT));
      const std::string cause = core_->router.explain_timeout({wait.callee, id_});
      return dispatch({MOLT_FAILURE, wait.tag, {}, detail::to_abi(cause), code}, OwedReply::To::nothing);
    }
    case Purpose::sleep: return dispatch({MOLT_REPLY, wait.tag, {}, detail::to_abi(nil), {}}, OwedReply::To::nothing);
    case Purpose::start_deadline: {
      const Error error = detail::make_error(MOLT_TIMEOUT, "start() did not finish in time: " + describe_wait());
      return finish_start(&error);
    }
    case Purpose::stop_deadline: return abort("it did not stop in time: " + describe_wait());
    case Purpose::hold_deadline: return end_hold();
    case Purpose::cycle_check: return break_relaunch_cycles();
    case Purpose::durability: return durability()->on_deadline();
    case Purpose::restart: return;  // the turn's housekeeping does it
  }
}

std::string Service::describe_wait() {
  std::string chain = core_->router.chain_of_waits(id_);
  const std::vector<detail::TaskReport> tasks = instance_.tasks();
  if (!tasks.empty()) chain += fmt::format(" ({} at {})", tasks.front().waits_on, tasks.front().where);
  if (const std::string obstacle = is_durable_ ? durability()->obstacle() : ""; !obstacle.empty())
    chain += "; " + obstacle;
  return chain;
}

void Service::dispatch_send(std::uint64_t type, molt_address from, std::string_view payload) {
  if (trace_ != 0 && current_->kind != Kind::notice) [[unlikely]]
    core_->tracer.write(id_, {.type = type, .from = from, .kind = current_->kind, .trace = trace_}, payload);
  stats_.handling.set(type);
  dispatch({MOLT_SEND, type, from, detail::to_abi(payload), {}}, OwedReply::To::nothing);
}

void Service::when_committed(std::function<void()> then) {
  if (recovery() != nullptr) return recovery()->when_committed(std::move(then));
  then();
}

void Service::when_room(std::size_t size, std::function<void()> go_on) {
  control().room_waiters.emplace_back(size, std::move(go_on));
  needs_housekeeping_ = true;
}

void Service::set_traced(bool traced) {
  if (std::exchange(control().traced, traced) != traced) core_->tracer.count_traced(traced ? 1 : -1);
  needs_housekeeping_ = true;
}

// Waits and owed replies

PendingCalls::Wait* Service::add_wait(Purpose purpose, Nanos deadline, std::uint64_t tag, ServiceId callee) {
  PendingCalls& calls = pending_calls_.get_or_make([&] { return std::make_unique<PendingCalls>(id_, core_->timers); });
  PendingCalls::Wait* wait =
      calls.add({.tag = tag, .deadline = deadline, .callee = callee, .purpose = purpose, .trace = trace_});
  if (wait != nullptr) on_rollback([this, id = wait->id] { cancel_wait(id); });
  return wait;
}

[[gnu::flatten]] Caller Service::begin_wait(Nanos timeout, std::uint64_t tag, ServiceId callee) {
  if (inert()) return {};
  const Nanos deadline = core_->clock.deadline(core_->options.timeout(timeout));
  const PendingCalls::Wait* wait = add_wait(Purpose::answer, deadline, tag, callee);
  stats_.awaited.set(callee);
  return {address(), wait != nullptr ? wait->id : 0, trace_};
}

std::uint64_t Service::set_deadline(Purpose purpose, Nanos time) {
  const PendingCalls::Wait* wait = add_wait(purpose, time);
  return wait != nullptr ? wait->id : 0;
}

void Service::cancel_wait(std::uint64_t wait) {
  if (PendingCalls::Wait* found = find_wait(wait)) pending_calls()->remove(*found);
}

OwedReply Service::take_current() noexcept {
  const OwedReply::To to = std::exchange(owed_, OwedReply::To::nothing);
  return {to, to == OwedReply::To::call ? Caller{current_->from, current_->id, trace_} : Caller()};
}

void Service::disown_current() noexcept { MessageQueue::unlist(*current_); }

std::uint64_t Service::keep_current() {
  if (owed_ == OwedReply::To::nothing || owed_ == OwedReply::To::hook || inert()) return 0;
  const OwedReply owed = take_current();
  const std::uint64_t kept =
      owed_replies_.get_or_make([&] { return std::make_unique<OwedReplies>(first_serial()); }).keep(owed);
  if (kept == 0) owed_ = owed.to;
  if (kept != 0 && owed.to == OwedReply::To::call) disown_current();
  on_rollback([this, kept] { owed_replies()->remove(kept); });
  return kept;
}

std::vector<std::uint64_t> Service::kept_replies() const {
  return owed_replies() != nullptr && owed_replies()->has_kept() ? owed_replies()->ids() : std::vector<std::uint64_t>();
}

std::uint64_t Service::next_serial() const noexcept {
  return std::max({first_serial(), has_timers() ? timers_.get()->next_serial() : 0,
                   owed_replies() != nullptr ? owed_replies()->next_serial() : 0});
}

bool Service::is_busy() const {
  return instance_.suspended_handlers() != 0 || (owed_replies() != nullptr && owed_replies()->has_kept()) ||
         has_sockets();
}

bool Service::has_sockets() const { return core_->extensions.keep_busy(id_); }

void Service::answer_by_default() {
  const OwedReply owed = take_current();
  if (owed.to != OwedReply::To::call) return finish(owed.to, nullptr);
  if (lifecycle_.killed()) return;  // whoever killed it has failed the call
  emit_failure(*this, owed.caller,
               lifecycle_.phase() == Phase::ending
                   ? detail::make_error(MOLT_SERVICE_EXITED, "the service has ended")
                   : detail::make_error(MOLT_HANDLER_FAILED, "the call was dropped unanswered"));
}

void Service::finish(OwedReply::To what, const Error* error) {
  if (is_durable_ && what == OwedReply::To::start && held_effects() != nullptr) {
    // No launcher is told, so it need not wait for the store. What a failed start() has changed is not stored.
    if (error != nullptr) return finish_start(error);
    return held_effects()->on_seal([this] { finish_start(nullptr); });
  }
  if (held_effects() != nullptr && (what == OwedReply::To::start || what == OwedReply::To::stop)) [[unlikely]] {
    hurry_commit();
    return emit([this, what, failure = error != nullptr ? std::optional(*error) : std::nullopt] {
      finish(what, failure ? &*failure : nullptr);
    });
  }
  switch (what) {
    case OwedReply::To::start: return finish_start(error);
    case OwedReply::To::stop: return abort(error != nullptr ? fmt::format("stop() failed: {}", error->text()) : "");
    case OwedReply::To::hook:
      if (error != nullptr) control().failure = *error;
      return;
    default: return;
  }
}

// Its life

void Service::open(Core& core, ServiceId id, Lease generation, const Launch& launch, std::uint64_t born) {
  core_ = &core;
  id_ = id;
  born_ = born;
  rank_ = launch.rank;
  Instance(std::move(generation)).swap(instance_);
  trace_ = 0;
  frozen_ = uses_extensions_ = uses_series_ = false;
  needs_housekeeping_ = true;
  pins_.store(1, std::memory_order_relaxed);  // the service's own, until its end
  lifecycle_.reset();
  stats_.reset();
  if (!launch.config.empty()) control().config = launch.config;
  if (launch.policy) control().policy = launch.policy;
  is_durable_ = launch.durability != nullptr;
  if (is_durable_) control().durability = launch.durability;
  const Policy& policy = launch.policy ? *launch.policy : core.options.policy;
  max_in_flight_ = policy.max_in_flight;
  mailbox_.open(id, policy);
}

std::string_view Service::config() const noexcept {
  return control_.get() != nullptr ? control_.get()->config : std::string_view();
}

Instance::Binding Service::binding() { return {&host_api, this, config()}; }

void Service::start(const Envelope& launch) {
  if (lifecycle_.killed()) return;
  if (is_durable_) return make_recovery().start({});
  if (instance_.is_isolated()) {
    make_recovery().start(launch.from);
  } else if (const Result<> made = instance_.init(binding())) {
    dispatch({MOLT_START, generation()->build_number, launch.from, {}, {}}, OwedReply::To::start);
  } else {
    finish_start(&made.error());
  }
  if (lifecycle_.killed()) return;  // whoever killed it has told the launcher
  when_started(Caller::of(launch));
  if (!lifecycle_.is_starting()) return;
  control().start_by = launch.payload_as<Nanos>();
  control().start_deadline =
      set_deadline(Purpose::start_deadline, later(core_->clock.steady(), mailbox_.policy().start_timeout));
}

/// A start() that blocks its thread cannot be interrupted. But if it outlasts its launcher's patience it fails all the
/// same, so that no service runs on after its launch was reported to have failed.
void Service::finish_start(const Error* error) {
  if (!lifecycle_.is_starting() || lifecycle_.killed()) return;
  const Nanos start_by =
      !is_durable_ && current_->kind == Kind::start ? current_->payload_as<Nanos>() : control().start_by;
  if (error == nullptr && core_->clock.coarse() > start_by) {
    const Error late = detail::make_error(MOLT_TIMEOUT, "start() blocked for too long");
    return finish_start(&late);
  }
  if (error != nullptr) {
    control().failure.emplace(error->code(),
                              fmt::format("{} failed to start: {}", core_->router.label(id_), error->text()));
    return abort(fmt::format("failed to start: {}", error->text()));
  }
  lifecycle_.on(Lifecycle::Event::started);
  generation()->has_run.store(true, std::memory_order_relaxed);
  if (control_.get() != nullptr) cancel_wait(control().start_deadline);
  if (owed_replies() == nullptr) return;
  for (const Caller& caller : owed_replies()->take_launchers()) when_started(caller);
}

void Service::when_started(const Caller& caller) {
  const bool has_failed = lifecycle_.phase() == Phase::ending && control().failure;
  if (lifecycle_.is_starting() || has_failed) return owed_replies_.get_or_make().add_launcher(caller);
  detail::Writer out;
  out.address(address());
  core_->router.reply(caller, out.bytes(), {});
}

void Service::when_replaceable(const Caller& caller, std::function<void()> relaunch) {
  if (control().relaunches.empty())
    set_deadline(Purpose::cycle_check, later(core_->clock.steady(), cycle_check_interval));
  control().relaunches.emplace_back(caller, std::move(relaunch));
}

void Service::break_relaunch_cycles() {
  const std::vector<ServiceId> callees = pending_calls()->callees();
  control().relaunches.remove_if([&](const auto& waiting) {
    const ServiceId asker = waiting.first.address.id;
    const auto leads_to_asker = [&](ServiceId callee) { return core_->router.waits_on(callee, asker); };
    const bool is_cycle = std::ranges::any_of(callees, leads_to_asker);
    if (is_cycle) when_started(waiting.first);
    return is_cycle;
  });
  if (!control().relaunches.empty())
    set_deadline(Purpose::cycle_check, later(core_->clock.steady(), cycle_check_interval));
}

void Service::when_ended(std::function<void(const Ending&)> then) { control().end_waiters.push_back(std::move(then)); }

void Service::stop(std::string_view failure) {
  if (control().ending.failure.empty()) control().ending.failure = failure;
  if (!lifecycle_.on(Lifecycle::Event::stop_requested)) return;
  needs_housekeeping_ = true;
  if (is_durable_) durability()->leave();
  mailbox_.refuse_requests();
  core_->router.post(id_, {.kind = Kind::drain}, {});
  set_deadline(Purpose::stop_deadline, later(core_->clock.steady(), mailbox_.policy().stop_timeout));
}

void Service::abort(std::string failure, std::vector<std::string> released_names) {
  Ending& ending = control().ending;
  if (lifecycle_.is_starting() && !control().failure) {
    control().failure = detail::make_error(MOLT_SERVICE_EXITED, "the service has ended: " + failure);
  }
  if (lifecycle_.on(Lifecycle::Event::end_requested) && !failure.empty()) ending.failure = std::move(failure);
  ending.names.insert(ending.names.end(), released_names.begin(), released_names.end());
  if (is_durable_) durability()->leave();
  needs_housekeeping_ = true;
}

Result<> Service::reconfigure(std::string config) {
  if (lifecycle_.phase() != Phase::running) return detail::make_error(MOLT_REFUSED, "the service is not running");
  Result<> outcome = run_hook(MOLT_CONFIGURE, config);
  if (outcome) control().config = std::move(config);
  return outcome;
}

/// A call goes from the mailbox to the held messages to the owed replies, and is entered in each before it leaves the
/// last. Looking in that order therefore misses none, though the turn may be running.
MessageQueue Service::mark_killed(std::vector<Caller>& callers) {
  std::vector<Caller> newest;
  MessageQueue unread = mailbox_.shut(newest);
  if (owed_replies() != nullptr) callers = owed_replies()->take_launchers();
  add_owed_callers(callers);
  callers.insert(callers.end(), newest.begin(), newest.end());
  lifecycle_.mark_killed();
  return unread;
}

void Service::add_owed_callers(std::vector<Caller>& callers) const {
  std::vector<Caller> newer;
  if (HeldMessages* held = control_.get() != nullptr ? control_.get()->held.get() : nullptr) held->add_callers(newer);
  if (owed_replies() != nullptr) owed_replies()->add_callers(callers);
  callers.insert(callers.end(), newer.begin(), newer.end());
}

void Service::end() {
  Control& own = control();
  Ending& ending = own.ending;
  Router& router = core_->router;
  // A failed start is for its launcher to report, if it has one.
  if (!ending.failure.empty() && !lifecycle_.killed() && (!own.failure || is_durable_))
    core_->log.write(Level::error, id_, "ended: " + ending.failure);
  std::vector<Caller> callers = recovery() != nullptr ? recovery()->close() : std::vector<Caller>();
  frozen_ = true;
  lifecycle_.on(Lifecycle::Event::cleaned_up);
  if (const std::unique_ptr<Quiescing> state = quiescing_.take(); state && state->when_quiet) state->when_quiet(false);
  set_traced(false);

  // The names go before anyone is told, so that whoever hears of the end can take them.
  MessageQueue unread;
  std::vector<Job> jobs;
  core_->census.retire(*this, [&] { mailbox_.close(unread, jobs); });
  for (std::string& name : core_->names.release_all(id_)) ending.names.push_back(std::move(name));
  timers_.take();
  if (uses_extensions_) core_->extensions.service_ended(id_);
  if (uses_series_) core_->series.writer_ended(id_);
  if (own.watches_remotely) router.remote()->watcher_ended(id_);

  if (own.failure && owed_replies() != nullptr) router.fail_all(owed_replies()->take_launchers(), *own.failure, {});
  if (!lifecycle_.killed()) {
    add_owed_callers(callers);
    unread.add_callers(callers);
  }
  if (!callers.empty()) {
    const std::string cause =
        ending.failure.empty() ? "the service has stopped" : "the service has ended: " + ending.failure;
    router.fail_all(callers, is_durable_ && own.failure ? *own.failure : detail::make_error(MOLT_SERVICE_EXITED, cause),
                    address());
  }
  for (Watches::Watcher& watcher : core_->watches.ended(id_))
    router.notify_exit(watcher.service, {Address(address()), std::move(watcher.name), ending.failure});
  for (const auto& waiter : own.room_waiters) waiter.second();
  for (const auto& [caller, relaunch] : own.relaunches) relaunch();
  for (const Job& job : jobs) job(nullptr);
}

Service::Pin Service::pin() noexcept {
  const Pin pin = pins_high_ ? Pin::high_half : Pin::low_half;
  // The mailbox's lock shows that the service's own is still there.
  pins_.fetch_add(static_cast<std::uint64_t>(pin), std::memory_order_relaxed);
  return pin;
}

void Service::unpin(Pin pin) {
  // Acquire and release: whoever is last must see all that the others did to the instance.
  const auto weight = static_cast<std::uint64_t>(pin);
  if (pins_.fetch_sub(weight, std::memory_order_acq_rel) != weight) return;
  for (auto& retired : control().retired) retired.first.release();
  control().retired.clear();
  instance_.release();
  Instance().swap(instance_);
  pending_calls_.take();
  owed_replies_.take();
  const std::unique_ptr<Control> last = control_.take();
  core_->services.recycle(id_);
  if (last->durability) last->durability->ended(last->failure);
  for (const auto& then : last->end_waiters) then(last->ending);
}

// Replacing its instance

bool Service::is_quiet() const {
  return lifecycle_.phase() == Phase::running && !lifecycle_.killed() && pins_.load(std::memory_order_acquire) == 1 &&
         instance_.is_idle();
}

bool Service::is_retired_pinned() const noexcept {
  // Acquire: what a signal or a job did to the instance comes before its release.
  const std::uint64_t pins = pins_.load(std::memory_order_acquire);
  return (pins_high_ ? static_cast<std::uint32_t>(pins) >> 1U : pins >> 32U) != 0;
}

void Service::when_quiet(std::function<void(bool)> then) {
  quiescing_.get_or_make().when_quiet = std::move(then);
  needs_housekeeping_ = true;
}

void Service::hold_requests(HoldRule rule, Nanos until) {
  Quiescing& state = quiescing_.get_or_make();
  state.recheck_held = rule.callers || rule.calls_only;
  state.hold = std::move(rule);
  cancel_wait(state.hold_deadline);
  state.hold_deadline = set_deadline(Purpose::hold_deadline, until);
  needs_housekeeping_ = true;
}

void Service::end_hold() {
  Quiescing* state = quiescing();
  if (state == nullptr) return;
  cancel_wait(std::exchange(state->hold_deadline, 0));
  state->hold.reset();
  if (!state->when_quiet) quiescing_.take();
}

void Service::stop_quiescing() {
  if (quiescing() != nullptr) quiescing()->when_quiet = nullptr;
  end_hold();
}

Result<> Service::run_hook(std::uint32_t kind, std::string_view payload) {
  stats_.handling.set(0);
  trace_ = 0;
  dispatch({kind, generation()->build_number, {}, detail::to_abi(payload), {}}, OwedReply::To::hook);
  std::optional<Error> failure = control_.get() != nullptr ? std::exchange(control().failure, {}) : std::nullopt;
  // During a move the instance is the new one, of which the service's Recovery knows nothing yet.
  if (const std::optional<Loss> loss = held_effects() != nullptr ? instance_.loss() : std::nullopt) return loss->error;
  if (held_effects() == nullptr && is_down()) return recovery()->cause();
  return failure ? Result<>(std::move(*failure)) : Result<>();
}

Result<Image> Service::save(std::uint32_t version) {
  if (is_down()) return recovery()->last_image(version);
  Result<Image> image = save(instance_, version);
  if (image || recovery() == nullptr) return image;
  recovery()->check_for_loss();
  return is_down() ? recovery()->last_image(version) : image;
}

Result<Image> Service::save(const Instance& instance, std::uint32_t version) {
  frozen_ = true;
  Result<Image> image = instance.save(version);
  frozen_ = false;
  return image;
}

Result<> Service::restore(Instance& blank, const Image& image) {
  frozen_ = true;
  Result<> restored = blank.restore(binding(), image);
  frozen_ = false;
  return restored;
}

void Service::swap_instance(Instance& other) {
  mailbox_.visit(id_, [&] {
    instance_.swap(other);
    pins_high_ = !pins_high_;
  });
}

Result<std::vector<std::uint64_t>> Service::release(Instance& instance) {
  std::vector<std::uint64_t> dropped;
  if (owed_replies() != nullptr) owed_replies()->dropped = &dropped;
  frozen_ = true;
  const std::optional<Loss> loss = instance.release();
  frozen_ = false;
  if (owed_replies() != nullptr) owed_replies()->dropped = nullptr;
  if (loss) return loss->error;
  std::ranges::sort(dropped);
  return dropped;
}

Result<std::vector<std::uint64_t>> Service::replies_in(const Image& image,
                                                       const std::shared_ptr<Generation>& generation) {
  Instance scratch{Lease(generation)};
  const Result<> restored = restore(scratch, image);
  Result<std::vector<std::uint64_t>> replies = release(scratch);
  if (!restored) return restored.error();
  return replies;
}

Recovery& Service::make_recovery() {
  return control().recovery.get_or_make([&] { return std::make_unique<Recovery>(*this); });
}

void Service::retire(Instance instance, std::function<void(Instance&)> release_it) {
  if (!is_retired_pinned()) return release_it(instance);
  control().retired.emplace_back(std::move(instance), std::move(release_it));
  needs_housekeeping_ = true;
}

Snapshot Service::snapshot() const {
  const std::uint32_t calls = pending_calls() != nullptr ? pending_calls()->answers() : 0;
  const Timers* timers = timers_.get();
  const HeldEffects* held = held_effects();
  return {.id = id_,
          .generation = generation().shared(),
          .moving = held != nullptr && (recovery() == nullptr || !recovery()->holds(held)),
          .isolated = instance_.is_isolated(),
          .born = born_,
          .phase = lifecycle_.phase(),
          .rank = rank_,
          .depth = mailbox_.depth(),
          .peak = mailbox_.peak(),
          .messages = mailbox_.handled(),
          .refused = mailbox_.refused(),
          .errors = stats_.errors.get(),
          .crashes = recovery() != nullptr ? recovery()->crashes() : 0,
          .calls = calls,
          .timers = timers != nullptr ? timers->size() : 0,
          .busy = stats_.busy(),
          .load = stats_.load(),
          .handling = stats_.handling.get(),
          .awaited = calls > 0 ? stats_.awaited.get() : 0,
          .durability = control_.get() != nullptr ? control_.get()->durability : nullptr};
}

}  // namespace molt::host
