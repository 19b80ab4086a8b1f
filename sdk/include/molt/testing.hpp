// A test kit: real modules on the real core, on the caller's thread and a manual clock. Link molt::testing.
// It reports by throwing molt::Error, and so works under any test framework or none.
#pragma once

#include <filesystem>
#include <functional>
#include <molt/net.hpp>

#ifndef MOLT_DETAIL_STANDARD_MODULES
#define MOLT_DETAIL_STANDARD_MODULES ""
#endif

namespace molt::detail {

class TestWorld;

/// What a stand-in has been sent, and how it answers.
struct StandInState {
  Address address;
  std::vector<std::pair<std::uint64_t, std::string>> received;
  std::map<std::uint64_t, std::function<std::string(std::string_view)>> handlers;
};

}  // namespace molt::detail

namespace molt::testing {

/// As an [[entity]] of a node's file.
struct Entity {
  std::string module;
  /// Empty for the module's.
  std::string name;
  Duration idle = std::chrono::minutes(5);
  /// None for "always".
  Duration save = std::chrono::seconds(0);
  Value config;
};

/// Whether the store has taken a commit by the time that the node crashes.
enum class Crash : std::uint8_t { before_write, after_write };

struct Options {
  /// Folders of modules, searched in order. That of the standard modules comes last by itself.
  std::vector<std::filesystem::path> modules;
  /// With 0, services run in the order in which they became ready. Any other seed shuffles that, repeatably.
  std::uint64_t seed = 0;
  /// What Service::setting gives, by dotted key. "lua.path", "lua.cpath" and "lua.memory" stand for [lua].
  std::map<std::string, Value> settings;
  /// The modules that run in processes of their own, as with `isolate = true`.
  std::vector<std::string> isolate;
  /// With any of these, the node has a service named "store" that keeps its values in memory.
  std::vector<Entity> entities;
};

/// Takes the place of a service. It records what it is sent, and answers calls as it has been told to.
class StandIn {
 public:
  [[nodiscard]] Address address() const { return state_->address; }

  /// `handler` takes an M and returns its reply, or throws molt::Error. Without one, a call fails as unhandled.
  template <class M, class Handler>
  StandIn& on(Handler handler) {
    state_->handlers[detail::type_of<M>()] = [handler](std::string_view payload) mutable {
      if constexpr (std::is_void_v<ReplyOf<M>>) {
        handler(detail::decode<M>(payload));
        return Value().encoded();
      } else {
        return detail::encode<ReplyOf<M>>(handler(detail::decode<M>(payload)));
      }
    };
    return *this;
  }

  /// Every M that it has been sent or called with, in order.
  template <class M>
  [[nodiscard]] std::vector<M> received() const {
    std::vector<M> messages;
    for (const auto& [type, payload] : state_->received) {
      if (type == detail::type_of<M>()) messages.push_back(detail::decode<M>(payload));
    }
    return messages;
  }

 private:
  friend class Node;

  std::shared_ptr<detail::StandInState> state_ = std::make_shared<detail::StandInState>();
};

/// Takes the place of the other end of a connection, frame by frame; or with Framing::manual, as a stream of bytes. It
/// must not outlive its node.
class Client {
 public:
  [[nodiscard]] ConnectionId id() const { return id_; }

  /// Like Node::send, these three only queue.
  void write(std::string_view frame);
  void write_text(std::string_view frame);
  void close();

  /// Every frame that services have written to it, in order.
  [[nodiscard]] const std::vector<std::string>& frames() const;
  /// The reason, once either side has closed it.
  [[nodiscard]] const std::optional<std::string>& closed() const;

 private:
  friend class Node;
  Client(detail::TestWorld& world, ConnectionId id) : world_(&world), id_(id) {}

  detail::TestWorld* world_;
  ConnectionId id_;
};

/// Nothing runs, and no time passes, but inside these functions. Those that wait for an outcome let as much time pass
/// as it takes.
class Node {
 public:
  explicit Node(const Options& options = {}) : Node(options, MOLT_DETAIL_STANDARD_MODULES) {}
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  Address launch(std::string_view module, std::string_view name = {}) { return launch_encoded(module, {}, name); }
  template <detail::Named Config>
  Address launch(std::string_view module, const Config& config, std::string_view name = {}) {
    return launch_encoded(module, detail::encode(config), name);
  }
  StandIn stand_in(std::string_view name = {});
  /// A connection of this service, as if its latest listener had accepted one; for UDP, a peer of that listener. No
  /// real socket is opened in the kit.
  Client connect(Target owner);
  /// Takes the place of the server that services connect() to at this address. `on_frame` gets what they write.
  void serve(std::string_view address, std::function<void(Client, std::string_view)> on_frame,
             std::function<void(Client)> on_open = {});
  /// Answers every fetch(). A molt::Error that it throws is the fetch's.
  void serve_http(std::function<HttpResponse(const HttpRequest&)> respond);
  /// Ends a service in order.
  void stop(Target service);
  void kill(Target service);
  [[nodiscard]] bool is_running(Target service);

  /// Only queues the message, so that several can be under way when the node next runs.
  template <class M>
  void send(Target to, const M& message, Address from = {}) {
    send_encoded(to, detail::type_of<M>(), detail::encode(message), from);
  }
  template <class M>
  ReplyOf<M> call(Target to, const M& message, Duration timeout = Duration::usual()) {
    const std::string reply = call_encoded(to, detail::type_of<M>(), detail::encode(message), timeout);
    if constexpr (!std::is_void_v<ReplyOf<M>>) return detail::decode<ReplyOf<M>>(reply);
  }

  /// Runs until no service has anything to do.
  void run();
  /// Lets time pass, running whatever falls due on the way.
  void advance(Duration duration);
  /// It starts at 2030-01-01 00:00 UTC.
  void set_wall_clock(std::chrono::system_clock::time_point time);
  [[nodiscard]] std::chrono::steady_clock::time_point now() const;

  /// A service's state, read into any struct that has some of its fields.
  template <class State>
  State state(Target service) {
    return detail::decode<State>(state_encoded(service));
  }

  /// Moves the running services of a module to the build in this file, as `molt ctl upgrade` does.
  void upgrade(const std::filesystem::path& file, const std::vector<std::string>& drop = {});

  /// Crashes the node, and starts it again. Its store, its builds, its clock and its stand-ins stay. Every other
  /// service is gone, and calls to them fail with `service_exited`.
  void restart();
  /// Has that happen at a commit that is yet to come: with 1, at the next. 0 calls it off.
  void crash_at_commit(std::uint64_t count, Crash when);
  /// How many commits the store has been sent. Several entities may share one.
  [[nodiscard]] std::uint64_t commits() const;

  /// All that has been logged, failed handlers included.
  [[nodiscard]] std::vector<LogRecord> log() const { return logger_.received<LogRecord>(); }

 private:
  Node(const Options& options, const char* standard_modules);

  Address launch_encoded(std::string_view module, std::string config, std::string_view name);
  void send_encoded(Target to, std::uint64_t type, std::string_view payload, Address from);
  std::string call_encoded(Target to, std::uint64_t type, std::string_view payload, Duration timeout);
  std::string state_encoded(Target service);

  std::unique_ptr<detail::TestWorld> world_;
  StandIn logger_;
};

}  // namespace molt::testing
