// What passes between a service and the node's sockets.
#pragma once

#include <map>
#include <molt/value.hpp>

namespace molt {

/// A connection or a listener of this node. Never reused. The default one is none.
enum class ConnectionId : std::uint64_t {};

template <>
struct detail::Codec<ConnectionId> : detail::IdCodec<ConnectionId> {
  static constexpr std::string_view name = "connection";
};

/// For fmt.
constexpr std::uint64_t format_as(ConnectionId id) { return static_cast<std::uint64_t>(id); }

/// How a TCP or TLS stream is cut into frames. WebSocket and UDP have frames of their own.
enum class Framing : std::uint8_t {
  raw,    ///< whatever has arrived
  lines,  ///< up to LF or CRLF, which is taken off; a write adds LF
  u16be,  ///< these four: a length of that size and byte order, and then the frame
  u16le,
  u32be,
  u32le,
  manual,  ///< no frames: the owner awaits read() and read_line()
};
MOLT_ENUM(Framing, raw, lines, u16be, u16le, u32be, u32le, manual)

struct NetOptions {
  Framing framing = Framing::raw;
  /// Whether a length counts its own bytes too.
  bool length_includes_header = false;
  /// The longest frame that the peer may send, without its header.
  std::uint32_t max_frame = 1U << 20U;
  /// A peer that leaves more than this unread is cut off.
  std::uint64_t max_buffered = 4U << 20U;
  /// Of a listener. More are closed at once.
  std::uint32_t max_clients = 16'384;
  /// Frames a second from each peer; the rest wait. 0 is no limit.
  std::uint32_t max_rate = 0;
  /// For a listener's PROXY header, TLS and WebSocket handshakes together, and for each HTTP request's header.
  std::chrono::milliseconds handshake_timeout{10'000};
  /// A peer that sends nothing for this long is closed. 0 is no limit.
  std::chrono::milliseconds idle_timeout{0};
  /// How long a close may take to flush, and how long a peer that has half-closed waits for its reply.
  std::chrono::milliseconds close_timeout{5'000};
  /// After NetClosed for a half-close, stay writable until close(), even if no handler is suspended.
  bool half_open = false;
  /// Every client begins with a PROXY header, version 1 or 2, which gives its real address.
  bool proxy_protocol = false;
  /// PEM files: the own chain and key, which a listener needs. It reads them again when they change.
  std::string certificate;
  std::string key;
  /// For a client, the authorities to trust in place of the system's. A listener that has it admits only clients with
  /// a certificate from one of them.
  std::string ca_file;
  /// Whether the peer's certificate is checked, and a server's name.
  bool verify = true;
  /// An HTML file that an HTTP or WebSocket listener serves to a plain GET of "/".
  std::string page;
  /// The values of Origin that a WebSocket listener accepts from browsers. Empty is any.
  std::vector<std::string> origins;
  /// The WebSocket subprotocols that a client offers, or that a listener chooses from, best first.
  std::vector<std::string> subprotocols = {};
  /// A WebSocket peer that has been silent for this long is pinged, and closed if it stays silent. 0 is never.
  std::chrono::milliseconds ping_interval{10'000};
  /// A TCP peer that has vanished is noticed after about this long. 0 leaves that to the system, which takes hours.
  std::chrono::milliseconds keepalive{0};
  /// How long the connection of a client that speaks "molt.1" outlives its socket. With 0, no client may speak that.
  std::chrono::milliseconds resume{0};
  /// A folder whose files an HTTP or WebSocket listener serves.
  std::string files = {};
  /// The longest body of an HTTP request.
  std::uint32_t max_body = 1U << 20U;
  /// For each 64 KiB of an HTTP request's body, and of a response.
  std::chrono::milliseconds body_timeout{30'000};
};
MOLT_STRUCT(NetOptions, framing, length_includes_header, max_frame, max_buffered, max_clients, max_rate,
            handshake_timeout, idle_timeout, close_timeout, half_open, proxy_protocol, certificate, key, ca_file,
            verify, page, origins, subprotocols, ping_interval, keepalive, resume, files, max_body, body_timeout)

struct Listener {
  ConnectionId id{};
  /// "127.0.0.1:7000", with the port that was chosen if 0 was asked for.
  std::string address;
};
MOLT_STRUCT(Listener, id, address)

/// A connection is now this service's: it was accepted, or sender() has handed it over. Handling this is optional.
struct NetOpened {
  ConnectionId connection{};
  ConnectionId listener{};
  std::string peer;
  /// What a WebSocket client asked for, with its query.
  std::string path;
  /// The WebSocket subprotocol that was agreed on, if any.
  std::string subprotocol = {};
};
MOLT_MESSAGE(NetOpened, connection, listener, peer, path, subprotocol)

struct NetFrame {
  ConnectionId connection{};
  Bytes data;
  /// It was a WebSocket's text frame.
  bool text = false;
};
MOLT_MESSAGE(NetFrame, connection, data, text)

/// What a UDP listener has received.
struct NetDatagram {
  ConnectionId listener{};
  Bytes data;
  std::string peer;
};
MOLT_MESSAGE(NetDatagram, listener, data, peer)

/// A connection's last event. Handling this is optional.
struct NetClosed {
  ConnectionId connection{};
  /// What close() was given, or "peer_closed", "frame_too_large", "bad_frame", "slow_reader", "idle", "timeout",
  /// "unresponsive", "expired", "owner_exited", or "error: " and the cause.
  std::string reason;
};
MOLT_MESSAGE(NetClosed, connection, reason)

/// To a listener's owner: a connection that it had handed over has closed. Handling this is optional.
struct NetReleased {
  ConnectionId connection{};
  std::string reason;
};
MOLT_MESSAGE(NetReleased, connection, reason)

struct HttpRequest {
  /// http:// or https://. Put users' text through url_encode().
  std::string url;
  std::string method = "GET";
  std::map<std::string, std::string> headers;
  Bytes body;
  /// The longest body that is accepted in answer.
  std::uint64_t max_response = 4U << 20U;
  /// As in NetOptions.
  std::string certificate;
  std::string key;
  std::string ca_file;
  bool verify = true;
};
MOLT_STRUCT(HttpRequest, url, method, headers, body, max_response, certificate, key, ca_file, verify)

/// What fetch() gives, and what answers an HttpIncoming.
struct HttpResponse {
  /// In an answer, 0 is 200.
  int status = 0;
  /// From fetch(): by name in lower case. Repeated ones are joined with ", ", but set-cookie with a line feed.
  std::map<std::string, std::string> headers;
  Bytes body;
  /// The value of each Set-Cookie header.
  std::vector<std::string> cookies = {};
};
MOLT_STRUCT(HttpResponse, status, headers, body, cookies)

/// A call to the owner of an HTTP listener.
struct HttpIncoming {
  /// HEAD arrives as GET, and the node leaves the answer's body out.
  std::string method;
  /// Percent-decoded.
  std::string path;
  /// What follows the '?', as it was sent. form_fields() takes it apart.
  std::string query;
  /// By name in lower case. Repeated ones are joined with ", ", but cookie with "; ".
  std::map<std::string, std::string> headers;
  Bytes body;
  std::string peer;
  using Reply = HttpResponse;
};
MOLT_MESSAGE(HttpIncoming, method, path, query, headers, body, peer)

}  // namespace molt
