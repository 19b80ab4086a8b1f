#include "cluster/links.hpp"

#include "loader/folders.hpp"

namespace molt::host::cluster {
namespace {

/// A receiver that has nothing to say acknowledges this much at a time.
constexpr std::uint64_t ack_every = 256U << 10U;
constexpr std::size_t most_lost_names = 256;
constexpr std::string_view said_goodbye = "it has stopped";

constexpr std::size_t batch_bytes = 64U << 10U;
constexpr std::uint64_t window_bytes = 2U << 20U;
/// What is unacknowledged may still be in the socket's buffer, which is never as small as this.
constexpr std::uint64_t surely_fits = 8U << 10U;

}  // namespace

Links::Links(const CoreOptions& node, Log& log, const ClusterSettings& settings, Traffic& traffic, Listener& listener)
    : node_(node), log_(log), settings_(settings), traffic_(traffic), listener_(listener) {}

Links::~Links() {
  const std::lock_guard guard(mutex_);
  stopping_ = true;
  wake_writer_.notify_all();
}

// The life of a link

void Links::open(std::shared_ptr<Connection> connection) {
  const std::size_t max_payload = connection->max_payload();
  const Guard guard(*this);
  max_payload_ = std::max<std::size_t>(max_payload, 512);
  connection_ = std::move(connection);
  if (!writer_.joinable()) writer_ = std::jthread([this] { run_writer(); });
}

void Links::close() {
  const Guard guard(*this);
  connection_.reset();
  while (!peers_.empty()) lose(peers_.begin()->first, {});
}

void Links::meet(NodeId node, std::string_view name) {
  const Guard guard(*this);
  if (Peer* peer = find_or_add(node)) set_name(*peer, name);
}

void Links::settle(Nanos timeout) {
  std::unique_lock lock(mutex_);
  greeted_.wait_for(lock, std::chrono::nanoseconds(timeout), [&] {
    return std::ranges::all_of(names_, [&](const auto& member) { return peers_.at(member.second).greeted; });
  });
}

void Links::tick() {
  const Guard guard(*this);
  const Nanos too_old = steady_now() - settings_.node_timeout.count();
  std::vector<std::pair<NodeId, const char*>> gone;
  for (auto& [node, peer] : peers_) {
    if (peer.overflowed) {
      gone.emplace_back(node, "it does not take its replies, and buffer_bytes is used up");
    } else if (peer.heard < too_old) {
      gone.emplace_back(node, "it has been silent for node_timeout");
    } else {
      ping(peer);
    }
  }
  for (const auto& [node, why] : gone) lose(node, why);
}

std::map<std::string, NodeId> Links::members() {
  const Guard guard(*this);
  std::map<std::string, NodeId> all(names_.begin(), names_.end());
  for (const std::string& name : lost_names_) all.emplace(name, 0);
  return all;
}

bool Links::is_open() {
  const std::lock_guard guard(mutex_);
  return connection_ != nullptr;
}

NodeId Links::named(std::string_view name) const {
  const auto found = names_.find(name);
  return found != names_.end() ? found->second : 0;
}

Links::Peer* Links::find_or_add(NodeId node) {
  if (const auto found = peers_.find(node); found != peers_.end()) return &found->second;
  if (!connection_ || peers_.size() >= most_peers) return nullptr;
  Peer& peer = peers_[node];
  peer.node = node;
  peer.own_link = ++last_link_;
  peer.heard = steady_now();
  peer.subjects = std::make_shared<Subjects>(
      Subjects{inbox_subject(settings_.name, node, "packet"),
               inbox_subject(settings_.name, node_.node_id, Address({node, peer.own_link}).text())});
  begin_stream(peer);
  return &peer;
}

void Links::begin_stream(Peer& peer) {
  ping(peer);
  listener_.linked(peer.node);
  queue(peer.node, {.kind = FrameKind::name, .from = {node_.node_id, introduced}, .name = node_.node_name});
}

void Links::end_stream(Peer& peer) {
  traffic_.unsent_bytes += peer.queued;
  ++traffic_.links_lost;
  unacked_ -= peer.sent - peer.acked;
  peer.outbox.clear();
  peer.queued = peer.sent = peer.acked = peer.received = peer.reported = 0;
  peer.overflowed = false;
  listener_.lost(peer.node);
}

/// With no `why`, the cause is this node's own, and is logged once elsewhere.
void Links::lose(NodeId node, std::string_view why) {
  auto entry = peers_.extract(node);
  Peer& peer = entry.mapped();
  if (!peer.name.empty()) {
    names_.erase(peer.name);
    // One that never greeted may have stopped in order, before it knew of this node.
    if (peer.greeted && why != said_goodbye) lost_names_.push_back(peer.name);
    if (lost_names_.size() > most_lost_names) lost_names_.pop_front();
    if (!why.empty()) log_(why == said_goodbye ? Level::info : Level::warn, "lost node {}: {}", peer.name, why);
  }
  end_stream(peer);
}

void Links::set_name(Peer& peer, std::string_view name) {
  if (!peer.name.empty() || name == node_.node_name) return;
  if (const NodeId earlier = named(name)) lose(earlier, "another run has taken its name");
  names_.emplace(peer.name = name, peer.node);
  log_(Level::info, "linked to node {}", name);
}

// What arrives

void Links::receive(const Connection::Message& message) {
  if (message.bounced) return bounced(message.subject);
  ++traffic_.packets_received;
  PacketHeader header{};
  if (message.data.size() >= sizeof header) std::memcpy(&header, message.data.data(), sizeof header);
  if (header.magic != wire_magic || header.version != wire_version || header.from == 0U ||
      header.from == node_.node_id || header.from_link == 0U) {
    ++traffic_.malformed;
    return;
  }
  const std::string_view frames = message.data.substr(sizeof header);
  const Guard guard(*this);
  const Nanos now = steady_now();
  Peer* peer = now <= lease ? find_or_add(header.from) : nullptr;
  if (peer == nullptr || !admit(*peer, header, frames.size())) {
    traffic_.stale += frames.empty() ? 0 : 1;
    return;
  }
  peer->heard = now;
  deliver(*peer, frames);
}

/// The subject ends with the peer and the link, written as an address is.
void Links::bounced(std::string_view subject) {
  const molt_address link =
      Address::parse(subject.substr(std::min(subject.find(':'), subject.size()))).value_or(Address()).raw();
  const Guard guard(*this);
  const auto peer = peers_.find(link.node);
  if (peer != peers_.end() && peer->second.own_link == link.id) lose(link.node, "it is no longer connected to NATS");
}

/// Whether the packet is the next of the current stream. If not, the peer may be gone afterwards.
bool Links::admit(Peer& peer, const PacketHeader& header, std::size_t size) {
  if (header.from_link < peer.far_link) return false;
  if (header.from_link > peer.far_link) {
    if (std::exchange(peer.far_link, header.from_link) != 0) {
      if (!peer.name.empty()) log_(Level::warn, "node {} had lost this one, and is back", peer.name);
      end_stream(peer);
      begin_stream(peer);
    }
    ping(peer);
  }
  if (header.to_link != 0U && header.to_link != peer.own_link) {
    ping(peer);
    return false;
  }
  if (header.offset < peer.received) return false;
  if (header.offset > peer.received) {
    ++traffic_.gaps;
    lose(peer.node, fmt::format("{} bytes from it never arrived", header.offset - peer.received));
    return false;
  }
  if (header.ack > peer.acked && header.ack <= peer.sent) {
    unacked_ -= header.ack - std::exchange(peer.acked, header.ack);
    if (!peer.outbox.empty()) make_ready(peer);
  }
  peer.received += size;
  if (peer.received - peer.reported >= ack_every) ping(peer);
  return true;
}

void Links::deliver(Peer& peer, std::string_view frames) {
  while (!frames.empty()) {
    const std::optional<Frame> frame = Frame::take(frames);
    if (!frame) {
      ++traffic_.malformed;
      return lose(peer.node, "it sent a frame that is cut short");
    }
    if (frame->kind == FrameKind::bye) return lose(peer.node, said_goodbye);
    if (frame->kind == FrameKind::name && is_module_name(frame->name)) {
      set_name(peer, frame->name);
      std::erase(lost_names_, peer.name);
      peer.greeted = true;
      listener_.greeted(peer.node, frame->from.id);
      greeted_.notify_all();
    } else if (!listener_.deliver(peer.node, *frame)) {
      ++traffic_.malformed;
    }
  }
}

// What leaves: outboxes, batches and the window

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
