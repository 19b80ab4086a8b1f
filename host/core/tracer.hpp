#pragma once

#include <atomic>
#include <functional>

#include "core/service/message.hpp"

namespace molt::host {

/// Decides which messages `trace` logs, and gives them their trace ids. Thread-safe.
class Tracer {
 public:
  using Write = std::function<void(ServiceId service, const Envelope& message, std::string_view payload)>;

  /// Before any service runs.
  void set_writer(Write write) { write_ = std::move(write); }

  [[nodiscard]] bool active() const noexcept { return traced_services_.load(std::memory_order_relaxed) > 0; }
  void count_traced(int change) noexcept { traced_services_ += change; }

  /// Writes a queued message if it or its receiver is traced, and returns its trace id. A timer's or an event's body is
  /// not in the queue, so those are written when they are dispatched.
  std::uint16_t trace(ServiceId receiver, const Envelope& message, bool receiver_is_traced) {
    Envelope traced = message;
    if (message.kind > Kind::failure || (message.trace == 0 && !receiver_is_traced)) return message.trace;
    while (traced.trace == 0) traced.trace = ++last_id_;
    if (message.kind != Kind::timer && message.kind != Kind::event) write(receiver, traced, message.payload());
    return traced.trace;
  }

  /// For an answer to the admin or to another node, which no service of this one will receive and write.
  void trace_leaving(const Envelope& message, std::string_view payload) {
    const bool is_answer = message.kind == Kind::reply || message.kind == Kind::failure;
    if (message.trace != 0 && is_answer && active()) write(message.from.id, message, payload);
  }

  void write(ServiceId service, const Envelope& message, std::string_view payload) {
    if (write_) write_(service, message, payload);
  }

 private:
  Write write_;
  std::atomic<int> traced_services_{0};
  std::atomic<std::uint16_t> last_id_{0};
};

}  // namespace molt::host
