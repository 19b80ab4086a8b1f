#include "entity/peers.hpp"

#include "loader/folders.hpp"

namespace molt::host::entity {
namespace {

bool has_bit(std::string_view bits, std::uint32_t number) {
  return number / 8 < bits.size() && ((static_cast<unsigned char>(bits[number / 8]) >> (number % 8)) & 1U) != 0;
}

}  // namespace

void Peers::take(const PeerNews& news) {
  if (peers_.erase(news.node) != 0) set_routes(news.node);
  if (news.service == 0) return;
  peers_[news.node].worker = Address({news.node, news.service});
  worker_.fork(tell(news.node, describe()));
}

void Peers::take(NodeId node, Serving serving) {
  const auto found = peers_.find(node);
  if (found == peers_.end()) return;
  for (const auto& [kind, bits] : serving.shards) {
    if (is_module_name(kind)) directory_.kinds.learn(kind);
  }
  if (!own.store.empty() && serving.store != own.store) serving.shards.clear();
  Peer& peer = found->second;
  if (!peer.said || !peer.said->has_lease) peer.leased_at = directory_.parts.clock.steady();
  peer.said = std::move(serving);
  set_routes(node);
}

/// A frozen node's word stands until its link ends, and so gives way to a later one.
void Peers::set_routes(NodeId node) {
  for (const std::unique_ptr<EntityKind>& kind : directory_.kinds.all()) {
    struct Claim {
      NodeId node = 0;
      std::uint64_t version = 0;
      std::string_view bits;
    };
    std::vector<Claim> claims;
    std::string_view own_bits;
    for (const auto& [id, peer] : peers_) {
      if (!peer.said || !peer.said->shards.contains(kind->name)) continue;
      claims.push_back({id, peer.said->version, peer.said->shards.at(kind->name)});
      if (id == node) own_bits = claims.back().bits;
    }
    for (Shard& shard : kind->shards) {
      if (shard.node != node && !has_bit(own_bits, shard.number)) continue;
      Claim latest;
      for (const Claim& claim : claims) {
        if (claim.version >= latest.version && has_bit(claim.bits, shard.number)) latest = claim;
      }
      shard.node = latest.node;
      shard.node_version = latest.version;
    }
  }
}

Serving Peers::describe() const {
  Serving serving = own;
  serving.has_lease = directory_.has_lease() && !is_hidden;
  for (const std::unique_ptr<EntityKind>& kind : directory_.kinds.declared()) {
    std::array<std::uint8_t, shard_count / 8> bits{};
    for (const Shard& shard : kind->shards) {
      if (shard.access == Shard::Access::open && !is_hidden)
        bits.at(shard.number / 8) |= static_cast<std::uint8_t>(1U << (shard.number % 8));
    }
    serving.shards[kind->name].assign(bits.begin(), bits.end());
  }
  return serving;
}

void Peers::announce() {
  ++serial_;
  const Serving serving = describe();
  for (const auto& [node, peer] : peers_) worker_.fork(tell(node, serving));
}

bool Peers::repeat() {
  bool has_repeated = false;
  for (const auto& [node, peer] : peers_) {
    if (!peer.must_be_told) continue;
    has_repeated = true;
    worker_.fork(tell(node, describe()));
  }
  return has_repeated;
}

Task<> Peers::tell(NodeId node, Serving serving) {
  const std::uint64_t serial = serial_;
  peers_.at(node).must_be_told = false;
  if (!co_await worker_.try_call(peers_.at(node).worker, serving, Duration::forever())) {
    co_await worker_.sleep(std::chrono::milliseconds(100));  // the link is full, or about to be reported lost
    if (const auto peer = peers_.find(node); peer != peers_.end())
      peer->second.must_be_told = peer->second.acknowledged <= serial;
  } else if (const auto peer = peers_.find(node); peer != peers_.end()) {
    peer->second.acknowledged = std::max(peer->second.acknowledged, serial);
  }
  changed_.wake_one();
}

bool Peers::have_acknowledged(std::uint64_t serial) const {
  return serial <= serial_ &&
         std::ranges::all_of(peers_, [&](const auto& peer) { return peer.second.acknowledged >= serial; });
}

bool Peers::has_lease(NodeId node) const {
  const auto found = peers_.find(node);
  return found != peers_.end() && found->second.said && found->second.said->has_lease;
}

Address Peers::worker_of(NodeId node) const {
  const auto found = peers_.find(node);
  return found != peers_.end() ? found->second.worker : Address();
}

}  // namespace molt::host::entity
