// Entities on the real core and the test kit's clock, with every choice drawn from a seed. They pay each other and set
// alarms while the store delays, fails and forgets requests, instances are stopped, killed and upgraded, and the node
// crashes: at a commit, or after any number of single steps, and so between any two steps of a commit or a post.
#include <random>

#include "entities/rig.hpp"
#include "seeds.hpp"

BOOST_AUTO_TEST_SUITE(entity_simulation_test)
using namespace molt;
using namespace molt::test;
using namespace vault;

namespace {

struct Reach {
  std::uint64_t transfers = 0;
  std::uint64_t crashes = 0;
  std::uint64_t crashes_with_posts = 0;
  std::uint64_t doubtful_batches = 0;
  std::uint64_t alarms = 0;
  std::uint64_t upgrades = 0;
};

class EntitySimulation {
 public:
  EntitySimulation(std::uint64_t seed, Reach& reach)
      : random_(seed),
        reach_(reach),
        is_lazy_(seed % 4 == 0),
        node_({.idle = 300ms, .save = is_lazy_ ? 200ms : 0ms}, seed) {
    node_.entities.faults = [this](const store::Batch* batch) { return fate_of(batch); };
    node_.witness.handlers[detail::type_of<Seen>()] = [this](std::string_view seen) {
      witness(detail::decode<Seen>(seen));
      return Value().encoded();
    };
  }

  /// The promise that was broken, or nothing.
  std::string run() {
    for (int step = 0; step < 150; ++step) act();
    is_calm_ = true;
    node_.entities.crash_at = 0;
    node_.pass(2min);
    audit();
    return broken_;
  }

 private:
  static constexpr int players = 4;

  std::uint64_t below(std::uint64_t end) { return random_() % end; }
  std::string any_key() { return std::to_string(below(players)); }
  std::chrono::milliseconds any_time() { return std::chrono::milliseconds(below(500)); }
  void require(bool holds, const char* promise) {
    if (!holds && broken_.empty()) broken_ = promise;
  }

  Vaults::Fate fate_of(const store::Batch* batch) {
    using Answer = Vaults::Fate::Answer;
    if (is_calm_) return {};
    if (below(12) != 0) return {.delay = below(2) != 0 ? 0 : host::nanos(any_time() / 50)};
    const Vaults::Fate fate{below(4) == 0 ? host::nanos(11s) : 0, below(2) != 0,
                            below(4) == 0 ? Answer::none : Answer::error};
    reach_.doubtful_batches += batch != nullptr && fate.is_applied ? 1 : 0;
    return fate;
  }

  void witness(const Seen& seen) {
    if (is_lazy_) return;
    require(node_.stored(seen.key).changes >= seen.changes, "no effect leaves before its state is stored");
    require(seen.changes > std::exchange(last_seen_[seen.key], seen.changes),
            "a key has one instance, which never goes back");
  }

  void act() {
    const std::string key = any_key();
    const std::string name = "vault/" + key;
    switch (below(20)) {
      case 0: node_.send(name, Pay{any_key(), 7, node_.in(any_time())}); break;
      case 1: node_.send(name, Pay{any_key(), 5, {}, any_time() + 1ms}); break;
      case 2:
      case 3:
        node_.send(name, SetAlarm{below(4) != 0 ? std::optional(node_.in(any_time() / 10)) : std::nullopt});
        break;
      case 4: node_.send(name, Pay{"", 1000}); break;
      case 5: node_.core.launcher.stop(node_.core.router.resolve(name)); break;
      case 6: node_.core.launcher.kill(node_.core.router.resolve(name)); break;
      case 7: node_.pass(below(4) == 0 ? 12s : any_time()); break;
      case 8:
        node_.entities.crash_at = node_.entities.commits + 1 + below(3);
        node_.entities.crash_is_after_write = below(2) != 0;
        break;
      case 9:
        ++reach_.crashes;
        reach_.crashes_with_posts += node_.queue().pending_posts() != 0 ? 1 : 0;
        node_.entities.restart();
        break;
      case 10:
        if (below(8) == 0) change_build();
        break;
      default: {
        const std::string to = any_key();
        calls_.push_back({key, to, node_.begin(key, Pay{to, 1 + static_cast<std::int64_t>(below(9))})});
      }
    }
    for (std::uint64_t steps = below(25); steps > 0 && node_.driver.step();) --steps;
    if (below(3) == 0) node_.pass(any_time() / 20);
  }

