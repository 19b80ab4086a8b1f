#include "net/inbox.hpp"

namespace molt::host::net {

Inbox::Flow Inbox::add(Event event) {
  std::list<Event> added;
  const std::size_t size = added.emplace_back(std::move(event)).size;
  const std::lock_guard guard(mutex_);
  if (ended_) return Flow::backlog;
  events_.splice(events_.end(), added);
  bytes_ += size;
  const Flow flow = notify();
  if (flow == Flow::no_owner || (events_.size() < most_events && bytes_ < most_bytes)) return flow;
  backlogged_ = true;
  return Flow::backlog;
}

Inbox::Flow Inbox::notify() {
  bool full = false;
  for (; !paused_ && notifications_ < events_.size(); ++notifications_) {
    const Mailbox::Pushed pushed = reactor_.notify(owner_, {.id = id_}, as_payload(epoch_));
    if (pushed.status != MOLT_OK) return Flow::no_owner;
    full = pushed.full;
  }
  return full ? Flow::mailbox_full : Flow::go_on;
}

void Inbox::queue_end(std::string_view reason) {
  if (!std::exchange(ended_, true)) events_.push_back({NetClosed{ConnectionId{id_}, std::string(reason)}});
  notify();
}

void Inbox::end(std::string_view reason) {
  const std::lock_guard guard(mutex_);
  queue_end(reason);
}

void Inbox::close(std::string_view reason) {
  const std::lock_guard guard(mutex_);
  events_.remove_if([](const Event& event) {
    return std::holds_alternative<NetFrame>(event.message) || std::holds_alternative<NetDatagram>(event.message);
  });
  bytes_ = 0;
  paused_ = false;
  closed_ = true;
  queue_end(reason);
}

std::optional<std::string> Inbox::abandon(ServiceId owner) {
  const std::lock_guard guard(mutex_);
  if (owner != owner_ || (ended_ && events_.empty())) return std::nullopt;
  std::string reason = ended_ ? std::get<NetClosed>(events_.back().message).reason : "owner_exited";
  events_.clear();
  bytes_ = 0;
  ended_ = closed_ = true;
  return reason;
}

Inbox::Taken Inbox::take(const Envelope& notification) {
  Taken taken;
  const std::lock_guard guard(mutex_);
  if (notification.payload_as<std::uint64_t>() != epoch_) return taken;
  --notifications_;
  if (paused_ || events_.empty()) return taken;
  bytes_ -= events_.front().size;
  taken.event.splice(taken.event.end(), events_, events_.begin());
  if (events_.size() <= most_events / 2 && bytes_ <= most_bytes / 2) taken.drained = std::exchange(backlogged_, false);
  return taken;
}

bool Inbox::held_by(ServiceId service) const noexcept {
  return service == owner_ && !closed_ && !(ended_ && events_.empty());
}

bool Inbox::is_open_for(ServiceId owner) const {
  const std::lock_guard guard(mutex_);
  return held_by(owner);
}

void Inbox::set_paused(ServiceId owner, bool paused) {
  const std::lock_guard guard(mutex_);
  if (!held_by(owner)) return;
  paused_ = paused;
  notify();
}

molt_status Inbox::hand_over(ServiceId owner, ServiceId to, NetOpened opened) {
  const std::lock_guard guard(mutex_);
  if (!held_by(owner)) return MOLT_REFUSED;
  // From the old owner, so that it keeps its place among that one's messages.
  const molt_address from = reactor_.router.address_of(owner);
  if (reactor_.notify(to, {.from = from, .id = id_}, as_payload(epoch_ + 1)).status != MOLT_OK) return MOLT_NO_SERVICE;
  reactor_.network.sockets.move(id_, std::exchange(owner_, to), to);
  if (!events_.empty() && std::holds_alternative<NetOpened>(events_.front().message)) events_.pop_front();
  events_.push_front({std::move(opened), from});
  ++epoch_;
  notifications_ = 1;
  paused_ = false;
  notify();
  return MOLT_OK;
}

Inbox::Status Inbox::status() const {
  const std::lock_guard guard(mutex_);
  return {owner_, bytes_, paused_};
}

}  // namespace molt::host::net
