// The NATS client protocol, as far as molt uses it.
//
// Debian 12's libnats 3.4 cannot serve: it never returns from a handshake that stalls, trusts the system's authorities
// whatever it is told, sends no SNI, and leaves its socket open in child processes. None of that can be set.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <thread>

#include "cluster/dialer.hpp"

namespace molt::host::cluster {

/// One connection to one NATS server. It never reconnects, so nothing is sent after its sender was told of a failure.
/// Thread-safe, but for close().
class Connection {
 public:
  struct Message {
    std::string_view subject;
    std::string_view data;
    /// The server says that nobody listens to what was published with this subject as its `reply`.
    bool bounced = false;
  };

  /// Throws if no server will have it.
  explicit Connection(Dialer& dialer);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { close(); }

  /// Both functions run on the thread that reads the socket. `on_trouble` is for when the connection has closed, or the
  /// server has complained.
  void subscribe(std::string_view subject, std::function<void(const Message&)> on_message,
                 std::function<void()> on_trouble);
  /// Writes to the socket, and so blocks while that is full, though not for longer than node_timeout. A failure closes
  /// the connection. Each of the `headers` ends in CRLF.
  void publish(std::string_view subject, std::string_view data, std::string_view reply = {},
               std::string_view headers = {});
  /// Waits briefly for the server to have read all that was published.
  void flush();
  /// No subscriber's function runs once this has returned.
  void close();

  [[nodiscard]] bool closed() const noexcept { return closed_; }
  /// The server's latest complaint, such as of a missing permission; or else why it has closed; or nothing.
  [[nodiscard]] std::string trouble() const;
  [[nodiscard]] std::size_t max_payload() const noexcept { return dialed_.max_payload; }
  [[nodiscard]] const std::string& server() const noexcept { return dialed_.server; }

 private:
  struct Subscriber {
    std::function<void(const Message&)> on_message;
    std::function<void()> on_trouble;
  };

  void write(std::initializer_list<std::string_view> parts);
  void read_until_closed();
  void read_message(std::string_view line);
  void end(std::string_view cause);
  void tell_of_trouble();
  /// Null past the last.
  [[nodiscard]] const Subscriber* subscriber(std::size_t index) const;

  const Dialer::Dialed dialed_;
  const Nanos write_timeout_;
  std::atomic<bool> closed_{false};

  std::mutex write_mutex_;
  std::string output_;

  mutable std::mutex mutex_;
  std::condition_variable ponged_;
  /// By subscription id.
  std::deque<Subscriber> subscribers_;
  std::string trouble_;
  std::uint64_t pongs_ = 0;

  std::jthread reader_;
};

}  // namespace molt::host::cluster
