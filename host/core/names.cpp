#include "core/names.hpp"

#include <algorithm>
#include <mutex>

namespace molt::host {

bool Names::is_valid(std::string_view name) noexcept {
  return !name.empty() && name.size() <= 128 && name[0] != ':' && std::ranges::none_of(name, [](char c) {
    return static_cast<unsigned char>(c) <= ' ' || c == '\x7f' || c == '@';
  });
}

ServiceId Names::claim(std::string_view name, ServiceId service) {
  const std::lock_guard guard(mutex_);
  const auto [entry, added] = owners_.emplace(name, Owner{service, {}});
  if (added) {
    std::list<std::string>& own = names_[service];
    entry->second.place = own.emplace(own.end(), name);
  }
  return entry->second.service;
}

void Names::release(std::string_view name, ServiceId service) {
  const std::lock_guard guard(mutex_);
  const auto entry = owners_.find(name);
  if (entry == owners_.end() || entry->second.service != service) return;
  std::list<std::string>& own = names_[service];
  own.erase(entry->second.place);
  owners_.erase(entry);
  ++version_;
  if (own.empty()) names_.erase(service);
}

std::vector<std::string> Names::release_all(ServiceId service) {
  const std::lock_guard guard(mutex_);
  auto entry = names_.extract(service);
  if (!entry) return {};
  ++version_;
  for (const std::string& name : entry.mapped()) owners_.erase(name);
  return {std::move_iterator(entry.mapped().begin()), std::move_iterator(entry.mapped().end())};
}

ServiceId Names::find(std::string_view name) const {
  const std::shared_lock guard(mutex_);
  const auto entry = owners_.find(name);
  return entry != owners_.end() ? entry->second.service : 0;
}

std::vector<std::string> Names::of(ServiceId service) const {
  const std::shared_lock guard(mutex_);
  const auto entry = names_.find(service);
  if (entry == names_.end()) return {};
  return {entry->second.begin(), entry->second.end()};
}

std::string Names::first_of(ServiceId service) const {
  const std::shared_lock guard(mutex_);
  const auto entry = names_.find(service);
  return entry != names_.end() ? entry->second.front() : std::string();
}

void Names::copy_first_of(ServiceId service, std::span<char> terminated) const noexcept {
  const std::shared_lock guard(mutex_, std::try_to_lock);
  if (!guard) return;
  const auto entry = names_.find(service);
  if (entry != names_.end())
    std::copy_n(entry->second.front().begin(), std::min(entry->second.front().size(), terminated.size() - 1),
                terminated.begin());
}

}  // namespace molt::host
