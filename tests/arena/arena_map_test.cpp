// The arena's rules and its saving, played through the real module on the test kit's clock.
#include <molt/testing.hpp>

#include "arena/messages.hpp"
#include "arena/rules.hpp"
#include "arena/world.hpp"
#include "support/support.hpp"

namespace arena {

struct SeenState {
  World world;
};
MOLT_STRUCT(SeenState, world)

}  // namespace arena

BOOST_AUTO_TEST_SUITE(arena_map_test)
using namespace molt::test;
using namespace arena;
using Client = molt::testing::Client;

float distance(Vec a, Vec b) { return std::hypot(a.x - b.x, a.y - b.y); }

struct Game {
  /// So that the disk can fail.
  molt::testing::StandIn stand_in_for_account(const std::string& key) {
    molt::testing::StandIn made = node.stand_in(account_named(key));
    made.on<GetAccount>(
        [this, key](GetAccount /*message*/) { return Account{key, "hash", saved.contains(key) ? saved[key] : 0}; });
    made.on<SetScore>([this, key](SetScore score) {
      if (disk_is_full) throw molt::Error("timeout", "no room");
      saved[key] = score.points;
    });
    return made;
  }

  Client join(const std::string& name) {
    const std::string key = name.size() <= 3 ? name : "bo";
    Client client = node.connect(map);
    node.call(map, Join{{client.id(), true}, key, name});
    return client;
  }
  World world() { return node.state<SeenState>(map).world; }
  Player player(PlayerId id) { return world().players.at(id); }
  void tick(int count = 1) { node.advance(count * rules::tick); }

  void steer_to(Client& client, PlayerId id, Vec target) {
    const Vec at = player(id).at;
    const float scale = 100 / std::max(60.0F, distance(at, target));
    client.write(fmt::format("steer {} {}", int((target.x - at.x) * scale), int((target.y - at.y) * scale)));
  }
  /// Flies at an orb until it is taken, and gives what that tick was worth.
  std::int64_t take_orb(Client& client, PlayerId id, std::size_t index) {
    tick();
    const Vec orb = world().orbs.at(index);
    for (int i = 0; i < 400; ++i) {
      const std::int64_t before = player(id).score;
      steer_to(client, id, orb);
      tick();
      if (distance(world().orbs[index], orb) > 0) return player(id).score - before;
    }
    throw std::runtime_error("the orb was never taken");
  }

  static std::vector<Json> frames(Client& client, const std::string& type) {
    std::vector<Json> found;
    for (const auto& frame : client.frames()) {
      if (Json parsed = Json::parse(std::string(frame)); parsed["type"] == type) found.push_back(std::move(parsed));
    }
    return found;
  }

  std::map<std::string, std::int64_t> saved{{"ada", 100}};
  bool disk_is_full = false;
  molt::testing::Node node{{.modules = {build_dir() / "modules"}}};
  molt::testing::StandIn adas_account = stand_in_for_account("ada");
  molt::testing::StandIn bos_account = stand_in_for_account("bo");
  molt::testing::StandIn login = node.stand_in("login");
  molt::testing::StandIn audit = node.stand_in("audit");
  molt::Address map = node.launch("arena_map", MapConfig{.login = login.address()});
  Client ada = join("ada");
};

BOOST_FIXTURE_TEST_CASE(it_ticks_twenty_times_a_second_while_anyone_is_there, Game) {
  node.advance(1s);
  const std::vector<Json> ticks = frames(ada, "tick");
  BOOST_TEST_REQUIRE(ticks.size() == 20U);
  BOOST_TEST(ticks.back()["orbs"].size() == rules::orbs);
  BOOST_TEST(ticks.back()["players"][0][3] == player(1).score);
  BOOST_TEST(node.call(map, Report{}).lateness.at(0) == 20U);
  ada.close();
  node.advance(1s);
  BOOST_TEST(world().ticks == 20U);
}

BOOST_FIXTURE_TEST_CASE(no_steering_beats_the_speed_limit_or_the_walls, Game) {
  ada.write("steer 127 127");
  for (int i = 0; i < 200; ++i) {
    const Vec before = player(1).at;
    tick();
    BOOST_TEST(distance(before, player(1).at) <= rules::speed + 0.01F);
  }
  BOOST_TEST(player(1).at.x == rules::width - rules::player_radius);
  BOOST_TEST(player(1).at.y == rules::height - rules::player_radius);
}

BOOST_FIXTURE_TEST_CASE(gold_orbs_are_worth_more, Game) {
  BOOST_TEST(take_orb(ada, 1, 1) == rules::orb_points);
  BOOST_TEST(take_orb(ada, 1, rules::gold_every) == rules::gold_points);
}

BOOST_FIXTURE_TEST_CASE(a_dash_stuns_a_rival_and_must_recharge, Game) {
  Client bo = join("bo");
  for (int i = 0; i < 400 && distance(player(1).at, player(2).at) > 70; ++i) {
    steer_to(ada, 1, player(2).at);
    tick();
  }
  const std::int64_t before = player(1).score;
  ada.write("dash");
  tick();
  BOOST_TEST(player(2).stunned == rules::stun_ticks);
  BOOST_TEST(player(1).score == before + rules::hit_points);

  tick(rules::dash_ticks);
  ada.write("dash");
  bo.write("steer 100 0");
  bo.write("dash");
  tick();
  BOOST_TEST(player(1).dashing + player(2).dashing == 0);
  tick(rules::dash_recharge);
  ada.write("dash");
  tick();
  BOOST_TEST(player(1).dashing > 0);
}

