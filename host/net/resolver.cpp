#include "net/resolver.hpp"

#include <boost/asio/post.hpp>

#include "net/reactor.hpp"

namespace molt::host::net {

bool Resolver::look_up(const std::string& host, Nanos deadline, Found found) {
  const auto [entry, added] = lookups_.try_emplace(host);
  Lookup& lookup = entry->second;
  if (lookup.waiting.size() == most_waiting) return false;
  lookup.deadline = std::max(lookup.deadline.load(), deadline);
  if (added && !begin(host, lookup)) {
    lookups_.erase(entry);
    return false;
  }
  lookup.waiting.push_back(std::move(found));
  return true;
}

bool Resolver::begin(const std::string& host, Lookup& lookup) {
  return threads_.submit([this, host, &lookup] {
    std::vector<asio::ip::address> addresses;
    std::string failure;
    try {
      if (!stopping_ && time_now() < lookup.deadline) addresses = resolve(io_, host);
    } catch (const std::exception& error) {
      failure = error.what();
    }
    asio::post(io_, [this, host, addresses, failure] { finish(host, addresses, failure); });
  });
}

void Resolver::finish(const std::string& host, const std::vector<asio::ip::address>& addresses,
                      const std::string& failure) {
  const bool was_skipped = addresses.empty() && failure.empty();
  // Someone may have joined just after its thread found that nobody was waiting.
  if (Lookup& lookup = lookups_.at(host); was_skipped && time_now() < lookup.deadline && begin(host, lookup)) return;
  const auto finished = lookups_.extract(host);
  if (was_skipped) return;
  for (const Found& found : finished.mapped().waiting) found(addresses, failure);
}

void Resolver::stop() {
  stopping_ = true;
  threads_.stop();
}

}  // namespace molt::host::net
