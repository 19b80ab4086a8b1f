// Three nodes and a gateway, each a real core on a clock of its own, share one store. Their entities pay each other
// while nodes are drained, restarted, killed, frozen, and cut off from the store or from each other, and the store
// delays, fails and forgets requests. Every third seed has only drains and restarts, and then no call may fail.
#include <list>
#include <random>

#include "entities/rig.hpp"
#include "network.hpp"
#include "seeds.hpp"

BOOST_AUTO_TEST_SUITE(ownership_simulation_test)
using namespace molt;
using namespace molt::test;
using namespace vault;
using host::Nanos;
using host::nanos;
namespace entity = host::entity;

namespace {

constexpr Nanos lease = nanos(1s);
constexpr int players = 12;

struct Coverage {
  std::uint64_t transfers = 0;
  std::uint64_t reads = 0;
  std::uint64_t moves = 0;
  std::uint64_t kills = 0;
  /// Nodes that woke, or got the store back, after others had fenced them.
  std::uint64_t fenced = 0;
  std::uint64_t doubtful_batches = 0;
};

/// One run of a node.
struct SimulatedNode : World {
  struct Call {
    std::string key;
    /// Empty for a Read.
    std::string to;
    /// What had been acknowledged when it began.
    std::map<std::string, std::uint64_t> paid;
    std::uint64_t number = 0;
    std::unique_ptr<host::HostCalls::Call> pending;
  };

  SimulatedNode(Network& network, std::uint64_t seed, const std::vector<testing::Entity>& kinds, std::uint64_t id,
                const std::string& name)
      : World(seed, kinds, id, name), port(network, core.router) {}
  ~SimulatedNode() override { core.launcher.kill_all(); }

  template <class M>
  std::unique_ptr<host::HostCalls::Call> begin(Target to, const M& message) {
    auto pending = std::make_unique<host::HostCalls::Call>(core.router.host_calls());
    core.router.call(*to.raw(), detail::type_of<M>(), detail::encode(message), pending->caller());
    return pending;
  }
  [[nodiscard]] Address worker() const { return Address(core.router.address_of(port.worker)); }

  Network::Port port;
  std::list<Call> calls;
  /// Its DrainNode, and then its LeaveStore.
  std::unique_ptr<host::HostCalls::Call> leaving;
  bool has_drained = false;
  /// When each of its troubles ends.
  Nanos thaws_at = 0;
  Nanos frozen_at = 0;
  Nanos store_back_at = 0;
  Nanos links_back_at = 0;
  bool may_be_fenced = false;
};

class OwnershipSimulation {
 public:
  OwnershipSimulation(std::uint64_t seed, Coverage& coverage)
      : random_(seed), coverage_(coverage), is_orderly_(seed % 3 == 0), is_lazy_(seed % 4 == 0), network_(seed) {
    for (std::size_t place = 0; place < nodes_.size(); ++place) start(place);
    pass(nanos(100ms));  // for the gateway to hear of the kind
  }

  /// The promise that was broken, or nothing.
  std::string run() {
    for (int step = 0; step < 400 && broken_.empty(); ++step) {
      act();
      pass(below(8) != 0 ? below(nanos(5ms)) : below(nanos(200ms)));
    }
    is_calm_ = true;
    pass(nanos(15s));
    audit();
    return broken_;
  }

 private:
  static constexpr std::size_t gateway = 3;

  Nanos below(Nanos end) { return static_cast<Nanos>(random_() % end); }
  std::string any_key() { return std::to_string(below(players)); }
  void require(bool holds, std::string_view promise) {
    if (!holds && broken_.empty()) broken_ = promise;
  }

  void start(std::size_t place) {
    const testing::Entity kind{.module = "vault", .idle = 2s, .save = is_lazy_ ? 200ms : 0ms};
    nodes_.at(place) = std::make_unique<SimulatedNode>(
        network_, random_(), place != gateway ? std::vector{kind} : std::vector<testing::Entity>(), ++last_id_,
        std::string(1, static_cast<char>('a' + place)));
    SimulatedNode& node = *nodes_.at(place);
    node.clock.set_steady(now_);
    node.stand_in("witness").handlers[detail::type_of<Seen>()] = [this, &node](std::string_view seen) {
      witness(node, detail::decode<Seen>(seen));
      return Value().encoded();
    };
    node.install(vault_build("first"));
    node.entities.store.served = &store_;
    node.entities.options.cluster = "simulated";
    node.entities.options.lease = lease;
    node.entities.start();
    node.entities.faults = [this, &node](const store::Batch* batch) { return fate_of(node, batch); };
    if (place != gateway) keys_ = node.entities.running()->keys();
  }

