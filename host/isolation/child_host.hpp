// The host's tables, as a module in a child has them.
#pragma once

#include "core/service.hpp"
#include "isolation/wire.hpp"

namespace molt::host::child {

/// An instance in the child.
struct Hosted : molt_context {
  void* object = nullptr;
  molt_address address{};
  wire::Extensions extensions;
};

/// The node orders an instance's turns and jobs, which a race detector in this process cannot see without this.
inline void synchronize() noexcept {
#ifdef MOLT_SANITIZED
  static std::atomic<std::uint64_t> handovers{0};
  handovers.fetch_add(1, std::memory_order_acq_rel);
#endif
}

/// The child's end of one lane, for the thread that serves it.
class Uplink {
 public:
  explicit Uplink(const Descriptor& memory) : lane_(memory) {}

  /// Null on a thread that a module has started.
  static inline constinit thread_local Uplink* own = nullptr;

  /// Sends what is in `out`, and waits for the node's next frame. If the lane has garbage, it ends the process.
  void send();
  void receive(std::string& frame);
  wire::Reader ask() {
    send();
    receive(answer_);
    return wire::Reader(answer_);
  }

  std::string out;
  std::uint32_t log_level = 0;

 private:
  Lane lane_;
  std::string answer_;
};

const molt_host& host_table();
/// These are no longer current.
void forget_blobs(molt_bytes handles);

}  // namespace molt::host::child
