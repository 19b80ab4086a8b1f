#include "groups/lone_node.hpp"

#include <molt/cluster.hpp>

namespace molt::host {

LoneNode::LoneNode(Extensions& extensions, Router& node_router, const Clock& clock)
    : ClusterTable(node_router), clock_(clock) {
  extensions.add(*this);
  router.set_groups(this);
}

void LoneNode::claim(const std::string& name, const Caller& caller, Nanos /*deadline*/) {
  std::unique_lock lock(mutex_);
  Claim claim{Address(caller.address), 0};
  if (const std::optional<Directory::Listing> holder = directory_.holder(name)) {
    claim = {holder->service, holder->revision};
  } else if (directory_.size() < Directory::most_entries) {
    // By the wall clock, so that it is above those of the node's earlier runs too.
    claim.revision = last_revision_ = std::max(last_revision_ + 1, static_cast<std::uint64_t>(clock_.wall() / 1000));
    directory_.add(name, claim.holder, claim.revision);
  }
  lock.unlock();
  if (claim.revision == 0) return router.fail(caller, detail::make_error(MOLT_REFUSED, "there are too many names"), {});
  router.reply(caller, detail::encode(claim), {});
}

bool LoneNode::holds(std::string_view name, ServiceId service) {
  const std::lock_guard guard(mutex_);
  const std::optional<Directory::Listing> holder = directory_.holder(name);
  return holder && holder->service.raw().id == service;
}

bool LoneNode::join(std::string_view name, ServiceId service) {
  const std::lock_guard guard(mutex_);
  if (directory_.size() >= Directory::most_entries) return false;
  directory_.add(name, Address(router.address_of(service)), 0);
  return true;
}

void LoneNode::leave(std::string_view name, ServiceId service) {
  const std::lock_guard guard(mutex_);
  directory_.remove(name, Address(router.address_of(service)));
}

std::vector<Address> LoneNode::members(std::string_view name) {
  const std::lock_guard guard(mutex_);
  return directory_.all(name);
}

void LoneNode::get(std::string_view key, const Caller& caller, Nanos /*deadline*/) {
  std::unique_lock lock(mutex_);
  const auto found = values_.find(key);
  const std::string value(found != values_.end() ? found->second : nil);
  lock.unlock();
  router.reply(caller, value, {});
}

void LoneNode::set(std::string_view key, std::string_view value, const Caller& caller, Nanos /*deadline*/) {
  if (value.size() > router.options().max_message)
    return router.fail(caller, detail::make_error(MOLT_TOO_LARGE, "the value is larger than max_message"), {});
  const auto weight = [&](std::string_view of) { return of == nil ? 0 : key.size() + of.size() + 100; };
  const std::size_t most = 16 * router.options().max_message;
  std::unique_lock lock(mutex_);
  const auto old = values_.find(key);
  const std::size_t bytes = value_bytes_ + weight(value) - (old != values_.end() ? weight(old->second) : 0);
  if (bytes > most) {
    lock.unlock();
    return router.fail(
        caller,
        detail::make_error(MOLT_REFUSED, fmt::format("the values may take {} bytes, 16 times max_message", most)), {});
  }
  value_bytes_ = bytes;
  if (value == nil) values_.erase(std::string(key));
  if (value != nil) values_[std::string(key)] = value;
  lock.unlock();
  router.reply(caller, nil, {});
}

void LoneNode::service_ended(ServiceId service) {
  const std::lock_guard guard(mutex_);
  for (const Directory::Listing& own : directory_.of(router.address_of(service)))
    directory_.remove(own.name, own.service);
}

NameResolver::Reached LoneNode::reach(std::string_view name, ServiceId gone) {
  const ServiceId picked = pick(name, Directory::Turn::take);
  if (picked == 0) return {MOLT_NO_SERVICE};
  return {picked == gone ? MOLT_SERVICE_EXITED : MOLT_OK, picked};
}

ServiceId LoneNode::pick(std::string_view name, Directory::Turn turn) const {
  name.remove_suffix(2);
  const std::lock_guard guard(mutex_);
  return directory_.pick(name, turn).raw().id;
}

}  // namespace molt::host
