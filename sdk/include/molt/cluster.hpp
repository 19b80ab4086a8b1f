// Cluster-wide names and groups. Whoever has one answers to `NAME@*`, and needs this header; a sender does not.
#pragma once

#include <molt/cluster_abi.h>

#include <molt/service.hpp>

namespace molt {

/// Who has a cluster-wide name.
struct Claim {
  Address holder;
  /// Higher than that of any earlier holder, so a resource can use it to refuse one that has been replaced.
  std::uint64_t revision = 0;
};
MOLT_STRUCT(Claim, holder, revision)

/// To a holder whose node could not renew its lease. It is sent before any other service can win the name.
struct NameLost {
  std::string name;
};
MOLT_MESSAGE(NameLost, name)

/// A service's view of the cluster: `Cluster(*this).join("workers")`. Make one where it is needed, and keep none.
class Cluster {
  using Here = std::source_location;

 public:
  /// A node without [cluster] is a cluster of one.
  explicit Cluster(Service& service) : runtime_(detail::runtime_of(service)), table_(find_table(runtime_)) {}

  /// Tries to take a name that one service of the cluster can have. Awaiting this gives the holder, who may be
  /// another, or throws if that cannot be told.
  Pending<Claim> claim(std::string_view name, Duration timeout = Duration::usual(), Here where = Here::current()) {
    return {runtime_, "claim", where, [&](molt_context* own, std::uint64_t tag) {
              return table_.claim(own, detail::to_abi(name), timeout.raw(), tag);
            }};
  }
  /// Whether this service holds the name at this instant, even if a NameLost is still on its way.
  [[nodiscard]] bool holds(std::string_view name) const {
    return table_.holds(runtime_.context(), detail::to_abi(name)) != 0;
  }

  /// Joins the group whose members take turns at the messages to `name@*`. Throws if it cannot.
  void join(std::string_view name) {
    const molt_status status = table_.join(runtime_.context(), detail::to_abi(name));
    if (status != MOLT_OK) {
      throw detail::make_error(status, fmt::format("cannot join '{:.200}'{}", name,
                                                   status == MOLT_BAD_MESSAGE ? ": it is not a valid name" : ""));
    }
  }
  /// Leaves a group, or gives up a name.
  void leave(std::string_view name) { table_.leave(runtime_.context(), detail::to_abi(name)); }

  /// Those who have claimed or joined the name, as far as this node has heard.
  [[nodiscard]] std::vector<Address> members(std::string_view name) const {
    std::string encoded;
    const molt_sink sink = detail::sink_to(encoded);
    table_.members(runtime_.context(), detail::to_abi(name), &sink);
    return detail::decode<std::vector<Address>>(encoded);
  }

  /// What `cluster_datacenter` has for this key. Awaiting this gives null if it is not set.
  Pending<Value> get(std::string_view key, Duration timeout = Duration::usual(), Here where = Here::current()) {
    return {runtime_, "get", where, [&](molt_context* own, std::uint64_t tag) {
              return table_.get(own, detail::to_abi(key), timeout.raw(), tag);
            }};
  }
  /// Sets it, or with null removes it.
  Pending<> set(std::string_view key, const Value& value, Duration timeout = Duration::usual(),
                Here where = Here::current()) {
    return {runtime_, "set", where, [&](molt_context* own, std::uint64_t tag) {
              return table_.set(own, detail::to_abi(key), detail::to_abi(value.encoded()), timeout.raw(), tag);
            }};
  }

 private:
  static const molt_cluster& find_table(detail::Runtime& runtime) {
    const void* table =
        detail::host().extension(runtime.context(), detail::to_abi(MOLT_CLUSTER_NAME), MOLT_CLUSTER_REVISION);
    if (table == nullptr) throw detail::make_error(MOLT_REFUSED, "this node has no [cluster]");
    return *static_cast<const molt_cluster*>(table);
  }

  detail::Runtime& runtime_;
  const molt_cluster& table_;
};

}  // namespace molt
