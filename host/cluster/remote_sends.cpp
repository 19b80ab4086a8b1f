#include "cluster/remote_sends.hpp"

namespace molt::host::cluster {

molt_status RemoteSends::send(const molt_target& to, std::uint64_t type, std::string_view payload, const Caller& sender,
                              Nanos timeout) {
  const boost::endian::big_int64_t time_to_wait = timeout;
  const std::string body =
      std::string(reinterpret_cast<const char*>(&time_to_wait), sizeof time_to_wait).append(payload);
  const Links::Guard guard(links_);
  Destination found;
  molt_status status = names_.locate(to, found);
  if (status == MOLT_OK) {
    const Frame frame{
        FrameKind::send_when_ready, found.address.id, sender.address, type, sender.call, found.name, body};
    if (found.address.node == router_.node_id()) return post_or_block(frame), MOLT_OK;
    status = links_.queue(found.address.node, frame);
  }
  if (status == MOLT_OK) calls_.track(sender, found.address.node);
  return status;
}

bool RemoteSends::receive(NodeId node, const Frame& frame) {
  if (frame.from.node != node || frame.payload.size() < sizeof(Nanos)) return false;
  post_or_block(frame);
  return true;
}

void RemoteSends::post_or_block(const Frame& frame) {
  boost::endian::big_int64_t time_to_wait{};
  std::memcpy(&time_to_wait, frame.payload.data(), sizeof time_to_wait);
  const std::string_view payload = frame.payload.substr(sizeof time_to_wait);
  ServiceId target = receiver_of(frame, router_);
  const Caller sender{frame.from, frame.call};
  if (payload.size() > router_.options().max_message) return calls_.report(sender, MOLT_TOO_LARGE, frame);

  auto waiting = blocked_.find(target);
  if (waiting == blocked_.end()) {
    const molt_status status = post_request(frame, router_, {.type = frame.type, .from = frame.from}, payload);
    if (status != MOLT_MAILBOX_FULL) return calls_.report(sender, status, frame);
    target = receiver_of(frame, router_);
    if (!await_room(target, payload.size())) return calls_.report(sender, MOLT_NO_SERVICE, frame);
    waiting = blocked_.try_emplace(target).first;
  }
  // Those that timed out must not pile up behind a target that never drains.
  std::deque<BlockedSend>& sends = waiting->second;
  for (; !sends.empty() && sends.front().deadline < steady_now(); sends.pop_front()) expire(sends.front());
  if (blocked_bytes_ >= most_bytes_) return calls_.report(sender, MOLT_MAILBOX_FULL, frame);
  sends.push_back({sender, frame.type, std::string(payload), later(steady_now(), std::max<Nanos>(time_to_wait, 0))});
  blocked_bytes_ += sends.back().cost();
}

bool RemoteSends::await_room(ServiceId target, std::size_t size) {
  Job ask = [this, target, size](Service* service) {
    if (service == nullptr) return flush(target);
    service->when_room(size, [this, target] { flush(target); });
  };
  return router_.queue_job(target, ask);
}

void RemoteSends::flush(ServiceId target) {
  const Links::Guard guard(links_);
  for (std::deque<BlockedSend>& sends = blocked_[target]; !sends.empty(); sends.pop_front()) {
    const BlockedSend& blocked = sends.front();
    if (blocked.deadline < steady_now()) {
      expire(blocked);
      continue;
    }
    const molt_status status =
        router_.post(target, {.type = blocked.type, .from = blocked.sender.address}, blocked.payload).status;
    if (status == MOLT_MAILBOX_FULL && await_room(target, blocked.payload.size())) return;
    blocked_bytes_ -= blocked.cost();
    calls_.report(blocked.sender, status, {.to = target});
  }
  blocked_.erase(target);
}

/// Its sender has timed out already, and is answered only so that its node can forget the wait.
void RemoteSends::expire(const BlockedSend& blocked) {
  blocked_bytes_ -= blocked.cost();
  calls_.fail(blocked.sender, detail::make_error(MOLT_TIMEOUT, "no room in time"));
}

/// Their senders are told `unreachable`, so they must never arrive.
void RemoteSends::lost(NodeId node) {
  for (auto& [target, sends] : blocked_) {
    std::erase_if(sends, [&](const BlockedSend& blocked) {
      if (blocked.sender.address.node == node) blocked_bytes_ -= blocked.cost();
      return blocked.sender.address.node == node;
    });
  }
}

}  // namespace molt::host::cluster
