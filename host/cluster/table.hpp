#pragma once

#include "cluster/claims.hpp"
#include "cluster/shared_values.hpp"
#include "core/extension.hpp"

namespace molt::host::cluster {

/// The extension of cluster_abi.h.
class Table final : public Extension {
 public:
  Table(Router& node_router, Log& log, const ClusterSettings& settings, Membership& membership,
        GlobalNames& global_names)
      : router(node_router),
        names(global_names),
        claims(router, log, settings, membership, names),
        values(router, settings, membership) {}

  [[nodiscard]] std::string_view name() const override;
  [[nodiscard]] const void* table(std::uint32_t revision) const override;
  void service_ended(ServiceId service) override;

  Router& router;
  GlobalNames& names;
  Claims claims;
  SharedValues values;
};

}  // namespace molt::host::cluster
