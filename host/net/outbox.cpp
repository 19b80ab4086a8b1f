#include "net/outbox.hpp"

#include "net/websocket.hpp"

namespace molt::host::net {

std::optional<Wrapping> Outbox::wrapping_of(SharedFrame& frame) const {
  const Transport::Unit unit = transport_.unit();
  if (unit != Transport::Unit::datagrams && !frame.peer.empty()) return std::nullopt;
  if (frame.text && unit == Transport::Unit::messages) {
    // Any client would hang up on it.
    if (!frame.is_utf8.has_value()) frame.is_utf8 = is_utf8(frame.data);
    if (frame.is_utf8 == false) return std::nullopt;
  }
  return wrap(options_, frame.data);
}

Outbox::Put Outbox::put(SharedFrame& frame) {
  const Transport::Unit unit = transport_.unit();
  std::optional<Wrapping> wrapping = wrapping_of(frame);
  if (!wrapping) return Put::refused;

  const std::lock_guard guard(mutex_);
  if (sealed_) return Put::refused;
  if (unit == Transport::Unit::datagrams) {
    if (!transport_.send_datagram(frame.data, frame.peer)) return Put::refused;
    sent_ += frame.data.size();
    return Put::taken;
  }
  const std::size_t size = wrapping->header.size() + frame.data.size() + wrapping->trailer.size();
  const std::size_t sent = busy_ ? 0 : transport_.send_now({wrapping->header, frame.data, wrapping->trailer});
  sent_ += sent;
  if (sent == size && unit == Transport::Unit::bytes) return Put::taken;

  // Tiny frames cost more to keep than their bytes.
  constexpr std::size_t least_cost = 32;
  if (std::max<std::uint64_t>(queued_, queue_.size() * least_cost) > options_.max_buffered) {
    sealed_ = true;
    return Put::overflow;
  }
  if (!frame.shared) frame.shared = std::make_shared<const std::string>(frame.data);
  queue_.push_back({std::move(wrapping->header), frame.shared, wrapping->trailer, frame.text, sent});
  queued_ += size - sent;
  if (busy_) return Put::taken;
  set_busy(true);
  return Put::wake_writer;
}

void Outbox::seal() {
  const std::lock_guard guard(mutex_);
  sealed_ = true;
}

Outbox::Status Outbox::status() const {
  const std::lock_guard guard(mutex_);
  return {sent_, queued_, sealed_};
}

const std::list<Outgoing>& Outbox::next() {
  std::size_t gone = 0;
  for (const Outgoing& frame : batch_) gone += frame.size();
  batch_.clear();
  const std::lock_guard guard(mutex_);
  sent_ += gone;
  queued_ -= gone;
  // Small batches, since one counts against max_buffered until the last of it has gone.
  constexpr std::size_t most_bytes = 65'536;
  constexpr std::size_t most_frames = 256;
  for (std::size_t bytes = 0; !queue_.empty() && bytes < most_bytes && batch_.size() < most_frames;) {
    bytes += queue_.front().size();
    batch_.splice(batch_.end(), queue_, queue_.begin());
  }
  set_busy(!batch_.empty());
  return batch_;
}

void Outbox::discard() {
  const std::lock_guard guard(mutex_);
  sealed_ = true;
  queue_.clear();
  queued_ = 0;
  set_busy(false);
}

void Outbox::set_busy(bool busy) {
  if (std::exchange(busy_, busy) != busy) busy ? ++totals_.unflushed : --totals_.unflushed;
}

}  // namespace molt::host::net
