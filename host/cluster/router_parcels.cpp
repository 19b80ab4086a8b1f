// send_when_ready across nodes. The message waits for room on its receiver's node, where it holds up no link, and its
// sender is answered as a caller is.
#include "cluster/router.hpp"
#include "core/core.hpp"

namespace molt::host::cluster {

void Router::send_when_ready(const molt_target& to, std::uint64_t type, std::string_view payload, const Caller& sender,
                             Nanos timeout) {
  const boost::endian::big_int64_t patience = timeout;
  const std::string body = std::string(reinterpret_cast<const char*>(&patience), sizeof patience).append(payload);
  const Links::Guard guard(links_);
  Place place;
  molt_status status = locate(to, place);
  if (status == MOLT_OK) {
    const Frame frame{FrameKind::parcel, place.address.id, sender.address, type, sender.call, place.name, body};
    if (place.address.node == core_.node_id()) return take_parcel(frame);
    status = links_.queue(place.address.node, frame);
  }
  if (status != MOLT_OK) return core_.report_sent(sender, status, to);
  track({.from = sender.address, .call = sender.call}, place.address.node);
}

void Router::take_parcel(const Frame& frame) {
  boost::endian::big_int64_t patience{};
  std::memcpy(&patience, frame.payload.data(), sizeof patience);
  const std::string_view payload = frame.payload.substr(sizeof patience);
  const ServiceId target = frame.name.empty() ? frame.to : core_.names().find(frame.name);
  const Caller sender{frame.from, frame.call};
  if (payload.size() > core_.options().max_message) return report(sender, MOLT_TOO_LARGE, frame);

  auto waiting = parcels_.find(target);
  if (waiting == parcels_.end()) {
    const molt_status status = core_.post(target, {.type = frame.type, .from = frame.from}, payload).status;
    if (status != MOLT_MAILBOX_FULL) return report(sender, status, frame);
    if (!await_room(target, payload.size())) return report(sender, MOLT_NO_SERVICE, frame);
    waiting = parcels_.try_emplace(target).first;
  }
  // Those that timed out must not pile up behind a target that never drains.
  std::deque<Parcel>& parcels = waiting->second;
  for (; !parcels.empty() && parcels.front().deadline < steady_now(); parcels.pop_front()) expire(parcels.front());
  if (parcel_bytes_ >= settings_.buffer_bytes) return report(sender, MOLT_MAILBOX_FULL, frame);
  parcels.push_back({sender, frame.type, std::string(payload), later(steady_now(), std::max<Nanos>(patience, 0))});
  parcel_bytes_ += parcels.back().cost();
}

bool Router::await_room(ServiceId target, std::size_t size) {
  return in_turn(target, [this, target, size](Context* service) {
    service != nullptr ? service->when_room(size, [this, target] { flush_parcels(target); }) : flush_parcels(target);
  });
}

void Router::flush_parcels(ServiceId target) {
  const Links::Guard guard(links_);
  for (std::deque<Parcel>& parcels = parcels_[target]; !parcels.empty(); parcels.pop_front()) {
    const Parcel& parcel = parcels.front();
    if (parcel.deadline < steady_now()) {
      expire(parcel);
      continue;
    }
    const molt_status status =
        core_.post(target, {.type = parcel.type, .from = parcel.sender.address}, parcel.payload).status;
    if (status == MOLT_MAILBOX_FULL && await_room(target, parcel.payload.size())) return;
    parcel_bytes_ -= parcel.cost();
    report(parcel.sender, status, {.to = target});
  }
  parcels_.erase(target);
}

/// Its sender has timed out already, and is answered only so that its node can forget the wait.
void Router::expire(const Parcel& parcel) {
  parcel_bytes_ -= parcel.cost();
  refuse(parcel.sender, detail::make_error(MOLT_TIMEOUT, "no room in time"));
}

/// Their senders are told `unreachable`, so they must never arrive.
void Router::lose_parcels(NodeId node) {
  for (auto& [target, parcels] : parcels_) {
    std::erase_if(parcels, [&](const Parcel& parcel) {
      if (parcel.sender.address.node == node) parcel_bytes_ -= parcel.cost();
      return parcel.sender.address.node == node;
    });
  }
}

void Router::report(const Caller& sender, molt_status status, const Frame& request) {
  if (status != MOLT_OK) return refuse(sender, refusal(status, request));
  const Value null;
  if (sender.address.node == core_.node_id()) return core_.reply(sender, null.encoded(), {});
  links_.queue(sender.address.node,
               {.kind = FrameKind::reply, .to = sender.address.id, .call = sender.call, .payload = null.encoded()});
}

}  // namespace molt::host::cluster
