#pragma once

#include <molt/net_abi.h>

#include <deque>
#include <molt/testing.hpp>

#include "core/extension.hpp"
#include "core/router.hpp"
#include "testing/manual_driver.hpp"
#include "testing/manual_stream.hpp"
#include "testing/servers.hpp"

namespace molt::detail {

/// The "net" extension without sockets: its clients are the test's. A connection keeps its own events, and the
/// mailbox only gets a notification for each, so that a pause or a hand-over has nothing to take back.
class TestClients final : public host::Extension {
 public:
  TestClients(host::Extensions& extensions, host::Router& router, host::ManualDriver& driver)
      : router_(router), driver_(driver), number_(extensions.add(*this)) {}

  ConnectionId open(host::ServiceId owner);
  void receive(ConnectionId id, std::string_view frame, bool text);
  void hang_up(ConnectionId id);

  TestServers servers;

  struct Connection {
    host::ServiceId owner = 0;
    host::ServiceId acceptor = 0;
    bool paused = false;
    struct Event {
      std::uint64_t type;
      molt_address from;
      std::string payload;
    };
    std::deque<Event> events;
    std::vector<std::string> written;
    std::optional<std::string> closed;
    /// Only with manual framing.
    std::unique_ptr<ManualStream> stream;
    /// Of an outgoing one.
    const TestServers::Server* server = nullptr;
    /// Of a UDP listener's peer, which has no events but its datagrams.
    std::uint64_t udp_listener = 0;
  };
  [[nodiscard]] const Connection& at(ConnectionId id) const { return connections_.at(format_as(id)); }

  [[nodiscard]] std::string_view name() const override { return MOLT_NET_NAME; }
  [[nodiscard]] const void* table(std::uint32_t revision) const override;
  void deliver(host::Service& service, const host::Envelope& event) override;
  void service_ended(host::ServiceId service) override;
  bool keeps_busy(host::ServiceId service) override;

 private:
  struct Listening {
    ConnectionId id{};
    NetOptions options;
    bool is_udp = false;
  };

  static TestClients& of(molt_context* context);
  /// Begins a wait that `start` is to end, or to fail by throwing. That runs outside the service's turn.
  std::uint64_t wait_for(molt_context* context, std::uint64_t tag, std::function<void(const host::Caller&)> start);
  std::uint64_t connect(molt_context* context, std::string address, std::string options, std::uint64_t tag);
  std::uint64_t read(molt_context* context, std::uint64_t id, std::uint64_t size, host::Nanos timeout,
                     std::uint64_t tag);
  std::uint64_t fetch(molt_context* context, std::string request, std::uint64_t tag);
  std::uint64_t add(host::ServiceId owner, const NetOptions& options);
  void serve_reads(std::uint64_t id);
  void close(std::uint64_t id, std::string_view reason);
  template <class M>
  void queue(std::uint64_t id, const M& message);
  void notify(std::uint64_t id, std::size_t times);
  /// Has service_ended() called for it.
  void watch_owner(host::ServiceId owner);
  /// Null unless it is this service's.
  Connection* own(molt_context* context, std::uint64_t id);
  molt_status listen(host::Service& service, std::string_view address, std::string_view options, const molt_sink& out);
  void close_by(host::Service& service, std::uint64_t id, std::string_view reason);
  std::size_t write(host::Service& service, std::span<const std::uint64_t> ids, std::string_view data,
                    std::string_view peer);
  molt_status set_paused(molt_context* context, std::uint64_t id, bool paused);
  molt_status hand_over(molt_context* context, std::uint64_t id, const molt_target& to);
  [[nodiscard]] NetOpened opened(std::uint64_t id) const;

  host::Router& router_;
  host::ManualDriver& driver_;
  const std::uint8_t number_;
  std::uint64_t last_id_ = 0;
  std::map<std::uint64_t, Connection> connections_;
  /// Each service's latest.
  std::map<host::ServiceId, Listening> listeners_;
};

}  // namespace molt::detail
