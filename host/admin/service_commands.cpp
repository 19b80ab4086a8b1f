#include <charconv>

#include "admin/standard_commands.hpp"
#include "core/core.hpp"
#include "loader/loader.hpp"
#include "schema/json.hpp"
#include "schema/words.hpp"
#include "upgrade/move.hpp"

namespace molt::host {
namespace {

constexpr Nanos turn_timeout = nanos(std::chrono::seconds(5));

/// A snapshot with the id 0 stands for all of a kind's entities.
Json identity(const Core& core, const Snapshot& service) {
  Words names = core.names.of(service.id);
  if (const Durability* entity = service.durability.get())
    names.insert(names.begin(), service.id != 0 ? entity->name() : entity->group() + "/*");
  return {{"address", service.id != 0 ? Address(core.router.address_of(service.id)).text() : ""},
          {"name", fmt::format("{}", fmt::join(names, ","))},
          {"module", service.generation->module}};
}

const char* status_of(Phase phase) {
  if (phase == Phase::running) return "running";
  return phase < Phase::running ? "starting" : "stopping";
}

Json list(const Core& core, const Request& request) {
  const std::optional module = request.has("--module") ? std::optional(request.get("--module")) : std::nullopt;
  Json rows = Json::array();
  for (const Snapshot& service : core.services.snapshots()) {
    if (module && service.generation->module != *module) continue;
    Json& row = rows.emplace_back(identity(core, service));
    row["generation"] = service.generation->number;
    row["status"] = status_of(service.phase);
  }
  return rows;
}

/// Each column of `stat` that is a count.
constexpr std::array<std::pair<const char*, std::uint64_t Snapshot::*>, 8> counts{{{"mailbox", &Snapshot::depth},
                                                                                   {"peak", &Snapshot::peak},
                                                                                   {"messages", &Snapshot::messages},
                                                                                   {"refused", &Snapshot::refused},
                                                                                   {"errors", &Snapshot::errors},
                                                                                   {"crashes", &Snapshot::crashes},
                                                                                   {"calls", &Snapshot::calls},
                                                                                   {"timers", &Snapshot::timers}}};

/// Makes one row of each kind's entities, and returns how many each has.
Json merge_entities(std::vector<Snapshot>& services, std::unordered_map<ServiceId, std::uint64_t>& sockets,
                    std::map<std::string, std::uint64_t>& sockets_by_kind) {
  std::map<std::string, Snapshot> kinds;
  Json live = Json::object();
  for (const Snapshot& service : services) {
    if (!service.durability) continue;
    const std::string& kind = service.durability->group();
    live[kind] = live.value(kind, 0) + 1;
    if (sockets.contains(service.id)) sockets_by_kind[kind] += sockets[service.id];
    Snapshot& all = kinds
                        .try_emplace(kind, Snapshot{.generation = service.generation,
                                                    .born = service.born,
                                                    .durability = service.durability})
                        .first->second;
    const std::uint64_t peak = std::max(all.peak, service.peak);
    for (const auto& [column, member] : counts) all.*member += service.*member;
    all.peak = peak;
    all.busy += service.busy;
    all.load += service.load;
  }
  std::erase_if(services, [](const Snapshot& service) { return service.durability != nullptr; });
  for (auto& [kind, all] : kinds) services.push_back(std::move(all));
  return live;
}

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
    throw Error(
        usage_error,
        "--sort takes one of load, busy_ms, mailbox, peak, messages, refused, errors, crashes, calls and timers");
  }
  services.erase(end, services.end());
}

Json stat(const Core& core, const Loader& loader, const Request& request) {
  std::vector<Snapshot> services = request.has("SERVICE")
                                       ? std::vector{find_service(core.router, request.get("SERVICE"))}
                                       : core.services.snapshots();
  Json node{{"name", core.options.node_name}, {"workers", core.options.workers}, {"services", services.size()}};
  auto sockets = core.extensions.count_sockets();
  std::map<std::string, std::uint64_t> sockets_by_kind;
  if (!request.has("SERVICE")) node["entities"] = merge_entities(services, sockets, sockets_by_kind);
  keep_top(services, request);
  Json rows = Json::array();
  for (const Snapshot& service : services) {
    Json& row = rows.emplace_back(identity(core, service));
    row["load"] = std::round(service.load * 100) / 100;
    row["busy_ms"] = service.busy / 1'000'000;
    for (const auto& [column, member] : counts) row[column] = service.*member;
    row["sockets"] = service.id != 0 ? sockets[service.id] : sockets_by_kind[service.durability->group()];
  }
  if (request.has("SERVICE")) return rows.front();
  for (const molt_status status :
       {MOLT_NO_SERVICE, MOLT_SERVICE_EXITED, MOLT_MAILBOX_FULL, MOLT_TOO_LARGE, MOLT_UNREACHABLE}) {
    node["refused"][molt_status_code(status)] = core.router.refusals(status);
  }
  node["crashes"] = loader.crashes();
  node["late_replies"] = core.router.late_replies();
  node["dropped_log_lines"] = core.log.dropped();
  return {{"node", std::move(node)}, {"services", std::move(rows)}};
}

