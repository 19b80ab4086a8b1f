#include "cluster/remote_router.hpp"

namespace molt::host::cluster {

RemoteRouter::RemoteRouter(Router& router, Log& log, const ClusterSettings& settings, Traffic& traffic,
                           TakeCall node_calls)
    : router_(router),
      traffic_(traffic),
      node_calls_(std::move(node_calls)),
      links_(router.options(), log, settings, traffic, *this),
      sends_(router, links_, names_, calls_, settings.buffer_bytes) {}

molt_status RemoteRouter::send(const molt_target& to, const Envelope& message, std::string_view payload) {
  const Links::Guard guard(links_);
  Destination found;
  if (const molt_status status = names_.locate(to, found); status != MOLT_OK) return status;
  const NodeId node = found.address.node;
  if (node == router_.node_id()) return router_.post(found.address.id, message, payload).status;

  Frame frame = Frame::of(message, payload, found.address.id, found.name);
  if (message.kind == Kind::failure) frame.payload = frame.payload.substr(0, links_.room());
  const molt_status status = links_.queue(node, frame);
  if (status == MOLT_OK && message.kind == Kind::call) calls_.track(Caller::of(message), node);
  return status;
}

molt_status RemoteRouter::check_request(const molt_target& to, std::size_t size) {
  const Links::Guard guard(links_);
  Destination found;
  const molt_status status = names_.locate(to, found, Directory::Turn::leave);
  if (status != MOLT_OK || found.address.node == router_.node_id()) return status;
  return links_.check(found.address.node, FrameKind::send, Frame{.name = found.name}.size() + size);
}

void RemoteRouter::report_peer(NodeId node, ServiceId service) {
  router_.post(links_.introduced, {.type = detail::type_of<PeerNews>()}, detail::encode(PeerNews{node, service}),
               Mailbox::Limits::ignore);
}

void RemoteRouter::lost(NodeId node) {
  report_peer(node, 0);
  names_.lost(node);
  calls_.lost(node);
  watches_.lost(node);
  sends_.lost(node);
}

bool RemoteRouter::deliver(NodeId node, const Frame& frame) {
  const bool is_to_entity = frame.kind < FrameKind::offer && router_.resolver_of(frame.name) != nullptr;
  if (!frame.name.empty() && !is_to_entity && !Names::is_valid(frame.name)) return false;
  switch (frame.kind) {
    case FrameKind::call:
      if (frame.from.node == 0) return false;
      [[fallthrough]];
    case FrameKind::send: deliver_request(frame); return true;
    case FrameKind::send_when_ready: return sends_.receive(node, frame);
    case FrameKind::reply:
    case FrameKind::failure: return calls_.receive_answer(frame);
    case FrameKind::moved: calls_.receive_move(node, frame); return true;
    case FrameKind::watch:
    case FrameKind::unwatch:
    case FrameKind::exited: watches_.receive(node, frame); return true;
    case FrameKind::offer:
    case FrameKind::withdraw: return names_.receive(node, frame);
    default: return false;
  }
}

void RemoteRouter::deliver_request(const Frame& frame) {
  const bool is_call = frame.kind == FrameKind::call;
  const Caller caller{frame.from, frame.call};
  // A call that has been forwarded back here is answered without the wire.
  if (is_call && frame.from.node == router_.node_id() && !calls_.untrack(caller)) {
    ++traffic_.undelivered;
    return;
  }
  molt_status status = MOLT_TOO_LARGE;
  if (is_call && frame.to == 0 && frame.name.empty()) {
    status = node_calls_(frame.type, frame.payload, caller) ? MOLT_OK : MOLT_MAILBOX_FULL;
  } else if (frame.payload.size() <= router_.options().max_message) {
    const Envelope message = is_call ? caller.request(frame.type) : Envelope{.type = frame.type, .from = frame.from};
    status = post_request(frame, router_, message, frame.payload);
  }
  if (status == MOLT_OK) return;
  ++traffic_.undelivered;
  if (is_call) calls_.report(caller, status, frame);
}

}  // namespace molt::host::cluster
