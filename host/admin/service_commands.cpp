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

void add_service_commands(Commands& commands, Core& core, Loader& loader) {
  core.tracer.set_writer([&](ServiceId service, const Envelope& message, std::string_view payload) {
    core.log.write_always(Level::info, service, trace_line(core.router, core.message_names, message, payload));
  });
  commands.add({"launch MODULE [--name NAME] [--config JSON]", "Start a service, and print its address",
                [&](const Request& r) { return launch(core.launcher, loader, r); }, true});
  commands.add({"stop SERVICE", "End a service after its queued work",
                [&](const Request& r) { return end_service(core.router, core.launcher, r, true); }, true});
  commands.add({"kill SERVICE", "End a service at once",
                [&](const Request& r) { return end_service(core.router, core.launcher, r, false); }, true});
  commands.add({"signal SERVICE N", "Run a service's signal(N), even if it is busy",
                [&](const Request& r) { return signal_service(core.router, core.launcher, r); }, true});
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
