#include "upgrade/inert_host.hpp"

#include <molt/blobs_abi.h>
#include <molt/cluster_abi.h>
#include <molt/net_abi.h>

#include "base/pool.hpp"

namespace molt::host {
namespace inert {
namespace {

template <class Returned, class... Arguments>
Returned nothing(Arguments... /*ignored*/) {
  return Returned();
}

template <class... Arguments>
molt_status refused(Arguments... /*ignored*/) {
  return MOLT_REFUSED;
}

const InertContext& context_of(molt_context* context) { return *static_cast<InertContext*>(context); }

constexpr molt_net net{MOLT_NET_REVISION, sizeof net, refused, nothing, nothing,
                       nothing,           nothing,    refused, refused, nothing};
constexpr molt_blobs blobs{MOLT_BLOBS_REVISION, sizeof blobs, refused, nothing, nothing, nothing, nothing};
constexpr molt_cluster cluster{
    .revision = MOLT_CLUSTER_REVISION,
    .size = sizeof cluster,
    .claim = nothing,
    .holds = nothing,
    .join = refused,
    .leave = nothing,
    .members =
        [](molt_context*, molt_bytes, const molt_sink* out) {
          out->write(out->target, detail::to_abi(detail::encode(std::vector<Address>())));
        },
    .get = nothing,
    .set = nothing,
};

const void* extension(molt_context* /*context*/, molt_bytes name, std::uint32_t revision) {
  if (detail::view(name) == MOLT_NET_NAME && revision <= net.revision) return &net;
  if (detail::view(name) == MOLT_BLOBS_NAME && revision <= blobs.revision) return &blobs;
  return detail::view(name) == MOLT_CLUSTER_NAME && revision <= cluster.revision ? &cluster : nullptr;
}

molt_bytes setting(molt_context* context, molt_bytes key) {
  const auto& settings = context_of(context).node->settings;
  const auto found = settings.find(detail::view(key));
  return found != settings.end() ? detail::to_abi(found->second) : molt_bytes{};
}

constexpr molt_host table{
    .abi_version = MOLT_ABI_VERSION,
    .size = sizeof(molt_host),
    .allocate = Pool::allocate,
    .deallocate = Pool::deallocate,
    .extension = extension,
    .self = [](molt_context* own) { return molt_address{context_of(own).node->node_id, context_of(own).id}; },
    .now =
        [](molt_context* own, std::uint32_t clock) {
          return clock == MOLT_CLOCK_WALL ? context_of(own).node->wall : context_of(own).node->steady;
        },
    .setting = setting,
    .log_level = nothing,
    .log = nothing,
    .send = refused,
    .send_when_ready = nothing,
    .call = nothing,
    .sleep = nothing,
    .offload = nothing,
    .cancel_wait = nothing,
    .keep = nothing,
    .reply = nothing,
    .fail = nothing,
    .forward = nothing,
    .fault = nothing,
    .set_timer = nothing,
    .cancel_timer = nothing,
    .launch = nothing,
    .stop = refused,
    .kill = refused,
    .register_name = refused,
    .unregister_name = nothing,
    .lookup = nothing,
    .watch = nothing,
    .unwatch = nothing,
    .metric = refused,
};

}  // namespace
}  // namespace inert

constinit const molt_host inert_host = inert::table;

}  // namespace molt::host
