#pragma once

#include "cluster/claims.hpp"
#include "cluster/shared_values.hpp"
#include "groups/table.hpp"

namespace molt::host::cluster {

/// The extension of cluster_abi.h, on JetStream.
class Table final : public ClusterTable {
 public:
  Table(Router& node_router, Log& log, const ClusterSettings& settings, Membership& membership, GlobalNames& names)
      : ClusterTable(node_router),
        claims(router, log, settings, membership, names),
        names_(names),
        values_(router, settings, membership) {}

  void claim(const std::string& name, const Caller& caller, Nanos deadline) override {
    claims.claim(name, caller, deadline);
  }
  bool holds(std::string_view name, ServiceId service) override { return claims.holds(name, service); }
  bool join(std::string_view name, ServiceId service) override { return names_.offer(name, service, 0); }
  void leave(std::string_view name, ServiceId service) override {
    claims.release(name, service);
    names_.withdraw(name, service);
  }
  std::vector<Address> members(std::string_view name) override { return names_.all_named(name); }
  void get(std::string_view key, const Caller& caller, Nanos deadline) override { values_.get(key, caller, deadline); }
  void set(std::string_view key, std::string_view value, const Caller& caller, Nanos deadline) override {
    values_.set(key, value, caller, deadline);
  }
  void service_ended(ServiceId service) override {
    claims.release_all(service);
    names_.withdraw_all(service);
  }

  Claims claims;

 private:
  GlobalNames& names_;
  SharedValues values_;
};

}  // namespace molt::host::cluster
