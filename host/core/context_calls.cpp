// Calls from both ends: what a service waits for, and what it owes.
#include "core/context.hpp"
#include "core/core.hpp"
#include "core/extras.hpp"

namespace molt::host {

molt_status Context::send(const molt_target& to, std::uint64_t type, std::string_view payload) {
  if (inert()) [[unlikely]]
    return MOLT_REFUSED;
  return core_->route(to, {.type = type, .from = address(), .kind = Kind::send}, payload);
}

[[gnu::always_inline]] inline Waits::Wait* Context::add_wait(Waits::Purpose purpose, Nanos deadline,
                                                             std::uint64_t tag) {
  Extras& own = extras();
  Waits::Wait* wait = own.waits.add({.tag = tag, .deadline = deadline, .purpose = purpose, .trace = trace_});
  calls_.set(own.waits.answers());
  if (deadline < own.alarm_due) [[unlikely]]
    core_->alarms().arm(own.alarm, own.alarm_due = deadline, id_);
  return wait;
}

[[gnu::always_inline]] inline void Context::remove_wait(Waits::Wait& wait) {
  extras_->waits.remove(wait);
  calls_.set(extras_->waits.answers());
}

Caller Context::begin_wait(Nanos timeout, std::uint64_t tag) {
  if (inert()) [[unlikely]]
    return {};
  const Nanos deadline = core_->clock().deadline(timeout < 0 ? core_->options().call_timeout : timeout);
  const Waits::Wait* wait = add_wait(Waits::Purpose::answer, deadline, tag);
  return {address(), wait != nullptr ? wait->id : 0, trace_};
}

std::uint64_t Context::call(const molt_target& to, std::uint64_t type, std::string_view payload, Nanos timeout,
                            std::uint64_t tag) {
  const Caller caller = begin_wait(timeout, tag);
  if (caller.call == 0) [[unlikely]]
    return 0;
  awaited_.set(core_->call(to, type, payload, caller));
  return caller.call;
}

std::uint64_t Context::sleep(Nanos duration, std::uint64_t tag) {
  if (inert()) return 0;
  const Waits::Wait* wait =
      add_wait(Waits::Purpose::sleep, later(core_->clock().steady(), std::max<Nanos>(duration, 0)), tag);
  return wait != nullptr ? wait->id : 0;
}

std::uint64_t Context::set_deadline(Waits::Purpose purpose, Nanos timeout) {
  const Waits::Wait* wait = add_wait(purpose, later(core_->clock().steady(), timeout), 0);
  return wait != nullptr ? wait->id : 0;
}

void Context::cancel_wait(std::uint64_t wait) {
  if (Waits::Wait* found = extras_ ? extras_->waits.find(wait) : nullptr) remove_wait(*found);
}

void Context::end_wait(const Envelope& outcome) {
  Waits::Wait* wait = extras_ ? extras_->waits.find(outcome.call) : nullptr;
  if (wait == nullptr || wait->purpose != Waits::Purpose::answer) [[unlikely]]
    return core_->count_late_reply();
  molt_message message{MOLT_REPLY, wait->tag, outcome.from, detail::to_abi(outcome.payload()), {}};
  if (outcome.kind == Kind::failure) [[unlikely]] {
    message.kind = MOLT_FAILURE;
    message.code = detail::to_abi(outcome.payload().substr(0, outcome.type));
    message.payload = detail::to_abi(outcome.payload().substr(message.code.size));
  }
  trace_ = wait->trace;
  remove_wait(*wait);
  handling_.set(0);
  dispatch(message, Duty::none);
}

/// `now` is when the alarm rang, not when its turn came: a reply that was queued in time must not lose to it.
void Context::expire_waits(Nanos now) {
  Extras& own = *extras_;
  handling_.set(0);
  const auto is_due = [&](const Waits::Wait* wait) { return wait != nullptr && wait->deadline <= now; };
  // A wait begun meanwhile has its own turn, so that sleeping for no time in a loop still yields.
  for (std::uint32_t most = own.waits.size(); most > 0 && is_due(own.waits.earliest()); --most) {
    const Waits::Wait wait = *own.waits.earliest();
    remove_wait(*own.waits.earliest());
    trace_ = wait.trace;
    switch (wait.purpose) {
      case Waits::Purpose::answer:
        dispatch({MOLT_FAILURE,
                  wait.tag,
                  {},
                  detail::to_abi("no answer in time"),
                  detail::to_abi(molt_status_code(MOLT_TIMEOUT))},
                 Duty::none);
        break;
      case Waits::Purpose::sleep: dispatch({MOLT_REPLY, wait.tag, {}, detail::to_abi("\xc0"), {}}, Duty::none); break;
      case Waits::Purpose::start_deadline: {
        const Error error =
            detail::make_error(MOLT_TIMEOUT, "start() did not finish in time: " + core_->chain_of_waits(*this));
        started(&error);
        break;
      }
      case Waits::Purpose::stop_deadline: abort("it did not stop in time: " + core_->chain_of_waits(*this)); break;
      case Waits::Purpose::hold_deadline: end_hold(false); break;
    }
  }
  const Waits::Wait* next = own.waits.earliest();
  own.alarm_due = next != nullptr ? next->deadline : INT64_MAX;
  if (own.alarm_due != INT64_MAX) core_->alarms().arm(own.alarm, own.alarm_due, id_);
}

std::uint64_t Context::send_when_ready(const molt_target& to, std::uint64_t type, std::string_view payload,
                                       Nanos timeout, std::uint64_t tag) {
  const Caller sender = begin_wait(timeout, tag);
  if (sender.call == 0) return 0;
  if (core_->remote() != nullptr && core_->is_remote(to) && payload.size() <= core_->options().max_message) {
    core_->remote()->send_when_ready(to, type, payload, sender, timeout < 0 ? core_->options().call_timeout : timeout);
    return sender.call;
  }
  const ServiceId target = core_->resolve(to);
  if (target == 0 || payload.size() > core_->options().max_message) {
    core_->report_sent(sender, send(to, type, payload), to);
    return sender.call;
  }
  awaited_.set(target);
  std::list<Extras::Parcel>& parcels = extras_->rare().parcels[target];
  // Those that timed out must not pile up behind a target that never drains.
  const bool waiting_for_room = !parcels.empty();
  while (!parcels.empty() && extras_->waits.find(parcels.front().sender.call) == nullptr) parcels.pop_front();
  parcels.push_back({sender, type, std::string(payload)});
  if (!waiting_for_room) flush_parcels(target);
  return sender.call;
}

void Context::flush_parcels(ServiceId target) {
  const auto entry = extras_->rare().parcels.find(target);
  const molt_target to{core_->address_of(target), {}};
  for (std::list<Extras::Parcel>& parcels = entry->second; !parcels.empty(); parcels.pop_front()) {
    const Extras::Parcel& parcel = parcels.front();
    if (extras_->waits.find(parcel.sender.call) == nullptr) continue;
    const molt_status status = send(to, parcel.type, parcel.payload);
    if (status == MOLT_MAILBOX_FULL) {
      return core_->when_room(target, parcel.payload.size(), [core = core_, self = id_, from = to.address] {
        core->post(self, {.from = from, .kind = Kind::room}, {});
      });
    }
    // The message is gone, so the wait can no longer time out.
    if (status == MOLT_OK) extras_->waits.postpone(*extras_->waits.find(parcel.sender.call));
    core_->report_sent(parcel.sender, status, to);
  }
  extras_->rare().parcels.erase(entry);
}

std::uint64_t Context::keep() {
  if (duty_ == Duty::none || duty_ == Duty::step || inert()) return 0;
  auto* kept = extras().kept.add();
  if (kept == nullptr) return 0;
  kept->caller = duty_ == Duty::call ? Caller{current_->from, current_->call, trace_} : Caller();
  kept->duty = std::exchange(duty_, Duty::none);
  return kept->id;
}

[[gnu::always_inline]] inline Context::Duty Context::take_duty(std::uint64_t kept, Caller& caller) {
  if (inert()) [[unlikely]]
    return Duty::none;
  if (kept == MOLT_CURRENT) {
    if (duty_ == Duty::call) caller = {current_->from, current_->call, trace_};
    return std::exchange(duty_, Duty::none);
  }
  auto* found = extras_ ? extras_->kept.find(kept) : nullptr;
  if (found == nullptr) return Duty::none;
  caller = found->caller;
  extras_->kept.remove(*found);
  return found->duty;
}

void Context::reply(std::uint64_t kept, std::string_view payload) {
  if (payload.size() > core_->options().max_message) [[unlikely]] {
    return fail(kept, molt_status_code(MOLT_TOO_LARGE),
                fmt::format("the reply is {} bytes, over max_message", payload.size()));
  }
  Caller caller;
  const Duty duty = take_duty(kept, caller);
  duty == Duty::call ? core_->reply(caller, payload, address()) : discharge(duty, nullptr);
}

void Context::fail(std::uint64_t kept, std::string_view code, std::string_view text) {
  Caller caller;
  const Duty duty = take_duty(kept, caller);
  const Error error(code.empty() ? molt_status_code(MOLT_HANDLER_FAILED) : code, text);
  duty == Duty::call ? core_->fail(caller, error, address()) : discharge(duty, &error);
}

void Context::forward(std::uint64_t kept, const molt_target& to, std::uint64_t type, std::string_view payload) {
  Caller caller;
  const Duty duty = take_duty(kept, caller);
  duty == Duty::call ? static_cast<void>(core_->call(to, type, payload, caller)) : discharge(duty, nullptr);
}

void Context::discharge_by_default() {
  const Duty duty = std::exchange(duty_, Duty::none);
  if (duty != Duty::call) return discharge(duty, nullptr);
  core_->fail(Caller::of(*current_),
              killed_.get() ? detail::make_error(MOLT_SERVICE_EXITED, "the service was killed")
                            : detail::make_error(MOLT_HANDLER_FAILED, "the call was dropped unanswered"),
              address());
}

/// The duties that are not to a caller.
void Context::discharge(Duty duty, const Error* error) {
  if (duty == Duty::start) started(error);
  if (duty == Duty::stop) abort(error != nullptr ? fmt::format("stop() failed: {}", error->text()) : std::string());
  if (duty == Duty::step && error != nullptr) extras().rare().step = *error;
}

void Context::fault(molt_status status, std::string_view message, std::string_view text) {
  if (inert()) return;
  errors_.add(1);
  const std::string name = message.empty() ? core_->message_name(handling_.get()) : std::string(message);
  const bool failed = status != MOLT_UNHANDLED && status != MOLT_BAD_MESSAGE;
  const std::string cause = failed ? fmt::format("{} failed: {}", name, text)
                                   : fmt::format("{} refused: {}: {}", name, molt_status_code(status), text);
  core_->log().write(failed ? Level::error : Level::warn, id_, cause);
  if (status == MOLT_HANDLER_FAILED && mailbox.policy().exceptions_are_fatal) abort(cause);
}

std::uint64_t Context::set_timer(std::uint32_t clock, Nanos when, Nanos period, std::uint64_t type,
                                 std::string_view payload) {
  if (inert() || payload.size() > core_->options().max_message) return 0;
  const std::uint64_t timer = extras().timers.set(clock == MOLT_CLOCK_WALL, when, period, type, payload);
  timers_.set(extras_->timers.size());
  return timer;
}

bool Context::cancel_timer(std::uint64_t timer) {
  if (inert() || !extras_ || !extras_->timers.cancel(timer)) return false;
  timers_.set(extras_->timers.size());
  return true;
}

}  // namespace molt::host
