// Sockets for services.
#pragma once

#include <molt/net_abi.h>

#include <molt/detail/percent.hpp>
#include <molt/molt.hpp>
#include <molt/net_messages.hpp>
#include <span>

namespace molt {

/// The base of a service that uses sockets. An address is "[scheme://][host:]port", with tcp (the default), tls, ws,
/// wss or udp, and for a listener http or https; the host is 127.0.0.1 unless it is given. A WebSocket client may add a
/// path.
class NetService : public Service {
  using Here = std::source_location;

 public:
  /// Throws, with the cause, if it cannot. Clients arrive as NetOpened, NetFrame and NetClosed; UDP as NetDatagram,
  /// and HTTP as HttpIncoming.
  Listener listen(std::string_view address, const NetOptions& options = {}) {
    std::string outcome;
    const molt_sink sink = detail::sink_to(outcome);
    const molt_status status =
        net().listen(own(), detail::to_abi(address), detail::to_abi(detail::encode(options)), &sink);
    if (status != MOLT_OK) throw detail::make_error(status, outcome);
    return detail::decode<Listener>(outcome);
  }

  /// Awaiting this gives the connection once every handshake is done, or throws. No NetOpened follows, unless
  /// subprotocols were offered.
  Pending<ConnectionId> connect(std::string_view address, const NetOptions& options = {},
                                Duration timeout = Duration::usual(), Here where = Here::current()) {
    return {detail::runtime_of(*this), "connect", where, [&](molt_context* context, std::uint64_t tag) {
              return net().connect(context, detail::to_abi(address), detail::to_abi(detail::encode(options)),
                                   timeout.raw(), tag);
            }};
  }

  /// Sends one frame, without blocking. Any service of the node may. False if the connection is closed, or the frame
  /// does not fit its framing.
  bool write(ConnectionId connection, std::string_view data) { return put({&connection, 1}, data, 0) == 1; }
  /// The same, but a WebSocket sends a text frame, which must be UTF-8.
  bool write_text(ConnectionId connection, std::string_view text) {
    return put({&connection, 1}, text, MOLT_NET_TEXT) == 1;
  }
  /// Writes one shared copy to each connection, and returns how many took it.
  std::size_t broadcast(std::span<const ConnectionId> connections, std::string_view data) {
    return put(connections, data, 0);
  }
  std::size_t broadcast_text(std::span<const ConnectionId> connections, std::string_view text) {
    return put(connections, text, MOLT_NET_TEXT);
  }
  /// Sends a datagram from a UDP listener to a numeric address, such as a NetDatagram's peer.
  bool send_to(ConnectionId listener, std::string_view peer, std::string_view data) {
    return put({&listener, 1}, data, 0, peer) == 1;
  }

  /// Exactly `size` bytes of a connection with Framing::manual. A read that fails throws, and closes the connection.
  Pending<Bytes> read(ConnectionId connection, std::uint64_t size, Duration timeout = Duration::usual(),
                      Here where = Here::current()) {
    return {detail::runtime_of(*this), "read", where, [&](molt_context* context, std::uint64_t tag) {
              return net().read(context, format_as(connection), size, timeout.raw(), tag);
            }};
  }
  /// The same for a line, which comes without its end.
  Pending<Bytes> read_line(ConnectionId connection, Duration timeout = Duration::usual(),
                           Here where = Here::current()) {
    return read(connection, MOLT_NET_LINE, timeout, where);
  }

  /// Closes a listener or a connection, after flushing. Any service of the node may. The owner gets no more frames.
  void close(ConnectionId id, std::string_view reason = "closed") {
    net().close(own(), format_as(id), detail::to_abi(reason));
  }

  /// Holds back a connection's events, those already queued included. False unless this service owns it.
  bool pause(ConnectionId connection) { return net().set_paused(own(), format_as(connection), 1) == MOLT_OK; }
  /// Lets them go on. (`resume` is the hook that follows an upgrade.)
  bool unpause(ConnectionId connection) { return net().set_paused(own(), format_as(connection), 0) == MOLT_OK; }

  /// Gives a connection to a service of this node, which gets NetOpened and then every event that this one has not
  /// handled. It ends a pause. If it fails, nothing has changed.
  Result<> hand_over(ConnectionId connection, Target to) {
    const molt_status status = net().hand_over(own(), format_as(connection), to.raw());
    if (status == MOLT_OK) return {};
    const char* cause = status == MOLT_REFUSED       ? "it is closed, or not this service's"
                        : status == MOLT_UNREACHABLE ? "a connection cannot leave its node"
                                                     : "no such service is running";
    return detail::make_error(status, fmt::format("cannot hand the connection to {}: {}", to.text(), cause));
  }

  /// Awaiting this gives the response, whatever its status, or throws. Redirects are not followed.
  Pending<HttpResponse> fetch(const HttpRequest& request, Duration timeout = Duration::usual(),
                              Here where = Here::current()) {
    return {detail::runtime_of(*this), "fetch", where, [&](molt_context* context, std::uint64_t tag) {
              return net().fetch(context, detail::to_abi(detail::encode(request)), timeout.raw(), tag);
            }};
  }

 private:
  molt_context* own() { return detail::runtime_of(*this).context(); }

  const molt_net& net() {
    molt_context* context = own();
    const void* table = detail::host().extension(context, detail::to_abi(MOLT_NET_NAME), MOLT_NET_REVISION);
    if (table == nullptr) throw detail::make_error(MOLT_REFUSED, "this node has no sockets");
    return *static_cast<const molt_net*>(table);
  }

  std::size_t put(std::span<const ConnectionId> to, std::string_view data, std::uint32_t flags,
                  std::string_view peer = {}) {
    return net().write(own(), reinterpret_cast<const std::uint64_t*>(to.data()), to.size(), detail::to_abi(data), flags,
                       detail::to_abi(peer));
  }
};

/// Any text as one part of a URL's path or query, or of a form.
inline std::string url_encode(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const bool plain = (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
                       std::string_view("-._~").find(c) != std::string_view::npos;
    encoded += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return encoded;
}

/// The fields of a URL's query or of a form's body, decoded. Of several with one name, the first counts.
inline std::map<std::string, std::string> form_fields(std::string_view form) {
  std::map<std::string, std::string> fields;
  while (!form.empty()) {
    std::string field(form.substr(0, form.find('&')));
    form.remove_prefix(std::min(form.size(), field.size() + 1));
    if (field.empty()) continue;
    std::replace(field.begin(), field.end(), '+', ' ');
    const std::size_t equals = field.find('=');
    fields.emplace(detail::percent_decode(field.substr(0, equals)),
                   equals != std::string::npos ? detail::percent_decode(field.substr(equals + 1)) : "");
  }
  return fields;
}

}  // namespace molt