  void end(std::size_t place) {
    SimulatedNode& node = *nodes_.at(place);
    for (const auto& kind : node.entities.running()->directory().kinds.declared()) coverage_.moves += kind->moved;
    node.port.is_frozen = true;
    node.entities.store.served = &node.entities.store.entries;  // nothing more of it reaches the store
    network_.unlink(node.core.router.node_id());
    nodes_.at(place).reset();
  }

  Vaults::Fate fate_of(const SimulatedNode& node, const store::Batch* batch) {
    using Answer = Vaults::Fate::Answer;
    if (now_ < node.store_back_at) return {.is_applied = false, .answer = Answer::error};
    if (batch != nullptr) check_numbers(*batch);
    if (is_calm_ || is_orderly_ || below(40) != 0) return {.delay = below(2) != 0 ? 0 : below(nanos(5ms))};
    const Vaults::Fate fate{below(10) == 0 ? below(2 * lease) : 0, below(2) != 0, Answer::error};
    coverage_.doubtful_batches += batch != nullptr && fate.is_applied ? 1 : 0;
    return fate;
  }

  /// Posts are seldom still pending when their sender has moved, so what keeps their order then is checked by itself.
  void check_numbers(const store::Batch& batch) {
    const store::Entry& lease_record = batch.expected.back();
    if (!store_.contains(lease_record.key) || store_.at(lease_record.key) != lease_record.value) return;
    for (const store::Entry& entry : batch.writes) {
      if (!entry.key.starts_with(keys_.posts(false)) || !entry.key.ends_with('p') || entry.value.is_null()) continue;
      const auto post = entry.value.as<entity::Post>();
      std::set<std::uint64_t>& numbers = post_numbers_[post.from];
      if (numbers.insert(post.id.number).second)
        require(*numbers.rbegin() == post.id.number, "a sender's posts have rising numbers, wherever it runs");
    }
  }

  [[nodiscard]] entity::Head head() const { return store_.at(keys_.head()).as<entity::Head>(); }

  [[nodiscard]] Books stored(const std::string& key) const {
    const auto found = store_.find(keys_.entity("vault/" + key));
    if (found == store_.end()) return {};
    return detail::decode<std::map<std::string, Value>>(found->second.as<entity::Record>().state)
        .at("books")
        .as<Books>();
  }

  void witness(const SimulatedNode& node, const Seen& seen) {
    if (node.entities.store.served != &store_) return;
    const entity::Head now = head();
    const auto owner = now.members.find(now.owners.at("vault").at(entity::shard_number(seen.key)));
    require(owner != now.members.end() && owner->second.node == node.core.router.node_id(),
            "only a key's owner lets an effect out");
    if (is_lazy_) return;
    require(stored(seen.key).changes >= seen.changes, "no effect leaves before its state is stored");
    require(seen.changes > std::exchange(last_seen_[seen.key], seen.changes),
            "a key has one instance, which never goes back");
  }

  void act() {
    const std::size_t place = random_() % nodes_.size();
    if (!nodes_.at(place)) {
      if (below(10) == 0) start(place);
      return;
    }
    SimulatedNode& node = *nodes_.at(place);
    if (place != gateway && below(25) == 0) return is_orderly_ || below(5) == 0 ? drain(place) : harm(place);
    if (node.has_drained) return;
    const std::string key = any_key();
    const std::string name = "vault/" + key;
    const Time soon = Time(std::chrono::nanoseconds(node.clock.wall() + below(nanos(500ms))));
    switch (below(10)) {
      case 0: return node.send(name, Pay{any_key(), 7, soon});
      case 1: return node.send(name, Pay{any_key(), 5, {}, 1ms + std::chrono::milliseconds(below(150))});
      case 2: return node.send(name, SetAlarm{below(4) != 0 ? std::optional(soon) : std::nullopt});
      case 3: return node.send(name, Do{"add_to", "vault/" + any_key(), 0});
      case 4:
      case 5: return node.calls.push_back({key, {}, paid_[key], 0, node.begin(name, Read{})});
      default: return pay(node, key, any_key());
    }
  }

