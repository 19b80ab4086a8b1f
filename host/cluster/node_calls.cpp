#include "cluster/node_calls.hpp"

#include "admin/standard_commands.hpp"
#include "cluster/digest.hpp"
#include "config/settings.hpp"
#include "core/core.hpp"
#include "core/files.hpp"
#include "loader/loader.hpp"
#include "loader/probe.hpp"
#include "schema/json.hpp"
#include "schema/words.hpp"

namespace molt::host::cluster {

bool NodeCalls::take(std::uint64_t type, std::string_view payload, const Caller& caller) {
  const bool is_slow = type == detail::type_of<NodeCommand>() || type == detail::type_of<NodeDigest>();
  const auto job = [this, type, payload = std::string(payload), caller] {
    try {
      parts_.core.reply(caller, answer(type, payload), {});
    } catch (const Error& error) {
      parts_.core.fail(caller, error, {});
    } catch (const std::exception& error) {
      parts_.core.fail(caller, detail::make_error(MOLT_REFUSED, error.what()), {});
    }
    const std::lock_guard guard(mutex_);
    if (--unfinished_ == 0) finished_.notify_all();
  };
  const std::lock_guard guard(mutex_);
  if (closed_ || !(is_slow ? commands_ : quick_).submit(job)) return false;
  ++unfinished_;
  return true;
}

void NodeCalls::close() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  finished_.wait_for(lock, std::chrono::seconds(1), [&] { return unfinished_ == 0; });
}

void NodeCalls::stop() {
  quick_.stop();
  commands_.stop();
}

std::string NodeCalls::answer(std::uint64_t type, std::string_view payload) const {
  if (type == detail::type_of<NodeStatus>()) return detail::encode(status());
  if (type == detail::type_of<NodeEncode>()) return detail::encode(encode(detail::decode<NodeEncode>(payload)));
  if (type != detail::type_of<NodeCommand>() && type != detail::type_of<NodeDigest>())
    throw detail::make_error(MOLT_NO_SERVICE, "that address is a node's, and not a service's");
  if (!parts_.settings.cluster || !parts_.settings.cluster->remote_admin) {
    throw detail::make_error(
        MOLT_REFUSED,
        fmt::format("node {} takes no commands from other nodes; set remote_admin = true in its [cluster]",
                    parts_.settings.node.name));
  }
  if (type == detail::type_of<NodeDigest>()) return detail::encode(digest(detail::decode<NodeDigest>(payload).module));
  const auto command = detail::decode<NodeCommand>(payload);
  return detail::encode(dump_json(parts_.commands.respond(command.words, command.client.substr(0, 200))));
}

NodeReport NodeCalls::status() const {
  NodeReport report{parts_.core.services().live(), {}, traffic_.gaps, traffic_.malformed, traffic_.undelivered};
  for (const GenerationInfo& generation : parts_.loader.generations()) {
    if (generation.status != "retained") report.modules[generation.module].push_back(generation.build_id);
  }
  return report;
}

std::string NodeCalls::digest(std::string_view module) const {
  return sha256(read_file(find_module(parts_.loader.folders(), module), largest_module));
}

Encoded NodeCalls::encode(const NodeEncode& wanted) const {
  Core& core = parts_.core;
  const Snapshot service = find_service(core, wanted.service);
  const auto& messages = Build::of(*service.generation).schema.messages;
  const auto message = messages.find(wanted.message);
  if (message == messages.end()) {
    Words known;
    for (const auto& each : messages) known.push_back(each.first);
    throw detail::make_error(MOLT_UNHANDLED, fmt::format("{} has no handler for '{:.64}'{}", core.label(service.id),
                                                         wanted.message, suggestion(wanted.message, known)));
  }
  return {Address(core.address_of(service.id)),
          encode_json(parse_json(wanted.json), message->second.type, Source::command)};
}

}  // namespace molt::host::cluster
