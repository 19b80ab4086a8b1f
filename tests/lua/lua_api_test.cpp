#include "net/peers.hpp"
#include "rig.hpp"

BOOST_FIXTURE_TEST_SUITE(lua_api_test, molt::test::LuaNode)
using namespace molt::test;

BOOST_AUTO_TEST_CASE(services_are_launched_named_watched_and_stopped) {
  BOOST_TEST(eval(R"(
    state.child = molt.launch("evaluator", {args = {1, "two"}}, "child")
    molt.watch("child")
    return {molt.call(state.child, "Eval", {code = "return arguments"}), molt.lookup "child" == state.child,
      molt.unique("evaluator", {}, "child") == state.child, molt.register_name "child", molt.register_name "mine",
      molt.call("child", "Eval", {code = 'return molt.sender()'}) == molt.self()})") ==
             R"([[1,"two"],true,true,false,true,true])");
  eval("molt.unregister_name 'mine' molt.call('child', 'Eval', {code = 'molt.exit \"fed up\"'})");
  eventually([&] { return eval("return state.events[1] and state.events[1].Exited.failure") == R"("fed up")"; });
  BOOST_TEST(eval("return {molt.lookup 'mine' == nil, select(2, molt.send(state.child, 'Note')).code ~= nil}") ==
             "[true,true]");
  BOOST_TEST(eval(R"(local a, b = molt.launch "evaluator", molt.launch "evaluator"
    molt.watch(a) molt.unwatch(a)
    return {molt.stop_service(a), molt.kill_service(b), molt.stop_service "nobody", molt.entity("a", 1)})") ==
             R"([true,true,false,"a/1"])");
  BOOST_TEST(contains(eval_error("molt.launch 'missing'"), "there is no missing.so or missing.lua"));
}

BOOST_AUTO_TEST_CASE(timers_and_sleeps_are_in_seconds) {
  BOOST_TEST(eval(R"(
    local start, cancelled = molt.now(), molt.after(0.001, "Note", {n = 0})
    molt.after(0.002, "Note", {n = 1})
    molt.at(molt.wall_now() + 0.02, "Note", {n = 2})
    local was_set = molt.cancel(cancelled)
    molt.sleep(0.03)
    while #state.events < 2 do molt.sleep(0.001) end
    local ticks = molt.every(0.001, "Note", {n = 3})
    while #state.events < 4 do molt.sleep(0.001) end
    local notes = {}
    for i = 1, 4 do notes[i] = state.events[i].Note.n end
    table.sort(notes)
    return {was_set, molt.cancel(ticks), molt.cancel(ticks), molt.now() - start >= 0.03, notes})") ==
             "[true,true,false,true,[1,2,3,3]]");
  BOOST_TEST(eval("return select(2, molt.try_call('e', 'Eval', {code = 'molt.sleep(1000)'}, 0.001)).code") ==
             R"("timeout")");
}

