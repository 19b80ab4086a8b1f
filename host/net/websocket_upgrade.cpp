#include "net/websocket_upgrade.hpp"

#include <boost/beast/core/string.hpp>
#include <boost/beast/http/rfc7230.hpp>

#include "net/websocket.hpp"

namespace molt::host::net {
namespace {

std::string choose_subprotocol(const NetOptions& options, const HttpIncoming& request) {
  const auto header = request.headers.find("sec-websocket-protocol");
  if (header == request.headers.end()) return {};
  const boost::beast::http::token_list offered(header->second);
  const auto is_offered = [&](std::string_view name) {
    return std::any_of(offered.begin(), offered.end(), [&](auto each) { return std::string_view(each) == name; });
  };
  if (options.resume.count() != 0 && is_offered(Sessions::subprotocol)) return std::string(Sessions::subprotocol);
  const auto best = std::ranges::find_if(options.subprotocols, is_offered);
  return best != options.subprotocols.end() ? *best : "";
}

struct Upgrade {
  Upgrade(Reactor& node_reactor, Arrival given) : reactor(node_reactor), arrival(std::move(given)), timer(reactor.io) {}

  /// `transport` is null for a client that needs no connection: it has resumed one, or has failed.
  void finish(std::unique_ptr<Transport> transport, const std::string& failure) {
    if (!failure.empty()) arrival.listener->turn_away(arrival.client.peer, failure);
    if (!transport) return;
    arrival.client.transport = std::move(transport);
    arrival.listener->admit(reactor, std::move(arrival.client));
  }

  Reactor& reactor;
  Arrival arrival;
  Timer timer;
  /// During its handshake.
  std::unique_ptr<WebSocket> websocket;
};

}  // namespace

bool is_allowed_origin(const NetOptions& options, const HttpIncoming& request) {
  const auto origin = request.headers.find("origin");
  if (origin == request.headers.end() || origin->second.empty() || options.origins.empty()) return true;
  return std::ranges::any_of(
      options.origins, [&](const std::string& allowed) { return boost::beast::iequals(allowed, origin->second); });
}

void upgrade_to_websocket(Reactor& reactor, std::unique_ptr<Stream> stream, const HttpIncoming& request,
                          Arrival arrival) {
  const auto upgrade = std::make_shared<Upgrade>(reactor, std::move(arrival));
  const NetOptions& options = upgrade->arrival.options();
  const std::string& subprotocol = upgrade->arrival.client.subprotocol = choose_subprotocol(options, request);
  const bool is_session = subprotocol == Sessions::subprotocol;
  upgrade->websocket = WebSocket::make(std::move(stream), options.max_frame + (is_session ? Sessions::overhead : 0),
                                       options.ping_interval);
  upgrade->timer.set(upgrade->arrival.deadline, [weak = std::weak_ptr(upgrade)] {
    if (const std::shared_ptr<Upgrade> late = weak.lock(); late && late->websocket) late->websocket->close();
  });
  upgrade->websocket->accept(request, subprotocol, [upgrade, is_session](const std::string& failure) {
    if (!failure.empty()) return upgrade->finish(nullptr, failure);
    if (!is_session) return upgrade->finish(std::move(upgrade->websocket), {});
    const Arrival& newcomer = upgrade->arrival;
    upgrade->reactor.sessions.greet(upgrade->reactor.io, std::move(upgrade->websocket),
                                    Session::Rules::of(newcomer.options(), newcomer.client.config->local),
                                    newcomer.deadline, std::bind_front(&Upgrade::finish, upgrade));
  });
}

}  // namespace molt::host::net
