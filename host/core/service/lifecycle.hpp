// A service's life, as a state machine.
//
//   starting ------- started ------> running
//      | stop_requested                 | stop_requested
//      v                                v
//   starting_to_stop -- started --> closing -- queue_drained --> draining -- work_finished --> stopping
//
//   any of those -- end_requested --> ending -- cleaned_up --> ended
//
// A kill comes from another thread, which cannot wait for a turn. It sets a flag beside the phase that makes the
// service inert at once. The service's next turn then requests the end.
#pragma once

#include <cstdint>
#include <optional>

#include "base/relaxed_atomic.hpp"

namespace molt::host {

enum class Phase : std::uint8_t {
  starting,          ///< start() has not finished; requests are held
  starting_to_stop,  ///< the same, but new requests are refused
  running,
  closing,   ///< new requests are refused; those already queued are handled
  draining,  ///< suspended handlers and calls are finishing
  stopping,  ///< stop() has not finished
  ending,    ///< the module gets nothing more
  ended,
};

/// Only the service's turn may call on(). Any thread may call the rest.
class Lifecycle {
 public:
  enum class Event : std::uint8_t { started, stop_requested, queue_drained, work_finished, end_requested, cleaned_up };

  /// Where an event leads, or nothing if it does not apply in that phase.
  static constexpr std::optional<Phase> next(Phase phase, Event event) noexcept {
    const auto from = [phase](Phase required, Phase to) { return phase == required ? to : std::optional<Phase>(); };
    switch (event) {
      case Event::started:
        return phase == Phase::starting ? Phase::running : from(Phase::starting_to_stop, Phase::closing);
      case Event::stop_requested:
        return phase == Phase::starting ? Phase::starting_to_stop : from(Phase::running, Phase::closing);
      case Event::queue_drained: return from(Phase::closing, Phase::draining);
      case Event::work_finished: return from(Phase::draining, Phase::stopping);
      case Event::end_requested: return phase < Phase::ending ? Phase::ending : std::optional<Phase>();
      case Event::cleaned_up: return from(Phase::ending, Phase::ended);
    }
    return std::nullopt;
  }

  void reset() noexcept {
    phase_.set(Phase::starting);
    killed_.set(false);
  }

  /// False, with no change, if the event does not apply.
  bool on(Event event) noexcept {
    const std::optional<Phase> to = next(phase(), event);
    if (to) phase_.set(*to);
    return to.has_value();
  }

  void mark_killed() noexcept { killed_.set(true); }

  [[nodiscard]] Phase phase() const noexcept { return phase_.get(); }
  [[nodiscard]] bool killed() const noexcept { return killed_.get(); }
  [[nodiscard]] bool is_starting() const noexcept { return phase() < Phase::running; }
  /// Whether it is going to end, and so is no use to anyone new.
  [[nodiscard]] bool is_leaving() const noexcept {
    return killed() || (phase() != Phase::starting && phase() != Phase::running);
  }
  /// Whether its timers and sockets are still served.
  [[nodiscard]] bool takes_events() const noexcept { return phase() == Phase::running || phase() == Phase::closing; }

 private:
  RelaxedAtomic<Phase> phase_;
  RelaxedAtomic<bool> killed_;
};

}  // namespace molt::host
