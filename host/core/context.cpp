// A service's turn.
//
// The hold. While a service is starting, has max_in_flight handlers suspended, or waits to be upgraded, its
// requests, timers and events are set aside in order, and replies go on. A reply or a notice from X would then pass
// what X sent before it, so what is held from X is delivered first. Only a service that is starting cannot do that.
#include "core/context.hpp"

#include "core/core.hpp"
#include "core/extras.hpp"

namespace molt::host {

namespace {

constexpr double load_seconds = 2;

std::uint32_t coarse_milliseconds() {
  return static_cast<std::uint32_t>(read_clock(CLOCK_MONOTONIC_COARSE) / 1'000'000);
}

}  // namespace

Context::Context() = default;
Context::~Context() = default;

molt_address Context::address() const noexcept { return core_->address_of(id_); }

Extras& Context::extras() {
  if (!extras_) [[unlikely]]
    extras_ = std::make_unique<Extras>(id_, core_->alarms(), core_->clock());
  return *extras_;
}

bool Context::run(Slice& slice) {
  MessageQueue& taken = mailbox.taken();
  for (;;) {
    if (attention_ || mailbox.has_jobs()) [[unlikely]] {
      const bool worked = attend();
      if (phase() == Phase::ended) {
        unpin();
        return false;
      }
      if (worked) {
        slice.spend();
        if (slice.spent()) return true;
        continue;
      }
    }
    if (taken.empty()) {
      if (!mailbox.refill_or_rest()) return false;
      if (taken.empty()) continue;
    }
    if (slice.spent()) return true;
    const Envelope& message = taken.front();
    attention_ ? screen(message) : deliver(message);
    taken.pop();
    slice.spend();
  }
}

bool Context::attend() {
  bool worked = mailbox.has_jobs();
  if (worked) {
    current_ = nullptr;
    for (const Job& job : mailbox.take_jobs()) job(this);
  }
  if (extras_ && extras_->rare_part) {
    Extras::Rare& rare = *extras_->rare_part;
    if (rare.aborted) {
      end();
      return true;
    }
    while (!rare.room_waiters.empty() && mailbox.has_room(rare.room_waiters.front().first)) {
      rare.room_waiters.front().second();
      rare.room_waiters.pop_front();
    }
    if (rare.quiet_waiter && quiet()) {
      end_hold(true);
      worked = true;
    } else if (!rare.held.empty() && !holds_requests()) {
      rare.held.take_first([&](const Envelope& message) { deliver(message); });
      worked = true;
    } else if (phase() == Phase::draining && load_.handlers == 0 && extras_->waits.answers() == 0) {
      stop_when_drained();
      worked = true;
    }
  }
  update_attention();
  return worked;
}

void Context::update_attention() noexcept {
  const Extras::Rare* rare = extras_ ? extras_->rare_part.get() : nullptr;
  attention_ = phase() != Phase::running || load_.handlers >= max_in_flight_ ||
               (rare != nullptr && (rare->aborted || rare->traced || rare->quiet_waiter || !rare->held.empty() ||
                                    !rare->room_waiters.empty()));
}

bool Context::holds_requests() const noexcept {
  return phase() == Phase::starting || load_.handlers >= max_in_flight_ ||
         (extras_ && extras_->rare_part && extras_->rare_part->quiet_waiter);
}

void Context::screen(const Envelope& message) {
  if (message.kind >= Kind::start) return deliver(message);
  Held& held = extras().rare().held;
  const bool starting = phase() == Phase::starting;
  if (message.kind < Kind::notice || (starting && message.kind == Kind::notice)) {
    return holds_requests() || !held.empty() ? held.push(message) : deliver(message);
  }
  if (!starting && message.from.node != 0)
    held.take_from(message.from, [&](const Envelope& earlier) { deliver(earlier); });
  deliver(message);
}

[[gnu::always_inline]] inline void Context::deliver(const Envelope& message) {
  mailbox.settle(message);
  current_ = &message;
  trace_ = message.trace;
  if ((attention_ || message.trace != 0) && core_->tracing()) [[unlikely]] {
    const bool traced = extras_ && extras_->rare_part && extras_->rare_part->traced;
    trace_ = core_->trace(*this, message, traced);
  }
  if (is_request(message.kind)) [[likely]] {
    handling_.set(message.type);
    dispatch(
        {static_cast<std::uint32_t>(message.kind), message.type, message.from, detail::to_abi(message.payload()), {}},
        message.kind == Kind::call ? Duty::call : Duty::none);
  } else if (message.kind == Kind::reply || message.kind == Kind::failure) {
    end_wait(message);
  } else {
    deliver_rare(message);
  }
}

void Context::deliver_rare(const Envelope& message) {
  switch (message.kind) {
    case Kind::timer: {
      std::uint64_t type = 0;
      std::string payload;
      extras_->timers.prefetch(message.type);
      if (phase() != Phase::running || !extras_->timers.fire(message.call, type, payload)) return;
      timers_.set(extras_->timers.size());
      return dispatch_send(type, {}, payload);
    }
    case Kind::event:
      if (phase() == Phase::running) core_->extension(message.extension).deliver(*this, message);
      return;
    case Kind::drain:
      phase_.set(Phase::draining);
      attention_ = true;
      return;
    case Kind::notice:
      // A service may watch for its own reasons and have no handler; that is not a fault worth a log line.
      if (generation_->message_name(message.type) != nullptr)
        dispatch_send(message.type, message.from, message.payload());
      return;
    case Kind::start: return start(message);
    case Kind::alarm: return expire_waits(static_cast<Nanos>(message.type));
    case Kind::room: return flush_parcels(message.from.id);
    default: return;
  }
}

void Context::dispatch(const molt_message& message, Duty duty) {
  duty_ = duty;
  if (!killed_.get()) [[likely]]
    load_ = dispatch_(instance_.load(std::memory_order_relaxed), &message);
  if (duty_ != Duty::none) [[unlikely]]
    discharge_by_default();
  if (load_.handlers >= max_in_flight_) [[unlikely]]
    attention_ = true;
}

void Context::dispatch_send(std::uint64_t type, molt_address from, std::string_view payload) {
  handling_.set(type);
  dispatch({MOLT_SEND, type, from, detail::to_abi(payload), {}}, Duty::none);
}

void Context::when_room(std::size_t size, std::function<void()> go_on) {
  extras().rare().room_waiters.emplace_back(size, std::move(go_on));
  attention_ = true;
}

void Context::use_extensions() { extras().uses_extensions = true; }

void Context::set_traced(bool traced) {
  if (std::exchange(extras().rare().traced, traced) != traced) core_->count_traced(traced ? 1 : -1);
  attention_ = true;
}

double Context::load_at(std::uint32_t milliseconds) const noexcept {
  return double{load_average_.get()} * std::exp(-1e-3 * (milliseconds - load_time_.get()) / load_seconds);
}

void Context::add_busy(Nanos time) noexcept {
  const std::uint32_t now = coarse_milliseconds();
  busy_.add(time);
  load_average_.set(
      static_cast<float>(std::min(1.0, load_at(now) + (1e-9 * static_cast<double>(time) / load_seconds))));
  load_time_.set(now);
}

Snapshot Context::snapshot() const {
  return {.id = id_,
          .generation = generation_.shared(),
          .born = born_,
          .phase = phase(),
          .rank = rank_,
          .depth = mailbox.depth(),
          .peak = mailbox.peak(),
          .messages = mailbox.settled(),
          .refused = mailbox.refused(),
          .errors = errors_.get(),
          .calls = calls_.get(),
          .timers = timers_.get(),
          .busy = busy_.get(),
          .load = load_at(coarse_milliseconds()),
          .handling = handling_.get(),
          .awaited = calls_.get() > 0 ? awaited_.get() : 0};
}

}  // namespace molt::host
