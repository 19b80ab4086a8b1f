#include <csignal>

#include "net/peers.hpp"
#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(lua_upgrade_test)
using namespace molt::test;

void upgrade_evaluator(LuaNode& node, const std::string& more = "-- another build") {
  put(node, "evaluator.lua", read_text(node.dir / "modules/evaluator.lua") + more + "\n");
  node("upgrade evaluator");
}

BOOST_FIXTURE_TEST_CASE(a_script_is_upgraded_reloaded_and_rolled_back_with_its_files, LuaNode) {
  put(*this, "lib/step.lua", "return 1");
  launch("counter", counter_script("require 'lib.step'"));
  put(*this, "lib/step.lua", "return 10");
  BOOST_TEST(add("counter", 1) == 1);  // though it requires the file only now
  BOOST_TEST(run("upgrade counter")["moved"] == 1);
  BOOST_TEST(add("counter", 1) == 11);
  run("rollback counter");
  BOOST_TEST(add("counter", 1) == 12);
  BOOST_TEST(run("state counter").dump() == R"({"sum":12})");

  put(*this, "counter.lua", counter_script("100"));
  run("reload counter");
  run("launch counter --name second");
  BOOST_TEST(add("second", 1) == 100);
  BOOST_TEST(add("counter", 1) == 13);
  run("upgrade counter");
  eventually([&] {
    return std::ranges::count(run("modules"), "counter", [](const Json& row) { return row["module"]; }) == 1;
  });
}

BOOST_FIXTURE_TEST_CASE(a_file_whose_name_is_computed_upgrades_too, LuaNode) {
  put(*this, "cmd/deep/one.lua", "return 1");
  put(*this, "two/init.lua", "return 1");
  launch("counter", counter_script(R"(require("cmd." .. ("DEEP.ONE"):lower()) * require(({"two"})[1]))"));
  put(*this, "cmd/deep/one.lua", "return 2");
  put(*this, "two/init.lua", "return 3");
  BOOST_TEST(add("counter", 1) == 1);
  run("upgrade counter");
  BOOST_TEST(add("counter", 1) == 7);
}

BOOST_FIXTURE_TEST_CASE(a_bad_build_changes_nothing, LuaNode) {
  launch("counter", counter_script());
  add("counter", 5);
  const auto refusal = [&](const std::string& text) {
    put(*this, "counter.lua", text);
    const std::string outcome = error("upgrade counter");
    BOOST_TEST(add("counter", 0) == 5);
    return outcome;
  };
  BOOST_TEST(contains(refusal(counter_script("*")), "counter.lua:4:"));
  BOOST_TEST(
      contains(refusal(counter_script() + "assert(state.sum == 0, 'not this one')"), "counter.lua:8: not this one"));
  BOOST_TEST(contains(refusal(counter_script() + "molt.resume(function() error 'no' end)"), "counter.lua:8: no"));
  BOOST_TEST(contains(
      refusal("local molt = require 'molt' molt.state {total = 0} molt.on('Add', print) molt.on('Relay', print)"),
      "sum"));
  run("upgrade counter --drop sum");
  BOOST_TEST(run("state counter").dump() == R"({"total":0})");
}

BOOST_FIXTURE_TEST_CASE(a_state_that_cannot_be_saved_is_refused_by_its_path, LuaNode) {
  const auto refusal = [&](const std::string& code) {
    eval(code);
    return thrown_by([&] { upgrade_evaluator(*this); });
  };
  BOOST_TEST(contains(refusal("state.a = {{cb = print}}"), "state.a[1].cb is a function, which cannot be saved"));
  BOOST_TEST(contains(refusal("state.a = {b = {}} state.a.b.up = state.a"), "state.a.b.up makes a cycle"));
  BOOST_TEST(contains(refusal("state.a = state"), "state.a makes a cycle"));
  BOOST_TEST(contains(refusal("state.a = {[{}] = true}"), "state.a has a key that is a table"));
  BOOST_TEST(refusal("state.a = nil") == "(nothing thrown)");
}