Json launch(Launcher& launcher, Loader& loader, const Request& request) {
  const std::string module = request.get("MODULE");
  Launch launch{.module = module, .names = request.all("--name")};
  const std::shared_ptr<Build> build = loader.ensure_loaded(module);
  if (request.has("--config"))
    launch.config = encode_json(parse_json(request.get("--config")), build->schema().config, Source::command);
  return launcher.launch_and_wait(launch).value().text();
}

Json end_service(Router& router, Launcher& launcher, const Request& request, bool orderly) {
  const ServiceId id = find_service(router, request.get("SERVICE")).id;
  const std::string label = router.label(id);
  const std::optional<std::string> failure = launcher.end_and_wait(
      id, orderly, orderly ? later(launcher.stop_timeout(id), turn_timeout) : nanos(std::chrono::milliseconds(500)));
  if (!orderly)
    return fmt::format("killed {}{}", label,
                       failure ? "" : "; it is destroyed when the code that it is running returns");
  if (!failure)
    throw detail::make_error(MOLT_TIMEOUT, label + " has not stopped: it, or every worker, is stuck in a handler");
  if (!failure->empty())
    throw detail::make_error(MOLT_HANDLER_FAILED, fmt::format("{} has ended, but not cleanly: {}", label, *failure));
  return "stopped " + label;
}

Json signal_service(Router& router, Launcher& launcher, const Request& request) {
  const std::string digits = request.get("N");
  std::int32_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc() || end != digits.data() + digits.size())
    throw Error(usage_error, fmt::format("'{:.64}' is not a signal number", digits));
  const molt_status status = launcher.signal(find_service(router, request.get("SERVICE")).id, number);
  if (status != MOLT_OK)
    throw detail::make_error(status,
                             status == MOLT_UNHANDLED ? "the service has no signal()" : "the service has ended");
  return "signalled";
}

Json send_message(Router& router, const Request& request, bool awaits_reply) {
  const std::string name = request.get("MESSAGE");
  const std::string word = request.get("SERVICE");
  const auto [service, payload] = encode_message(router, word, name, request.get("JSON", "{}"));
  const molt_target target{service.raw(), router.resolver_of(word) != nullptr ? detail::to_abi(word) : molt_bytes{}};
  if (awaits_reply) {
    const Nanos timeout = router.options().timeout(request.duration("--timeout", MOLT_DEFAULT_TIMEOUT));
    return decode_to_json(call_for_client(router, request, target, detail::hash_name(name), payload, timeout));
  }
  const molt_status status = router.route(target, {.type = detail::hash_name(name)}, payload);
  if (status != MOLT_OK) throw router.refusal(status, target);
  return "sent";
}

/// What `question` returns in the turn of the request's SERVICE.
template <class Question>
auto ask(Router& router, Jobs& jobs, const Request& request, Question question) {
  const ServiceId id = find_service(router, request.get("SERVICE")).id;
  return jobs.ask(id, turn_timeout, question);
}

Json tasks(Router& router, Jobs& jobs, const Request& request) {
  Json rows = Json::array();
  for (const detail::TaskReport& task :
       ask(router, jobs, request, [](const Service& service) { return service.instance().tasks(); })) {
    rows.push_back({{"handler", task.handler},
                    {"waits_on", task.waits_on},
                    {"waited_ms", task.waited.count() / 1'000'000},
                    {"where", task.where}});
  }
  return rows;
}

Json trace(Router& router, Jobs& jobs, const Request& request) {
  const std::string word = lower_case(request.get("on|off"));
  if (word != "on" && word != "off") throw Error(usage_error, "usage: trace SERVICE on|off");
  ask(router, jobs, request, [on = word == "on"](Service& service) {
    service.set_traced(on);
    return true;
  });
  return "trace " + word;
}

std::string trace_line(const Router& router, const MessageNames& names, const Envelope& message,
                       std::string_view payload) {
  constexpr std::array kinds{"send", "call", "timer", "event", "stop", "notice", "reply", "failure"};
  Json line{{"trace", message.trace}, {"kind", kinds.at(static_cast<std::size_t>(message.kind))}};
  if (message.from.id != 0)
    line["from"] = message.from.node == router.node_id() ? router.label(message.from.id) : Address(message.from).text();
  if (message.kind == Kind::drain) return dump_json(line);
  if (message.kind < Kind::reply) line["message"] = names.of(message.type);
  if (message.kind == Kind::failure) {
    const Failure failure = Failure::decode(payload);
    line["code"] = failure.code;
    line["error"] = failure.text;
  } else if (payload.size() > 4096) {
    line["bytes"] = payload.size();
  } else {
    try {
      line["body"] = decode_to_json(payload, BytesAs::text_if_printable);
    } catch (const std::exception& error) {
      line["malformed"] = error.what();
    }
  }
  return dump_json(line);
}

