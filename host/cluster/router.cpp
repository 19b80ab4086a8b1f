#include "cluster/router.hpp"

#include "core/core.hpp"

namespace molt::host::cluster {
namespace {

constexpr std::size_t longest_code = 128;

FrameKind frame_kind(Kind kind) {
  if (is_request(kind)) return kind == Kind::send ? FrameKind::send : FrameKind::call;
  return kind == Kind::reply ? FrameKind::reply : FrameKind::failure;
}

}  // namespace

Router::Router(Core& core, const ClusterSettings& settings, Traffic& traffic, TakeCall node_calls)
    : core_(core),
      settings_(settings),
      traffic_(traffic),
      node_calls_(std::move(node_calls)),
      links_(core, settings, traffic, *this) {}

molt_status Router::locate(const molt_target& target, Place& place) {
  if (target.name.size == 0) return place.address = target.address, MOLT_OK;
  const std::string_view whole = detail::view(target.name);
  if (const std::optional<Address> written = Address::parse(whole)) return place.address = written->raw(), MOLT_OK;
  const std::string_view name = whole.substr(0, whole.find('@'));
  const std::string_view node = whole.substr(name.size() + 1);
  if (!Names::is_valid(name)) return MOLT_NO_SERVICE;
  if (node == "*") {
    place.address = directory_.pick(name).raw();
    return place.address.node != 0 ? MOLT_OK : MOLT_NO_SERVICE;
  }
  place = {{links_.named(node), 0}, name};
  return place.address.node != 0 ? MOLT_OK : MOLT_UNREACHABLE;
}

Router::Place Router::place_of(const molt_target& target) {
  const Links::Guard guard(links_);
  Place place;
  if (const molt_status status = locate(target, place); status != MOLT_OK) throw core_.refusal(status, target);
  return place;
}

molt_status Router::send(const molt_target& to, const Envelope& message, std::string_view payload) {
  const Links::Guard guard(links_);
  Place place;
  if (const molt_status status = locate(to, place); status != MOLT_OK) return status;
  const NodeId node = place.address.node;
  if (node == core_.node_id()) return core_.post(place.address.id, message, payload).status;

  if (message.kind == Kind::failure) payload = payload.substr(0, links_.room());
  const molt_status status = links_.queue(node, {frame_kind(message.kind), place.address.id, message.from, message.type,
                                                 message.call, place.name, payload});
  if (status == MOLT_OK && message.kind == Kind::call) track(message, node);
  return status;
}

/// A call is tracked by its caller's node, wherever it is forwarded.
void Router::track(const Envelope& call, NodeId node) {
  if (call.from.node != core_.node_id()) {
    if (call.from.node != node)
      links_.queue(call.from.node, {.kind = FrameKind::moved, .to = call.from.id, .type = node, .call = call.call});
    return;
  }
  // Nothing tells of a call that has timed out, so those that are never answered have to go some time.
  if (calls_.size() >= most_entries) {
    fail_calls([&](const Outstanding& out) { return out.serial + (most_entries / 2) < last_serial_; },
               "too many calls to other nodes are unanswered");
  }
  calls_[{call.from.id, call.call}] = {node, ++last_serial_};
}

template <class Which>
void Router::fail_calls(Which which, std::string_view cause) {
  std::map<std::uint64_t, Pair> in_order;
  for (const auto& [call, out] : calls_) {
    if (which(out)) in_order.emplace(out.serial, call);
  }
  const Error error = detail::make_error(MOLT_UNREACHABLE, cause);
  for (const auto& [serial, call] : in_order) {
    calls_.erase(call);
    core_.fail({core_.address_of(call.first), call.second}, error, {});
  }
}

void Router::linked(NodeId node) {
  for (const Directory::Listing& own : directory_.of(core_.address_of(0)))
    links_.queue(node, {.kind = FrameKind::offer, .from = own.service.raw(), .type = own.revision, .name = own.name});
}

void Router::lost(NodeId node) {
  for (const Directory::Listing& far : directory_.of({node, 0})) directory_.remove(far.name, far.service);
  fail_calls([&](const Outstanding& out) { return out.node == node; },
             "the callee's node was lost, before or after it took the call");
  lose_watches(node);
  lose_parcels(node);
}

bool Router::deliver(NodeId node, const Frame& frame) {
  if (!frame.name.empty() && !Names::is_valid(frame.name)) return false;
  switch (frame.kind) {
    case FrameKind::send: deliver_request(frame); return true;
    case FrameKind::parcel:
      if (frame.from.node != node || frame.payload.size() < sizeof(Nanos)) return false;
      take_parcel(frame);
      return true;
    case FrameKind::call:
      if (frame.from.node == 0) return false;
      // One that has been forwarded back here is answered without the wire.
      if (frame.from.node == core_.node_id() && calls_.erase({frame.from.id, frame.call}) == 0) {
        ++traffic_.undelivered;
      } else {
        deliver_request(frame);
      }
      return true;
    case FrameKind::failure:
      if (frame.type == 0 || frame.type > std::min(longest_code, frame.payload.size())) return false;
      [[fallthrough]];
    case FrameKind::reply: deliver_answer(frame); return true;
    case FrameKind::moved: deliver_move(node, frame); return true;
    case FrameKind::watch: serve_watch(node, frame); return true;
    case FrameKind::unwatch: drop_served({node, frame.call}); return true;
    case FrameKind::exited: end_watch({node, frame.call}, frame.from, frame.payload); return true;
    case FrameKind::offer:
      if (frame.from.node != node || frame.name.empty() || directory_.size() >= most_entries) return false;
      directory_.add(frame.name, Address(frame.from), frame.type);
      return true;
    case FrameKind::withdraw:
      if (frame.from.node != node) return false;
      directory_.remove(frame.name, Address(frame.from));
      return true;
    default: return false;
  }
}

void Router::deliver_request(const Frame& frame) {
  const bool is_call = frame.kind == FrameKind::call;
  molt_status status = MOLT_TOO_LARGE;
  if (is_call && frame.to == 0 && frame.name.empty()) {
    status = node_calls_(frame.type, frame.payload, {frame.from, frame.call}) ? MOLT_OK : MOLT_MAILBOX_FULL;
  } else if (frame.payload.size() <= core_.options().max_message) {
    const Envelope message{
        .type = frame.type, .from = frame.from, .call = frame.call, .kind = is_call ? Kind::call : Kind::send};
    status = core_.post(frame.name.empty() ? frame.to : core_.names().find(frame.name), message, frame.payload).status;
  }
  if (status == MOLT_OK) return;
  ++traffic_.undelivered;
  if (is_call) refuse({frame.from, frame.call}, refusal(status, frame));
}

Error Router::refusal(molt_status status, const Frame& request) {
  const std::string name = request.name.empty() ? "" : fmt::format("{}@{}", request.name, core_.options().node_name);
  return core_.refusal(status, {core_.address_of(request.to), detail::to_abi(name)});
}

bool Router::in_turn(ServiceId id, std::function<void(Context*)> job) {
  static thread_local bool asking = false;
  asking = true;
  const bool alive = core_.run_on(id, [job = std::move(job)](Context* service) {
    if (!asking) job(service);
  });
  asking = false;
  return alive;
}

void Router::refuse(const Caller& caller, const Error& error) {
  if (caller.address.node == core_.node_id()) return core_.fail(caller, error, {});
  const std::string payload = std::string(error.code()).append(error.text());
  links_.queue(caller.address.node, {.kind = FrameKind::failure,
                                     .to = caller.address.id,
                                     .type = error.code().size(),
                                     .call = caller.call,
                                     .payload = payload});
}

void Router::deliver_answer(const Frame& frame) {
  if (calls_.erase({frame.to, frame.call}) == 0) return core_.count_late_reply();
  const Kind kind = frame.kind == FrameKind::reply ? Kind::reply : Kind::failure;
  if (kind == Kind::reply && frame.payload.size() > core_.options().max_message) {
    return core_.fail({core_.address_of(frame.to), frame.call},
                      detail::make_error(MOLT_TOO_LARGE, "the reply is over this node's max_message"), frame.from);
  }
  core_.post(frame.to, {.type = frame.type, .from = frame.from, .call = frame.call, .kind = kind}, frame.payload);
}

void Router::deliver_move(NodeId node, const Frame& frame) {
  const auto call = calls_.find({frame.to, frame.call});
  if (call == calls_.end() || call->second.node != node) return;
  call->second.node = frame.type;
  if (links_.knows(frame.type)) return;
  calls_.erase(call);
  core_.fail({core_.address_of(frame.to), frame.call},
             detail::make_error(MOLT_UNREACHABLE, "the call was forwarded to a node that this one cannot reach"), {});
}

bool Router::offer(std::string_view name, ServiceId service, std::uint64_t revision) {
  const Links::Guard guard(links_);
  if (directory_.size() >= most_entries) return false;
  directory_.add(name, Address(core_.address_of(service)), revision);
  links_.queue_to_all({.kind = FrameKind::offer, .from = core_.address_of(service), .type = revision, .name = name});
  return true;
}

void Router::withdraw(std::string_view name, ServiceId service) {
  const Links::Guard guard(links_);
  if (directory_.remove(name, Address(core_.address_of(service))))
    links_.queue_to_all({.kind = FrameKind::withdraw, .from = core_.address_of(service), .name = name});
}

void Router::withdraw_all(ServiceId service) {
  const Links::Guard guard(links_);
  for (const Directory::Listing& own : directory_.of(core_.address_of(service))) {
    directory_.remove(own.name, own.service);
    links_.queue_to_all({.kind = FrameKind::withdraw, .from = own.service.raw(), .name = own.name});
  }
}

std::vector<Address> Router::all_named(std::string_view name) {
  const Links::Guard guard(links_);
  return directory_.all(name);
}

}  // namespace molt::host::cluster