BOOST_FIXTURE_TEST_CASE(a_state_arrives_as_it_was, LuaNode) {
  eval(R"(local player = {gold = 1.0, bag = {}}
    state.events, state.by_id, state.by_name, state.bag = nil, {[7] = player}, {ann = player}, player.bag
    state.who, state.none = {[molt.self()] = "\xff"}, molt.array()
    state.odd = {require "cjson".null, molt.unsigned(-1)})");
  auto kept = eval_meanwhile("state.reply = molt.keep() state.again = {state.reply}");
  auto lost = eval_meanwhile("outside = molt.keep()");
  eventually([&] { return eval("return state.reply and outside and true") == "true"; });
  upgrade_evaluator(*this);
  BOOST_TEST(eval(R"(collectgarbage() state.again[1]:fail("late", "but there")
    return {state.events == nil, state.by_id[7] == state.by_name.ann, state.bag == state.by_id[7].bag,
      math.type(state.by_id[7].gold), state.who[molt.self()] == "\xff", state.none, state["molt.shared"] == nil,
      state.odd})") == R"([true,true,true,"float",true,[],true,[null,18446744073709551615]])");
  BOOST_TEST(kept.get() == "late: but there");
  BOOST_TEST(contains(lost.get(), "an upgrade did not carry it over"));
}

BOOST_AUTO_TEST_CASE(what_is_shared_stays_so_whichever_field_is_dropped_and_however_large_its_copies) {
  LuaNode node("[lua]\nmemory = '2MiB'");
  node.eval(R"(local player = {bag = {}}
    for i = 1, 100 do player.bag[i] = i end
    state.a, state.b, state.c, state.d, state.bags = {player}, {player}, {player}, {player}, {}
    for i = 1, 2000 do state.bags[i] = player.bag end)");
  for (const char* field : {"a", "b"}) {
    put(node, "evaluator.lua", read_text(script_file("evaluator")) + "-- " + field);
    node("upgrade evaluator --drop "s + field);
  }
  BOOST_TEST(node.eval("return {state.a == nil, state.c[1] == state.d[1], state.bags[2000] == state.c[1].bag}") ==
             "[true,true,true]");
}

BOOST_AUTO_TEST_CASE(an_entity_stores_neither_its_defaults_nor_what_came_before_a_failed_post) {
  LuaNode node("[[entity]]\nmodule = 'evaluator'");
  node(eval_command("return #state.events", "evaluator/reader"));
  node(eval_command("state.gold = 1", "evaluator/payer"));
  BOOST_TEST(contains(
      node.error(eval_command("state.gold = 0 molt.post('evaluator/b', 'Note', {f = print})", "evaluator/payer")),
      "f is a function"));
  BOOST_TEST(node(eval_command("return state.gold", "evaluator/payer")) == 1);
  BOOST_TEST(contains(node("entities evaluator").dump(), R"("stored":1)"));
}

BOOST_FIXTURE_TEST_CASE(a_state_is_migrated_there_and_back, LuaNode) {
  launch("counter", counter_script());
  add("counter", 5);
  put(*this, "counter.lua", R"(local molt = require "molt"
    local state = molt.state({cents = 0}, {version = 2, earlier = {[1] = {state = {sum = 0},
      migrate = function(from, to) to.cents = from.sum * 100 end,
      back = function(from, to) to.sum = from.cents // 100 end}}})
    molt.on("Add", function(add) state.cents = state.cents + add.amount return state.cents end)
    molt.on("Relay", print))");
  run("upgrade counter");
  BOOST_TEST(run("state counter").dump() == R"({"cents":500})");
  add("counter", 1);
  BOOST_TEST(contains(error("rollback counter"), "cents"));
  add("counter", 99);
  run("rollback counter");
  BOOST_TEST(run("state counter").dump() == R"({"sum":6})");
}

BOOST_FIXTURE_TEST_CASE(an_upgrade_waits_for_a_handler_and_keeps_timers, LuaNode) {
  eval("state.timer = molt.every(0.001, 'Note')");
  auto slow = eval_meanwhile("state.begun = true molt.sleep(0.05) state.ended = true");
  eventually([&] { return eval("return state.begun") == "true"; });
  upgrade_evaluator(
      *this, "molt.suspend(function() state.left = true end) molt.resume(function() state.came = state.ended end)");
  upgrade_evaluator(*this);
  BOOST_TEST(slow.get() == "(it succeeded)");
  BOOST_TEST(eval("return {state.came, state.left, molt.cancel(state.timer)}") == "[true,true,true]");
}

BOOST_AUTO_TEST_CASE(watch_follows_the_files_that_a_script_requires) {
  LuaNode node("watch = 'upgrade'\n[lua]\npath = 'modules/far/?.lua; elsewhere'");
  put(node, "far/step.lua", "return 1");
  node.launch("counter", counter_script("require 'step'"));
  put(node, "far/step.lua", "return = 2");
  node.await_log("step.lua:1:");
  put(node, "far/step.lua", "return 2");
  node.await_log("moved to generation 2");
  BOOST_TEST(node.add("counter", 1) == 2);
}

BOOST_AUTO_TEST_CASE(cpath_finds_a_c_library) {
  NodeProcess node(fmt::format("[lua]\ncpath = ['{}']", fixture("lua", "native").parent_path().string()));
  put(node, "counter.lua", counter_script("require 'native'(21)"));
  node("launch counter --name counter");
  BOOST_TEST(node(R"(call counter Add {"amount":1})") == 42);
}

BOOST_AUTO_TEST_CASE(entities_post_and_outlive_the_node_and_a_rollback_does_too) {
  const TempDir source;
  const auto player = [](const std::string& fee) {
    return R"(local molt = require "molt"
      local state = molt.state { gold = 100 }
      molt.on("Pay", function(pay)
        state.gold = state.gold - pay.gold - )" +
           fee + R"(
        molt.cancel(molt.post(molt.entity("player", pay.to), "Credit", {gold = 1000}, molt.wall_now() + 0.05))
        molt.post(molt.entity("player", pay.to), "Credit", {gold = pay.gold, from = molt.key()}, molt.wall_now() + 0.1)
      end)
      molt.on("Credit", function(credit) state.gold, state.from = state.gold + credit.gold, credit.from end))";
  };
  write_text(source / "player.lua", player("0"));
  NodeProcess node("[[entity]]\nmodule = 'player'", {source / "player.lua"});
  put(node, "player.lua", player("50"));
  node(R"(call player/ann Pay {"to":"bob","gold":5})");
  node("upgrade player");
  node("rollback player");
  node.process().signal(SIGKILL);
  node.process().wait();
  node.start();
  node.await_log("the folder's player.lua was rolled back");
  node(R"(call player/ann Pay {"to":"bob","gold":5})");
  eventually(
      [&] { return node.error("state player/bob") == "(it succeeded)" && node("state player/bob")["gold"] >= 110; });
  BOOST_TEST(node("state player/bob")["gold"] == 110);
  BOOST_TEST(node("state player/bob")["from"] == "ann");
  BOOST_TEST(node("state player/ann")["gold"] == 90);
}

BOOST_AUTO_TEST_CASE(an_isolated_script_goes_on_after_its_process_has_ended) {
  LuaNode node("[[module]]\nname = 'evaluator'\nisolate = true");
  node.eval("state.sum = 7");
  BOOST_TEST(contains(node.eval_error("state.sum = 8 os.exit(3)"), "crashed"));
  BOOST_TEST(node.eval("return state.sum") == "7");
  auto stuck = node.eval_meanwhile("while true do molt.now() end");
  eventually([&] {
    node("signal e 0");
    return stuck.wait_for(10ms) == std::future_status::ready;
  });
  BOOST_TEST(contains(stuck.get(), "interrupted by a signal"));
}

BOOST_AUTO_TEST_CASE(the_chat_example_is_upgraded_with_its_clients_connected) {
  TestNode node;
  fs::copy(source_dir() / "examples/chat", node.dir / "modules", fs::copy_options::recursive);
  const int port = free_port();
  node(fmt::format(R"(launch chat --config {{"listen":"{}"}})", port));
  Peer ann(port);
  ann.send("/name Ann\r\nhi\x1b[2J\n");
  BOOST_TEST(ann.read_until("2J\n") == "* guest1 has joined\n* guest1 is now Ann\nAnn: hi[2J\n");
  put(node, "chat/commands.lua", "return {who = function(room) return 'only ' .. select(2, next(room.names)) end}");
  node("upgrade chat");
  ann.send("/WHO\n");
  BOOST_TEST(ann.read_until("\n") == "only Ann\n");
  BOOST_TEST(contains(run_molt({"inspect", source_dir() / "examples/chat/chat.lua"}).out, "Announce"));
  BOOST_TEST(run_molt({"check", source_dir() / "conf/chat.toml"}).out == "ok: node chat, 1 service\n");
}

BOOST_AUTO_TEST_SUITE_END()
