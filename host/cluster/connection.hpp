#pragma once

#include <functional>
#include <memory>

#include "config/cluster_settings.hpp"

struct __natsConnection;
struct __natsOptions;

namespace molt::host::cluster {

/// One connection to one NATS server. It never reconnects: libnats would buffer what is published meanwhile and send
/// it later, when its callers have long been told that it failed. Thread-safe, but for subscribe() and close().
class Connection {
 public:
  using Options = std::shared_ptr<__natsOptions>;

  struct Message {
    std::string_view subject;
    std::string_view data;
    /// The server says that nobody listens to what was published with this subject as its `bounce`.
    bool bounced = false;
  };

  /// Throws if a setting, or a file that one names, is unusable.
  static Options options(const ClusterSettings& settings, const std::string& node_name);

  /// Tries each server once, and throws if none will have it.
  explicit Connection(const Options& options);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  /// Both functions run on one thread of libnats, which is this subscription's own.
  void subscribe(const std::string& subject, std::function<void(const Message&)> on_message,
                 std::function<void()> on_closed);
  /// Writes to the socket, and so blocks while that is full, though not for longer than node_timeout.
  void publish(const std::string& subject, std::string_view data, const char* bounce = nullptr);
  /// Waits briefly for the server to have read all that was published.
  void flush();
  /// No subscriber's function runs once this has returned.
  void close();

  [[nodiscard]] bool closed() const;
  [[nodiscard]] std::size_t max_payload() const;
  /// Without any password.
  [[nodiscard]] std::string server() const;
  [[nodiscard]] __natsConnection* raw() const noexcept { return raw_; }

 private:
  struct Subscriber;

  __natsConnection* raw_ = nullptr;
  std::vector<std::shared_ptr<Subscriber>> subscribers_;
};

/// Why this thread's last libnats call failed with `status`.
std::string nats_cause(int status);

}  // namespace molt::host::cluster
