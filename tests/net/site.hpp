// A node that runs site.cpp, and plain HTTP and WebSocket peers of it.
#pragma once

#include "peers.hpp"
#include "system/common.hpp"

namespace molt::test {

struct Response {
  [[nodiscard]] bool has(std::string_view header) const {
    return head.find(fmt::format("\r\n{}\r\n", header)) != std::string::npos;
  }

  /// 0 if the connection ended first.
  int status = 0;
  std::string head;
  std::string body;
};

inline Response read_response(Peer& peer, bool has_body = true) {
  Response response{.head = peer.read_until("\r\n\r\n")};
  if (response.head.empty()) return response;
  response.status = std::stoi(response.head.substr(9));
  const std::size_t length = response.head.find("\r\nContent-Length: ");
  if (has_body && length != std::string::npos) response.body = peer.read(std::stoul(response.head.substr(length + 18)));
  return response;
}

inline std::string get_request(std::string_view target, std::string_view more = {}) {
  return fmt::format("GET {} HTTP/1.1\r\nHost: localhost\r\n{}\r\n", target, more);
}

inline Response ask(Peer& peer, std::string_view request) {
  peer.send(request);
  return read_response(peer, !request.starts_with("HEAD"));
}

inline std::string upgrade_request(std::string_view more = {}) {
  return get_request("/play", fmt::format("Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
                                          "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n{}",
                                          more));
}

/// For frames of up to 125 bytes. It answers no ping.
struct WebSocketPeer : Peer {
  static constexpr int text = 1, binary = 2, closing = 8, ping = 9, pong = 10;

  explicit WebSocketPeer(int port, const std::string& offer = {}) : Peer(port) {
    answer = test::ask(*this, upgrade_request(offer.empty() ? "" : "Sec-WebSocket-Protocol: " + offer + "\r\n"));
  }

  void send_frame(std::string_view payload, int opcode = binary) {
    send(std::string{static_cast<char>(0x80 | opcode), static_cast<char>(0x80 | payload.size()), 0, 0, 0, 0}.append(
        payload));
  }
  /// The opcode is 0 at the end.
  std::pair<int, std::string> read_frame() {
    const std::string header = read(2);
    return header.size() < 2 ? std::pair(0, ""s) : std::pair(header[0] & 0x0f, read(header[1]));
  }
  /// The reason in the next close frame, or "(cut)".
  std::string read_close() {
    for (;;) {
      const auto [opcode, payload] = read_frame();
      if (opcode == 0 || opcode == closing) return opcode == 0 ? "(cut)" : payload.substr(2);
    }
  }

  Response answer;
};

struct SiteStage {
  explicit SiteStage(const std::string& toml = {}) : node(toml, {fixture("net", "site")}) {}

  void launch(const Json& net = Json::object(), const std::string& scheme = "http") {
    node("launch site --name site --config " +
         Json{{"listen", fmt::format("{}://{}", scheme, port)}, {"net", net}}.dump());
  }

  /// On a connection of its own.
  Response ask(std::string_view request) const {
    Peer peer(port);
    return test::ask(peer, request);
  }
  Response get(std::string_view target, std::string_view more = {}) const { return ask(get_request(target, more)); }

  /// Waits until it has had this many events, and gives all that it has had.
  std::string events(std::size_t count = 0) {
    Words all;
    eventually([&] { return (all = node("state site")["events"]).size() >= count; });
    return fmt::format("{}", fmt::join(all, ", "));
  }
  void await_requests(int count) {
    eventually([&] { return node("state site")["requests"] == count; });
  }
  void await_no_connections() {
    eventually([&] { return connections(node).empty(); });
  }
  void upgrade() {
    install_variant(node, fixture("net", "site"), ++upgrades);
    BOOST_TEST_REQUIRE(node("upgrade site --timeout 60s")["moved"] == 1);
  }

  TestNode node;
  const int port = free_port();
  int upgrades = 0;
};

}  // namespace molt::test
