#include "typed.hpp"

struct Typed : molt::Service {
  typed::Sum state;

  static typed::Mixed on(const typed::Mixed& mixed) { return mixed; }

  std::int64_t on(typed::Add add) {
    if (add.amount < 0) throw molt::Error("negative", "only more can be added");
    return state.sum += add.amount;
  }

  molt::Task<std::int64_t> on(typed::Relay relay) { co_return co_await call(relay.target, typed::Add{2}); }
};
MOLT_MODULE(typed, Typed, typed::Mixed, typed::Add, typed::Relay)