BOOST_AUTO_TEST_CASE(coroutines_wait_for_each_other) {
  BOOST_TEST(eval(R"(
    local order, lock, done = {}, molt.Lock(), molt.Condition()
    for i = 1, 3 do
      molt.fork(function(n)
        local guard <close> = molt.acquire(lock)
        order[#order + 1] = n
        molt.sleep(0.001)
        order[#order + 1] = -n
        if n == 2 then error "the lock is released all the same" end
        if n == 3 then done:wake_all() end
      end, i)
    end
    return {molt.wait(done), molt.wait(done, 0.001), order})") == "[true,false,[1,-1,2,-2,3,-3]]");
  await_log("the lock is released all the same");
}

BOOST_AUTO_TEST_CASE(a_reply_is_kept_forwarded_failed_or_dropped) {
  launch("counter", counter_script());
  BOOST_TEST(eval("molt.forward(molt.keep(), 'counter', 'Add', {amount = 4}) return 'ignored'") == "4");
  BOOST_TEST(eval("local reply = molt.keep() molt.fork(function() molt.sleep(0.001) reply:send(5) end)") == "5");
  BOOST_TEST(eval_error("molt.keep():fail('shut', 'come later')") == "shut: come later");
  BOOST_TEST(contains(eval_error("molt.keep() collectgarbage()"), "the reply was dropped unanswered"));
  BOOST_TEST(contains(eval_error("local reply = molt.keep() error 'oops'"), "eval.lua:1: oops"));
  eval("molt.send_when_ready('counter', 'Add', {amount = 1})");
  BOOST_TEST(add("counter", 0) == 5);
}

BOOST_AUTO_TEST_CASE(tasks_shows_lua_stacks_and_trace_shows_messages) {
  run("trace e on");
  auto waiting = eval_meanwhile("state.go = molt.Condition()\nlocal function inner() molt.wait(state.go) end\ninner()");
  eventually([&] { return !run("tasks e").empty(); });
  const Json task = run("tasks e")[0];
  BOOST_TEST(task["handler"] == "Eval");
  BOOST_TEST(task["waits_on"] == "a condition");
  BOOST_TEST(task["where"] == "eval.lua:2 in inner < eval.lua:3");
  eval("state.go:wake_one()");
  BOOST_TEST(waiting.get() == "(it succeeded)");
  await_log("state.go:wake_one()");
}

BOOST_AUTO_TEST_CASE(print_goes_to_the_log_as_one_line) {
  eval(R"(print("a\nb", 1, nil) molt.log_at("warn", "careful") molt.log_at("debug", "unseen") molt.log "last")");
  await_log("[e] last");
  BOOST_TEST(contains(log(), "[e] a\\nb 1 nil\n"));
  BOOST_TEST(contains(log(), "warn  [e] careful"));
  BOOST_TEST(!contains(log(), "unseen"));
  BOOST_TEST(eval("return {molt.setting 'node.workers', molt.add_metric 'hits', molt.set_metric('no good', 1), "
                  "molt.build_number()}") == "[2,true,false,1]");
}

BOOST_AUTO_TEST_CASE(a_config_has_defaults_is_checked_and_changes_in_place) {
  put(*this, "greeter.lua", R"(local molt = require "molt"
    local config = molt.config { word = "hello", times = 1 }
    local first, second = ...
    function molt.start() print("started with", first, second) end
    molt.stop(function() print "stopping" end)
    molt.reconfigure(function(before) assert(config.times > before.times, "only upwards") end)
    molt.on("Greet", function() return config.word:rep(config.times) end))");
  const auto apply = [&](const std::string& config) {
    configure("[[service]]\nmodule = 'evaluator'\nname = 'e'\n[[service]]\nmodule = 'greeter'\nname = 'g'\n" + config);
    return error("apply");
  };
  BOOST_TEST(contains(apply("config.wrod = 'hi'"), "unknown key 'wrod'"));
  BOOST_TEST(
      contains(eval_error("molt.launch('greeter', {times = 'x'})"), "config.times: expected integer, got string"));
  apply("config = { word = 'hi', args = 'a b' }");
  await_log("started with a b");
  BOOST_TEST(run("call g Greet") == "hi");
  apply("config.times = '2'");
  BOOST_TEST(run("call g Greet") == "hellohello");
  BOOST_TEST(contains(apply("config.word = 'no'"), "only upwards"));
  BOOST_TEST(run("call g Greet") == "hellohello");
  run("stop g");
  await_log("stopping");
}

BOOST_AUTO_TEST_CASE(a_script_serves_and_makes_connections) {
  const int port = free_port();
  eval(fmt::format("molt.listen({}, {{framing = 'lines', idle_timeout = 60}})", port));
  Peer peer(port);
  peer.send("hi\n");
  eventually([&] { return eval("return state.events[2] and state.events[2].NetFrame.data") == R"("hi")"; });
  BOOST_TEST(eval(R"(local id = state.events[1].NetOpened.connection
    local results = {molt.write(id, "a"), molt.broadcast({id, id}, "b"), molt.pause(id), molt.unpause(id),
      molt.hand_over(id, molt.launch "evaluator"), molt.pause(id)}
    molt.close(id)
    return results)") == "[true,2,true,true,true,false]");
  BOOST_TEST(peer.read() == "a\nb\nb\n");

  BOOST_TEST(eval(fmt::format(R"(local id = molt.connect("127.0.0.1:{}", {{framing = "manual"}})
    molt.write(id, "one\r\ntwo") return {{molt.read_line(id), molt.read(id, 3)}})",
                              launch_echo(*this))) == R"(["one","two"])");
  BOOST_TEST(contains(eval_error("molt.listen(0, {framming = 'lines'})"), "there is no option 'framming'"));
}

BOOST_AUTO_TEST_CASE(a_script_speaks_http_websocket_and_udp) {
  BOOST_TEST(eval(R"(local address = molt.listen("http://127.0.0.1:0").address
    local response = molt.fetch {url = "http://" .. address .. "/?name=" .. molt.url_encode "a&b", method = "POST",
      body = '{"list":[]}'}
    return {response.status, response.body})") == R"([201,"[\"a&b\",[]]"])");
  BOOST_TEST(eval(R"(local id = molt.connect("ws://" .. molt.listen("ws://127.0.0.1:0").address)
    molt.write_text(id, "a") molt.broadcast_text({id}, "b")
    while #state.events < 3 do molt.sleep(0.001) end
    local udp = molt.listen "udp://127.0.0.1:0"
    molt.send_to(udp.id, udp.address, "c")
    while #state.events < 4 do molt.sleep(0.001) end
    return {state.events[2].NetFrame.text, state.events[3].NetFrame.data, state.events[4].NetDatagram.data})") ==
             R"([true,"b","c"])");
}

BOOST_AUTO_TEST_CASE(a_script_claims_names_and_shares_values) {
  BOOST_TEST(eval(R"(local cluster = molt.cluster
    local won = cluster.claim("boss").holder == molt.self()
    local held = cluster.holds "boss"
    cluster.leave "boss"
    cluster.join "crew"
    cluster.set("k", {1})
    return {won, held, cluster.holds "boss", cluster.members("crew")[1] == molt.self(), cluster.get "k"})") ==
             "[true,true,false,true,[1]]");
}

BOOST_AUTO_TEST_SUITE_END()
