#include "cluster/remote_admin.hpp"

#include "core/core.hpp"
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

RemoteAdmin::RemoteAdmin(const FeatureParts& parts, Membership& membership, Router& router, const NodeCalls& own)
    : parts_(parts), membership_(membership), router_(router), own_(own) {
  for (auto [name, command] : parts.commands.all()) {
    const Run locally = command.run;
    if (name == "upgrade") {
      command.usage += " [--cluster]";
      command.run = [this, locally](const Request& r) {
        return r.has("--cluster") ? upgrade_all(r, locally) : locally(r);
      };
    } else if (command.usage.starts_with(name + " SERVICE") || command.usage.starts_with(name + " [SERVICE]")) {
      command.run = [this, locally](const Request& r) { return on_service(r, locally); };
    }
    parts.commands.add(std::move(command));
  }
  parts.commands.add(nodes_command([this](const Request&) { return nodes(); }));
  parts.commands.add(on_command([this](const Request& r) { return on_node(r); }));
}

void RemoteAdmin::add_refusals(Commands& commands) {
  const auto refuse = [](const Request&) -> Json {
    throw detail::make_error(MOLT_REFUSED, "this node has no [cluster]");
  };
  commands.add(nodes_command(refuse));
  commands.add(on_command(refuse));
}

std::string RemoteAdmin::await(NodeId node, std::uint64_t type, std::string_view payload, Nanos timeout) {
  Core& core = parts_.core;
  HostCalls::Call pending(core.host_calls(), core.node_id());
  core.call({{node, 0}, {}}, type, payload, pending.caller());
  for (const Nanos deadline = later(steady_now(), timeout); !pending.done() && steady_now() < deadline;) {
    if (stopping_) throw detail::make_error(MOLT_UNREACHABLE, "this node is stopping, and will not hear the outcome");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return pending.wait(0).value();
}

Json RemoteAdmin::command_at(NodeId node, Words words, const Request& request) {
  const std::string client = fmt::format("{} on node {}", request.client, parts_.core.options().node_name);
  const Json outcome = parse_json(ask(node, NodeCommand{std::move(words), client}, INT64_MAX), 8);
  if (outcome.at("ok") == true) return outcome.at("result");
  if (outcome.contains("result")) throw PartialFailure(outcome.value("error", ""), outcome["result"]);
  throw Error(outcome.value("code", ""), outcome.value("error", ""));
}

Json RemoteAdmin::nodes() {
  Core& core = parts_.core;
  std::map<std::string, NodeId> members = router_.links().members();
  std::map<std::string, HostCalls::Call> asked;
  for (const auto& [name, node] : members) {
    if (node == 0) continue;
    const HostCalls::Call& call = asked.try_emplace(name, core.host_calls(), core.node_id()).first->second;
    core.call({{node, 0}, {}}, detail::type_of<NodeStatus>(), detail::encode(NodeStatus{}), call.caller());
  }
  const std::string trouble = membership_.trouble();
  const NodeReport own = own_.status();
  Json rows = Json::array();
  rows.push_back(
      node_row(core.options().node_name, core.node_id(), trouble.empty() ? "up" : "cut off: " + trouble, &own));

  const Nanos deadline = steady_now() + status_timeout;
  for (const auto& [name, node] : members) {
    if (node == 0) {
      rows.push_back(node_row(name, 0, "lost", nullptr));
    } else if (const Result<std::string> reply = asked.at(name).wait(deadline - steady_now())) {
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
  if (name == parts_.core.options().node_name) return parts_.commands.run(words, request.client, request.progress);
  Words known;
  for (const auto& [member, node] : router_.links().members()) {
    if (node != 0 && member == name) return command_at(node, words, request);
    if (node != 0) known.push_back(member);
  }
  const std::string trouble = membership_.trouble();
  throw detail::make_error(
      MOLT_UNREACHABLE, fmt::format("node '{:.64}' cannot be reached{}", name,
                                    trouble.empty() ? suggestion(name, known) : ": this one is cut off: " + trouble));
}

Json RemoteAdmin::on_service(const Request& request, const Run& locally) {
  const std::string word = request.get("SERVICE");
  const std::optional<Address> address = Address::parse(word);
  const molt_target target = address ? molt_target{address->raw(), {}} : molt_target{{}, detail::to_abi(word)};
  if (!parts_.core.is_remote(target)) return locally(request);

  const Router::Place place = router_.place_of(target);
  const std::string service = place.name.empty() ? Address(place.address).text() : word;
  Request there = request;
  there.values["SERVICE"] = {service};
  if (place.address.node == parts_.core.node_id()) return locally(there);
  if (request.has("MESSAGE")) return send_far(request, place.address.node, service);
  *std::find(there.words.begin() + 1, there.words.end(), word) = service;
  return command_at(place.address.node, there.words, request);
}

/// Any node may send any service a message, so this needs no remote_admin.
Json RemoteAdmin::send_far(const Request& request, NodeId node, const std::string& service) {
  Core& core = parts_.core;
  const Nanos timeout = request.duration("--timeout", core.options().call_timeout);
  const Nanos deadline = later(steady_now(), timeout);
  const std::string name = request.get("MESSAGE");
  const Encoded encoded = ask(node, NodeEncode{service, name, request.get("JSON", "{}")}, timeout);
  const molt_target target{encoded.service.raw(), {}};
  if (lower_case(request.words.front()) == "call") {
    const Nanos left = std::max<Nanos>(deadline - steady_now(), 0);
    return decode_to_json(core.call_and_wait(target, detail::hash_name(name), encoded.payload, left).value());
  }
  const molt_status status = core.route(target, {.type = detail::hash_name(name)}, encoded.payload);
  if (status != MOLT_OK) throw core.refusal(status, target);
  return "sent";
}

}  // namespace molt::host::cluster
