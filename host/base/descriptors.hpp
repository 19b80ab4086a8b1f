// Making sockets, and running out of descriptors.
//
// Every socket is made here, and not by Asio, so that it is closed on exec from its first moment: a module may start a
// child process at any time.
#pragma once

#include <memory>
#include <vector>

#include "base/files.hpp"

namespace molt::host {

/// It does not block. Throws if there is none to be had.
Descriptor open_socket(int family, int type);

/// The same, for one of Asio's sockets or acceptors.
template <class Socket, class Protocol>
  requires std::is_class_v<Protocol>
void open_socket(Socket& socket, const Protocol& protocol) {
  socket.assign(protocol, open_socket(protocol.family(), protocol.type()).release());
}

/// The next client, or none, with errno set. That is EAGAIN when nobody is waiting.
Descriptor accept_client(int listener);

/// Hands Asio a client that accept_client() has given. If this throws, the client is closed.
template <class Socket, class Acceptor>
Socket adopt_client(Acceptor& acceptor, Descriptor client, const typename Socket::executor_type& executor) {
  Socket socket(executor, acceptor.local_endpoint().protocol(), client.get());
  static_cast<void>(client.release());
  return socket;
}

/// Whether only the reserve is left: an eighth of the limit, and at most 64. Services' sockets leave that to the admin,
/// the store, the log and upgrades. `open` is any open descriptor.
bool descriptors_are_short(int open);

/// Lets a few clients in even when modules have used up the reserve too. For one thread.
class SpareDescriptors : public std::enable_shared_from_this<SpareDescriptors> {
 public:
  SpareDescriptors() { refill(); }

  /// As accept_client().
  Descriptor accept(int listener);
  /// A client's to keep until its socket has closed, so that a spare comes back before anything else can take it.
  std::shared_ptr<void> refill_when_dropped();

 private:
  void refill();

  std::vector<Descriptor> spares_;
};

}  // namespace molt::host
