#pragma once

#include <nlohmann/json_fwd.hpp>

#include "cluster/connection.hpp"

namespace molt::host::cluster {

using Json = nlohmann::ordered_json;

/// Requests to JetStream's API, for one thread. It has a connection of its own, so that a large value on its way to a
/// frozen server holds up no link.
class JetStream {
 public:
  /// What an answer amounts to. The server's own codes are many, and differ between its versions.
  enum class Outcome : std::uint8_t {
    done,
    no_message,
    wrong_revision,
    full,
    /// Nothing listens: the stream does not exist, or JetStream is off.
    no_listener,
    /// Nothing was done, and a later try may succeed.
    not_yet,
    refused,
  };

  explicit JetStream(Dialer& dialer) noexcept : dialer_(dialer) {}

  /// True if the connection is a new one. Throws `unreachable`.
  bool connect();
  /// Gives the server's answer, which may be an error. Throws `unreachable` if there is none by the deadline, and then
  /// the request may have been carried out.
  Json request(const std::string& subject, std::string_view body, std::string_view headers, Nanos deadline);

  static Outcome outcome_of(const Json& answer);
  /// The server's words for an answer that is an error.
  static std::string cause_of(const Json& answer);
  static Error unreachable(std::string_view cause);

 private:
  void hear(const Connection::Message& message);

  Dialer& dialer_;
  std::string inbox_;
  std::uint64_t last_request_ = 0;

  std::mutex mutex_;
  std::condition_variable answered_;
  std::string awaited_subject_;
  std::optional<std::string> answer_;

  std::unique_ptr<Connection> connection_;
};

}  // namespace molt::host::cluster
