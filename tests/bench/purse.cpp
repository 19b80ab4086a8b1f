// The benchmark's entity. It also runs as the plain service that it is compared with.
#include "purse.hpp"

namespace bench {
namespace {

struct Coins {
  std::int64_t gold = 0;
};
MOLT_STRUCT(Coins, gold)

struct Purse : molt::Service {
  Coins state;

  void on(Earn earn) { state.gold += earn.gold; }
  void on(Transfer transfer) {
    --state.gold;
    post(transfer.to, Earn{1});
  }
  [[nodiscard]] std::int64_t on(Balance /*message*/) const { return state.gold; }
  void on(Plan /*message*/) { post(molt::entity("purse", key()), Earn{1}, wall_now() + std::chrono::days(1)); }
};

}  // namespace

MOLT_MODULE(purse, Purse, Earn, Transfer, Balance, Plan)

}  // namespace bench
