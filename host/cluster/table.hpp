#pragma once

#include "cluster/claims.hpp"
#include "cluster/shared_values.hpp"

namespace molt::host::cluster {

/// The extension of cluster_abi.h.
class Table final : public Extension {
 public:
  Table(Core& core, const ClusterSettings& settings, Membership& membership, Router& routes)
      : router(routes), claims(core, settings, membership, routes), values(core, settings, membership) {}

  [[nodiscard]] std::string_view name() const override;
  [[nodiscard]] const void* table(std::uint32_t revision) const override;
  void service_ended(ServiceId service) override;

  Router& router;
  Claims claims;
  SharedValues values;
};

}  // namespace molt::host::cluster
