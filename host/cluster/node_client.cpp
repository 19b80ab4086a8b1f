#include "cluster/node_client.hpp"

#include "schema/json.hpp"

namespace molt::host::cluster {
namespace {

/// Services' messages share the link, and wait behind a page.
constexpr std::size_t largest_page = std::size_t{256} << 10U;

}  // namespace

std::string NodeClient::await(NodeId node, std::uint64_t type, std::string_view payload, Nanos timeout,
                              const std::stop_token& client_gone) {
  HostCalls::Call pending(router_.host_calls());
  router_.call({{node, 0}, {}}, type, payload, pending.caller());
  for (const Nanos deadline = later(steady_now(), timeout); steady_now() < deadline;) {
    if (pending.wait_for(std::min(deadline - steady_now(), nanos(std::chrono::milliseconds(20))))) break;
    if (stopping_) throw detail::make_error(MOLT_UNREACHABLE, "this node is stopping, and will not hear the outcome");
    if (client_gone.stop_requested()) throw detail::make_error(MOLT_REFUSED, "the client has gone");
  }
  return pending.get().value();
}

Json NodeClient::run(NodeId node, Words words, const Request& request, const std::stop_token& client_gone) {
  const std::string client = fmt::format("{} on node {}", request.client, router_.options().node_name);
  const std::uint64_t page_size = [&] {
    constexpr std::size_t room_for_length = 8;
    const Links::Guard guard(links_);
    return std::min(links_.room() - room_for_length, largest_page);
  }();
  Json outcome = parse_json(ask(node, NodeCommand{std::move(words), client, page_size}, never, client_gone), 8);
  if (outcome.contains("pages")) {
    std::string text;
    while (text.size() < outcome.at("size"))
      text += ask(node, NodePage{outcome["pages"], text.size(), page_size}, router_.options().call_timeout);
    outcome = parse_json(text, 8);
  }
  if (outcome.at("ok") == true) return std::move(outcome.at("result"));
  if (outcome.contains("result")) throw PartialFailure(outcome.value("error", ""), outcome["result"]);
  throw Error(outcome.value("code", ""), outcome.value("error", ""));
}

}  // namespace molt::host::cluster
