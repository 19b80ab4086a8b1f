#include "net/registry.hpp"

#include <algorithm>

namespace molt::host::net {

void Registry::add(const std::shared_ptr<Socket>& socket, ServiceId owner) {
  Shard& shard = shard_of(socket->id());
  const std::scoped_lock guard(owners_mutex_, shard.mutex);
  shard.sockets[socket->id()] = socket;
  owners_[owner].insert(socket->id());
}

void Registry::move(SocketId id, ServiceId from, ServiceId to) {
  const std::lock_guard guard(owners_mutex_);
  disown(id, from);
  owners_[to].insert(id);
}

void Registry::remove(SocketId id, ServiceId owner) {
  Shard& shard = shard_of(id);
  decltype(shard.sockets)::node_type removed;  // destroyed after the locks are let go
  const std::scoped_lock guard(owners_mutex_, shard.mutex);
  removed = shard.sockets.extract(id);
  disown(id, owner);
}

void Registry::clear() {
  for (Shard& shard : shards_) {
    decltype(shard.sockets) removed;
    const std::lock_guard guard(shard.mutex);
    removed.swap(shard.sockets);
  }
}

void Registry::disown(SocketId id, ServiceId owner) {
  const auto found = owners_.find(owner);
  if (found != owners_.end() && found->second.erase(id) == 1 && found->second.empty()) owners_.erase(found);
}

std::shared_ptr<Socket> Registry::find(SocketId id) {
  Shard& shard = shard_of(id);
  const std::lock_guard guard(shard.mutex);
  const auto found = shard.sockets.find(id);
  return found != shard.sockets.end() ? found->second : nullptr;
}

Registry::Sockets Registry::of(ServiceId owner) {
  std::vector<SocketId> ids;
  {
    const std::lock_guard guard(owners_mutex_);
    if (const auto found = owners_.find(owner); found != owners_.end())
      ids.assign(found->second.begin(), found->second.end());
  }
  Sockets sockets;
  for (const SocketId id : ids) {
    if (auto socket = find(id)) sockets.push_back(std::move(socket));
  }
  return sockets;
}

Registry::Sockets Registry::all() {
  Sockets sockets;
  for (Shard& shard : shards_) {
    const std::lock_guard guard(shard.mutex);
    for (const auto& [id, socket] : shard.sockets) sockets.push_back(socket);
  }
  std::ranges::sort(sockets, {}, &Socket::id);
  return sockets;
}

std::size_t Registry::size() {
  std::size_t count = 0;
  for (Shard& shard : shards_) {
    const std::lock_guard guard(shard.mutex);
    count += shard.sockets.size();
  }
  return count;
}

std::unordered_map<ServiceId, std::uint64_t> Registry::counts() {
  std::unordered_map<ServiceId, std::uint64_t> counts;
  const std::lock_guard guard(owners_mutex_);
  for (const auto& [owner, ids] : owners_) counts[owner] = ids.size();
  return counts;
}

}  // namespace molt::host::net
