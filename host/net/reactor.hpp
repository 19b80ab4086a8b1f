// A socket thread.
//
// Only this thread touches the Asio objects of its sockets. Workers reach it through post(), and it never waits for one
// of them.
//
// Waking a worker costs more than reading a frame. So the thread queues events at once, but hands the services that
// they made ready to the scheduler only when it runs out of work, or after a fraction of a millisecond. After a large
// batch it yields. With a core to itself that costs nothing. On a worker's core it would otherwise sleep, and interrupt
// that worker for each frame that comes.
#pragma once

#include <boost/asio/executor_work_guard.hpp>

#include "net/network.hpp"
#include "net/poller.hpp"
#include "net/sessions.hpp"
#include "net/timer.hpp"

namespace molt::host::net {

class Reactor {
 public:
  explicit Reactor(Network& own_network);
  Reactor(const Reactor&) = delete;
  Reactor& operator=(const Reactor&) = delete;
  ~Reactor() { stop(); }

  /// Ends the thread, and drops what is still posted.
  void stop();

  /// Runs work on the socket thread, in the order that it was posted.
  void post(std::function<void()> work);
  /// The same, but waits, and passes on what it throws. Not for a socket thread.
  void run(const std::function<void()>& work);
  /// Puts an event in a service's mailbox.
  Mailbox::Pushed notify(ServiceId service, Envelope event, std::string_view payload);
  /// The socket thread: puts a call there.
  molt_status call(ServiceId service, const Envelope& request, std::string_view payload) {
    return router.post_unscheduled(service, request, payload, readied_).status;
  }

  Network& network;
  Router& router = network.router;
  Log& log = network.log;
  /// Before `io`, whose handlers may be the last to hold a session.
  Sessions sessions;
  asio::io_context io{1};
  Poller poller{io};
  /// Room for any datagram.
  std::vector<char> scratch = std::vector<char>(65'536);

 private:
  void work();

  std::vector<Service*> readied_;
  asio::executor_work_guard<Executor> keep_running_{io.get_executor()};
  std::thread thread_;
};

}  // namespace molt::host::net
