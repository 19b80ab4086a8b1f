// A service that does, and records, whatever the cluster's tests ask. Build 2 has one more field in Greeting.
#include <map>
#include <molt/cluster.hpp>
#include <molt/molt.hpp>
#include <molt/services/channel.hpp>
#include <molt/services/gate.hpp>
#include <thread>

namespace {

using namespace std::chrono_literals;
using molt::Address;
using molt::Reply;
using molt::Task;
using Text = std::string;

struct Config {
  /// Each of these is called from start().
  std::vector<Text> greets;
  Text joins;
  /// Who gets the clients of a gate whose watchdog this is.
  Text agent;
};
MOLT_STRUCT(Config, greets, joins, agent)

struct State {
  std::vector<Text> events;
  /// The last Note of each sender.
  std::map<Address, std::uint64_t> last;
  std::uint64_t notes = 0;
  std::uint64_t disorder = 0;
  std::vector<Reply<Text>> kept;
};
MOLT_STRUCT(State, events, last, notes, disorder, kept)

struct Greeting {
  Text text;
#if ENVOY_BUILD == 2
  Text suffix = "!";
#endif
  using Reply = Text;
};
#if ENVOY_BUILD == 2
MOLT_MESSAGE(Greeting, text, suffix)
#else
MOLT_MESSAGE(Greeting, text)
#endif

/// Replies with `back` bytes.
struct Note {
  std::uint64_t number = 0;
  molt::Bytes padding;
  std::uint32_t back = 0;
  /// The receiver sends the same number back, ahead of its reply.
  bool mirror = false;
  using Reply = molt::Bytes;
};
MOLT_MESSAGE(Note, number, padding, back, mirror)

enum class How : std::uint8_t { send, call, when_ready, mixed };
MOLT_ENUM(How, send, call, when_ready, mixed)

/// Sends Notes without waiting in between. Replies how many ended in each way: "ok", or an error's code.
struct Burst {
  Text to;
  How how = How::call;
  std::uint32_t count = 1;
  std::uint32_t size = 0;
  std::uint32_t back = 0;
  std::chrono::nanoseconds timeout = 50s;
  using Reply = std::map<Text, std::uint32_t>;
};
MOLT_MESSAGE(Burst, to, how, count, size, back, timeout)

/// Is forwarded along `via`. The last replies with its node's name, or else keeps the reply until "release".
struct Pass {
  std::vector<Text> via;
  bool keep = false;
  using Reply = Text;
};
MOLT_MESSAGE(Pass, via, keep)

/// Passes to an address that came inside a message.
struct Visit {
  Address whom;
  using Reply = Text;
};
MOLT_MESSAGE(Visit, whom)

struct Do {
  Text verb;
  Text what;
  using Reply = molt::Value;
};
MOLT_MESSAGE(Do, verb, what)

struct Stand {
  Text name;
};
MOLT_MESSAGE(Stand, name)

struct Envoy : molt::Service {
  Config config;
  State state;
  struct {
    std::atomic<bool> blocked{false};
  } transient;

  Task<> start() {
    if (!config.joins.empty()) molt::Cluster(*this).join(config.joins);
    for (const Text& other : config.greets) state.events.push_back(co_await call(other, Pass{}));
  }

  void signal(int /*number*/) { transient.blocked = false; }

#if ENVOY_BUILD == 2
  Text on(const Greeting& greeting) { return "2 " + greeting.text + greeting.suffix; }
#else
  Text on(const Greeting& greeting) { return "1 " + greeting.text; }
#endif

  molt::Bytes on(const Note& note) {
    ++state.notes;
    if (std::exchange(state.last[sender()], note.number) >= note.number) ++state.disorder;
    if (note.mirror) send(sender(), Note{note.number});
    return Text(note.back, 'r');
  }

  Task<Burst::Reply> on(Burst burst) {
    Burst::Reply outcomes;
    std::vector<std::pair<std::uint64_t, molt::Pending<molt::Bytes>>> calls;
    std::vector<molt::Pending<>> sends;
    for (std::uint32_t i = 0; i < burst.count; ++i) {
      const bool mixed = burst.how == How::mixed;
      const How how = mixed ? static_cast<How>(i % 3) : burst.how;
      const Note note{++state.last[Address()], Text(mixed && i % 100 != 7 ? 0 : burst.size, 'p'), burst.back};
      if (how == How::call) calls.emplace_back(note.number, call(burst.to, note, burst.timeout));
      if (how == How::when_ready) sends.push_back(send_when_ready(burst.to, note, burst.timeout));
      if (how != How::send) continue;
      const molt::Result<> sent = send(burst.to, note);
      ++outcomes[sent ? "ok" : Text(sent.error().code())];
    }
    for (std::size_t i = 0; i < calls.size() + sends.size(); ++i) {
      try {
        if (i < calls.size()) co_await calls[i].second;
        if (i >= calls.size()) co_await sends[i - calls.size()];
        ++outcomes["ok"];
      } catch (const molt::Error& error) {
        ++outcomes[Text(error.code())];
      }
    }
    co_return outcomes;
  }

