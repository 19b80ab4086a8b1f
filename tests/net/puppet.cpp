// Does with sockets what a test tells it to, by message or by frame, and notes each event. It is also a gate's watchdog
// and agent.
#include <molt/net_protocol.hpp>
#include <molt/services/gate.hpp>
#include <thread>

using molt::ConnectionId;
using std::chrono::milliseconds;

struct PuppetConfig {
  /// Answers each frame with its own count of them, a colon and the frame, and notes none.
  bool counts = false;
  /// Gives each of a gate's clients an agent that counts, and has every fourth relayed.
  bool launches = false;
  /// Takes frames as Shouts.
  bool shouts = false;
};
MOLT_STRUCT(PuppetConfig, counts, launches, shouts)

/// With the two functions of a class that protoc generates, and nothing of molt's.
struct Shout {
  std::string text;

  bool ParseFromArray(const char* bytes, int size) { return !text.assign(bytes, size).empty(); }
  [[nodiscard]] std::string SerializeAsString() const { return text; }
};
struct Shouted : Shout {};

struct ProtobufFormat : molt::PackedFormat {
  template <class M>
  static bool decode(std::string_view body, M& message) {
    return message.ParseFromArray(body.data(), static_cast<int>(body.size()));
  }
  template <class M>
  static std::string encode(std::uint32_t id, const M& message) {
    return std::string{static_cast<char>(id), static_cast<char>(id >> 8U)} + message.SerializeAsString();
  }
};
using Shouting = molt::Protocol<ProtobufFormat, molt::FromClient<0x102, Shout>, molt::ToClient<0x304, Shouted>>;

/// `what` is a verb and its argument. A frame that begins with '!' is one too.
struct Do {
  std::string what;
  std::vector<ConnectionId> to;
  using Reply = std::string;
};
MOLT_MESSAGE(Do, what, to)

/// What the next build's resume() is to do, and whether it then throws.
struct OnResume {
  std::vector<Do> orders;
  bool throws = false;
};
MOLT_MESSAGE(OnResume, orders, throws)

struct PuppetState {
  std::vector<std::string> events;
  ConnectionId last{};
  std::uint64_t count = 0;
  OnResume on_resume;
};
MOLT_STRUCT(PuppetState, events, last, count, on_resume)

struct Open {
  std::string address;
  molt::NetOptions net;
  using Reply = molt::Listener;
};
MOLT_MESSAGE(Open, address, net)

struct Connect {
  std::string address;
  molt::NetOptions net;
  milliseconds timeout{60'000};
  using Reply = ConnectionId;
};
MOLT_MESSAGE(Connect, address, net, timeout)

struct Fetch {
  molt::HttpRequest request;
  std::string body;
  milliseconds timeout{60'000};
  using Reply = std::string;
};
MOLT_MESSAGE(Fetch, request, body, timeout)

struct Puppet : molt::NetService {
  PuppetConfig config;
  PuppetState state;
  struct {
    std::atomic<bool> released{false};
    bool is_old = false;
  } transient;

  void on(OnResume plan) { state.on_resume = std::move(plan); }
  void suspend() { transient.is_old = true; }
  void resume() {
    const OnResume plan = std::exchange(state.on_resume, {});
    if (transient.is_old) return;
    for (const Do& order : plan.orders) fork(on(order));
    if (plan.throws) throw std::runtime_error("on purpose");
  }

  molt::Listener on(const Open& open) { return listen(open.address, open.net); }

  molt::Task<ConnectionId> on(const Connect& to) {
    co_return state.last = co_await connect(to.address, to.net, to.timeout);
  }

  molt::Task<std::string> on(Fetch asked) {
    asked.request.body = asked.body;
    molt::HttpResponse response = co_await fetch(asked.request, asked.timeout);
    for (const std::string& cookie : response.cookies) state.events.push_back("cookie " + cookie);
    co_return fmt::format("{} [{}] {}", response.status, response.headers["x-test"], std::string(response.body));
  }

  molt::Task<std::string> on(Do order) {
    if (order.to.empty()) order.to = {state.last};
    const ConnectionId id = order.to.front();
    const std::string verb = order.what.substr(0, order.what.find(' '));
    const std::string rest = order.what.substr(std::min(order.what.size(), verb.size() + 1));
    if (verb == "write") co_return std::to_string(broadcast(order.to, rest));
    if (verb == "text") co_return std::to_string(broadcast_text(order.to, rest == "invalid" ? "\xff" : rest));
    if (verb == "fill") co_return std::to_string(broadcast(order.to, std::string(std::stoul(rest), 'x')));
    if (verb == "pause") co_return std::to_string(pause(id));
    if (verb == "unpause") co_return std::to_string(unpause(id));
    if (verb == "read") co_return co_await read(id, std::stoul(rest));
    if (verb == "line") co_return co_await read_line(id, milliseconds(rest.empty() ? 60'000 : std::stoi(rest)));
    if (verb == "hand") {
      const molt::Result<> outcome = hand_over(id, rest);
      co_return outcome ? "ok" : std::string(outcome.error().code());
    }
    if (verb == "late") {
      co_await sleep(milliseconds(50));
      write(id, std::string(std::stoul(rest), 'x'));
    }
    if (verb == "sleep") co_await sleep(milliseconds(std::stoi(rest)));
    if (verb == "listen") listen(rest, {.framing = molt::Framing::lines});
    if (verb == "connect") co_await connect(rest);
    if (verb == "close") close(id, rest);
    // Not for ever, or a test that fails would never end.
    for (int left = verb == "block" ? 70'000 : 0; left > 0 && !transient.released.exchange(false); --left)
      std::this_thread::sleep_for(milliseconds(1));
    co_return "";
  }

  void signal(int /*number*/) { transient.released = true; }

  void on(const molt::NetOpened& opened) {
    state.last = opened.connection;
    state.events.push_back("opened" + opened.path + opened.subprotocol);
  }

  molt::Task<> on(const molt::NetFrame& frame) {
    const std::string& data = frame.data;
    if (config.shouts) {
      co_await Shouting::dispatch(*this, frame);
    } else if (data.starts_with('!')) {
      co_await on(Do{data.substr(1), {frame.connection}});
    } else if (!config.counts) {
      state.events.push_back(data);
    } else if (const std::string answer = fmt::format("{}:{}", state.count++, data); sender()) {
      send(sender(), molt::GateWrite{frame.connection, answer}).value();
    } else {
      write(frame.connection, answer);
    }
  }

  void on(ConnectionId client, const Shout& shout) { write(client, Shouting::encode(Shouted{{shout.text + "!"}})); }

  void on(const molt::NetClosed& closed) { state.events.push_back("closed " + closed.reason); }
  void on(const molt::NetReleased& released) { state.events.push_back("released " + released.reason); }
  void on(const molt::GateClosed& closed) { state.events.push_back("left " + closed.reason); }

  molt::Task<> on(const molt::GateOpened& opened) {
    state.last = opened.connection;
    if (!config.launches) {
      state.events.emplace_back("came");
      co_return;
    }
    const bool relay = state.count++ % 4 == 0;
    const molt::Address agent = co_await launch("puppet", PuppetConfig{.counts = true});
    co_await call(sender(), molt::GateForward{opened.connection, agent, relay});
  }
};
MOLT_MODULE(puppet, Puppet, Open, Connect, Fetch, Do, OnResume, molt::NetOpened, molt::NetFrame, molt::NetClosed,
            molt::NetReleased, molt::GateOpened, molt::GateClosed)
