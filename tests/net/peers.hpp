// The other ends of a node's sockets, in plain blocking calls, and the puppet's controls.
#pragma once

#include <arpa/inet.h>
#include <fmt/format.h>
#include <linux/filter.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "support/support.hpp"

namespace molt::test {

/// A socket on the loopback interface. Whatever blocks for too long throws.
class Peer {
 public:
  explicit Peer(int port, int type = SOCK_STREAM, int family = AF_INET)
      : Peer(host::Descriptor(socket(family, type | SOCK_CLOEXEC, 0))) {
    const sockaddr_in four = loopback(port);
    const sockaddr_in6 six{AF_INET6, htons(port), 0, in6addr_loopback};
    host::checked(family == AF_INET ? connect(socket_.get(), reinterpret_cast<const sockaddr*>(&four), sizeof four)
                                    : connect(socket_.get(), reinterpret_cast<const sockaddr*>(&six), sizeof six),
                  "connect");
  }

  static Peer listening(int port) {
    Peer server{host::Descriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0))};
    server.set(SOL_SOCKET, SO_REUSEADDR, 1);
    const sockaddr_in address = loopback(port);
    host::checked(bind(server.socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind");
    listen(server.socket_.get(), 16);
    return server;
  }
  Peer accept() {
    return Peer(host::Descriptor(host::checked(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept")));
  }

  void send(std::string_view bytes) {
    while (!bytes.empty())
      bytes.remove_prefix(host::checked(::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL), "send"));
  }
  /// As much as the kernel takes at once.
  std::size_t offer(std::string_view bytes) {
    return std::max<ssize_t>(0, ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT));
  }
  void half_close() { shutdown(socket_.get(), SHUT_WR); }
  /// Its kernel drops all that comes for it, as if the machine had gone.
  void vanish() {
    sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
    set(SOL_SOCKET, SO_ATTACH_FILTER, sock_fprog{1, &drop});
  }
  void close() { socket_ = host::Descriptor(); }

  /// Empty at the end.
  std::string read_some(std::size_t most = 65'536) {
    std::string bytes(std::min<std::size_t>(most, 65'536), '\0');
    const ssize_t size = recv(socket_.get(), bytes.data(), bytes.size(), 0);
    bytes.resize(size < 0 && errno == ECONNRESET ? 0 : host::checked(size, "recv"));
    return bytes;
  }
  /// Fewer bytes only at the end.
  std::string read(std::size_t size = SIZE_MAX) {
    std::string bytes;
    for (std::string more; bytes.size() < size && !(more = read_some(size - bytes.size())).empty();) bytes += more;
    return bytes;
  }
  std::string read_until(std::string_view end) {
    std::string bytes;
    for (std::string more; !bytes.ends_with(end) && !(more = read_some(1)).empty();) bytes += more;
    return bytes;
  }
  std::string ask(std::string_view bytes) {
    send(bytes);
    return read(bytes.size());
  }

 private:
  explicit Peer(host::Descriptor socket) : socket_(std::move(socket)) {
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) set(SOL_SOCKET, option, timeval{patience.count(), 0});
    set(IPPROTO_TCP, TCP_NODELAY, 1);
  }
  static sockaddr_in loopback(int port) { return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}}; }
  template <class T>
  void set(int level, int option, T value) {
    setsockopt(socket_.get(), level, option, &value, sizeof value);
  }

  host::Descriptor socket_;
};

/// With skynet's header.
inline std::string u16be(std::string_view frame) {
  return std::string{static_cast<char>(frame.size() >> 8U), static_cast<char>(frame.size())}.append(frame);
}

/// Launches an echo service, and returns its port.
inline int launch_echo(NodeFolder& node, const std::string& before_port = "", const Json& net = Json::object()) {
  const int port = free_port();
  node("launch echo --config " + Json{{"listen", before_port + std::to_string(port)}, {"net", net}}.dump());
  return port;
}

inline Json connections(NodeFolder& node) { return node("netstat")["connections"]; }

/// A service of puppet.cpp.
class Puppet {
 public:
  static fs::path module() { return fixture("net", "puppet"); }

  /// With an empty config, it is one that the node's file has started.
  Puppet(NodeFolder& node, std::string name, const std::string& config = "{}") : node_(node), name_(std::move(name)) {
    if (!config.empty()) node_(fmt::format("launch puppet --name {} --config {}", name_, config));
  }

  Json call(const std::string& message, const Json& fields) {
    return node_(fmt::format("call {} {} {}", name_, message, fields.dump()));
  }
  std::string error(const std::string& message, const Json& fields) {
    return thrown_by([&] { call(message, fields); });
  }
  /// To its latest connection, unless others are given.
  std::string operator()(const std::string& what, const std::vector<Json>& to = {}) {
    return call("Do", {{"what", what}, {"to", to}});
  }
  int listen(const Json& net = {{"framing", "lines"}}, const std::string& scheme = "tcp") {
    const std::string address = call("Open", {{"address", scheme + "://0"}, {"net", net}})["address"];
    return std::stoi(address.substr(address.rfind(':') + 1));
  }
  Json last() { return node_("state " + name_)["last"]; }
  Json address() { return node_("stat " + name_)["address"]; }

  /// Waits until it has had this many events, and gives all that it has had.
  std::string events(std::size_t count = 0) {
    Words events;
    eventually([&] { return (events = node_("state " + name_)["events"]).size() >= count; });
    return fmt::format("{}", fmt::join(events, ", "));
  }

 private:
  NodeFolder& node_;
  std::string name_;
};

/// A node with one puppet.
struct Stage {
  TestNode node{{}, {Puppet::module()}};
  Puppet puppet{node, "puppet"};

  void await_no_connections() {
    eventually([&] { return connections(node).empty(); });
  }
};

/// A new self-signed certificate, as listener options.
inline Json make_certificate(const fs::path& folder, const std::string& name, const std::string& host = "localhost") {
  const std::string base = folder / name;
  const Ran made = run_program({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                                "-nodes", "-days", "2", "-subj", "/CN=" + name, "-addext", "subjectAltName=DNS:" + host,
                                "-keyout", base + ".key", "-out", base + ".pem"});
  BOOST_TEST_REQUIRE(made.status == 0, made.err);
  return {{"certificate", base + ".pem"}, {"key", base + ".key"}};
}

inline void await_port(int port) {
  eventually([&] { return thrown_by([&] { const Peer probe(port); }) == "(nothing thrown)"; });
}

}  // namespace molt::test
