#include <charconv>

#include "admin/standard_commands.hpp"
#include "core/errand.hpp"
#include "loader/upgrade.hpp"
#include "schema/json.hpp"
#include "schema/words.hpp"

namespace molt::host {
namespace {

constexpr Nanos turn_timeout = nanos(std::chrono::seconds(5));

Json identity(Core& core, const Snapshot& service) {
  return {{"address", Address(core.address_of(service.id)).text()},
          {"name", fmt::format("{}", fmt::join(core.names().of(service.id), ","))},
          {"module", service.generation->module}};
}

Json list(Core& core) {
  constexpr std::array phases{"starting", "running", "stopping", "stopping", "stopping"};
  Json rows = Json::array();
  for (const Snapshot& service : core.snapshots()) {
    Json& row = rows.emplace_back(identity(core, service));
    row["generation"] = service.generation->number;
    row["status"] = phases.at(static_cast<std::size_t>(service.phase));
  }
  return rows;
}

/// Each column of `stat` that is a count.
constexpr std::array<std::pair<const char*, std::uint64_t Snapshot::*>, 7> counts{{{"mailbox", &Snapshot::depth},
                                                                                   {"peak", &Snapshot::peak},
                                                                                   {"messages", &Snapshot::messages},
                                                                                   {"refused", &Snapshot::refused},
                                                                                   {"errors", &Snapshot::errors},
                                                                                   {"calls", &Snapshot::calls},
                                                                                   {"timers", &Snapshot::timers}}};

/// Sorting and cutting here keeps `molt top` quick however many services there are.
void keep_top(std::vector<Snapshot>& services, const Request& request) {
  std::size_t limit = services.size();
  const std::string digits = request.get("--limit", std::to_string(limit));
  if (std::from_chars(digits.data(), digits.data() + digits.size(), limit).ptr != digits.data() + digits.size())
    throw Error(usage_error, "--limit needs a number");
  const auto end = services.begin() + static_cast<std::ptrdiff_t>(std::min(limit, services.size()));
  const std::string column = lower_case(request.get("--sort"));
  const auto* const count = std::ranges::find(counts, column, [](const auto& each) { return each.first; });
  const auto sort_by = [&](auto key) {
    std::ranges::partial_sort(services, end, std::greater(), [&](const Snapshot& service) {
      return std::tuple(service.*key, service.busy, ~service.born);
    });
  };
  if (count != counts.end()) {
    sort_by(count->second);
  } else if (column == "busy_ms") {
    sort_by(&Snapshot::busy);
  } else if (column == "load") {
    sort_by(&Snapshot::load);
  } else if (!column.empty()) {
    throw Error(usage_error,
                "--sort takes one of load, busy_ms, mailbox, peak, messages, refused, errors, calls and timers");
  }
  services.erase(end, services.end());
}

Json stat(Core& core, const Request& request) {
  std::vector<Snapshot> services =
      request.has("SERVICE") ? std::vector{find_service(core, request.get("SERVICE"))} : core.snapshots();
  Json node{{"name", core.options().node_name}, {"workers", core.options().workers}, {"services", services.size()}};
  keep_top(services, request);
  auto sockets = core.count_sockets();
  Json rows = Json::array();
  for (const Snapshot& service : services) {
    Json& row = rows.emplace_back(identity(core, service));
    row["load"] = std::round(service.load * 100) / 100;
    row["busy_ms"] = service.busy / 1'000'000;
    for (const auto& [column, member] : counts) row[column] = service.*member;
    row["sockets"] = sockets[service.id];
  }
  if (request.has("SERVICE")) return rows.front();
  for (const molt_status status :
       {MOLT_NO_SERVICE, MOLT_SERVICE_EXITED, MOLT_MAILBOX_FULL, MOLT_TOO_LARGE, MOLT_UNREACHABLE}) {
    node["refused"][molt_status_code(status)] = core.refusals(status);
  }
  node["late_replies"] = core.late_replies();
  node["dropped_log_lines"] = core.log().dropped();
  return {{"node", std::move(node)}, {"services", std::move(rows)}};
}

Json launch(Core& core, Loader& loader, const Request& request) {
  const std::string module = request.get("MODULE");
  Launch launch{.module = module, .names = request.all("--name")};
  const std::shared_ptr<Build> build = loader.ensure_loaded(module);
  if (request.has("--config"))
    launch.config = encode_json(parse_json(request.get("--config")), build->schema.config, Source::command);
  return core.launch_and_wait(std::move(launch)).value().text();
}

/// Asks for the end, and waits for it.
Json end_service(Core& core, const Request& request, bool orderly) {
  const ServiceId id = find_service(core, request.get("SERVICE")).id;
  const std::string label = core.label(id);
  HostCalls::Call ended(core.host_calls(), core.node_id());
  core.run_on(id, [&core, caller = ended.caller()](Context* service) {
    const auto tell = [&core, caller](const Ending& ending) { core.reply(caller, ending.failure, {}); };
    service != nullptr ? service->when_ended(tell) : tell({});
  });
  orderly ? core.stop_service(id) : core.kill(id);
  const Result<std::string> failure =
      ended.wait(orderly ? later(core.stop_timeout(id), turn_timeout) : nanos(std::chrono::milliseconds(500)));
  if (!orderly)
    return fmt::format("killed {}{}", label,
                       failure ? "" : "; it is destroyed when the code that it is running returns");
  if (!failure)
    throw detail::make_error(MOLT_TIMEOUT, label + " has not stopped: it, or every worker, is stuck in a handler");
  if (!failure->empty())
    throw detail::make_error(MOLT_HANDLER_FAILED, fmt::format("{} has ended, but not cleanly: {}", label, *failure));
  return "stopped " + label;
}

Json signal_service(Core& core, const Request& request) {
  const std::string digits = request.get("N");
  std::int32_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc() || end != digits.data() + digits.size())
    throw Error(usage_error, fmt::format("'{:.64}' is not a signal number", digits));
  const molt_status status = core.signal(find_service(core, request.get("SERVICE")).id, number);
  if (status != MOLT_OK)
    throw detail::make_error(status,
                             status == MOLT_UNHANDLED ? "the service has no signal()" : "the service has ended");
  return "signalled";
}

Json send_message(Core& core, const Request& request, bool awaits_reply) {
  const std::string name = request.get("MESSAGE");
  molt_target target{};
  std::string payload;
  {  // The snapshot must not keep an old generation mapped while the call waits.
    const Snapshot service = find_service(core, request.get("SERVICE"));
    const auto& messages = Build::of(*service.generation).schema.messages;
    const auto message = messages.find(name);
    if (message == messages.end()) {
      Words known;
      for (const auto& each : messages) known.push_back(each.first);
      throw detail::make_error(MOLT_UNHANDLED, fmt::format("{} has no handler for '{:.64}'{}", core.label(service.id),
                                                           name, suggestion(name, known)));
    }
    payload = encode_json(parse_json(request.get("JSON", "{}")), message->second.type, Source::command);
    target.address = core.address_of(service.id);
  }
  if (awaits_reply) {
    return decode_to_json(core.call_and_wait(target, detail::hash_name(name), payload,
                                             request.duration("--timeout", MOLT_DEFAULT_TIMEOUT))
                              .value());
  }
  const molt_status status = core.route(target, {.type = detail::hash_name(name)}, payload);
  if (status != MOLT_OK) throw core.refusal(status, target);
  return "sent";
}

Json state(Core& core, const Request& request) {
  return decode_to_json(
      ask_service(core, find_service(core, request.get("SERVICE")).id, turn_timeout, save_state).value());
}

Json tasks(Core& core, const Request& request) {
  Json rows = Json::array();
  for (const detail::TaskReport& task :
       ask_service(core, find_service(core, request.get("SERVICE")).id, turn_timeout, std::mem_fn(&Context::tasks))) {
    rows.push_back({{"handler", task.handler},
                    {"waits_on", task.waits_on},
                    {"waited_ms", task.waited.count() / 1'000'000},
                    {"where", task.where}});
  }
  return rows;
}

Json trace(Core& core, const Request& request) {
  const std::string word = lower_case(request.get("on|off"));
  if (word != "on" && word != "off") throw Error(usage_error, "usage: trace SERVICE on|off");
  ask_service(core, find_service(core, request.get("SERVICE")).id, turn_timeout,
              [on = word == "on"](Context& service) { return service.set_traced(on), true; });
  return "trace " + word;
}

void log_traced(Context& service, const Envelope& message, std::uint16_t id) {
  constexpr std::array kinds{"send", "call", "timer", "event", "stop", "notice", "reply", "failure"};
  Core& core = service.core();
  Json line{{"trace", id}, {"kind", kinds.at(static_cast<std::size_t>(message.kind))}};
  if (message.from.id != 0)
    line["from"] = message.from.node == core.node_id() ? core.label(message.from.id) : Address(message.from).text();
  const bool is_typed = is_request(message.kind) || message.kind == Kind::notice;
  if (is_typed) line["message"] = core.message_name(message.type);
  if (message.kind == Kind::failure) {
    line["code"] = message.payload().substr(0, message.type);
    line["error"] = message.payload().substr(std::min<std::size_t>(message.type, message.size));
  } else if (message.size > 4096 || (!is_typed && message.kind != Kind::reply)) {
    line["bytes"] = message.size;
  } else {
    try {
      line["body"] = decode_to_json(message.payload());
    } catch (const std::exception& error) {
      line["malformed"] = error.what();
    }
  }
  core.log().write_always(Level::info, service.id(), dump_json(line));
}

Json log_level(Core& core, const Request& request) {
  if (request.has("LEVEL")) {
    core.log().set_level(detail::decode<Level>(
        encode_json(request.get("LEVEL"), Type::parse(detail::schema_of<Level>()), Source::command)));
  }
  return decode_to_json(detail::encode(core.log().level()));
}

}  // namespace

