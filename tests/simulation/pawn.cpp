// A service that sends, calls, sets timers and kills at random, in two builds. Each of its handlers ends within
// milliseconds. Its random numbers are part of its state.
#include "pawn.hpp"

namespace pawn {
namespace {

using molt::Address;
using namespace std::chrono_literals;

struct Tick {};
MOLT_MESSAGE(Tick)

struct Note {
  std::uint64_t sequence = 0;
};
MOLT_MESSAGE(Note, sequence)

/// Sleeps a moment, and passes the call on that many times, to anyone: so there are cycles and callbacks.
struct Hop {
  std::uint64_t sequence = 0;
  std::uint64_t token = 0;
  std::uint64_t hops = 0;
  using Reply = Answer;
};
MOLT_MESSAGE(Hop, sequence, token, hops)

struct Alarm {
  std::uint64_t serial = 0;
  std::int64_t due = 0;
};
MOLT_MESSAGE(Alarm, serial, due)

struct Release {
  std::uint64_t serial = 0;
};
MOLT_MESSAGE(Release, serial)

struct Ghost {};
MOLT_MESSAGE(Ghost)

struct Kept {
  molt::Reply<Answer> reply;
  Address caller;
  std::uint64_t token = 0;
};
MOLT_STRUCT(Kept, reply, caller, token)

struct Memory {
  std::uint64_t random = 0;
  std::uint64_t steps = 0;
  std::uint64_t serial = 0;
  Hook broken = Hook::none;
  bool calm = false;
  molt::TimerId ticker{};
  std::map<Address, std::uint64_t> sequences;
  std::map<std::uint64_t, molt::TimerId> timers;
  std::map<std::uint64_t, Kept> kept;
};
MOLT_STRUCT(Memory, random, steps, serial, broken, calm, ticker, sequences, timers, kept)

struct FirstState {
  Memory memory;
};
MOLT_STRUCT(FirstState, memory)

#if BUILD == 2
struct State {
  static constexpr int state_version = 2;
  Memory memory;
};
MOLT_STRUCT(State, memory)
#else
using State = FirstState;
#endif

struct Pawn : molt::Service {
  Config config;
  State state;
  struct {
    std::map<std::uint64_t, Kept> kept;
    bool suspended = false;
  } transient;

#if BUILD == 2
  using Earlier = molt::Versions<FirstState>;
  static void migrate(FirstState& /*from*/, State& to) { throw_if(to.memory.broken == Hook::migrate); }
  static void migrate(State& /*from*/, FirstState& to) { throw_if(to.memory.broken == Hook::migrate); }
#endif

  molt::Task<> start() {
    own().random = config.seed;
    co_await sleep(config.start_takes);
    throw_if(config.start_throws);
    own().ticker = every(milliseconds(2 + below(10)), Tick{});
    tell(Did::start);
  }

  void stop() {
    tell(Did::stop);
    throw_if(config.stop_throws);
  }

  void suspend() {
    transient.suspended = true;
    throw_if(own().broken == Hook::suspend);
  }

  void resume() {
    const bool is_new = !std::exchange(transient.suspended, false);
    tell(is_new ? Did::move : Did::stay);
    for (int i = 0; i < 3; ++i) act();
    if (is_new && own().broken == Hook::resume) haunt();
  }

  void on(Tick /*message*/) { act(); }
  void on(Note note) { received(sender(), note.sequence); }
  void on(Ghost /*message*/) { tell(Did::see_ghost); }
  void on(Break wanted) { own().broken = wanted.hook; }

  molt::Task<Answer> on(Hop hop) {
    received(sender(), hop.sequence);
    if (below(4) != 0) co_await sleep(milliseconds(below(3)));
    if (hop.hops > 0) co_await ask(Hop{.hops = hop.hops - 1});
    throw_if(below(20) == 0);
    co_return Answer{++own().sequences[sender()], hop.token};
  }

  void on(Keep keep, molt::Reply<Answer> reply) {
    received(sender(), keep.sequence);
    const std::uint64_t serial = ++own().serial;
    (keep.in_transient ? transient.kept : own().kept)[serial] = {std::move(reply), sender(), keep.token};
    after(keep.time, Release{serial});
    if (own().calm) on(Release{serial});
  }

