// One module in five builds. `grown` adds fields, an enumerator and messages; `renamed` renames a message's field and a
// config key; `migrating` has hooks that can be made to die; `unleavable` has a member that no move would carry.
#include <unistd.h>

#include <csignal>
#include <thread>

#include "payments.hpp"

struct BankConfig {
#ifdef IS_renamed
  int charge = 0;
#else
  int fee = 0;
#endif
};
#ifdef IS_renamed
MOLT_STRUCT(BankConfig, charge)
#else
MOLT_STRUCT(BankConfig, fee)
#endif

#ifdef IS_grown
enum class Tier : std::uint8_t { bronze, silver, platinum };
MOLT_ENUM(Tier, bronze, silver, platinum)

struct Entry {
  int amount = 0;
  std::string note = "none";
};
MOLT_STRUCT(Entry, amount, note)

struct Owner {
  std::string name;
  std::string motto;
};
MOLT_STRUCT(Owner, name, motto)
#else
enum class Tier : std::uint8_t { bronze, silver };
MOLT_ENUM(Tier, bronze, silver)

struct Entry {
  int amount = 0;
};
MOLT_STRUCT(Entry, amount)

struct Owner {
  std::string name;
#ifndef IS_renamed
  molt::Unknown rest;
#endif
};
#ifdef IS_renamed
MOLT_STRUCT(Owner, name)
#else
MOLT_STRUCT(Owner, name, rest)
#endif
#endif

struct Books {
  std::vector<Entry> entries;
  Tier tier = Tier::bronze;
  Owner owner;
  std::uint64_t bonuses = 0;
  /// What is to go wrong, as the last Order had it.
  std::string trap;
};
MOLT_STRUCT(Books, entries, tier, owner, bonuses, trap)

#ifdef IS_migrating
struct State : Books {
  static constexpr int state_version = 2;
  /// The hooks bring the first back, and not the second.
  std::size_t payments = 0;
  int stars = 0;
};
MOLT_STRUCT(State, entries, tier, owner, bonuses, trap, payments, stars)
#else
using State = Books;
#endif

struct Order {
  std::string what;
};
MOLT_MESSAGE(Order, what)

struct Interest {};
MOLT_MESSAGE(Interest)

void spring(const std::string& trap, const std::string& place) {
  if (trap == "crash " + place) raise(SIGSEGV);
  if (trap == "exit " + place) std::exit(0);  // NOLINT(concurrency-mt-unsafe): that is the fault
  if (trap == "throw " + place) throw std::runtime_error("on purpose");
  while (trap == "hang " + place) pause();
}

struct Bank : molt::Service {
  BankConfig config;
  State state;
#ifdef IS_unleavable
  int cache = 0;
#endif

#ifdef IS_migrating
  using Earlier = molt::Versions<Books>;
  static void migrate(Books& from, State& to) {
    spring(from.trap, "up");
    to.payments = from.entries.size();
  }
  static void migrate(State& from, Books& /*to*/) { spring(from.trap, "down"); }
#endif

  void suspend() {
    if (state.trap == "annotate late") on(Order{"annotate"});
  }
  void resume() { spring(state.trap, "resuming " BUILD); }

  std::string on(Build /*message*/) { return BUILD; }
  int on(Pay pay) {
    const auto [amount] = pay;
#ifdef IS_migrating
    ++state.payments;
#endif
    return state.entries.emplace_back(amount).amount;
  }
  void on(const Order& order) {
    state.trap = order.what;
    spring(order.what, "now");
#ifdef IS_migrating
    if (order.what == "shine") ++state.stars;
#endif
#ifdef IS_grown
    if (order.what == "annotate") state.entries.back().note = "for luck";
    if (order.what == "promote") state.tier = Tier::platinum;
    if (order.what == "boast") state.owner.motto = "safe as houses";
    if (order.what == "accrue") every(std::chrono::hours(1), Interest{});
#endif
  }
#ifdef IS_grown
  void on(Bonus /*message*/) {
    if (++state.bonuses % 50 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));  // so that some queue up
  }
  void on(Interest /*message*/) {}
#endif
};

#ifdef IS_grown
MOLT_MODULE(bank, Bank, Build, Pay, Order, Bonus, Interest)
#else
MOLT_MODULE(bank, Bank, Build, Pay, Order)
#endif
