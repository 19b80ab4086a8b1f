#pragma once

#include "net/connection.hpp"
#include "net/listener_files.hpp"

namespace molt::host::net {

/// A listener, as a client sees it during its handshakes. For any socket thread.
class Admitter {
 public:
  virtual ~Admitter() = default;

  /// As they are now.
  [[nodiscard]] virtual ListenerFiles files() const = 0;
  /// Makes a connection of a client that is through, on the thread that has it.
  virtual void admit(Reactor& reactor, Connection::Parts client) = 0;
  virtual void turn_away(std::string_view peer, std::string_view cause) = 0;
};

/// A client that is no connection yet.
struct Arrival {
  [[nodiscard]] const NetOptions& options() const { return client.config->options; }

  std::shared_ptr<Admitter> listener;
  Connection::Parts client;
  /// Of all its handshakes together.
  Nanos deadline = never;
};

}  // namespace molt::host::net
