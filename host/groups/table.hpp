#pragma once

#include <molt/address.hpp>

#include "core/extension.hpp"
#include "core/router.hpp"

namespace molt::host {

/// The extension of cluster_abi.h, over a cluster or a lone node. It holds the effects, and checks the names. Any
/// thread may call the functions below. Those with a caller answer it by the deadline, which is on the system's steady
/// clock.
class ClusterTable : public Extension {
 public:
  explicit ClusterTable(Router& node_router) noexcept : router(node_router) {}

  [[nodiscard]] std::string_view name() const override;
  [[nodiscard]] const void* table(std::uint32_t revision) const override;

  virtual void claim(const std::string& name, const Caller& caller, Nanos deadline) = 0;
  virtual bool holds(std::string_view name, ServiceId service) = 0;
  /// False if there are too many members.
  virtual bool join(std::string_view name, ServiceId service) = 0;
  virtual void leave(std::string_view name, ServiceId service) = 0;
  virtual std::vector<Address> members(std::string_view name) = 0;
  virtual void get(std::string_view key, const Caller& caller, Nanos deadline) = 0;
  virtual void set(std::string_view key, std::string_view value, const Caller& caller, Nanos deadline) = 0;

  Router& router;
};

}  // namespace molt::host
