// What leaves on a link: outboxes, batches and the window.
#include "cluster/links.hpp"

namespace molt::host::cluster {
namespace {

constexpr std::size_t batch_bytes = 64U << 10U;
constexpr std::uint64_t window_bytes = 2U << 20U;
/// What is unacknowledged may still be in the socket's buffer, which is never as small as this.
constexpr std::uint64_t surely_fits = 8U << 10U;

}  // namespace

molt_status Links::check(NodeId node, FrameKind kind, std::size_t size) const {
  const auto found = peers_.find(node);
  return found != peers_.end() ? check(found->second, kind, size) : MOLT_UNREACHABLE;
}

molt_status Links::check(const Peer& peer, FrameKind kind, std::size_t size) const {
  if (peer.overflowed || leaving_) return MOLT_UNREACHABLE;
  if (sizeof(PacketHeader) + size > max_payload_) return MOLT_TOO_LARGE;
  return kind <= FrameKind::send_when_ready && peer.queued >= settings_.buffer_bytes ? MOLT_MAILBOX_FULL : MOLT_OK;
}

molt_status Links::queue(NodeId node, const Frame& frame) {
  const auto found = peers_.find(node);
  if (found == peers_.end()) return MOLT_UNREACHABLE;
  Peer& peer = found->second;
  const std::size_t size = frame.size();
  if (const molt_status status = check(peer, frame.kind, size); status != MOLT_OK) return status;
  // Only requests can be refused one by one. Anything else would leave a hole in the stream.
  peer.overflowed = peer.queued >= 2 * settings_.buffer_bytes + max_payload_;
  if (peer.overflowed) return MOLT_UNREACHABLE;
  if (peer.outbox.empty() || peer.outbox.back().size() + size > std::min(batch_bytes, max_payload_)) {
    std::string& packet = peer.outbox.emplace_back();
    packet.reserve(sizeof(PacketHeader) + size);
    packet.resize(sizeof(PacketHeader));
  }
  frame.append_to(peer.outbox.back());
  peer.queued += size;
  if (peer.sent - peer.acked < window_bytes) make_ready(peer);
  return MOLT_OK;
}

void Links::queue_to_all(const Frame& frame) {
  for (const auto& [node, peer] : peers_) queue(node, frame);
}

void Links::make_ready(Peer& peer) {
  if (!std::exchange(peer.in_ready, true)) ready_.push_back(peer.node);
}

void Links::ping(Peer& peer) {
  if (leaving_ && peer.outbox.empty()) return;  // the goodbye has gone
  peer.owes_ping = true;
  make_ready(peer);
}

void Links::flush(std::unique_lock<std::mutex>& lock) {
  if (ready_.empty() || writing_) return;  // whoever is writing looks again afterwards
  if (const auto next = peers_.find(ready_.front()); ready_.size() == 1 && next != peers_.end()) {
    const Peer& peer = next->second;
    if (peer.sent == peer.acked && unacked_ + peer.queued <= surely_fits) write_next(lock);
  }
  if (ready_.empty()) return;
  lock.unlock();
  wake_writer_.notify_one();
}

void Links::write_next(std::unique_lock<std::mutex>& lock) {
  const auto found = peers_.find(ready_.front());
  ready_.pop_front();
  if (found == peers_.end()) return;
  Peer& peer = found->second;
  peer.in_ready = false;
  const bool has_frames = !peer.outbox.empty() && peer.far_link != 0 && peer.sent - peer.acked < window_bytes;
  if (!std::exchange(peer.owes_ping, false) && !has_frames) return;

  std::string packet = has_frames ? std::move(peer.outbox.front()) : std::string(sizeof(PacketHeader), '\0');
  if (has_frames) peer.outbox.pop_front();
  const PacketHeader header{wire_magic,    wire_version, node_.node_id, peer.own_link,
                            peer.far_link, peer.sent,    peer.received};
  std::memcpy(packet.data(), &header, sizeof header);
  const std::size_t size = packet.size() - sizeof header;
  peer.queued -= size;
  peer.sent += size;
  unacked_ += size;
  peer.reported = peer.received;
  if (has_frames && !peer.outbox.empty()) make_ready(peer);

  const std::shared_ptr<const Subjects> subjects = peer.subjects;
  std::shared_ptr<Connection> connection = connection_;
  writing_ = true;
  lock.unlock();
  connection->publish(subjects->packets, packet, subjects->bounce);
  connection.reset();
  ++traffic_.packets_sent;
  lock.lock();
  writing_ = false;
  written_.notify_all();
}

void Links::run_writer() {
  pthread_setname_np(pthread_self(), "molt-links");
  std::unique_lock lock(mutex_);
  for (;;) {
    wake_writer_.wait(lock, [&] { return stopping_ || (!ready_.empty() && !writing_); });
    if (stopping_) return;
    write_next(lock);
  }
}

void Links::drain() {
  std::unique_lock lock(mutex_);
  queue_to_all({.kind = FrameKind::bye});
  leaving_ = true;
  wake_writer_.notify_one();
  written_.wait_for(lock, std::chrono::seconds(1), [&] {
    return !writing_ && std::ranges::all_of(peers_, [](const auto& peer) { return peer.second.outbox.empty(); });
  });
}

}  // namespace molt::host::cluster
