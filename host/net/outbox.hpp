// A connection's frames, on their way out.
//
// Protocol. While nothing is queued, a writer sends on its own thread, under the lock; most frames never meet the
// socket thread. What the kernel does not take is queued, and `busy_` is set, which tells exactly one writer to wake
// the socket thread and keeps all later ones behind it, until next() finds the queue empty. The socket is closed only
// after seal(), so no writer can reach a descriptor that has been reused.
#pragma once

#include "net/reactor.hpp"
#include "net/transport.hpp"
#include "wire/framing.hpp"

namespace molt::host::net {

/// One write, to however many connections.
struct SharedFrame {
  std::string_view data;
  bool text = false;
  std::string_view peer;
  /// The one copy, made when a connection first has to queue it.
  std::shared_ptr<const std::string> shared;
  std::optional<bool> is_utf8;
};

class Outbox {
 public:
  enum class Put : std::uint8_t { taken, wake_writer, refused, overflow };
  struct Status {
    std::uint64_t sent;
    std::uint64_t queued;
    bool sealed;
  };

  Outbox(Network::Totals& totals, Transport& transport, const NetOptions& options) noexcept
      : totals_(totals), transport_(transport), options_(options) {}

  /// An overflow seals it.
  Put put(SharedFrame& frame);
  /// What put() would say just now, but for an overflow and what only the kernel knows.
  [[nodiscard]] bool would_take(SharedFrame& frame) const { return wrapping_of(frame) && !status().sealed; }
  /// Refuses all further frames.
  void seal();
  [[nodiscard]] Status status() const;

  // The socket thread

  /// The last batch has gone. Gives the next, which is empty when all is flushed.
  const std::list<Outgoing>& next();
  /// Seals it, and forgets what is queued.
  void discard();

 private:
  /// Nothing if the frame does not suit this connection.
  [[nodiscard]] std::optional<Wrapping> wrapping_of(SharedFrame& frame) const;
  void set_busy(bool busy);

  Network::Totals& totals_;
  Transport& transport_;
  const NetOptions& options_;
  mutable std::mutex mutex_;
  std::list<Outgoing> queue_;
  std::list<Outgoing> batch_;
  std::uint64_t sent_ = 0;
  std::uint64_t queued_ = 0;
  bool busy_ = false;
  bool sealed_ = false;
};

}  // namespace molt::host::net