  void on(Pass pass, Reply<Text> reply) {
    if (!pass.via.empty())
      return forward(std::move(reply), pass.via[0], Pass{{pass.via.begin() + 1, pass.via.end()}, pass.keep});
    pass.keep ? state.kept.push_back(std::move(reply)) : reply.send(setting<Text>("node.name").value_or(""));
  }

  Task<Text> on(Visit visit) { co_return co_await call(visit.whom, Pass{}); }

  Task<molt::Value> on(Do order) {
    const Text& verb = order.verb;
    if (verb == "claim") co_return molt::Value::of(co_await molt::Cluster(*this).claim(order.what));
    if (verb == "holds") co_return molt::Value::of(molt::Cluster(*this).holds(order.what));
    if (verb == "members") co_return molt::Value::of(molt::Cluster(*this).members(order.what));
    if (verb == "mirror") co_return molt::Value::of(co_await overtaken_by_replies(order.what));
    if (verb == "greet") co_return molt::Value::of(co_await call(order.what, Greeting{"hi"}));
    if (verb == "join") molt::Cluster(*this).join(order.what);
    if (verb == "leave") molt::Cluster(*this).leave(order.what);
    if (verb == "watch") watch(order.what);
    if (verb == "unwatch") unwatch(order.what);
    if (verb == "subscribe") co_await call(order.what, molt::channel::Subscribe{"news"});
    if (verb == "release") {
      for (Reply<Text>& reply : std::exchange(state.kept, {})) reply.send(order.what);
    }
    if (verb == "block") {
      transient.blocked = true;
      send(order.what, Note{});
      while (transient.blocked) std::this_thread::sleep_for(1ms);
    }
    co_return molt::Value();
  }

  /// Stands for a name until it wins, and again whenever it loses it.
  Task<> on(Stand stand) {
    try {
      const molt::Claim claim = co_await molt::Cluster(*this).claim(stand.name);
      if (claim.holder == self()) co_return lead(stand.name);
    } catch (const molt::Error& error) {
      log("cannot claim {} now: {}", stand.name, error.what());
    }
    after(100ms, stand);
  }

  void on(const molt::NameLost& lost) {
    step_down(lost.name);
    after(100ms, Stand{lost.name});
  }

  void on(const molt::Exited& exited) {
    state.events.push_back(
        fmt::format("exited {}: {}", exited.name.empty() ? exited.service.text() : exited.name, exited.failure));
  }

  void on(const molt::channel::Published& news) { state.events.push_back(news.value.as<Text>()); }

  Task<> on(molt::GateOpened opened) {
    const Address gate = sender();
    co_await call(gate, molt::GateForward{opened.connection, Address::parse(config.agent).value_or(Address())});
  }
  void on(const molt::GateClosed& /*closed*/) {}
  void on(const molt::NetOpened& /*opened*/) { state.events.emplace_back("opened"); }
  void on(const molt::NetFrame& frame) { send(sender(), molt::GateWrite{frame.connection, "far " + frame.data}); }
  void on(const molt::NetClosed& /*closed*/) { state.events.emplace_back("closed"); }

 private:
  void lead(const Text& name) { state.events.push_back("won " + name); }
  void step_down(const Text& name) { state.events.push_back("lost " + name); }

  /// How many of 200 replies came before the message that was sent ahead of them.
  Task<int> overtaken_by_replies(Text other) {
    int overtaken = 0;
    for (int i = 0; i < 200; ++i) {
      const std::uint64_t before = state.notes;
      co_await call(other, Note{.number = ++state.last[Address()], .mirror = true});
      overtaken += state.notes == before ? 1 : 0;
    }
    co_return overtaken;
  }
};

}  // namespace

MOLT_MODULE(envoy, Envoy, Greeting, Note, Burst, Pass, Visit, Do, Stand, molt::NameLost, molt::Exited,
            molt::channel::Published, molt::GateOpened, molt::GateClosed, molt::NetOpened, molt::NetFrame,
            molt::NetClosed)
