#include "net/place.hpp"

#include <charconv>

#include "schema/words.hpp"

namespace molt::host::net {
namespace {

std::uint16_t usual_port(const Place& place) {
  if (!place.websocket() && !place.scheme.starts_with("http")) return 0;
  return place.secure() ? 443 : 80;
}

Place parse_place(std::string_view text, const std::vector<std::string>& schemes, bool is_url) {
  const auto need = [text](bool condition, std::string_view cause) {
    // A query may hold a secret, and errors are logged.
    if (!condition)
      throw detail::make_error(MOLT_BAD_MESSAGE, fmt::format("{:?} is not {}", text.substr(0, text.find('?')), cause));
  };
  need(std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; }),
       "usable: a space, a control character or one outside ASCII must be percent-encoded");
  Place place{.scheme = is_url ? "" : schemes.front(), .host = "127.0.0.1", .path = "/"};
  std::string_view rest = text.substr(0, text.find('#'));
  if (const std::size_t end = rest.find("://"); end != std::string_view::npos) {
    place.scheme = lower_case(rest.substr(0, end));
    rest.remove_prefix(end + 3);
  }
  need(std::ranges::count(schemes, place.scheme) == 1,
       fmt::format("an address with one of the schemes {}", fmt::join(schemes, ", ")));
  if (const std::size_t start = rest.find_first_of("/?"); start != std::string_view::npos) {
    need(usual_port(place) != 0, "an address: only HTTP and WebSocket have a path");
    place.path = (rest[start] == '?' ? "/" : "") + std::string(rest.substr(start));
    rest = rest.substr(0, start);
  }

  std::string_view host = rest;
  std::string_view port;
  if (!is_url && rest.find_first_not_of("0123456789") == std::string_view::npos) {
    std::swap(host, port);
  } else if (const std::size_t colon = rest.rfind(':'); colon != std::string_view::npos && !rest.ends_with(']')) {
    host = rest.substr(0, colon);
    port = rest.substr(colon + 1);
  }
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  need(host.find_first_of(bracketed ? "[]@\\" : "[]@\\:") == std::string_view::npos && (!is_url || !host.empty()),
       "an address: the host is a name, an IPv4 address, or an IPv6 address in brackets");
  if (!host.empty()) place.host = host;
  place.port = usual_port(place);
  if (port.empty() && place.port != 0 && !host.empty()) return place;
  const auto [stop, error] = std::from_chars(port.begin(), port.end(), place.port);
  need(error == std::errc() && stop == port.end(), "an address: it needs a port from 0 to 65535");
  return place;
}

}  // namespace

Place Place::of_address(std::string_view address) {
  return parse_place(address, {"tcp", "tls", "ws", "wss", "udp"}, false);
}

Place Place::of_url(std::string_view url) { return parse_place(url, {"http", "https"}, true); }

std::string Place::authority() const {
  const std::string name = host.find(':') != std::string::npos ? "[" + host + "]" : host;
  return port != 0 && port == usual_port(*this) ? name : fmt::format("{}:{}", name, port);
}

NetOptions options_for(const Place& place, std::string_view encoded) {
  NetOptions options = encoded.empty() ? NetOptions() : detail::decode<NetOptions>(encoded);
  const auto need = [](bool condition, std::string_view cause) {
    if (!condition) throw detail::make_error(MOLT_BAD_MESSAGE, cause);
  };
  need(options.max_frame > 0 && options.max_frame <= 1U << 30U, "max_frame must be from 1 byte to 1 GiB");
  need(options.max_buffered > 0 && options.max_clients > 0, "max_buffered and max_clients must be more than 0");
  need(options.handshake_timeout.count() > 0, "handshake_timeout must be more than 0");
  need(options.idle_timeout.count() >= 0, "idle_timeout cannot be negative");
  need(options.close_timeout.count() >= 0 && options.close_timeout <= std::chrono::hours(24),
       "close_timeout must be from 0 to 24 hours");
  need(options.certificate.empty() == options.key.empty(), "certificate and key go together");
  need(place.secure() || (options.certificate.empty() && options.ca_file.empty()),
       "a certificate is given, but the address does not begin with tls:// or wss://");
  need(place.websocket() || (options.page.empty() && options.origins.empty()),
       "page and origins need an address that begins with ws:// or wss://");
  need(!place.udp() || !options.proxy_protocol, "UDP has no PROXY header");
  if (place.websocket() || place.udp()) {
    need(options.framing != Framing::manual, "WebSocket and UDP have frames of their own, so framing cannot be manual");
    options.framing = Framing::raw;
  }
  return options;
}

}  // namespace molt::host::net
