// Real modules on the real core, on the test kit's clock, with every choice drawn from a seed. The pawns keep each
// other busy while the simulation launches, kills, breaks, upgrades and rolls them back, and a Ledger checks what they
// report.
#include <list>

#include "ledger.hpp"
#include "loader/edit.hpp"
#include "seeds.hpp"
#include "support/world.hpp"

BOOST_AUTO_TEST_SUITE(simulation_test)
using namespace molt;
using namespace molt::test;
using host::nanos;
using pawn::Hook;

namespace {

/// What the seeds have reached between them.
struct Coverage {
  std::uint64_t calls = 0;
  std::uint64_t moves = 0;
  std::uint64_t failed_moves = 0;
  std::uint64_t late_moves = 0;
  std::uint64_t refusals = 0;
  std::uint64_t dropped_replies = 0;
};

class Simulation {
 public:
  Simulation(std::uint64_t seed, Coverage& coverage) : random_(seed), coverage_(coverage), world_(seed) {
    world_.stand_in("ledger").handlers[detail::type_of<pawn::Event>()] = [this](std::string_view event) {
      ledger_.record(detail::decode<pawn::Event>(event));
      return Value().encoded();
    };
    world_.install(fixture("pawn_1", "pawn"));
    world_.loader.ensure_loaded("pawn");
  }

  /// The first promise that was broken, or nothing.
  std::string run() {
    for (int step = 0; step < 60 && ledger_.broken.empty(); ++step) {
      replace_missing();
      world_.advance(below(4) == 0 ? 0 : nanos(milliseconds_below(25)));
      act();
      check_names();
    }
    if (ledger_.broken.empty()) finish();
    return ledger_.broken;
  }

 private:
  std::uint64_t below(std::uint64_t limit) { return random_() % limit; }
  std::chrono::milliseconds milliseconds_below(std::uint64_t limit) { return std::chrono::milliseconds(below(limit)); }
  Address find(std::string_view name) { return address_of(world_.core.names.find(name)); }
  Address address_of(host::ServiceId id) { return id != 0 ? Address(world_.core.router.address_of(id)) : Address(); }

  std::vector<host::Snapshot> pawns() {
    std::vector<host::Snapshot> all = world_.core.services.snapshots();
    std::erase_if(all, [](const host::Snapshot& service) { return service.generation->module != "pawn"; });
    return all;
  }

  void replace_missing() {
    for (std::uint64_t i = 0; i < pawn::count; ++i) {
      const pawn::Config config{std::to_string(i), random_(), milliseconds_below(15), below(8) == 0, below(4) == 0};
      if (find(config.name)) continue;
      const host::Caller caller = host_calls_.emplace_back(world_.core.router.host_calls()).caller();
      const Address made =
          address_of(world_.core.launcher.launch({"pawn", {config.name}, detail::encode(config)}, caller));
      ledger_.accounts[made].doomed = config.start_throws;
      names_[made] = config.name;
    }
  }

  void act() {
    const Address one = find(std::to_string(below(pawn::count)));
    switch (below(12)) {
      case 0:
        ledger_.accounts[one].doomed = true;
        world_.core.launcher.kill(one.raw().id);
        return;
      case 1: ledger_.accounts[one].doomed = true; return world_.send(one, pawn::Calm{.exit = true});
      case 2:
      case 3: return break_hook(one, std::array{Hook::suspend, Hook::migrate, Hook::resume, Hook::resume}[below(4)]);
      case 4:
      case 5: return keep_for_long(one);
      case 6: return;
      default: return upgrade();
    }
  }

  void break_hook(Address service, Hook hook) {
    if (world_.call(service, pawn::Break{hook})) broken_[service] = hook;
  }

  void keep_for_long(Address service) {
    const host::Caller caller = host_calls_.emplace_back(world_.core.router.host_calls()).caller();
    const pawn::Keep keep{.token = caller.call, .in_transient = below(2) == 0, .time = milliseconds_below(500)};
    world_.core.router.call(*Target(service).raw(), detail::type_of<pawn::Keep>(), detail::encode(keep), caller);
    keeps_.insert(caller.call);
  }

  bool has_previous() {
    return !contains(thrown_by([&] { host::Loader::Edit(world_.loader, "pawn").stage_previous(); }),
                     "no previous build");
  }

