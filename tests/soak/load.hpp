// The market's traders and the journals' writers, who ask any node through any fault, and the audit of their work.
#pragma once

#include <random>

#include "site.hpp"

namespace molt::test::soak {

class Load {
 public:
  Load(Site& site, unsigned seed) : site_(site), seeds_(seed) {
    for (unsigned player = 0; player < players; ++player) ask(fmt::format("call player/{} Join", player));
  }
  Load(const Load&) = delete;
  Load& operator=(const Load&) = delete;
  ~Load() { is_running_ = false; }

  void start() {
    is_running_ = true;
    for (unsigned number = 0; number < threads; ++number) {
      running_.push_back(std::async(std::launch::async, &Load::trade, this, seeds_()));
      running_.push_back(std::async(std::launch::async, &Load::write, this, seeds_(), number));
    }
  }

  /// Throws if a promise was broken meanwhile.
  void stop() {
    is_running_ = false;
    for (auto& thread : std::exchange(running_, {})) {
      for (const auto& [what, count] : thread.get()) counts[what] += count;
    }
  }

  /// With no fault and no load, every post is handled, and then the books must balance.
  void audit() {
    Json totals;
    const Json expected{{"gold", players * gold_each}, {"swords", players * swords_each}};
    // A call that has timed out may yet be handled, and put something in escrow.
    const std::string failure =
        thrown_by([&] { eventually([&] { return is_quiet() && (totals = add_up()) == expected && is_quiet(); }); });
    BOOST_TEST_REQUIRE(failure == "(nothing thrown)", totals << " and not " << expected << ", with " << ask("posts")
                                                             << " and " << ask("posts --failed") << ": " << failure);
    BOOST_TEST_REQUIRE(ask("posts")["failed"] == 0, ask("posts --failed"));
    for (unsigned number = 0; number < journals; ++number) {
      const std::uint64_t last = ask(fmt::format("call journal/{} Read", number))["last"];
      BOOST_TEST_REQUIRE(last >= acknowledged_.at(number));
      Json copy;
      eventually([&] { return (copy = ask(fmt::format("call journal/copy-{} Read", number)))["last"] >= last; });
      BOOST_TEST_REQUIRE(copy["out_of_order"] == 0);
    }
    ++counts["audits"];
  }

  Counts counts;

 private:
  static constexpr unsigned players = 48;
  static constexpr unsigned journals = 24;
  static constexpr unsigned threads = 4;
  /// Between a thread's calls. It leaves the cores room, so that the faults are the seed's and not the machine's.
  static constexpr auto pause = sanitized ? 100ms : 10ms;

  /// Until it is answered.
  Json ask(const std::string& command) {
    Json outcome;
    const std::string failure =
        thrown_by([&] { eventually([&] { return (outcome = site_.a.node.respond(command))["ok"] == true; }); });
    BOOST_TEST_REQUIRE(outcome["ok"] == true, command << ": " << outcome << ": " << failure);
    return outcome["result"];
  }

  bool is_quiet() { return ask("posts")["pending"] == 0; }

  Json add_up() {
    unsigned gold = 0;
    unsigned swords = 0;
    for (unsigned player = 0; player < players; ++player) {
      const Json has = ask(fmt::format("call player/{} Inventory", player));
      gold += has["gold"].get<unsigned>();
      swords += has["items"].value("sword", 0U);
    }
    return {{"gold", gold}, {"swords", swords}};
  }

  /// The result, or nothing if the call has failed in a way that a fault or the market's rules explain.
  std::optional<Json> attempt(std::mt19937& random, const std::string& call, Counts& own) {
    std::this_thread::sleep_for(pause);
    Json outcome;
    try {
      outcome = site_.member(random()).node.respond("call " + call + " --timeout 1s");
    } catch (const std::exception&) {
      return std::nullopt;  // that node is down
    }
    if (outcome["ok"] == true) outcome = Json(outcome["result"]);
    if (!outcome.contains("code")) return outcome;
    const std::string code = outcome["code"];
    static const std::set<std::string> explained{"too_poor",   "not_owned",      "timeout", "unreachable",
                                                 "no_service", "service_exited", "crashed", "store_failed"};
    if (!explained.contains(code)) throw std::runtime_error(call + ": " + outcome.dump());
    ++own["calls that ended in " + code];
    return std::nullopt;
  }

  Counts trade(unsigned seed) {
    Counts own;
    for (std::mt19937 random(seed); is_running_;) {
      const Json trade{{"player", std::to_string(random() % players)},
                       {"other", std::to_string(random() % players)},
                       {"gold", 1 + (random() % 50)},
                       {"choice", random() % 12}};
      if (const auto done = attempt(random, "trader Trade " + trade.dump(), own)) ++own[done->at("kind")];
    }
    return own;
  }

  /// Each thread has its own journals.
  Counts write(unsigned seed, unsigned thread) {
    Counts own;
    for (std::mt19937 random(seed); is_running_;) {
      const unsigned journal = (random() % (journals / threads) * threads) + thread;
      const std::uint64_t number = acknowledged_.at(journal) + 1;
      const auto last = attempt(random, fmt::format(R"(journal/{} Append {{"number": {}}})", journal, number), own);
      if (!last) continue;
      if (*last != number)
        throw std::runtime_error(fmt::format("journal {} is at {} after entry {}", journal, last->dump(), number));
      acknowledged_.at(journal) = number;
      ++own["acknowledged writes"];
    }
    return own;
  }

  Site& site_;
  std::mt19937 seeds_;
  std::array<std::uint64_t, journals> acknowledged_{};
  std::atomic<bool> is_running_ = false;
  std::vector<std::future<Counts>> running_;
};

}  // namespace molt::test::soak
