// Tells when busy TCP connections have input.
//
// Asio makes a system call each time that a socket begins to wait, which is a tenth of what a small request costs. Here
// a socket is entered once, edge-triggered, in an epoll that Asio watches. A read that does not fill the buffer has
// then taken all there was, unless the kernel has also reported an end, an error or urgent data, at which reads stop
// short.
#pragma once

#include <boost/asio/posix/basic_stream_descriptor.hpp>

#include "net/transport.hpp"

namespace molt::host::net {

/// For one socket thread.
class Poller {
 public:
  class Reader {
   public:
    virtual void receive(const Transport::User& user) = 0;

   protected:
    ~Reader() = default;
  };

  explicit Poller(asio::io_context& io);

  /// False if the kernel has no room for it.
  bool add(int socket);
  /// Returns the user of the wait that this ends, if there was one.
  Transport::User remove(int socket);

  /// Calls the reader once there may be input, but not within this call. The user keeps the reader alive.
  void wait(int socket, Reader& reader, Transport::User user);
  /// A read has not filled its buffer; or has found nothing, which is sure.
  void note_drained(int socket, bool is_sure) noexcept;

 private:
  struct Entry {
    Reader* reader = nullptr;
    Transport::User user;
    bool is_readable = false;
    bool reads_stop_short = false;
  };

  Entry& entry_of(int socket) noexcept { return entries_[static_cast<std::size_t>(socket)]; }
  void watch();
  void serve_soon(int socket);

  asio::posix::basic_stream_descriptor<Executor> epoll_;
  /// By descriptor.
  std::vector<Entry> entries_;
};

}  // namespace molt::host::net