  void on(Release release) {
    for (auto* kept : {&own().kept, &transient.kept}) {
      auto entry = kept->extract(release.serial);
      if (entry) entry.mapped().reply.send({++own().sequences[entry.mapped().caller], entry.mapped().token});
    }
  }

  void on(Alarm alarm) {
    own().timers.erase(alarm.serial);
    tell(now().time_since_epoch().count() < alarm.due ? Did::see_mistake : Did::end_timer, alarm.serial);
  }

  void on(Calm calm) {
    own().calm = true;
    cancel(own().ticker);
    for (auto* kept : {&own().kept, &transient.kept}) {
      while (!kept->empty()) on(Release{kept->begin()->first});
    }
    if (calm.exit) exit();
  }

 private:
  static void throw_if(bool condition) {
    if (condition) throw std::runtime_error("on purpose");
  }

  Memory& own() { return state.memory; }

  std::uint64_t below(std::uint64_t limit) {
    own().random = (own().random * 6364136223846793005U) + 1442695040888963407U;
    return (own().random >> 33U) % limit;
  }

  /// Perhaps itself, or nobody.
  Address anyone() { return lookup(std::to_string(below(count))); }

  void tell(Did did, std::uint64_t number = 0, Address peer = {}) {
    send("ledger", Event{self(), ++own().steps, did, number, peer}).value();
  }

  void received(Address from, std::uint64_t sequence) {
    if (sequence != 0) tell(Did::receive, sequence, from);
  }

  void act() {
    if (own().calm) return;
    if (below(600) == 0) return kill_anyone();
    switch (below(8)) {
      case 0: return fork(ask(Hop{.hops = below(5)}));
      case 1: return fork(ask(Hop{.hops = below(2)}, milliseconds(1 + below(3))));
      case 2: return fork(ask(Keep{.in_transient = below(2) == 0, .time = milliseconds(below(5))}));
      case 3:
      case 4: return set_timer();
      case 5: return cancel_timer();
      default: return send_note();
    }
  }

  void send_note() {
    const Address to = anyone();
    const std::uint64_t sequence = ++own().sequences[to];
    if (send(to, Note{sequence})) tell(Did::send, sequence, to);
  }

  template <class Request>
  molt::Task<> ask(Request request, molt::Duration timeout = molt::Duration::forever()) {
    const Address to = anyone();
    request.sequence = ++own().sequences[to];
    request.token = ++own().serial;
    tell(Did::call, request.token);
    const molt::Result<Answer> answer = co_await try_call(to, request, timeout);
    if (answer) received(to, answer->sequence);
    if (answer && answer->token != request.token) tell(Did::see_mistake, request.token);
    tell(!answer && answer.error().code() == "timeout" ? Did::time_out : Did::end_call, request.token);
  }

  void set_timer() {
    const milliseconds delay(below(below(4) == 0 ? 600 : 20));
    const std::uint64_t serial = ++own().serial;
    own().timers[serial] = after(delay, Alarm{serial, (now() + delay).time_since_epoch().count()});
    tell(Did::set_timer, serial);
  }

  void cancel_timer() {
    if (own().timers.empty()) return;
    const auto entry = own().timers.extract(own().timers.begin());
    tell(cancel(entry.mapped()) ? Did::end_timer : Did::see_mistake, entry.key());
  }

  void kill_anyone() {
    const Address victim = anyone();
    tell(Did::kill, 0, victim);
    kill_service(victim);
  }

  /// Does one of everything, and fails.
  void haunt() {
    after(1ms, Ghost{});
    every(1ms, Ghost{});
    cancel(own().ticker);
    for (const auto& [serial, timer] : own().timers) cancel(timer);
    for (auto& [serial, kept] : own().kept) kept.reply.send({0, 0});
    send(anyone(), Ghost{});
    fork([this]() -> molt::Task<> { co_await call(anyone(), Ghost{}); });
    fork([this]() -> molt::Task<> { co_await send_when_ready(anyone(), Ghost{}); });
    fork([this]() -> molt::Task<> { co_await launch("pawn", config, ghost_child); });
    register_name(ghost_name);
    unregister_name(config.name);
    kill_service(anyone());
    exit();
    throw_if(true);
  }
};

}  // namespace

MOLT_MODULE(pawn, Pawn, Tick, Note, Hop, Keep, Release, Alarm, Ghost, Break, Calm)

}  // namespace pawn
