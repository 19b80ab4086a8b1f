#include "admin/client.hpp"

#include <boost/asio/read_until.hpp>

#include "admin/sockets.hpp"
#include "schema/json.hpp"
#include "tls/session.hpp"

namespace molt::host {

struct AdminClient::Connection {
  /// It trusts the system's authorities, and those of SSL_CERT_FILE.
  void start_tls(const std::string& host) {
    admin::asio::ssl::context context(admin::asio::ssl::context::tls_client);
    context.set_default_verify_paths();
    context.set_verify_mode(admin::asio::ssl::verify_peer);
    auto& tls = stream.tls.emplace(stream.socket, context);
    if (!expect_host(tls.native_handle(), host)) throw std::runtime_error(host + " is not a host name");
    admin::ErrorCode error;
    tls.handshake(admin::asio::ssl::stream_base::client, error);
    if (error) throw std::runtime_error("the TLS handshake failed: " + error.message());
  }

  admin::asio::io_context io{1};
  admin::LineStream stream{admin::Socket(io)};
};

AdminClient::AdminClient(const std::string& endpoint) : connection_(std::make_unique<Connection>()) {
  const bool secure = endpoint.starts_with("tls://");
  if (!secure && !endpoint.starts_with("tcp://")) {
    connection_->stream.socket = admin::connect_unix(connection_->io, endpoint);
    return;
  }
  const char* token = std::getenv("MOLT_TOKEN");  // NOLINT(concurrency-mt-unsafe): nothing sets variables
  if (token == nullptr) throw std::runtime_error("admin over TCP needs the node's token in MOLT_TOKEN");
  const std::string address = endpoint.substr(endpoint.find("//") + 2);
  connection_->stream.socket = admin::connect_tcp(connection_->io, address);
  if (secure) connection_->start_tls(admin::host_of(address));
  const Json outcome = exchange(std::string("auth ") + token, {});
  if (outcome["ok"] != true) throw std::runtime_error(outcome.value("error", "the node refused the token"));
}

AdminClient::~AdminClient() = default;

Json AdminClient::ask(const Words& words, const Progress& progress) {
  try {
    return exchange(Json(words).dump(), progress);
  } catch (const Json::type_error&) {
    throw Error(usage_error, "a command must be valid UTF-8");
  }
}

Json AdminClient::exchange(const std::string& line, const Progress& progress) {
  namespace asio = admin::asio;
  admin::LineStream& stream = connection_->stream;
  admin::ErrorCode error;
  // If the write fails, the node may still have said why.
  const std::string whole = line + '\n';
  for (std::size_t sent = 0; sent < whole.size() && (!error || error == asio::error::interrupted);)
    sent += stream.visit([&](auto& out) { return out.write_some(asio::buffer(whole) + sent, error); });
  for (;;) {
    const std::size_t size =
        stream.visit([&](auto& in) { return asio::read_until(in, asio::dynamic_buffer(stream.input), '\n', error); });
    if (error == asio::error::interrupted) continue;  // as when the terminal is resized
    if (error) throw std::runtime_error("the node closed the connection");
    Json outcome = parse_json(stream.take_line(size), 16);
    if (outcome.contains("ok")) return outcome;
    if (progress) progress(outcome.value("progress", ""));
  }
}

}  // namespace molt::host
