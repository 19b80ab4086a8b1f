// An auction. It holds the item and the best bid in escrow, and a timed post ends it.
#include "messages.hpp"

namespace market {

struct Rules {
  /// A late bid leaves the others this long to answer it.
  std::chrono::milliseconds last_call = std::chrono::seconds(10);
};
MOLT_STRUCT(Rules, last_call)

struct Lot {
  bool is_open = false;
  Open terms;
  std::optional<Offer> best;
  molt::PostId hammer;
};
MOLT_STRUCT(Lot, is_open, terms, best, hammer)

struct Listing : molt::Service {
  Rules config;
  Lot state;

  void on(Open open) {
    if (state.is_open) return post_to(open.seller, Deliver{open.item});  // an erased seller counts from 1 again
    state = {.is_open = true, .terms = std::move(open)};
    end_at(state.terms.ends);
  }

  void on(Offer offer) {
    const bool is_best = state.best ? offer.gold > state.best->gold : offer.gold >= state.terms.price;
    if (!state.is_open || !is_best) return refund(offer);
    if (state.best) refund(*state.best);
    state.best = std::move(offer);
    if (const Time soon = wall_now() + config.last_call; soon > state.terms.ends) end_at(soon);
  }

  void on(End /*message*/) {
    if (!std::exchange(state.is_open, false)) return;
    post_to(state.best ? state.best->bidder : state.terms.seller, Deliver{state.terms.item});
    if (state.best) post_to(state.terms.seller, Credit{state.best->gold});
  }

 private:
  void end_at(Time time) {
    cancel(state.hammer);
    state.hammer = post(molt::entity("listing", key()), End{}, time);
    state.terms.ends = time;
  }

  void refund(const Offer& offer) { post_to(offer.bidder, Credit{offer.gold}); }

  template <class M>
  void post_to(const std::string& player, const M& message) {
    post(molt::entity("player", player), message);
  }
};

MOLT_MODULE(market_listing, Listing, Open, Offer, End)

}  // namespace market
