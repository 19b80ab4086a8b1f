// A loopback proxy that fails as a network does. Its own thread alone touches the sockets: the others set the mode
// that they want, wake it, and wait until it has taken that on.
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <condition_variable>
#include <cstdint>
#include <list>
#include <mutex>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "support/support.hpp"

namespace molt::test {

class TcpProxy {
 public:
  explicit TcpProxy(int target_port) : target_port_(target_port) { mend(); }
  TcpProxy(const TcpProxy&) = delete;
  TcpProxy& operator=(const TcpProxy&) = delete;
  ~TcpProxy() {
    thread_.request_stop();
    eventfd_write(wake_.get(), 1);
  }

  /// Closes all connections, and refuses new ones.
  void cut() { change_to(Mode::cut); }
  /// Passes nothing on, not even a close, and leaves new connections waiting. As with TCP, it all arrives after mend().
  void mute() { change_to(Mode::muted); }
  void mend() { change_to(Mode::open); }

  /// Once: after a client's bytes that contain `part` have been passed on, drops what the server sends next on that
  /// connection, and closes it.
  void drop_answer_to(std::string part) {
    const std::scoped_lock lock(mutex_);
    part_ = std::move(part);
  }
  [[nodiscard]] int dropped() const {
    const std::scoped_lock lock(mutex_);
    return dropped_;
  }

  const int port = free_port();

 private:
  enum class Mode : std::uint8_t { open, muted, cut };

  struct End {
    host::Descriptor socket;
    /// Read from it, and not yet taken by the other end. Nothing more is read meanwhile.
    std::string unsent;
  };

  struct Link {
    End client;
    End server;
    /// The client's last bytes, since a part may come in two reads.
    std::string recent;
    bool drops_answer = false;
  };

  void change_to(Mode mode) {
    std::unique_lock lock(mutex_);
    wanted_ = mode;
    eventfd_write(wake_.get(), 1);
    if (!changed_.wait_for(lock, patience, [&] { return mode_ == mode; }) || (mode != Mode::cut && !is_listening()))
      throw std::runtime_error("the proxy cannot listen on port " + std::to_string(port));
  }

  void run(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::vector<pollfd> awaited = step();
      poll(awaited.data(), awaited.size(), -1);
      eventfd_t ignored = 0;
      eventfd_read(wake_.get(), &ignored);
    }
  }

  /// Does what can be done now, and returns what to wait for.
  std::vector<pollfd> step() {
    const std::scoped_lock lock(mutex_);
    if (wanted_ == Mode::cut) {
      links_.clear();
      listener_ = host::Descriptor();
    } else if (!is_listening()) {
      start_listening();
    }
    if (std::exchange(mode_, wanted_) != wanted_) changed_.notify_all();
    std::vector<pollfd> awaited{{wake_.get(), POLLIN, 0}};
    if (mode_ != Mode::open) return awaited;

    accept_one();
    links_.remove_if([&](Link& link) { return !relay(link); });
    awaited.push_back({listener_.get(), POLLIN, 0});
    for (const Link& link : links_) {
      for (const auto& [from, to] : {std::pair(&link.client, &link.server), std::pair(&link.server, &link.client)})
        awaited.push_back(from->unsent.empty() ? pollfd{from->socket.get(), POLLIN, 0}
                                               : pollfd{to->socket.get(), POLLOUT, 0});
    }
    return awaited;
  }

  [[nodiscard]] bool is_listening() const { return listener_.get() >= 0; }

  /// `call` is bind or connect.
  static bool at_loopback(decltype(&connect) call, const host::Descriptor& socket, int its_port) {
    const sockaddr_in address{AF_INET, htons(its_port), {htonl(INADDR_LOOPBACK)}, {}};
    return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  }

  static void enable(const host::Descriptor& socket, int level, int option) {
    const int on = 1;
    setsockopt(socket.get(), level, option, &on, sizeof on);
  }

  void start_listening() {
    host::Descriptor made(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    enable(made, SOL_SOCKET, SO_REUSEADDR);
    if (at_loopback(bind, made, port) && listen(made.get(), SOMAXCONN) == 0) listener_ = std::move(made);
  }

  void accept_one() {
    host::Descriptor client(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (client.get() < 0) return;
    host::Descriptor server(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (!at_loopback(connect, server, target_port_)) return;
    enable(client, IPPROTO_TCP, TCP_NODELAY);
    enable(server, IPPROTO_TCP, TCP_NODELAY);
    links_.push_back({{std::move(client)}, {std::move(server)}});
  }

  /// These three return false once the link is over.
  bool relay(Link& link) {
    if (link.server.unsent.empty()) {
      if (!receive(link.server)) return false;
      if (link.drops_answer && link.client.unsent.empty() && !link.server.unsent.empty()) {
        ++dropped_;
        return false;
      }
    }
    if (link.client.unsent.empty()) {
      if (!receive(link.client)) return false;
      look_for_part(link);
    }
    return pass_on(link.client, link.server) && pass_on(link.server, link.client);
  }

  bool receive(End& from) {
    const ssize_t size = recv(from.socket.get(), buffer_.data(), buffer_.size(), MSG_DONTWAIT);
    if (size <= 0) return size < 0 && errno == EAGAIN;
    from.unsent.assign(buffer_.data(), size);
    return true;
  }

  static bool pass_on(End& from, const End& to) {
    if (from.unsent.empty()) return true;
    const ssize_t size = send(to.socket.get(), from.unsent.data(), from.unsent.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (size < 0) return errno == EAGAIN;
    from.unsent.erase(0, size);
    return true;
  }

  void look_for_part(Link& link) {
    if (part_.empty()) return;
    link.recent += link.client.unsent;
    if (link.recent.find(part_) != std::string::npos) {
      link.drops_answer = true;
      part_.clear();
      for (Link& each : links_) each.recent.clear();
    } else {
      link.recent.erase(0, link.recent.size() - std::min(link.recent.size(), part_.size()));
    }
  }

  const int target_port_;
  const host::Descriptor wake_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Mode wanted_ = Mode::cut;
  Mode mode_ = Mode::cut;
  std::string part_;
  int dropped_ = 0;
  host::Descriptor listener_;
  std::list<Link> links_;
  std::array<char, 65'536> buffer_{};
  std::jthread thread_{[this](const std::stop_token& stop) { run(stop); }};
};

}  // namespace molt::test
