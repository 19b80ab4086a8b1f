#include "admin/client.hpp"

#include "schema/json.hpp"

namespace molt::host {

AdminClient::AdminClient(const std::string& endpoint) {
  const bool secure = endpoint.starts_with("tls://");
  if (!secure && !endpoint.starts_with("tcp://")) {
    socket_ = connect_unix(endpoint);
    stream_.emplace(socket_.get());
    return;
  }
  const char* token = std::getenv("MOLT_TOKEN");  // NOLINT(concurrency-mt-unsafe): nothing sets variables
  if (token == nullptr) throw std::runtime_error("admin over TCP needs the node's token in MOLT_TOKEN");
  const std::string address = endpoint.substr(endpoint.find("//") + 2);
  std::string host = address.substr(0, address.rfind(':'));
  std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
  socket_ = connect_tcp(address);
  stream_.emplace(socket_.get(), secure ? tls_client() : nullptr, host.empty() ? "127.0.0.1" : host);
  const Json outcome = exchange(std::string("auth ") + token, {});
  if (outcome["ok"] != true) throw std::runtime_error(outcome.value("error", "the node refused the token"));
}

Json AdminClient::ask(const Words& words, const Progress& progress) {
  try {
    return exchange(Json(words).dump(), progress);
  } catch (const Json::type_error&) {
    throw Error(usage_error, "a command must be valid UTF-8");
  }
}

Json AdminClient::exchange(std::string line, const Progress& progress) {
  LineStream& stream = stream_.value();  // NOLINT(bugprone-unchecked-optional-access): the constructor sets it
  stream.write_line(std::move(line));    // if that fails, the node may still have said why
  while (const std::optional<std::string> reply = stream.read_line(SIZE_MAX - 1)) {
    Json outcome = parse_json(*reply, 16);
    if (outcome.contains("ok")) return outcome;
    if (progress) progress(outcome.value("progress", ""));
  }
  throw std::runtime_error("the node closed the connection");
}

}  // namespace molt::host