Json log_level(Log& log, const Request& request) {
  if (request.has("LEVEL")) {
    log.set_level(detail::decode<Level>(
        encode_json(request.get("LEVEL"), Type::parse(detail::schema_of<Level>()), Source::command)));
  }
  return decode_to_json(detail::encode(log.level()));
}

}  // namespace

Snapshot find_service(const Router& router, const std::string& word) {
  const molt_target target{Address::parse(word).value_or(Address()).raw(), detail::to_abi(word)};
  if (std::optional<Snapshot> service = word.empty() ? std::nullopt : router.find(target)) return std::move(*service);
  throw router.refusal(router.is_remote(target) ? MOLT_UNREACHABLE : MOLT_NO_SERVICE, target);
}

std::string call_for_client(Router& router, const Request& request, const molt_target& to, std::uint64_t type,
                            std::string_view payload, Nanos timeout) {
  HostCalls::Call pending(router.host_calls());
  router.call(to, type, payload, pending.caller());
  const std::stop_callback give_up(request.client_gone, [&] {
    router.fail(pending.caller(), detail::make_error(MOLT_REFUSED, "the client has gone"), {});
  });
  if (!pending.wait_for(timeout)) throw detail::make_error(MOLT_TIMEOUT, router.explain_timeout({router.resolve(to)}));
  return pending.get().value();
}

std::pair<Address, std::string> encode_message(const Router& router, const std::string& service,
                                               const std::string& name, const std::string& json) {
  const NameResolver* resolver = router.resolver_of(service);
  // An entity that is not live has no address, and the message will start it on the current build.
  Snapshot found{.generation = resolver != nullptr ? resolver->generation_for(service) : nullptr};
  if (const std::optional<Snapshot> live =
          found.generation ? router.find({{}, detail::to_abi(service)}) : find_service(router, service))
    found = *live;
  const auto& messages = Build::of(*found.generation).schema().messages;
  const auto message = messages.find(name);
  if (message == messages.end()) {
    Words known;
    for (const auto& each : messages) known.push_back(each.first);
    throw detail::make_error(
        MOLT_UNHANDLED, fmt::format("{} has no handler for '{:.64}'{}",
                                    found.id != 0 ? router.label(found.id) : service, name, suggestion(name, known)));
  }
  return {found.id != 0 ? Address(router.address_of(found.id)) : Address(),
          encode_json(parse_json(json), message->second.type, Source::command)};
}

void add_service_commands(Commands& commands, Core& core, Loader& loader) {
  core.tracer.set_writer([&](ServiceId service, const Envelope& message, std::string_view payload) {
    core.log.write_always(Level::info, service, trace_line(core.router, core.message_names, message, payload));
  });
  commands.add(
      {"list [--module MODULE]", "List the services, oldest first", [&](const Request& r) { return list(core, r); }});
  commands.add({"stat [SERVICE] [--sort COLUMN] [--limit N]", "Show mailboxes, counts and busy time",
                [&](const Request& r) { return stat(core, loader, r); }});
  commands.add({"launch MODULE [--name NAME] [--config JSON]", "Start a service, and print its address",
                [&](const Request& r) { return launch(core.launcher, loader, r); }, true});
  commands.add({"stop SERVICE", "End a service after its queued work",
                [&](const Request& r) { return end_service(core.router, core.launcher, r, true); }, true});
  commands.add({"kill SERVICE", "End a service at once",
                [&](const Request& r) { return end_service(core.router, core.launcher, r, false); }, true});
  commands.add({"signal SERVICE N", "Run a service's signal(N), even if it is busy",
                [&](const Request& r) { return signal_service(core.router, core.launcher, r); }, true});
  commands.add({"call SERVICE MESSAGE [JSON] [--timeout 10s]", "Call a service, and print the reply",
                [&](const Request& r) { return send_message(core.router, r, true); }, true});
  commands.add({"send SERVICE MESSAGE [JSON]", "Send a message",
                [&](const Request& r) { return send_message(core.router, r, false); }, true});
  commands.add({"state SERVICE", "Print a service's state",
                [&](const Request& r) { return decode_to_json(ask(core.router, core.jobs, r, save_state).value()); }});
  commands.add({"tasks SERVICE", "List a service's suspended coroutines",
                [&](const Request& r) { return tasks(core.router, core.jobs, r); }});
  commands.add({"trace SERVICE on|off", "Log a service's messages, and the calls that they cause",
                [&](const Request& r) { return trace(core.router, core.jobs, r); }, true});
  commands.add({"loglevel [LEVEL]", "Show or set the lowest level that is logged",
                [&](const Request& r) { return log_level(core.log, r); }, true});
}

}  // namespace molt::host
