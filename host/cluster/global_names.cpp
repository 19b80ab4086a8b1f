#include "cluster/global_names.hpp"

namespace molt::host::cluster {

bool GlobalNames::offer(std::string_view name, ServiceId service, std::uint64_t revision) {
  const Links::Guard guard(links_);
  if (directory_.size() >= Directory::most_entries) return false;
  directory_.add(name, Address(router_.address_of(service)), revision);
  links_.queue_to_all({.kind = FrameKind::offer, .from = router_.address_of(service), .type = revision, .name = name});
  return true;
}

void GlobalNames::withdraw(std::string_view name, ServiceId service) {
  const Links::Guard guard(links_);
  if (directory_.remove(name, Address(router_.address_of(service))))
    links_.queue_to_all({.kind = FrameKind::withdraw, .from = router_.address_of(service), .name = name});
}

void GlobalNames::withdraw_all(ServiceId service) {
  const Links::Guard guard(links_);
  for (const Directory::Listing& own : directory_.of(router_.address_of(service))) {
    directory_.remove(own.name, own.service);
    links_.queue_to_all({.kind = FrameKind::withdraw, .from = own.service.raw(), .name = own.name});
  }
}

std::vector<Address> GlobalNames::all_named(std::string_view name) {
  const Links::Guard guard(links_);
  return directory_.all(name);
}

std::optional<Directory::Listing> GlobalNames::holder(std::string_view name) {
  const Links::Guard guard(links_);
  return directory_.holder(name);
}

Revisions GlobalNames::revisions() {
  const Links::Guard guard(links_);
  return directory_.ever_listed();
}

Destination GlobalNames::find(const molt_target& target) {
  const Links::Guard guard(links_);
  Destination found;
  if (const molt_status status = locate(target, found); status != MOLT_OK) throw router_.refusal(status, target);
  return found;
}

molt_status GlobalNames::locate(const molt_target& target, Destination& found, Directory::Turn turn) {
  const std::string_view whole = detail::view(target.name);
  if (const std::optional<Address> address = whole.empty() ? Address(target.address) : Address::parse(whole)) {
    found.address = address->raw();
    return MOLT_OK;
  }
  if (const NameResolver* resolver = router_.resolver_of(whole)) {
    found = {{resolver->node_of(whole), 0}, whole};
    return found.address.node != 0 ? MOLT_OK : MOLT_UNREACHABLE;
  }
  const std::string_view name = whole.substr(0, whole.find('@'));
  const std::string_view node = whole.substr(name.size() + 1);
  if (!Names::is_valid(name)) return MOLT_NO_SERVICE;
  if (node == "*") {
    found.address = directory_.pick(name, turn).raw();
    return found.address.node != 0 ? MOLT_OK : MOLT_NO_SERVICE;
  }
  found = {{links_.named(node), 0}, name};
  return found.address.node != 0 ? MOLT_OK : MOLT_UNREACHABLE;
}

void GlobalNames::linked(NodeId node) {
  for (const Directory::Listing& own : directory_.of(router_.address_of(0)))
    links_.queue(node, {.kind = FrameKind::offer, .from = own.service.raw(), .type = own.revision, .name = own.name});
}

void GlobalNames::lost(NodeId node) {
  for (const Directory::Listing& far : directory_.of({node, 0})) directory_.remove(far.name, far.service);
}

bool GlobalNames::receive(NodeId node, const Frame& frame) {
  if (frame.from.node != node) return false;
  if (frame.kind == FrameKind::withdraw) {
    directory_.remove(frame.name, Address(frame.from));
    return true;
  }
  if (frame.name.empty() || directory_.size() >= Directory::most_entries) return false;
  directory_.add(frame.name, Address(frame.from), frame.type);
  return true;
}

}  // namespace molt::host::cluster
