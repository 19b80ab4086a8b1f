#pragma once

#include "admin/commands.hpp"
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

/// Serves the admin's line protocol on threads of its own, so it answers with every worker stuck.
class AdminServer {
 public:
  /// Throws if it cannot listen.
  AdminServer(const Commands& commands, Log& log, const AdminSettings& settings, AdminLimits limits = {});
  AdminServer(const AdminServer&) = delete;
  AdminServer& operator=(const AdminServer&) = delete;
  /// Waits for the commands that are running.
  ~AdminServer();

 private:
  class Listeners;

  std::unique_ptr<Listeners> listeners_;
};

}  // namespace molt::host
