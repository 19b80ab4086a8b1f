#include "cluster/remote_calls.hpp"

namespace molt::host::cluster {

void RemoteCalls::track(const Caller& caller, NodeId node) {
  if (caller.address.node != router_.node_id()) {
    if (caller.address.node != node)
      links_.queue(caller.address.node,
                   {.kind = FrameKind::moved, .to = caller.address.id, .type = node, .call = caller.call});
    return;
  }
  constexpr std::size_t fewest_to_sweep = 1024;
  if (calls_.size() >= fewest_to_sweep && last_serial_ >= sweep_at_) sweep();
  calls_[{caller.address.id, caller.call}] = {node, ++last_serial_};
}

void RemoteCalls::sweep() {
  sweep_at_ = last_serial_ + (calls_.size() / 2);
  std::unordered_map<ServiceId, std::vector<std::uint64_t>> by_caller;
  for (const auto& [key, out] : calls_) {
    if (!asked_.contains(key.first)) by_caller[key.first].push_back(key.second);
  }
  for (auto& [caller, calls] : by_caller) sweep(caller, std::move(calls));
}

void RemoteCalls::sweep(ServiceId caller, std::vector<std::uint64_t> calls) {
  Job ask = [this, caller, calls](Service* service) mutable {
    std::erase_if(calls, [&](std::uint64_t call) { return service != nullptr && service->find_wait(call) != nullptr; });
    const Links::Guard guard(links_);
    for (const std::uint64_t call : calls) calls_.erase({caller, call});
    asked_.erase(caller);
  };
  if (router_.queue_job(caller, ask)) {
    asked_.insert(caller);
    return;
  }
  // It has ended, or is not a service at all.
  for (const std::uint64_t call : calls) {
    if (caller != 0 || !router_.host_calls().is_pending(call)) calls_.erase({caller, call});
  }
}

bool RemoteCalls::receive_answer(const Frame& frame) {
  const bool failed = frame.kind == FrameKind::failure;
  if (failed && (frame.type == 0 || frame.type > std::min(Failure::longest_code, frame.payload.size()))) return false;
  const Caller caller{router_.address_of(frame.to), frame.call};
  if (!untrack(caller)) {
    router_.count_late_reply();
  } else if (failed) {
    const Failure failure{frame.payload.substr(0, frame.type), frame.payload.substr(frame.type)};
    router_.post(frame.to, caller.answer(Kind::failure, frame.from), failure.encode());
  } else if (frame.payload.size() > router_.options().max_message) {
    router_.fail(caller, detail::make_error(MOLT_TOO_LARGE, "the reply is over this node's max_message"), frame.from);
  } else {
    router_.post(frame.to, caller.answer(Kind::reply, frame.from), frame.payload);
  }
  return true;
}

void RemoteCalls::receive_move(NodeId node, const Frame& frame) {
  const auto call = calls_.find({frame.to, frame.call});
  if (call == calls_.end() || call->second.node != node) return;
  call->second.node = frame.type;
  if (links_.knows(frame.type)) return;
  calls_.erase(call);
  router_.fail({router_.address_of(frame.to), frame.call},
               detail::make_error(MOLT_UNREACHABLE, "the call was forwarded to a node that this one cannot reach"), {});
}

void RemoteCalls::lost(NodeId node) {
  std::map<std::uint64_t, Key> in_order;
  for (const auto& [key, out] : calls_) {
    if (out.node == node) in_order.emplace(out.serial, key);
  }
  const Error error =
      detail::make_error(MOLT_UNREACHABLE, "the callee's node was lost, before or after it took the call");
  for (const auto& [serial, key] : in_order) {
    calls_.erase(key);
    router_.fail({router_.address_of(key.first), key.second}, error, {});
  }
}

void RemoteCalls::fail(const Caller& caller, const Error& error) {
  if (caller.address.node == router_.node_id()) return router_.fail(caller, error, {});
  const std::string failure = Failure{error.code(), error.text()}.encode();
  links_.queue(caller.address.node, Frame::of(caller.answer(Kind::failure, {}), failure, caller.address.id));
}

void RemoteCalls::report(const Caller& caller, molt_status status, const Frame& request) {
  if (status != MOLT_OK) {
    std::string name(request.name);
    if (!name.empty() && router_.resolver_of(name) == nullptr) name += "@" + router_.options().node_name;
    return fail(caller, router_.refusal(status, {router_.address_of(request.to), detail::to_abi(name)}));
  }
  if (caller.address.node == router_.node_id()) return router_.reply(caller, nil, {});
  links_.queue(caller.address.node, Frame::of(caller.answer(Kind::reply, {}), nil, caller.address.id));
}

}  // namespace molt::host::cluster
