#pragma once

#include <atomic>
#include <functional>

#include "core/service/message.hpp"

namespace molt::host {

/// Decides which messages `trace` logs, and gives them their trace ids. Thread-safe.
class Tracer {
 public:
  using Write = std::function<void(ServiceId receiver, const Envelope& message, std::uint16_t trace)>;

  /// Before any service runs.
  void set_writer(Write write) { write_ = std::move(write); }

  [[nodiscard]] bool active() const noexcept { return traced_services_.load(std::memory_order_relaxed) > 0; }
  void count_traced(int change) noexcept { traced_services_ += change; }

  /// Writes the message if it or its receiver is traced, and returns its trace id.
  std::uint16_t trace(ServiceId receiver, const Envelope& message, bool receiver_is_traced) {
    std::uint16_t id = message.trace;
    if (message.kind > Kind::failure || (id == 0 && !receiver_is_traced)) return id;
    while (id == 0) id = ++last_id_;
    if (write_) write_(receiver, message, id);
    return id;
  }

 private:
  Write write_;
  std::atomic<int> traced_services_{0};
  std::atomic<std::uint16_t> last_id_{0};
};

}  // namespace molt::host