  /// It may be refused, since the store may not answer in time.
  void change_build() {
    node_.pass(0s);
    node_.entities.is_upgrading = true;
    if (node_.release(is_grown_ ? "" : "grown", {.timeout = host::nanos(1min)}).empty()) ++reach_.upgrades;
    is_grown_ = node_.loader.ensure_loaded("vault")->schema().state.member("gems") != nullptr;
    node_.entities.is_upgrading = false;
  }

  void audit() {
    require(node_.queue().pending_posts() == 0, "every post is handled");
    // One whose receiver has been killed ten times is set aside.
    node_.retry_posts();
    node_.pass(1min);
    std::map<std::string, Books> all;
    std::int64_t gold = 0;
    for (int player = 0; player < players; ++player) {
      const std::string key = std::to_string(player);
      require(!node_.is_live(key), "an idle entity ends");
      const Books& books = all[key] = node_.books(key);
      gold += books.gold;
      reach_.alarms += books.alarms_rung;
      require(books.mistakes == 0, "posts arrive once, in order, on time and not after their cancel");
      require(!books.awaits_alarm, "a timed post arrives");
    }
    require(gold == 0, "no gold is made or lost");
    for (auto& [from, books] : all) {
      for (const auto& [to, paid] : books.paid) require(all[to].credited[from] == paid, "a post takes effect once");
    }
    for (const Call& call : calls_) {
      require(call.pending->wait_for(0), "every call ends");
      const Result<std::string> reply = call.pending->get();
      if (!reply || is_lazy_) continue;
      ++reach_.transfers;
      require(detail::decode<std::uint64_t>(*reply) <= all[call.from].paid[call.to], "what is acknowledged is stored");
    }
    const std::string prefix = node_.store_key("");
    const auto records = std::ranges::count_if(node_.entities.store.entries,
                                               [&](const auto& entry) { return entry.first.starts_with(prefix); });
    host::entity::Entities& entities = *node_.entities.running();
    require(std::cmp_equal(records, entities.count_stored(*entities.directory().kinds.declared().front())),
            "the counts are true");
  }

  struct Call {
    std::string from;
    std::string to;
    std::unique_ptr<host::HostCalls::Call> pending;
  };

  std::mt19937_64 random_;
  Reach& reach_;
  const bool is_lazy_;
  bool is_calm_ = false;
  bool is_grown_ = false;
  std::string broken_;
  std::map<std::string, std::uint64_t> last_seen_;
  Vaults node_;
  std::vector<Call> calls_;
};

}  // namespace

BOOST_AUTO_TEST_CASE(every_promise_holds_through_crashes_and_a_failing_store) {
  Reach reached;
  const std::uint64_t seeds = try_seeds([&](std::uint64_t seed) { return EntitySimulation(seed, reached).run(); });
  BOOST_TEST_MESSAGE(fmt::format(
      "{} seeds: {} transfers, {} crashes, {} with posts pending, {} batches in doubt, {} alarms, {} upgrades", seeds,
      reached.transfers, reached.crashes, reached.crashes_with_posts, reached.doubtful_batches, reached.alarms,
      reached.upgrades));
  if (seeds < 10) return;
  for (const std::uint64_t count :
       {reached.transfers, reached.crashes_with_posts, reached.doubtful_batches, reached.alarms, reached.upgrades})
    BOOST_TEST(count > 0U, "the seeds reach every kind of outcome");
}

BOOST_AUTO_TEST_SUITE_END()
