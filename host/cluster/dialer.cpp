#include "cluster/dialer.hpp"

#include <numeric>
#include <random>

#include "cluster/credentials.hpp"
#include "cluster/wire.hpp"
#include "schema/json.hpp"

namespace molt::host::cluster {

std::optional<std::string> complaint_in(std::string_view line) {
  if (!line.starts_with("-ERR ")) return std::nullopt;
  const std::string_view words = line.substr(5, 500);
  return std::string(words.starts_with('\'') ? words.substr(1, words.size() - 2) : words);
}

Dialer::Server::Server(std::string_view url) {
  if (const std::size_t scheme = url.find("://"); scheme != std::string_view::npos) url.remove_prefix(scheme + 3);
  if (const std::size_t at = url.rfind('@'); at != std::string_view::npos) {
    login = url.substr(0, at);
    url.remove_prefix(at + 1);
  }
  url = url.substr(0, url.find('/'));
  if (const std::size_t colon = url.rfind(':'); colon != std::string_view::npos && !url.ends_with(']')) {
    if (!url.ends_with(':')) port = url.substr(colon + 1);
    url = url.substr(0, colon);
  }
  host = url.empty() ? "localhost" : url;
  std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
}

Dialer::Dialer(ClusterSettings settings, const std::string& node_name)
    : settings_(std::move(settings)),
      client_name_(fmt::format("molt {} {}", settings_.name, node_name)),
      servers_(settings_.servers.begin(), settings_.servers.end()),
      requires_tls_(
          settings_.tls || !settings_.ca.empty() || !settings_.key.empty() ||
          std::ranges::any_of(settings_.servers, [](const std::string& url) { return url.starts_with("tls://"); })) {
  const auto check = [](std::string_view key, const std::string& file, const auto& use) {
    try {
      if (!file.empty()) use();
    } catch (const std::exception& error) {
      throw std::runtime_error(fmt::format("cluster.{}: {}", key, error.what()));
    }
  };
  check("credentials", settings_.credentials, [&] { static_cast<void>(Credentials(settings_.credentials)); });
  check("ca", settings_.ca, [&] { contexts_.get({.ca = settings_.ca}); });
  check("certificate", settings_.certificate, [&] { tls(); });
}

TlsContext Dialer::tls() { return contexts_.get({settings_.certificate, settings_.key, settings_.ca}); }

Dialer::Dialed Dialer::dial() {
  std::vector<std::size_t> order(servers_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, std::minstd_rand(std::random_device{}()));
  std::vector<std::string> causes(servers_.size());  // in the file's order, so that the same trouble reads the same
  for (const std::size_t index : order) {
    const Server& server = servers_[index];
    try {
      return dial(server);
    } catch (const std::exception& error) {
      causes[index] = fmt::format("{}:{}: {}", server.host, server.port, error.what());
    }
  }
  throw std::runtime_error(fmt::format("cannot connect to NATS: {}", fmt::join(causes, "; ")));
}

Dialer::Dialed Dialer::dial(const Server& server) {
  const Nanos patience = std::min(settings_.node_timeout.count() / 2, nanos(std::chrono::seconds(5)));
  auto socket = std::make_unique<ServerSocket>(server.host, server.port, patience);
  const Nanos deadline = steady_now() + patience;
  const std::string_view greeting = socket->read_line(deadline);
  if (!greeting.starts_with("INFO ")) throw std::runtime_error(complaint_in(greeting).value_or("it is no NATS server"));
  const Json info = parse_json(greeting.substr(5));
  const bool secure = requires_tls_ || info.value("tls_required", false);
  if (secure && !info.value("tls_required", false) && !info.value("tls_available", false))
    throw std::runtime_error("it does not offer TLS");
  if (secure) socket->start_tls(tls(), server.host, deadline);
  std::size_t max_payload = info.value("max_payload", std::size_t{1} << 20U);
  // The first answer accepts the client. An account's own max_payload follows that, and so comes before the second.
  for (const std::string& first : {connect_line(server, secure, info.value("nonce", "")), std::string()}) {
    socket->write(first + "PING\r\n", deadline);
    for (std::string_view line; (line = socket->read_line(deadline)) != "PONG";) {
      if (const std::optional<std::string> complaint = complaint_in(line)) throw std::runtime_error(*complaint);
      if (line.starts_with("INFO ")) max_payload = parse_json(line.substr(5)).value("max_payload", max_payload);
    }
  }
  return {std::move(socket), fmt::format("{}:{}", server.host, server.port), max_payload};
}

std::string Dialer::connect_line(const Server& server, bool secure, const std::string& nonce) const {
  Json fields{{"verbose", false}, {"pedantic", false}, {"tls_required", secure}, {"name", client_name_},
              {"lang", "molt"},   {"protocol", 1},     {"headers", true},        {"no_responders", true}};
  // A login in one URL also serves for those without, unless the table has its own.
  std::string login = server.login;
  for (const Server& other : servers_) {
    if (login.empty() && settings_.user.empty() && settings_.token.empty()) login = other.login;
  }
  if (const std::size_t colon = login.find(':'); colon != std::string::npos) {
    fields.update({{"user", login.substr(0, colon)}, {"pass", login.substr(colon + 1)}});
  } else if (!login.empty() || !settings_.token.empty()) {
    fields["auth_token"] = login.empty() ? settings_.token : login;
  } else if (!settings_.user.empty()) {
    fields.update({{"user", settings_.user}, {"pass", settings_.password}});
  }
  if (!settings_.credentials.empty()) {
    const Credentials credentials(settings_.credentials);
    fields.update({{"jwt", credentials.jwt()}, {"sig", credentials.sign(nonce)}});
  }
  return fmt::format("CONNECT {}\r\n", dump_json(fields));
}

}  // namespace molt::host::cluster
