#include "entity/rivals.hpp"

namespace molt::host::entity {

void Rivals::begin() {
  // One that has not served yet comes after all that have, whatever their clocks say.
  Nanos since = directory_.parts.clock.wall();
  for (const auto& [node, peer] : peers_.all()) {
    if (peer.said) since = std::max(since, later(peer.said->since, 1));
  }
  peers_.own.since = since;
  step();
}

Epoch Rivals::epoch_of(NodeId node) const {
  for (const auto& [epoch, member] : ownership_.head().members) {
    if (member.node == node) return epoch;
  }
  return 0;
}

const Serving* Rivals::find_senior() const {
  const Serving* senior = &peers_.own;
  for (const auto& [node, peer] : peers_.all()) {
    if (peers_.own.store.empty() || !peer.said || peer.said->store.empty()) continue;
    const Serving& said = *peer.said;
    if (std::tie(said.since, said.store) >= std::tie(senior->since, senior->store)) continue;
    if (said.store != peers_.own.store ||
        (said.has_lease && peer.leased_at < ownership_.read_at() && epoch_of(node) == 0))
      senior = &said;
  }
  return senior != &peers_.own ? senior : nullptr;
}

bool Rivals::step() {
  Serving& own = peers_.own;
  const Nanos since = own.since;
  for (const auto& [node, peer] : peers_.all()) {
    if (peer.said && peer.said->store == own.store && peer.said->since < own.since &&
        ownership_.has_seen_renewal(epoch_of(node)))
      own.since = peer.said->since;
  }
  if (own.since != since) peers_.announce();

  const Nanos lease = directory_.options.lease;
  const Nanos now = directory_.parts.clock.steady();
  const Serving* senior = find_senior();
  // Time in which this node was frozen itself does not count.
  doubted_for_ = senior != nullptr ? doubted_for_ + std::min(now - stepped_at_, lease / 5) : 0;
  stepped_at_ = now;
  if (senior == nullptr) return false;
  const bool is_copy = senior->store == own.store;
  if (is_copy && doubted_for_ < 2 * lease) return true;
  ownership_.give_up(fmt::format(
      "it is not the store of the cluster's other nodes ({}), so this node runs no entities; give all nodes one "
      "postgres_store, and restart this one",
      is_copy ? "it is a copy of theirs"
              : fmt::format("its identity is {}, and theirs {:.16}", own.store, senior->store)));
  return true;
}

}  // namespace molt::host::entity
