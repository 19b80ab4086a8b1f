#include "wire/url.hpp"

#include <charconv>

#include "schema/words.hpp"

namespace molt::host::net {
namespace {

std::uint16_t usual_port(const Url& url) {
  if (!url.websocket() && !url.http()) return 0;
  return url.secure() ? 443 : 80;
}

Url parse_url(std::string_view text, const std::vector<std::string>& schemes, bool is_url) {
  const auto need = [text](bool condition, std::string_view cause) {
    // A query may hold a secret, and errors are logged.
    if (!condition)
      throw detail::make_error(MOLT_BAD_MESSAGE, fmt::format("{:?} is not {}", text.substr(0, text.find('?')), cause));
  };
  need(std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; }),
       "usable: a space, a control character or one outside ASCII must be percent-encoded");
  Url url{.scheme = is_url ? "" : schemes.front(), .host = "127.0.0.1", .path = "/"};
  std::string_view rest = text.substr(0, text.find('#'));
  if (const std::size_t end = rest.find("://"); end != std::string_view::npos) {
    url.scheme = lower_case(rest.substr(0, end));
    rest.remove_prefix(end + 3);
  }
  need(std::ranges::count(schemes, url.scheme) == 1,
       fmt::format("an address with one of the schemes {}", fmt::join(schemes, ", ")));
  if (const std::size_t start = rest.find_first_of("/?"); start != std::string_view::npos) {
    need(usual_port(url) != 0, "an address: only HTTP and WebSocket have a path");
    url.path = (rest[start] == '?' ? "/" : "") + std::string(rest.substr(start));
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
  if (!host.empty()) url.host = host;
  url.port = usual_port(url);
  if (port.empty() && url.port != 0 && !host.empty()) return url;
  const auto [stop, error] = std::from_chars(port.begin(), port.end(), url.port);
  need(error == std::errc() && stop == port.end(), "an address: it needs a port from 0 to 65535");
  return url;
}

}  // namespace

Url Url::of_address(std::string_view address) { return parse_url(address, {"tcp", "tls", "ws", "wss", "udp"}, false); }

Url Url::of_listener(std::string_view address) {
  return parse_url(address, {"tcp", "tls", "ws", "wss", "udp", "http", "https"}, false);
}

Url Url::of_url(std::string_view url) { return parse_url(url, {"http", "https"}, true); }

std::string Url::authority() const {
  const std::string name = host.find(':') != std::string::npos ? "[" + host + "]" : host;
  return port != 0 && port == usual_port(*this) ? name : fmt::format("{}:{}", name, port);
}

bool is_token(std::string_view word) {
  return !word.empty() && std::ranges::all_of(word, [](char c) {
    return c > ' ' && c <= '~' && std::string_view(R"("(),/:;<=>?@[\]{})").find(c) == std::string_view::npos;
  });
}

NetOptions options_for(const Url& url, std::string_view encoded) {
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
  need(url.secure() || (options.certificate.empty() && options.ca_file.empty()),
       "a certificate is given, but the address does not begin with tls://, wss:// or https://");
  const bool is_web = url.websocket() || url.http();
  need(is_web || (options.page.empty() && options.origins.empty()),
       "page and origins need an address that begins with ws://, wss://, http:// or https://");
  need(is_web || (options.files.empty() && options.subprotocols.empty() && options.resume.count() == 0),
       "files, subprotocols and resume need an address that begins with ws://, wss://, http:// or https://");
  for (const std::string& name : options.subprotocols)
    need(is_token(name), fmt::format("{:?} cannot be the name of a subprotocol", name));
  need(options.ping_interval.count() >= 0, "ping_interval cannot be negative");
  need(options.body_timeout.count() > 0, "body_timeout must be more than 0");
  need(options.resume.count() >= 0 && options.resume <= std::chrono::hours(24), "resume must be from 0 to 24 hours");
  need(options.keepalive.count() == 0 ||
           (options.keepalive >= std::chrono::seconds(2) && options.keepalive <= std::chrono::hours(12)),
       "keepalive must be 0, or from 2 seconds to 12 hours");
  need(!url.udp() || !options.proxy_protocol, "UDP has no PROXY header");
  if (is_web || url.udp()) {
    need(options.framing != Framing::manual, "WebSocket and UDP have frames of their own, so framing cannot be manual");
    options.framing = Framing::raw;
  }
  return options;
}

}  // namespace molt::host::net
