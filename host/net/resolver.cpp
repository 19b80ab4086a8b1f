#include "net/resolver.hpp"

namespace molt::host::net {

bool Resolver::look_up(const std::string& host, Nanos deadline, Found found) {
  const std::lock_guard guard(mutex_);
  const auto [entry, added] = lookups_.try_emplace(host);
  Lookup& lookup = entry->second;
  if (lookup.waiting.size() == most_waiting) return false;
  lookup.deadline = std::max(lookup.deadline, deadline);
  if (added && !threads_.submit([this, host] { run(host); })) {
    lookups_.erase(entry);
    return false;
  }
  lookup.waiting.push_back(std::move(found));
  return true;
}

void Resolver::run(const std::string& host) {
  std::unique_lock lock(mutex_);
  if (stopping_ || time_now() >= lookups_.at(host).deadline) return static_cast<void>(lookups_.erase(host));
  lock.unlock();
  std::vector<asio::ip::address> addresses;
  std::string failure;
  try {
    addresses = resolve(io_, host);
  } catch (const std::exception& error) {
    failure = error.what();
  }
  lock.lock();
  const auto finished = lookups_.extract(host);
  lock.unlock();
  for (const Found& found : finished.mapped().waiting) found(addresses, failure);
}

void Resolver::stop() {
  stopping_ = true;
  threads_.stop();
}

}  // namespace molt::host::net