Snapshot find_service(Core& core, const std::string& word) {
  const molt_target target{Address::parse(word).value_or(Address()).raw(), detail::to_abi(word)};
  if (std::optional<Snapshot> service = word.empty() ? std::nullopt : core.snapshot(core.resolve(target)))
    return std::move(*service);
  throw core.refusal(core.is_remote(target) ? MOLT_UNREACHABLE : MOLT_NO_SERVICE, target);
}

void add_service_commands(Commands& commands, Core& core, Loader& loader) {
  core.set_tracer(log_traced);
  commands.add({"list", "List the services, oldest first", [&](const Request&) { return list(core); }});
  commands.add({"stat [SERVICE] [--sort COLUMN] [--limit N]", "Show mailboxes, counts and busy time",
                [&](const Request& r) { return stat(core, r); }});
  commands.add({"launch MODULE [--name NAME] [--config JSON]", "Start a service, and print its address",
                [&](const Request& r) { return launch(core, loader, r); }, true});
  commands.add({"stop SERVICE", "End a service after its queued work",
                [&](const Request& r) { return end_service(core, r, true); }, true});
  commands.add(
      {"kill SERVICE", "End a service at once", [&](const Request& r) { return end_service(core, r, false); }, true});
  commands.add({"signal SERVICE N", "Run a service's signal(N), even if it is busy",
                [&](const Request& r) { return signal_service(core, r); }, true});
  commands.add({"call SERVICE MESSAGE [JSON] [--timeout 10s]", "Call a service, and print the reply",
                [&](const Request& r) { return send_message(core, r, true); }, true});
  commands.add({"send SERVICE MESSAGE [JSON]", "Send a message",
                [&](const Request& r) { return send_message(core, r, false); }, true});
  commands.add({"state SERVICE", "Print a service's state", [&](const Request& r) { return state(core, r); }});
  commands.add(
      {"tasks SERVICE", "List a service's suspended coroutines", [&](const Request& r) { return tasks(core, r); }});
  commands.add({"trace SERVICE on|off", "Log a service's messages, and the calls that they cause",
                [&](const Request& r) { return trace(core, r); }, true});
  commands.add({"loglevel [LEVEL]", "Show or set the lowest level that is logged",
                [&](const Request& r) { return log_level(core, r); }, true});
}

}  // namespace molt::host