  void pay(SimulatedNode& node, const std::string& key, const std::string& to) {
    node.calls.push_back({key, to, {}, ++last_call_, node.begin("vault/" + key, Pay{to, 3})});
  }

  /// One at a time, and never the last.
  void drain(std::size_t place) {
    const auto is_serving = [](const auto& node) { return node && !node->leaving; };
    if (std::count_if(nodes_.begin(), nodes_.begin() + gateway, is_serving) < 3) return;
    nodes_.at(place)->leaving = nodes_.at(place)->begin(nodes_.at(place)->worker(), entity::DrainNode{nanos(8s)});
    busy_until_ = now_ + nanos(40ms);
  }

  void harm(std::size_t place) {
    SimulatedNode& node = *nodes_.at(place);
    const Nanos until = now_ + below(3 * lease);
    switch (below(6)) {
      case 0: ++coverage_.kills; return end(place);
      case 1:
        if (!node.port.is_frozen) node.frozen_at = now_;
        node.thaws_at = until;
        break;
      case 2: node.store_back_at = until; break;
      case 3: node.links_back_at = until; break;
      case 4: return network_.unlink(node.core.router.node_id(), below(static_cast<Nanos>(last_id_)) + 1);
      default:
        for (const bool is_store = below(2) != 0; const auto& each : nodes_) {
          if (each) (is_store ? each->store_back_at : each->links_back_at) = until;
        }
    }
    node.may_be_fenced = true;
  }

  void pass(Nanos time) {
    for (const Nanos until = now_ + time; now_ < until;) {
      now_ = std::min(until, now_ + nanos(is_calm_ ? 10ms : 2ms));
      mend_links();
      network_.pass_to(now_);
      for (int key = 0; now_ < busy_until_ && key < players / 2; ++key)
        pay(*nodes_.at(gateway), std::to_string(key), "0");
      for (std::size_t place = 0; place < nodes_.size(); ++place) {
        if (nodes_.at(place) && !nodes_.at(place)->port.is_frozen) run_node(place);
      }
    }
  }

  void mend_links() {
    std::vector<Network::Port*> sound;
    for (const std::unique_ptr<SimulatedNode>& node : nodes_) {
      if (!node) continue;
      // A node that wakes finds that time has jumped.
      if (std::exchange(node->port.is_frozen, now_ < node->thaws_at) && !node->port.is_frozen)
        node->clock.set_steady(now_);
      node->port.is_cut_off = now_ < node->links_back_at;
      if (node->port.is_cut_off || (node->port.is_frozen && now_ - node->frozen_at > lease)) {
        network_.unlink(node->core.router.node_id());
      } else if (!node->port.is_frozen) {
        for (Network::Port* other : sound) network_.link(node->port, *other);
        sound.push_back(&node->port);
      }
    }
  }

  void run_node(std::size_t place) {
    SimulatedNode& node = *nodes_.at(place);
    node.advance(std::max<Nanos>(now_ - node.clock.steady(), 0));
    node.calls.remove_if([&](const SimulatedNode::Call& call) { return has_ended(node, call); });
    if (node.may_be_fenced && node.entities.running()->directory().term() != 0) {
      ++coverage_.fenced;
      node.may_be_fenced = false;
    }
    if (!node.leaving || !node.leaving->wait_for(0)) return;
    if (node.has_drained) return node.calls.empty() ? end(place) : void();
    const auto report = detail::decode<entity::DrainReport>(node.leaving->get().value());
    require(!is_orderly_ || report.shards == 0, "a drain leaves nothing: " + report.cause);
    node.has_drained = true;
    node.leaving = node.begin(node.worker(), entity::LeaveStore{});
  }

  bool has_ended(const SimulatedNode& node, const SimulatedNode::Call& call) {
    if (!call.pending->wait_for(0)) return false;
    const Result<std::string> reply = call.pending->get();
    if (!reply) require(!is_orderly_, "no call fails in a drain: "s + reply.error().what());
    if (!reply || (is_lazy_ && !is_orderly_)) return true;
    if (call.to.empty()) {
      ++coverage_.reads;
      auto books = detail::decode<Books>(*reply);
      for (const auto& [to, paid] : call.paid)
        require(books.paid[to] >= paid, "a read sees what was acknowledged before it");
      return true;
    }
    ++coverage_.transfers;
    const auto serial = detail::decode<std::uint64_t>(*reply);
    paid_[call.key][call.to] = std::max(paid_[call.key][call.to], serial);
    // Between two nodes that have lost each other, a request may still be waiting when a later one finds another way.
    auto& serials = serials_[{node.core.router.node_id(), call.key, call.to}];
    const auto entry = serials.emplace(call.number, serial).first;
    require(!is_orderly_ || ((entry == serials.begin() || std::prev(entry)->second < serial) &&
                             (std::next(entry) == serials.end() || std::next(entry)->second > serial)),
            "order holds in a drain");
    return true;
  }

