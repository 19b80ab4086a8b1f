#pragma once

#include <mutex>

#include "core/feature.hpp"
#include "groups/directory.hpp"
#include "groups/table.hpp"

namespace molt::host {

/// A cluster of one: names, groups and shared values in memory, for a node that has no [cluster].
class LoneNode final : public Feature, public ClusterTable, public NameResolver {
 public:
  LoneNode(Extensions& extensions, Router& node_router, const Clock& clock);

  void claim(const std::string& name, const Caller& caller, Nanos deadline) override;
  bool holds(std::string_view name, ServiceId service) override;
  bool join(std::string_view name, ServiceId service) override;
  void leave(std::string_view name, ServiceId service) override;
  std::vector<Address> members(std::string_view name) override;
  void get(std::string_view key, const Caller& caller, Nanos deadline) override;
  void set(std::string_view key, std::string_view value, const Caller& caller, Nanos deadline) override;
  void service_ended(ServiceId service) override;

  [[nodiscard]] bool covers(std::string_view name) const noexcept override { return name.ends_with("@*"); }
  [[nodiscard]] ServiceId find(std::string_view name) const override { return pick(name, Directory::Turn::leave); }
  Reached reach(std::string_view name, ServiceId gone) override;

 private:
  [[nodiscard]] ServiceId pick(std::string_view name, Directory::Turn turn) const;

  const Clock& clock_;
  mutable std::mutex mutex_;
  mutable Directory directory_;
  std::uint64_t last_revision_ = 0;
  StringMap<std::string> values_;
  /// The sum of their weights.
  std::size_t value_bytes_ = 0;
};

}  // namespace molt::host
