#include "cluster/remote_admin.hpp"

#include "admin/standard_commands.hpp"
#include "cluster/remote_upgrade.hpp"
#include "schema/json.hpp"
#include "schema/words.hpp"

namespace molt::host::cluster {
namespace {

constexpr Nanos status_timeout = nanos(std::chrono::seconds(1));

Command nodes_command(std::function<Json(const Request&)> run) {
  return {"nodes", "List the cluster's nodes, with their health and builds", std::move(run)};
}

Command on_command(std::function<Json(const Request&)> run) {
  return {"on NODE COMMAND...", "Run a command on another node, if it allows that", std::move(run)};
}

Json node_row(const std::string& name, NodeId node, std::string_view health, const NodeReport* report) {
  const auto count = [&](std::uint64_t NodeReport::* which) {
    return report != nullptr ? Json(report->*which) : Json();
  };
  Json builds;
  for (const auto& [module, ids] : report != nullptr ? report->modules : NodeReport().modules) {
    for (const std::string& id : ids) builds[module].push_back(id.substr(0, 12));
  }
  return {{"node", name},
          {"health", health},
          {"id", node != 0 ? Json(fmt::format("{:x}", node)) : Json()},
          {"services", count(&NodeReport::services)},
          {"gaps", count(&NodeReport::gaps)},
          {"malformed", count(&NodeReport::malformed)},
          {"undelivered", count(&NodeReport::undelivered)},
          {"modules", std::move(builds)}};
}

}  // namespace

RemoteAdmin::RemoteAdmin(Commands& commands, Router& router, Membership& membership, Links& links, GlobalNames& names,
                         const NodeCalls& own)
    : commands_(commands), router_(router), membership_(membership), links_(links), names_(names), own_(own) {
  for (auto [name, command] : commands.all()) {
    const Run locally = command.run;
    if (name == "upgrade") {
      command.usage += " [--cluster]";
      command.run = [this, locally](const Request& r) {
        return r.has("--cluster") ? upgrade_cluster({router_, membership_, links_, own_, client_}, r, locally)
                                  : locally(r);
      };
    } else if (name == "erase" || command.usage.starts_with(name + " SERVICE") ||
               command.usage.starts_with(name + " [SERVICE]")) {
      command.run = [this, locally](const Request& r) { return on_service(r, locally); };
    }
    commands.add(std::move(command));
  }
  commands.add(nodes_command([this](const Request&) { return nodes(); }));
  commands.add(on_command([this](const Request& r) { return on_node(r); }));
}

void RemoteAdmin::add_refusals(Commands& commands) {
  const auto refuse = [](const Request&) -> Json {
    throw detail::make_error(MOLT_REFUSED, "this node has no [cluster]");
  };
  commands.add(nodes_command(refuse));
  commands.add(on_command(refuse));
}

Json RemoteAdmin::nodes() {
  std::map<std::string, NodeId> members = links_.members();
  std::map<std::string, HostCalls::Call> asked;
  for (const auto& [name, node] : members) {
    if (node == 0) continue;
    const HostCalls::Call& call = asked.try_emplace(name, router_.host_calls()).first->second;
    router_.call({{node, 0}, {}}, detail::type_of<NodeStatus>(), detail::encode(NodeStatus{}), call.caller());
  }
  const std::string trouble = membership_.trouble();
  const NodeReport own = own_.status();
  Json rows = Json::array();
  rows.push_back(
      node_row(router_.options().node_name, router_.node_id(), trouble.empty() ? "up" : "cut off: " + trouble, &own));

  const Nanos deadline = steady_now() + status_timeout;
  for (const auto& [name, node] : members) {
    if (node == 0) {
      rows.push_back(node_row(name, 0, "lost", nullptr));
    } else if (const Result<std::string> reply = asked.at(name).get(deadline - steady_now())) {
      const auto report = detail::decode<NodeReport>(*reply);
      rows.push_back(node_row(name, node, "up", &report));
    } else {
      rows.push_back(node_row(name, node, "silent", nullptr));
    }
  }
  return rows;
}

Json RemoteAdmin::on_node(const Request& request) {
  const std::string name = request.get("NODE");
  const Words words = request.all("COMMAND");
  if (name == router_.options().node_name)
    return commands_.run(words, request.client, request.progress, request.client_gone);
  Words known;
  for (const auto& [member, node] : links_.members()) {
    if (node != 0 && member == name) return client_.run(node, words, request, request.client_gone);
    if (node != 0) known.push_back(member);
  }
  const std::string trouble = membership_.trouble();
  throw detail::make_error(
      MOLT_UNREACHABLE, fmt::format("node '{:.64}' cannot be reached{}", name,
                                    trouble.empty() ? suggestion(name, known) : ": this one is cut off: " + trouble));
}

Json RemoteAdmin::on_service(const Request& request, const Run& locally) {
  const std::string word = request.get("SERVICE", request.get("KIND/KEY"));
  if (const NameResolver* resolver = router_.resolver_of(word)) return on_entity(request, *resolver, word, locally);
  if (request.has("KIND/KEY")) return locally(request);
  const std::optional<Address> address = Address::parse(word);
  const molt_target target = address ? molt_target{address->raw(), {}} : molt_target{{}, detail::to_abi(word)};
  if (!router_.is_remote(target)) return locally(request);

  const Destination found = names_.find(target);
  const std::string service = found.name.empty() ? Address(found.address).text() : word;
  Request there = request;
  there.values["SERVICE"] = {service};
  if (found.address.node == router_.node_id()) return locally(there);
  if (request.has("MESSAGE")) return send_far(request, found.address.node, service);
  *std::find(there.words.begin() + 1, there.words.end(), word) = service;
  return client_.run(found.address.node, there.words, request, request.client_gone);
}

Json RemoteAdmin::on_entity(const Request& request, const NameResolver& resolver, const std::string& name,
                            const Run& locally) {
  const bool is_declared = resolver.generation_for(name) != nullptr;
  if (request.has("MESSAGE") && is_declared) return locally(request);
  if (const molt_status status = resolver.check(name); status != MOLT_OK && !is_declared)
    throw router_.refusal(status, {{}, detail::to_abi(name)});
  NodeId node = resolver.node_of(name);
  // Without the module, nothing can be done here while the key is between two nodes.
  const Nanos deadline = later(steady_now(), request.duration("--timeout", router_.options().call_timeout));
  for (; node == 0 && !is_declared; node = resolver.node_of(name)) {
    if (steady_now() > deadline || client_.has_given_up() || request.client_gone.stop_requested())
      throw router_.refusal(MOLT_UNREACHABLE, {{}, detail::to_abi(name)});
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  if (node == 0) return locally(request);
  if (request.has("MESSAGE")) return send_far(request, node, name);
  try {
    return client_.run(node, request.words, request, request.client_gone);
  } catch (const Error&) {
    if (!is_declared || lower_case(request.words.front()) != "state") throw;
  }
  return locally(request);  // which shows what is stored
}

/// Any node may send any service a message, so this needs no remote_admin.
Json RemoteAdmin::send_far(const Request& request, NodeId node, const std::string& service) {
  const Nanos timeout = request.duration("--timeout", router_.options().call_timeout);
  const Nanos deadline = later(steady_now(), timeout);
  const std::string name = request.get("MESSAGE");
  const Encoded encoded = client_.ask(node, NodeEncode{service, name, request.get("JSON", "{}")}, timeout);
  const molt_target target = router_.resolver_of(service) != nullptr ? molt_target{{}, detail::to_abi(service)}
                                                                     : molt_target{encoded.service.raw(), {}};
  const std::uint64_t type = detail::hash_name(name);
  if (lower_case(request.words.front()) != "call") return send_for_client(router_, target, type, encoded.payload);
  return call_for_client(router_, request, target, type, encoded.payload, std::max<Nanos>(deadline - steady_now(), 0));
}

}  // namespace molt::host::cluster
