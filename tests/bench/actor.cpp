// Every role but the driver's.
#include <thread>

#include "messages.hpp"
#include "peers/common.h"

namespace bench {
namespace {

struct ActorState {
  molt::Address next;
  molt::Address driver;
  Tally tally;
  std::vector<Unit> units;
};
MOLT_STRUCT(ActorState, next, driver, tally, units)

struct Actor : molt::Service {
  ActorState state;

  void on(Link link) { state = {link.next, sender(), {}, std::vector<Unit>(link.units, {70'000, 1.5F, 2.5F, 100})}; }
  Tally on(Count /*message*/) { return state.tally; }

  void on(Hop& token) { pass_on(token); }
  void on(Scene& token) { pass_on(token); }
  void on(Blob& token) { pass_on(token); }

  void on(Produce /*message*/) {
    if (state.tally.count++ == BATCHES) return static_cast<void>(send(state.driver, Done{}));
    for (std::uint64_t i = 1; i <= BATCH; ++i) send(state.next, Item{i});
  }
  void on(Item item) {
    count(item.value);
    if (item.value == BATCH) send(sender(), Produce{});
  }

  molt::Task<> on(MakeCalls calls) {
    const molt::Target server = calls.name.empty() ? molt::Target(state.next) : calls.name;
    try {
      for (std::uint64_t i = 1; i <= calls.count; ++i) check(co_await call(server, Ask{i}) == i + 1, "reply");
    } catch (const molt::Error& /*its server has ended*/) {
      check(calls.count == UINT64_MAX, "only an endless load is cut short");
    }
    send(state.driver, Done{});
  }
  std::uint64_t on(Ask ask) {
    count(ask.value);
    return ask.value + 1;
  }

  void on(Work /*message*/) {
    count(0);
    for (const double until = clock_s(CLOCK_THREAD_CPUTIME_ID) + 100e-6; clock_s(CLOCK_THREAD_CPUTIME_ID) < until;)
      continue;
  }
  void on(Block /*message*/) {
    send(state.next, Stamp{now()});
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  void on(Doze again) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    send(self(), again);
  }
  void on(Stamp stamp) { state.tally.sum = static_cast<std::uint64_t>((now() - stamp.sent).count()); }

 private:
  void count(std::uint64_t value) {
    ++state.tally.count;
    state.tally.sum += value;
  }

  template <class Token>
  void pass_on(Token& token) {
    count(token.value);
    --token.value > 0 ? send(state.next, token) : send(state.driver, Done{});
  }
};

}  // namespace

MOLT_MODULE(actor, Actor, Hop, Item, Ask, Produce, MakeCalls, Scene, Blob, Link, Count, Work, Block, Doze, Stamp)

}  // namespace bench
