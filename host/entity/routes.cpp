#include "entity/routes.hpp"

#include "entity/entity.hpp"

namespace molt::host::entity {

using Access = Shard::Access;
using Asker = Directory::Asker;

std::shared_ptr<Generation> Routes::generation_for(std::string_view name) const {
  return directory_.parts.loader.find_current(directory_.kinds.of(name)->module);
}

std::uint64_t Routes::node_of(std::string_view name) const noexcept {
  const Shard& shard = *directory_.kinds.shard_of(name);
  return shard.access == Access::none && directory_.check_name(name) == MOLT_OK ? shard.node.load() : 0;
}

/// Long enough for another node to take over from one that has died.
Nanos Routes::usual_deadline() const {
  return later(directory_.parts.clock.steady(), std::max(router_.options().call_timeout, 2 * directory_.options.lease));
}

molt_status Routes::send_here(std::string_view name, const Envelope& message, std::string_view payload, Asker asker,
                              Mailbox::Limits limits) {
  // Each further try needs another instance to have begun and ended in between.
  constexpr int most_tries = 16;
  ServiceId gone = 0;
  for (int tries = 1;; ++tries) {
    const Reached reached = directory_.reach(name, gone, asker);
    if (reached.status != MOLT_OK) return reached.status;
    const molt_status status = router_.post(reached.service, message, payload, limits).status;
    if (!is_gone(status) || tries == most_tries) return status;
    router_.take_back_refusal(status);
    gone = reached.service;
  }
}

molt_status Routes::send_there(std::string_view name, const Envelope& message, std::string_view payload,
                               std::optional<Nanos> wait) {
  const molt_target to{{}, detail::to_abi(name)};
  Remote& remote = *router_.remote();
  return wait ? remote.send_when_ready(to, message.type, payload, Caller::of(message), *wait)
              : remote.send(to, message, payload);
}

molt_status Routes::send_away(std::string_view name, const Envelope& message, std::string_view payload,
                              std::optional<Nanos> wait) {
  Shard& shard = *directory_.kinds.shard_of(name);
  if (!shard.has_held) {
    if (const molt_status status = send_there(name, message, payload, wait); status != MOLT_UNREACHABLE) return status;
  }
  const std::optional<Snapshot> sender = router_.find({message.from, {}});
  Shard* const origin = sender && sender->durability ? &static_cast<Entity&>(*sender->durability).shard : nullptr;
  // Entities that are leaving together must be able to finish what they are doing with each other.
  if (origin != nullptr && origin->access == Access::closing && origin->held_from == 0) {
    const molt_status status = send_here(name, message, payload, Asker::late, Mailbox::Limits::ignore);
    if (status == MOLT_OK && wait) router_.report_sent(Caller::of(message), MOLT_OK, {});
    if (status != MOLT_UNREACHABLE) return status;
  }
  const Nanos deadline = wait ? later(directory_.parts.clock.steady(), *wait) : usual_deadline();
  return hold(shard, {std::string(name), message, std::string(payload), wait.has_value(), deadline, false, origin});
}

molt_status Routes::receive(std::string_view name, const Envelope& message, std::string_view payload) {
  if (const molt_status misfit = directory_.check_name(name); misfit != MOLT_OK) return misfit;
  Shard& shard = *directory_.kinds.shard_of(name);
  if (shard.held_for_others == 0) [[likely]] {
    const molt_status status = send_here(name, message, payload, Asker::late, Mailbox::Limits::apply);
    if (status != MOLT_UNREACHABLE) return status;
  }
  // Its sender knows nothing of shards, or this node has just lost its lease.
  return hold(shard, {std::string(name), message, std::string(payload), false, usual_deadline(), true});
}

molt_status Routes::hold(Shard& shard, Request request) {
  std::unique_lock lock(mutex_);
  if (!router_.options().policy.fits_mailbox(backlog_.plus(request.payload.size()))) return MOLT_MAILBOX_FULL;
  backlog_ = backlog_.plus(request.payload.size());
  shard.has_held = true;
  if (request.is_from_other_node) ++shard.held_for_others;
  if (request.origin != nullptr) ++request.origin->held_from;
  held_.try_emplace(shard.id, &shard, Requests()).first->second.second.push_back(std::move(request));
  // A route may have come meanwhile. And the first one to wait sets the Worker's clock going.
  const bool may_go = shard.access == Access::open || shard.node != 0 || backlog_.messages == 1;
  const bool asks = may_go && !std::exchange(has_asked_for_flush_, true);
  lock.unlock();
  if (asks) directory_.parts.queue.tell_worker(SendHeld{});
  return MOLT_OK;
}

void Routes::flush() {
  std::vector<Shard*> shards;
  std::unique_lock lock(mutex_);
  has_asked_for_flush_ = false;
  for (const auto& [id, entry] : held_) shards.push_back(entry.first);
  lock.unlock();
  const Nanos now = directory_.parts.clock.steady();
  for (Shard* shard : shards) flush(*shard, now);
}

void Routes::flush(Shard& shard, Nanos now) {
  std::unique_lock lock(mutex_);
  Requests& requests = held_.at(shard.id).second;
  // Those that come meanwhile ask for another flush, so that a flood cannot keep the Worker here.
  for (std::size_t turns = requests.size() + 256; turns > 0 && !requests.empty(); --turns) {
    const Request& request = requests.front();  // it stays in place, since others only append
    lock.unlock();
    if (!send_held(shard, request, now)) return;
    lock.lock();
    backlog_ = {backlog_.messages - 1, backlog_.bytes - request.payload.size()};
    if (request.is_from_other_node) --shard.held_for_others;
    if (request.origin != nullptr) --request.origin->held_from;
    requests.pop_front();
  }
  if (!requests.empty()) return;
  held_.erase(shard.id);
  shard.has_held = false;
}

bool Routes::send_held(Shard& shard, const Request& request, Nanos now) {
  const Caller caller = Caller::of(request.message);
  const molt_target to{{}, detail::to_abi(request.name)};
  molt_status status = MOLT_UNREACHABLE;
  if (now < request.deadline) {
    if (shard.access == Access::open) {
      status = send_here(request.name, request.message, request.payload, Asker::ahead, Mailbox::Limits::ignore);
      if (status == MOLT_OK && request.waits) router_.report_sent(caller, MOLT_OK, to);
    } else if (node_of(request.name) != 0) {
      status = send_there(request.name, request.message, request.payload,
                          request.waits ? std::optional(request.deadline - now) : std::nullopt);
    }
    if (status == MOLT_UNREACHABLE || status == MOLT_MAILBOX_FULL) return false;
  }
  if (status == MOLT_OK) return true;
  ++directory_.parts.queue.undelivered;
  if (request.waits || request.message.kind == Kind::call) router_.fail(caller, router_.refusal(status, to), {});
  return true;
}

std::uint64_t Routes::count_held() const {
  const std::lock_guard guard(mutex_);
  return backlog_.messages;
}

}  // namespace molt::host::entity
