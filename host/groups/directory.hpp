#pragma once

#include <map>
#include <molt/address.hpp>
#include <set>

#include "core/names.hpp"

namespace molt::host {

/// The lowest and the highest of some holders' revisions.
struct Revisions {
  std::uint64_t lowest = UINT64_MAX;
  std::uint64_t highest = 0;

  void add(std::uint64_t revision) noexcept {
    if (revision != 0) *this = {std::min(lowest, revision), std::max(highest, revision)};
  }
};

/// Who answers to each `name@*`, as far as this node has heard. Not thread-safe.
class Directory {
 public:
  /// Its owner adds no more than this.
  static constexpr std::size_t most_entries = std::size_t{1} << 22U;

  /// `revision` is 0 for a member of a group, and for the holder of a name is higher than any earlier holder's.
  void add(std::string_view name, Address service, std::uint64_t revision) {
    remove(name, service);
    ever_listed_.add(revision);
    by_service_[{service, std::string(name)}] = revision;
    names_[std::string(name)].offers.insert({revision, service});
  }

  /// False if it was not there.
  bool remove(std::string_view name, Address service) {
    const auto offer = by_service_.extract({service, std::string(name)});
    if (!offer) return false;
    const auto entry = names_.find(name);
    entry->second.offers.erase({offer.mapped(), service});
    if (entry->second.offers.empty()) names_.erase(entry);
    return true;
  }

  struct Listing {
    std::string name;
    Address service;
    std::uint64_t revision = 0;
  };

  /// Of one service, or with the id 0 of a whole node.
  [[nodiscard]] std::vector<Listing> of(molt_address owner) const {
    std::vector<Listing> found;
    for (auto offer = by_service_.lower_bound({Address(owner), {}}); offer != by_service_.end(); ++offer) {
      const molt_address service = offer->first.first.raw();
      if (service.node != owner.node || (owner.id != 0 && service.id != owner.id)) break;
      found.push_back({offer->first.second, offer->first.first, offer->second});
    }
    return found;
  }

  /// Whether picking a group's member moves the group on to the next.
  enum class Turn : bool { leave, take };

  /// The latest holder, or else the group's next member, or else nobody.
  Address pick(std::string_view name, Turn turn) {
    const auto found = names_.find(name);
    if (found == names_.end()) return {};
    Entry& entry = found->second;
    if (entry.offers.rbegin()->first != 0) return entry.offers.rbegin()->second;
    const auto next = entry.offers.upper_bound({0, entry.last});
    const Address member = (next != entry.offers.end() ? next : entry.offers.begin())->second;
    if (turn == Turn::take) entry.last = member;
    return member;
  }

  /// The latest holder, if there is one.
  [[nodiscard]] std::optional<Listing> holder(std::string_view name) const {
    const auto found = names_.find(name);
    if (found == names_.end() || found->second.offers.rbegin()->first == 0) return std::nullopt;
    return Listing{found->first, found->second.offers.rbegin()->second, found->second.offers.rbegin()->first};
  }

  [[nodiscard]] std::vector<Address> all(std::string_view name) const {
    std::vector<Address> services;
    if (const auto found = names_.find(name); found != names_.end()) {
      for (const auto& [revision, service] : found->second.offers) services.push_back(service);
    }
    return services;
  }

  [[nodiscard]] std::size_t size() const noexcept { return by_service_.size(); }
  [[nodiscard]] Revisions ever_listed() const noexcept { return ever_listed_; }

 private:
  struct Entry {
    std::set<std::pair<std::uint64_t, Address>> offers;
    Address last;
  };

  StringMap<Entry> names_;
  std::map<std::pair<Address, std::string>, std::uint64_t> by_service_;
  Revisions ever_listed_;
};

}  // namespace molt::host
