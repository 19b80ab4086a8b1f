// A player: gold and items, which leave only in posts.
#include "messages.hpp"

namespace market {

struct Welcome {
  std::int64_t gold = 100;
  std::vector<std::string> items{"sword"};
};
MOLT_STRUCT(Welcome, gold, items)

struct Account {
  bool has_joined = false;
  Belongings has;
  std::uint64_t listings = 0;
};
MOLT_STRUCT(Account, has_joined, has, listings)

struct Player : molt::Service {
  Welcome config;
  Account state;

  void on(Join /*message*/) {
    if (std::exchange(state.has_joined, true)) return;
    state.has.gold += config.gold;
    for (const std::string& item : config.items) ++state.has.items[item];
  }

  void on(Pay pay) {
    spend(pay.gold);
    post(molt::entity("player", pay.to), Credit{pay.gold});  // stored with the line above, or not at all
  }
  void on(Credit credit) { state.has.gold += credit.gold; }
  [[nodiscard]] Belongings on(Inventory /*message*/) const { return state.has; }

  std::string on(Sell sell) {
    const auto owned = state.has.items.find(sell.item);
    if (owned == state.has.items.end()) throw molt::Error("not_owned", "you have no such item");
    if (sell.price < 1 || sell.lasts.count() < 1 || sell.lasts > std::chrono::days(30))
      throw molt::Error("bad_listing", "a listing has a price of at least 1, and lasts up to 30 days");
    if (--owned->second == 0) state.has.items.erase(owned);
    std::string listing = fmt::format("{}-{}", key(), ++state.listings);
    post(molt::entity("listing", listing), Open{key(), sell.item, sell.price, wall_now() + sell.lasts});
    return listing;
  }

  void on(Bid bid) {
    spend(bid.gold);
    post(molt::entity("listing", bid.listing), Offer{key(), bid.gold});
  }
  void on(Deliver deliver) { ++state.has.items[deliver.item]; }

 private:
  void spend(std::int64_t gold) {
    if (gold < 1) throw molt::Error("bad_amount", "it takes at least 1 gold");
    if (gold > state.has.gold) throw molt::Error("too_poor", fmt::format("you have {} gold", state.has.gold));
    state.has.gold -= gold;
  }
};

MOLT_MODULE(market_player, Player, Join, Pay, Credit, Inventory, Sell, Bid, Deliver)

}  // namespace market
