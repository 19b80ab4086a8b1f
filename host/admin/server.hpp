// The admin's line protocol. Each client has a thread of its own, so that a command may block, needs no worker, and
// runs to its end even if the client goes. The accepting thread cuts off those that overstay a deadline.
#pragma once

#include <atomic>
#include <list>
#include <thread>

#include "admin/commands.hpp"
#include "admin/line_stream.hpp"
#include "config/settings.hpp"

namespace molt::host {

struct AdminLimits {
  std::size_t line = std::size_t{32} << 20U;
  /// For each listener, so that strangers on TCP cannot lock out the Unix socket.
  std::size_t clients = 64;
  Nanos to_authenticate = nanos(std::chrono::seconds(5));
  Nanos idle = nanos(std::chrono::minutes(10));
  Nanos to_read_reply = nanos(std::chrono::seconds(30));
};

class AdminServer {
 public:
  AdminServer(const Commands& commands, Log& log, AdminSettings settings, AdminLimits limits = {});
  AdminServer(const AdminServer&) = delete;
  AdminServer& operator=(const AdminServer&) = delete;
  /// Waits for the commands that are running.
  ~AdminServer();

 private:
  struct Client {
    Descriptor socket;
    bool over_tcp = false;
    /// When to cut it off, on the steady clock.
    std::atomic<Nanos> deadline{INT64_MAX};
    std::atomic<bool> done{false};
    std::jthread thread;
  };

  void accept_clients();
  void admit(const Descriptor& listener);
  void serve(Client& client);
  bool authenticate(LineStream& stream, const std::string& peer);
  void wake();

  const Commands& commands_;
  Log& log_;
  const AdminSettings settings_;
  const AdminLimits limits_;
  TlsContext tls_;
  Descriptor tcp_;
  Descriptor unix_;
  Descriptor wake_;
  std::atomic<bool> stopping_{false};
  std::list<Client> clients_;
  std::thread acceptor_;
};

}  // namespace molt::host
