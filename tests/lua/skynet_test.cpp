#include "cluster/rig.hpp"
#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(skynet_test)
using namespace molt::test;

void copy_scripts(NodeFolder& node) {
  fs::copy(script_file("evaluator").parent_path(), node.dir / "modules",
           fs::copy_options::recursive | fs::copy_options::skip_existing);
}

std::string lua_call(const std::string& service, const Json& values) {
  return fmt::format("call {} Skynet {} --timeout 100s", service, Json{{"args", values}}.dump());
}

/// A service named "s", which runs the code that it is called with.
void launch_skynet_evaluator(NodeFolder& node) {
  copy_scripts(node);
  put(node, "s.lua", R"(local skynet = require "skynet.manager"
    skynet.dispatch("lua", function(_, _, code) skynet.retpack(load("local skynet = ... " .. code, "@s.lua")(skynet)) end))");
  node("launch s --name s");
}

std::string skynet_eval(NodeFolder& node, const std::string& code) {
  return node(lua_call("s", Json::array({code}))).dump();
}
std::string skynet_error(NodeFolder& node, const std::string& code) {
  return node.error(lua_call("s", Json::array({code})));
}

BOOST_AUTO_TEST_CASE(what_holds_in_skynet_holds_here) {
  TestNode node(fmt::format("[settings]\nflag = true\nudp_port = {}", free_port()));
  copy_scripts(node);
  node("launch skynet_cases --name cases");
  const Json names = node(lua_call("cases", Json::array()))[0];
  BOOST_TEST(names.size() > 20U);
  for (const Json& name : names) {
    BOOST_TEST_INFO(name);
    BOOST_TEST(node.error(lua_call("cases", Json::array({name}))) == "(it succeeded)");
  }
}