  void upgrade() {
    host::UpgradeRequest request{.modules = {"pawn"}, .rollback = below(3) == 0 && has_previous()};
    const bool hurried = below(4) == 0;
    if (hurried) request.timeout = nanos(1ms + milliseconds_below(6));
    if (!request.rollback) world_.install(fixture(below(2) == 0 ? "pawn_1" : "pawn_2", "pawn"));
    if (below(6) == 0) request.only = pawns().empty() ? 0 : pawns().front().id;
    world_.advance(0);
    if (!world_.core.services.exists(request.only)) request.only = 0;

    const std::uint64_t moves_before = ledger_.moves;
    const host::UpgradeReport whole = world_.upgrader.upgrade(request);
    const host::ModuleReport& report = whole.modules.front();
    world_.advance(0);
    const std::uint64_t moves_after = ledger_.moves;
    ledger_.require(moves_after - moves_before == report.moved,
                    fmt::format("the report counts the {} that moved, but: {}", moves_after - moves_before,
                                whole.summary(request)));
    if (whole.refusal.empty()) {
      check_left(request, report, hurried);
    } else {
      ++coverage_.refusals;
      const auto breaks_migration = [](const auto& entry) { return entry.second == Hook::migrate; };
      ledger_.require(std::ranges::any_of(broken_, breaks_migration), "only a failed rehearsal refuses an upgrade");
    }

    world_.advance(nanos(milliseconds_below(20)));
    ledger_.require(ledger_.moves == moves_after, "nothing moves after the report");
    if (below(2) == 0) {
      for (const auto& [service, hook] : std::exchange(broken_, {})) world_.call(service, pawn::Break{});
    }
  }

  void check_left(const host::UpgradeRequest& request, const host::ModuleReport& report, bool hurried) {
    for (const host::Snapshot& service : pawns()) {
      const Address address = address_of(service.id);
      if ((request.only != 0 && service.id != request.only) || ledger_.accounts[address].doomed) continue;
      const auto left = std::ranges::find(report.left, names_[address], &host::ModuleReport::Left::service);
      const bool stayed = left != report.left.end();
      ledger_.require(stayed == (service.generation->number != report.generation), "the report names those left",
                      address);
      if (!stayed) continue;
      ++(broken_.contains(address) ? coverage_.failed_moves : coverage_.late_moves);
      ledger_.require(hurried || broken_.contains(address), "a busy service moves, but: " + left->why, address);
    }
  }

  void check_names() {
    world_.advance(0);
    ledger_.require(!find(pawn::ghost_name) && !find(pawn::ghost_child), "a failed upgrade leaves no name or service");
    for (const auto& [service, name] : names_)
      ledger_.require(ledger_.accounts[service].doomed || find(name) == service, "a service keeps its name and life",
                      service);
  }

  void finish() {
    for (const host::Snapshot& service : pawns()) world_.send(address_of(service.id), pawn::Calm{});
    world_.advance(nanos(2s));
    check_names();
    for (const host::Snapshot& service : pawns()) {
      ledger_.settle(address_of(service.id));
      ledger_.require(service.timers == 0 && service.calls == 0 && service.depth == 0, "nothing is left over");
    }
    for (host::HostCalls::Call& call : host_calls_) {
      ledger_.require(call.wait_for(0), "every launch and kept call ends");
      const Result<std::string> outcome = call.get();
      if (!keeps_.contains(call.caller().call)) continue;
      ledger_.require(!outcome || detail::decode<pawn::Answer>(*outcome).token == call.caller().call,
                      "a failed upgrade answers no call");
      coverage_.dropped_replies += !outcome && outcome.error().code() == "handler_failed" ? 1 : 0;
    }
    ledger_.require(world_.core.router.late_replies() <= ledger_.timeouts, "no call is answered twice");
    coverage_.calls += ledger_.calls_ended;
    coverage_.moves += ledger_.moves;
  }

  std::mt19937_64 random_;
  Coverage& coverage_;
  Ledger ledger_;
  World world_;
  std::map<Address, std::string> names_;
  std::map<Address, Hook> broken_;
  std::list<host::HostCalls::Call> host_calls_;
  std::set<std::uint64_t> keeps_;
};

}  // namespace

BOOST_AUTO_TEST_CASE(every_promise_holds_through_kills_upgrades_and_failing_hooks) {
  Coverage reached;
  const std::uint64_t seeds = try_seeds([&](std::uint64_t seed) { return Simulation(seed, reached).run(); });
  BOOST_TEST_MESSAGE(fmt::format("{} seeds: {} calls, {} moves, {} failed, {} late, {} refusals, {} dropped replies",
                                 seeds, reached.calls, reached.moves, reached.failed_moves, reached.late_moves,
                                 reached.refusals, reached.dropped_replies));
  if (seeds < 10) return;
  for (const std::uint64_t count : {reached.calls, reached.moves, reached.failed_moves, reached.late_moves,
                                    reached.refusals, reached.dropped_replies}) {
    BOOST_TEST(count > 0U, "the seeds reach every kind of outcome");
  }
}

BOOST_AUTO_TEST_SUITE_END()
