// Pays the service "bank". The build `grown` also sends it a steady stream of bonuses, if its config says so.
#include "payments.hpp"

struct ArcadeConfig {
  bool generous = false;
};
MOLT_STRUCT(ArcadeConfig, generous)

struct Takings {
  std::uint64_t bonuses_sent = 0;
  bool ticking = false;
};
MOLT_STRUCT(Takings, bonuses_sent, ticking)

struct Play {
  using Reply = int;
};
MOLT_MESSAGE(Play)

struct Tick {};
MOLT_MESSAGE(Tick)

struct Arcade : molt::Service {
  ArcadeConfig config;
  Takings state;

  void resume() {
    if (config.generous && !std::exchange(state.ticking, true)) every(std::chrono::milliseconds(1), Tick{});
    on(Tick{});
  }

  std::string on(Build /*message*/) { return BUILD; }
  molt::Task<int> on(Play /*message*/) { co_return co_await call("bank", Pay{50}); }
  void on(Tick /*message*/) {
#ifdef IS_grown
    for (int i = 0; config.generous && i < 50; ++i) state.bonuses_sent += send("bank", Bonus{}) ? 1 : 0;
#endif
  }
};
MOLT_MODULE(arcade, Arcade, Build, Play, Tick)
