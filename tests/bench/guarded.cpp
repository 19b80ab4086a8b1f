// The service that the benchmark isolates.
#include <unistd.h>

#include "messages.hpp"

namespace bench {
namespace {

struct GuardedState {
  Tally tally;
  molt::Bytes ballast;
};
MOLT_STRUCT(GuardedState, tally, ballast)

struct Guarded : molt::Service {
  GuardedState state;

  std::uint64_t on(Ask ask) {
    state.tally = {state.tally.count + 1, state.tally.sum + ask.value};
    return ask.value + 1;
  }
  [[nodiscard]] Tally on(Count /*message*/) const { return state.tally; }
  std::int32_t on(Weigh weigh) {
    state.ballast = std::string(weigh.bytes, 'x');
    return getpid();
  }
  void on(Abort /*message*/) { std::abort(); }
};

}  // namespace

MOLT_MODULE(guarded, Guarded, Ask, Count, Weigh, Abort)

}  // namespace bench
