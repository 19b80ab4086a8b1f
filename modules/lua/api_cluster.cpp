// Cluster-wide names, groups and values.
#include <molt/cluster_abi.h>

#include "codec.hpp"
#include "libraries.hpp"

namespace molt::lua {
namespace {

const molt_cluster& cluster_of(const Call& call) {
  return call.extension<molt_cluster>(MOLT_CLUSTER_NAME, MOLT_CLUSTER_REVISION, "this node has no [cluster]");
}

int ask_cluster(Call& call, const char* what, decltype(molt_cluster::get) begin) {
  const molt_bytes name = call.bytes(1);
  const std::int64_t timeout = call.timeout(2);
  return call.await(what, reply_value, [&](std::uint64_t tag) { return begin(call.context(), name, timeout, tag); });
}

int claim(Call& call) { return ask_cluster(call, "claim", cluster_of(call).claim); }
int get_shared(Call& call) { return ask_cluster(call, "get", cluster_of(call).get); }

int set_shared(Call& call) {
  const molt_bytes name = call.bytes(1);
  const std::int64_t timeout = call.timeout(3);
  const Encoded value(call.lua, 2, call.script.max_message());
  const molt_cluster& cluster = cluster_of(call);
  return call.await("set", no_value,
                    [&](std::uint64_t tag) { return cluster.set(call.context(), name, value.abi(), timeout, tag); });
}

int holds(Call& call) { return call.give(cluster_of(call).holds(call.context(), call.bytes(1)) != 0); }

int join(Call& call) {
  const molt_status status = cluster_of(call).join(call.context(), call.bytes(1));
  if (status != MOLT_OK) throw detail::make_error(status, fmt::format("cannot join '{:.200}'", call.string(1)));
  return 0;
}

int leave(Call& call) {
  cluster_of(call).leave(call.context(), call.bytes(1));
  return 0;
}

int members(Call& call) {
  std::string encoded;
  const molt_sink sink = detail::sink_to(encoded);
  cluster_of(call).members(call.context(), call.bytes(1), &sink);
  push_decoded(call.lua, encoded);
  return 1;
}

}  // namespace

Functions cluster_functions() {
  static constexpr luaL_Reg all[] = {{"claim", bind<claim>},   {"holds", bind<holds>},     {"join", bind<join>},
                                     {"leave", bind<leave>},   {"members", bind<members>}, {"get", bind<get_shared>},
                                     {"set", bind<set_shared>}};
  return all;
}

}  // namespace molt::lua
