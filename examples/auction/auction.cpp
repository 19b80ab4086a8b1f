// An auction that closes when nobody has bid for a while. It shows config, timers, kept replies and a migration.
#include <molt/molt.hpp>

struct Rules {
  std::chrono::milliseconds silence{30'000};
};
MOLT_STRUCT(Rules, silence)

struct Bid {
  std::string bidder;
  std::int64_t cents = 0;
};
MOLT_MESSAGE(Bid, bidder, cents)

/// Answered when the auction closes.
struct AwaitWinner {
  using Reply = Bid;
};
MOLT_MESSAGE(AwaitWinner)

struct Close {};
MOLT_MESSAGE(Close)

struct LotV1 {
  std::string leader;
  std::int64_t cents = 0;
  molt::TimerId hammer{};
  std::vector<molt::Reply<Bid>> audience;
};
MOLT_STRUCT(LotV1, leader, cents, hammer, audience)

struct Lot {
  static constexpr int state_version = 2;
  Bid best;
  molt::TimerId hammer{};
  std::vector<molt::Reply<Bid>> audience;
};
MOLT_STRUCT(Lot, best, hammer, audience)

struct Auction : molt::Service {
  Rules config;
  Lot state;

  using Earlier = molt::Versions<LotV1>;
  static void migrate(LotV1& from, Lot& to) { to.best = {from.leader, from.cents}; }
  static void migrate(Lot& from, LotV1& to) {
    to.leader = from.best.bidder;
    to.cents = from.best.cents;
  }

  void on(Bid bid) {
    if (bid.cents <= state.best.cents) throw molt::Error("too_low", fmt::format("beat {}", state.best.cents));
    state.best = std::move(bid);
    cancel(state.hammer);
    state.hammer = after(config.silence, Close{});
  }

  void on(AwaitWinner /*message*/, molt::Reply<Bid> reply) { state.audience.push_back(std::move(reply)); }

  void on(Close /*message*/) {
    log("sold to {} for {}", state.best.bidder, state.best.cents);
    for (molt::Reply<Bid>& reply : state.audience) reply.send(state.best);
    exit();
  }
};
MOLT_MODULE(auction, Auction, Bid, AwaitWinner, Close)