BOOST_FIXTURE_TEST_CASE(a_dash_from_rest_goes_the_way_that_the_ship_points, Game) {
  ada.write("dash");
  node.run();
  BOOST_TEST(distance(player(1).velocity, {rules::dash_speed, 0}) < 0.01F);
  ada.write("steer 0 -5");
  ada.write("steer 0 0");
  tick(rules::dash_recharge);
  ada.write("dash");
  node.run();
  BOOST_TEST(distance(player(1).velocity, {0, -rules::dash_speed}) < 0.01F);
}

BOOST_FIXTURE_TEST_CASE(a_score_that_has_not_changed_is_not_saved_again, Game) {
  node.advance(10s);
  BOOST_TEST(adas_account.received<SetScore>().size() == 1U);
}

BOOST_FIXTURE_TEST_CASE(drones_score_and_do_not_flock, Game) {
  map = node.launch("arena_map", MapConfig{.drones = 4, .login = login.address()});
  join("bo");
  node.advance(2min);
  int together = 0;
  for (int second = 0; second < 20; ++second) {
    node.advance(1s);
    const World now = world();
    for (PlayerId a = 1; a <= 4; ++a) {
      for (PlayerId b = 1; b < a; ++b) together += distance(now.players.at(a).at, now.players.at(b).at) < 20 ? 1 : 0;
    }
  }
  BOOST_TEST(together < 5);
  for (PlayerId id = 1; id <= 4; ++id) BOOST_TEST(player(id).score > 0);
}

BOOST_FIXTURE_TEST_CASE(a_frame_that_is_no_command_closes_its_sender_alone, Game) {
  for (const char* frame : {"", "fly", "steer", "steer 1", "steer 1 ", "steer 1 2 3", "steer 999 0", "steer nan nan"}) {
    Client bo = join("bo");
    bo.write(frame);
    node.run();
    BOOST_TEST(bo.closed().has_value(), frame);
    BOOST_TEST(frames(bo, "bye").at(0)["why"] == "bad_frame");
  }
  BOOST_TEST(!ada.closed());
  BOOST_TEST(world().players.size() == 1U);
}

BOOST_FIXTURE_TEST_CASE(a_name_reaches_others_as_it_is, Game) {
  const std::string name = R"("],[\ <b>é)";
  join(name);
  BOOST_TEST(frames(ada, "joined").back()["players"] == Json::array({Json::array({2, name, false})}));
}

BOOST_FIXTURE_TEST_CASE(scores_are_saved_now_and_then_and_at_the_end, Game) {
  take_orb(ada, 1, 0);
  ada.write("steer 0 0");
  node.advance(1s);
  const std::int64_t first = saved["ada"];
  BOOST_TEST(first > 100);
  take_orb(ada, 1, 0);
  const std::int64_t last = player(1).score;
  node.stop(map);
  BOOST_TEST(last > first);
  BOOST_TEST(saved["ada"] == last);
  BOOST_TEST(audit.received<molt::LogRecord>().back().text == fmt::format("ada left with {} points: closing", last));
}

BOOST_FIXTURE_TEST_CASE(a_score_that_cannot_be_saved_is_kept_until_it_can, Game) {
  take_orb(ada, 1, 0);
  const std::int64_t score = player(1).score;
  disk_is_full = true;
  ada.close();
  node.run();
  Client again = join("ada");
  BOOST_TEST(player(2).score == score);
  again.close();
  node.advance(MapConfig().save_every);
  BOOST_TEST(login.received<Left>().empty());

  disk_is_full = false;
  node.advance(MapConfig().save_every);
  BOOST_TEST(saved["ada"] == score);
  BOOST_TEST_REQUIRE(login.received<Left>().size() == 1U);
  BOOST_TEST(login.received<Left>()[0].joins == 2U);
}

BOOST_FIXTURE_TEST_CASE(a_score_that_cannot_be_loaded_is_not_overwritten, Game) {
  bos_account.on<GetAccount>(
      [](GetAccount /*message*/) -> Account { throw molt::Error("store_failed", "bad sector"); });
  Client bo = join("bo");
  node.run();
  BOOST_TEST(frames(bo, "bye").at(0)["why"] == "unavailable");
  BOOST_TEST(login.received<Left>().size() == 1U);
  node.stop(map);
  BOOST_TEST(!saved.contains("bo"));
}

BOOST_FIXTURE_TEST_CASE(a_map_saves_and_ends_with_its_login, Game) {
  take_orb(ada, 1, 0);
  const std::int64_t score = player(1).score;
  node.kill(login.address());
  node.run();
  BOOST_TEST(!node.is_running(map));
  BOOST_TEST(saved["ada"] == score);
}

BOOST_FIXTURE_TEST_CASE(an_upgrade_changes_the_rules_and_nothing_else, Game) {
  tick(100);
  const World before = world();
  tick(100);
  BOOST_TEST(player(1).score == before.players.at(1).score);

  const molt::Value whole = molt::Value::of(world());
  node.upgrade(fixture("arena", "arena_map"));
  BOOST_TEST((molt::Value::of(world()) == whole));
  BOOST_TEST(frames(ada, "rules").back()["magnet"] == 220);
  BOOST_TEST(frames(ada, "rules").front()["build"] == 1);
  BOOST_TEST(frames(ada, "rules").back()["build"] == 2);
  tick(100);
  BOOST_TEST(world().ticks == 300U);
  BOOST_TEST(distance(player(1).at, before.players.at(1).at) == 0);
  BOOST_TEST(player(1).score > before.players.at(1).score);
}

BOOST_AUTO_TEST_SUITE_END()