  void audit() {
    for (std::size_t place = 0; place < nodes_.size(); ++place) {
      if (!nodes_.at(place)) start(place);
    }
    pass(nanos(8s));
    // One whose receiver has been killed ten times is set aside.
    const auto retry = nodes_.front()->begin(nodes_.front()->worker(), entity::RetryPosts{true});
    pass(nanos(4s));
    const entity::Head last = head();
    entity::Counts counts = last.counts;
    for (const auto& [epoch, member] : last.members) {
      counts += store_.at(keys_.lease(epoch, member)).as<entity::LeaseRecord>().counts;
      require(std::ranges::count(last.owners.at("vault"), epoch) > entity::shard_count / 4, "the shards spread");
    }
    require(last.members.size() == gateway, "each node is a member, and none that has gone");
    const auto count_keys = [&](const std::string& prefix) {
      return std::ranges::count_if(store_, [&](const auto& entry) { return entry.first.starts_with(prefix); });
    };
    require(count_keys(keys_.posts(false)) + count_keys(keys_.posts(true)) + count_keys(keys_.failed_posts()) == 0,
            "every post is handled");
    require(
        counts.posts == 0 && counts.failed_posts == 0 && counts.records.begin()->second == count_keys(keys_.entity("")),
        "the counts are true");
    for (const auto& node : nodes_) require(node->calls.empty(), "every call ends");

    std::int64_t gold = 0;
    for (int player = 0; player < players; ++player) {
      const std::string key = std::to_string(player);
      Books books = stored(key);
      gold += books.gold;
      require(books.mistakes == 0, "posts arrive once, in order, on time and not after their cancel");
      require(!books.awaits_alarm, "a timed post arrives");
      for (const auto& [to, paid] : books.paid) require(stored(to).credited[key] == paid, "a post takes effect once");
      for (const auto& [to, paid] : paid_[key]) require(books.paid[to] >= paid, "what is acknowledged is stored");
    }
    require(gold == 0, "no gold is made or lost");
  }

  std::mt19937_64 random_;
  Coverage& coverage_;
  const bool is_orderly_;
  const bool is_lazy_;
  bool is_calm_ = false;
  std::string broken_;
  Nanos now_ = 0;
  std::uint64_t last_id_ = 0;
  std::uint64_t last_call_ = 0;
  std::map<std::string, std::uint64_t> last_seen_;
  std::map<std::string, std::set<std::uint64_t>> post_numbers_;
  /// Until then the gateway calls at every step, so that calls are on their way while shards move.
  Nanos busy_until_ = 0;
  /// The highest serial that has been acknowledged, by payer and payee.
  std::map<std::string, std::map<std::string, std::uint64_t>> paid_;
  /// The same for each caller's node, by the call's number.
  std::map<std::tuple<std::uint64_t, std::string, std::string>, std::map<std::uint64_t, std::uint64_t>> serials_;
  std::map<std::string, Value> store_;
  entity::Keys keys_;
  Network network_;
  std::array<std::unique_ptr<SimulatedNode>, 4> nodes_;
};

}  // namespace

BOOST_AUTO_TEST_CASE(a_key_has_one_owner_through_drains_and_every_fault) {
  Coverage reached;
  const std::uint64_t seeds =
      try_seeds([&](std::uint64_t seed) { return OwnershipSimulation(seed, reached).run(); }, sanitized ? 4 : 2);
  BOOST_TEST_MESSAGE(fmt::format("{} seeds: {} transfers, {} reads, {} moves, {} kills, {} fenced, {} batches in doubt",
                                 seeds, reached.transfers, reached.reads, reached.moves, reached.kills, reached.fenced,
                                 reached.doubtful_batches));
  if (seeds < 10) return;
  for (const std::uint64_t count :
       {reached.transfers, reached.reads, reached.moves, reached.kills, reached.fenced, reached.doubtful_batches})
    BOOST_TEST(count > 0U, "the seeds reach every kind of outcome");
}

BOOST_AUTO_TEST_SUITE_END()
