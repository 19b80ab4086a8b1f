#include "admin/standard_commands.hpp"
#include "core/router.hpp"
#include "loader/loader.hpp"
#include "schema/json.hpp"
#include "schema/words.hpp"

namespace molt::host {
namespace {

Json send_message(Router& router, const Request& request, bool awaits_reply) {
  const std::string name = request.get("MESSAGE");
  const std::string word = request.get("SERVICE");
  const auto [service, payload] = encode_message(router, word, name, request.get("JSON", "{}"));
  const molt_target target{service.raw(), router.resolver_of(word) != nullptr ? detail::to_abi(word) : molt_bytes{}};
  if (!awaits_reply) return send_for_client(router, target, detail::hash_name(name), payload);
  const Nanos timeout = router.options().timeout(request.duration("--timeout", MOLT_DEFAULT_TIMEOUT));
  return call_for_client(router, request, target, detail::hash_name(name), payload, timeout);
}

}  // namespace

Json send_for_client(Router& router, const molt_target& to, std::uint64_t type, std::string_view payload) {
  const molt_status status = router.route(to, {.type = type}, payload);
  if (status != MOLT_OK) throw router.refusal(status, to);
  return "sent";
}

Json call_for_client(Router& router, const Request& request, const molt_target& to, std::uint64_t type,
                     std::string_view payload, Nanos timeout) {
  HostCalls::Call pending(router.host_calls());
  router.call(to, type, payload, pending.caller());
  const std::stop_callback give_up(request.client_gone, [&] {
    router.fail(pending.caller(), detail::make_error(MOLT_REFUSED, "the client has gone"), {});
  });
  if (!pending.wait_for(timeout)) throw detail::make_error(MOLT_TIMEOUT, router.explain_timeout({router.resolve(to)}));
  return decode_to_json(pending.get().value());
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

void add_message_commands(Commands& commands, Router& router) {
  commands.add({"call SERVICE MESSAGE [JSON] [--timeout 10s]", "Call a service, and print the reply",
                [&](const Request& r) { return send_message(router, r, true); }, true});
  commands.add({"send SERVICE MESSAGE [JSON]", "Send a message",
                [&](const Request& r) { return send_message(router, r, false); }, true});
}

}  // namespace molt::host