BOOST_AUTO_TEST_CASE(a_call_has_no_deadline_and_a_start_may_never_return) {
  TestNode node("call_timeout = '20ms'\nmax_in_flight = 1");
  launch_skynet_evaluator(node);
  BOOST_TEST(skynet_eval(node, R"(local other = skynet.newservice "skynet_helper"
    skynet.send(other, "lua", "hang")
    return skynet.call(other, "lua", "nap", 10, "slept"))") == R"(["slept"])");
  put(node, "forever.lua",
      "local skynet = require 'skynet' skynet.start(function() while true do skynet.yield() end end)");
  node("launch forever --name forever");
  BOOST_TEST(node("stop forever") == "stopped forever");
}

BOOST_AUTO_TEST_CASE(what_molt_lacks_is_named) {
  TestNode node;
  launch_skynet_evaluator(node);
  BOOST_TEST(contains(skynet_error(node, "skynet.mqlen()"), "s.lua:1: molt has no skynet.mqlen"));
  BOOST_TEST(contains(skynet_error(node, "require 'skynet.socket'.stdin()"), "molt has no skynet.socket.stdin"));
  BOOST_TEST(contains(skynet_error(node, "require 'skynet.crypt'.hmac64()"), "molt has no skynet.crypt.hmac64"));
  BOOST_TEST(contains(skynet_error(node, "require 'skynet.sharedata'"), "molt has no skynet.sharedata"));
  BOOST_TEST(contains(skynet_error(node, "skynet.send('s', 'debug')"), "protocol debug is not registered"));
  BOOST_TEST(skynet_eval(node, "return skynet.a_projects_own") == "[null]");
}

BOOST_AUTO_TEST_CASE(no_caller_is_left_waiting_and_none_is_answered_twice) {
  TestNode node;
  launch_skynet_evaluator(node);
  BOOST_TEST(contains(skynet_error(node, "skynet.call(skynet.newservice 'skynet_helper', 'lua', 'note')"),
                      "with no skynet.ret or skynet.response"));
  BOOST_TEST(contains(skynet_error(node, "skynet.newservice('skynet_helper', 'late_failure')"), "cannot start"));
  put(node, "suicide.lua",
      "local s = require 'skynet.manager' s.start(function() s.yield() s.kill(s.self()) s.wait() end)");
  BOOST_TEST(contains(skynet_error(node, "skynet.newservice 'suicide'"), "has ended"));
  put(node, "top.lua", "local s = require 'skynet' s.error('at the top') s.exit() s.error('never')");
  skynet_eval(node, "skynet.newservice 'top'");
  node.await_log("at the top");
  BOOST_TEST(!contains(node.log(), "never"));
  BOOST_TEST(skynet_eval(node, R"(local gone, other = skynet.newservice "s", skynet.newservice "skynet_helper"
    skynet.send(gone, "lua", ('skynet.fork(skynet.exit) skynet.call(%d, "lua", "later") '):format(other))
    while require "molt.detail".is_running(gone) do skynet.sleep(1) end
    return skynet.call(other, "lua", "answer", true))") == "[false,false,false,false]");
  BOOST_TEST(
      contains(skynet_error(node, "skynet.memlimit(1 << 20) local t = {} for i = 1, 1e6 do t[i] = {} end"), "1048576"));
}

BOOST_AUTO_TEST_CASE(a_service_is_upgraded_only_if_it_declares_its_state) {
  TestNode node;
  const auto script = [](const std::string& state, int step) {
    return fmt::format(R"(local skynet = require "skynet"
      local state = {} {{ sum = 0 }}
      skynet.dispatch("lua", function() state.sum = state.sum + {} skynet.retpack(state.sum) end)
      skynet.start(function() state.sum = 100 end))",
                       state, step);
  };
  for (const auto& [name, state] :
       {std::pair<std::string, std::string>("plain", ""), {"kept", "require 'molt'.state"}}) {
    put(node, name + ".lua", script(state, 1));
    node(fmt::format("launch {0} --name {0}", name));
    put(node, name + ".lua", script(state, 10));
  }
  BOOST_TEST(contains(node.error("upgrade plain"), "is written for skynet, and has no molt.state"));
  BOOST_TEST(node("call plain Skynet").dump() == "[101]");
  node("upgrade kept");
  BOOST_TEST(node("call kept Skynet").dump() == "[110]");

  put(node, "late.lua",
      "local s = require 'skynet' require 'molt'.state {} s.start(function() s.dispatch('lua', print) end)");
  BOOST_TEST(contains(node.error("launch late"), "skynet.dispatch belongs at the top level"));
  put(node, "later.lua",
      "local s = require 'skynet' require 'molt'.state {} s.start(function() s.register_protocol {} end)");
  BOOST_TEST(contains(node.error("launch later"), "skynet.register_protocol belongs at the top level"));
}

BOOST_AUTO_TEST_CASE(a_connection_that_is_abandoned_after_its_end_is_closed) {
  TestNode node;
  launch_skynet_evaluator(node);
  skynet_eval(node, R"(local socket = require "skynet.socket"
    local listener, host, port = socket.listen("127.0.0.1", 0)
    local done = {}
    socket.start(listener, function(id) socket.start(id) socket.readall(id) socket.abandon(id) skynet.wakeup(done) end)
    socket.close(socket.open(host, port))
    skynet.wait(done))");
  eventually([&] { return node("netstat")["connections"].empty(); });
}

BOOST_AUTO_TEST_CASE(a_queue_passes_over_a_coroutine_that_is_killed_in_its_turn) {
  TestNode node;
  launch_skynet_evaluator(node);
  BOOST_TEST(skynet_eval(node, R"(local critical, victim = require "skynet.queue"(), nil
    critical(function() victim = skynet.fork(critical, print) skynet.yield() end)
    skynet.killthread(victim)
    return critical(math.abs, -1))") == "[1]");
}

BOOST_AUTO_TEST_CASE(a_library_comes_before_a_service_of_its_name_and_a_null_is_packed) {
  TestNode node("[lua]\npath = 'modules/lualib'");
  put(node, "log.lua", "error 'the service'");
  put(node, "lualib/log.lua", "return 'the library'");
  launch_skynet_evaluator(node);
  BOOST_TEST(skynet_eval(node, "return (require 'log')") == R"(["the library"])");
  BOOST_TEST(
      skynet_eval(node, "local null = require 'cjson'.null return skynet.unpack(skynet.pack {null})[1] == null") ==
      "[true]");
}

BOOST_AUTO_TEST_CASE(abort_stops_the_node_in_order) {
  NodeProcess node;
  launch_skynet_evaluator(node);
  node.ctl({"send", "s", "Skynet", R"j({"args":["skynet.abort()"]})j"});
  BOOST_TEST(node.process().wait() == 0);
}

BOOST_AUTO_TEST_CASE(cluster_calls_reach_another_node) {
  TwoNodes two("remote_admin = true");
  auto& a = two.a;
  auto& b = two.b;
  for (NodeFolder* node : {&a, &b}) launch_skynet_evaluator(*node);
  skynet_eval(b, R"(local cluster, other = require "skynet.cluster", skynet.newservice "skynet_helper"
    cluster.reload {} cluster.open "b" cluster.register("db", other) skynet.name(".db", other))");
  BOOST_TEST(skynet_eval(a, R"(local cluster = require "skynet.cluster"
    local address, proxy = cluster.query("b", "db"), cluster.proxy "b@db"
    cluster.send("b", "@db", "note", 1)
    skynet.send(proxy, "lua", "note", 2)
    return cluster.call("b", ".db", "echo", "x"), cluster.call("b", address, "echo", "y"),
      skynet.call(proxy, "lua", "notes"), proxy == cluster.proxy("b", "@db"), cluster.call("b", "@db", "echo", 1, nil))") ==
             R"(["x","y","init,1,2",true,1,null])");
  skynet_eval(b, "require 'skynet.cluster'.unregister 'db'");
  BOOST_TEST(contains(skynet_error(a, "require 'skynet.cluster'.call('b', '@db')"), "name not found: @db"));
  BOOST_TEST(contains(skynet_error(a, "require 'skynet.cluster'.call('c', '.db')"), "call failed (unreachable"));

  // One build is on both, though their folders differ.
  for (NodeFolder* node : {&a, &b}) put(*node, "counter.lua", counter_script("require 'step'"));
  put(a, "step.lua", "return 1");
  put(b, "step.lua", "return 2");
  BOOST_TEST(contains(a.error("upgrade counter --cluster"), "its counter.lua is another build"));
  put(b, "step.lua", "return 1");
  a("upgrade counter --cluster");
}

BOOST_AUTO_TEST_SUITE_END()
