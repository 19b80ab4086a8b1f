#pragma once

#include <mutex>
#include <optional>

#include "base/slots.hpp"
#include "base/spin_lock.hpp"
#include "core/service/message.hpp"

namespace molt::host {

/// An answer that a module owes.
struct OwedReply {
  /// What was dispatched. A hook is suspend(), resume() or reconfigure(). Only a call has a caller; the host itself
  /// waits for the others.
  enum class To : std::uint8_t { nothing, call, start, stop, hook };

  To to = To::nothing;
  Caller caller;
};

/// The answers that one service still owes after the dispatch that asked for them. Only its turn changes them. The lock
/// lets a kill list the callers while the service is stuck in a handler.
class OwedReplies {
 public:
  explicit OwedReplies(std::uint64_t first_serial = 0) noexcept : kept_(first_serial) {}

  /// Returns the id by which the module answers, or 0 at the limit.
  std::uint64_t keep(const OwedReply& reply);
  /// Each reply can be taken once. Its `to` is `nothing` if none is owed.
  OwedReply take(std::uint64_t id);

  /// As take(), for an answer that a commit holds. The reply is still listed until remove() or put_back().
  OwedReply reserve(std::uint64_t id);
  void remove(std::uint64_t id);
  void put_back(std::uint64_t id);

  /// Those who get the service's address once it has started. Any thread may take them.
  void add_launcher(const Caller& caller);
  std::vector<Caller> take_launchers();

  /// Any thread: those whose calls are kept.
  void add_callers(std::vector<Caller>& callers) const;
  [[nodiscard]] bool has_kept() const noexcept { return kept_.size() != 0; }
  [[nodiscard]] std::vector<std::uint64_t> ids() const;
  [[nodiscard]] std::uint64_t next_serial() const noexcept { return kept_.next_serial(); }

  /// While it is set, this collects the ids that an inert instance tries to fail.
  std::vector<std::uint64_t>* dropped = nullptr;

 private:
  struct Kept {
    std::uint64_t id = 0;
    OwedReply reply;
    bool reserved = false;
  };

  mutable SpinLock lock_;
  Slots<Kept> kept_;
  std::vector<Caller> launchers_;
};

}  // namespace molt::host
