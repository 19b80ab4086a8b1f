#include <molt/testing.hpp>

#include "rig.hpp"
#include "typed.hpp"

BOOST_FIXTURE_TEST_SUITE(lua_values_test, molt::test::LuaNode)
using namespace molt::test;

BOOST_AUTO_TEST_CASE(lua_and_cpp_call_each_other) {
  run("launch typed --name typed");
  launch("counter", counter_script());
  BOOST_TEST(run(R"(call counter Relay {"target":"typed"})") == 2);
  BOOST_TEST(run(R"(call typed Relay {"target":"counter"})") == 2);
  BOOST_TEST(eval("local ok, e = molt.try_call('typed', 'Add', {amount = -1}) return {ok, e.code, 'so: ' .. e}") ==
             R"([false,"negative","so: negative: only more can be added"])");
  BOOST_TEST(eval("return {molt.try_call('typed', 'Add', {amount = 1})}") == "[true,3]");
}

BOOST_AUTO_TEST_CASE(each_kind_of_value_reaches_cpp_and_comes_back) {
  run("launch typed --name typed");
  BOOST_TEST(eval(R"(
    local m = molt.call("typed", "Mixed", {whole = math.mininteger, large = molt.unsigned(-1), real = 3,
      bytes = "\0\xff", list = {}, named = {}, numbered = {{7, "x"}}, colour = "green", address = molt.self()})
    return {m.whole == math.mininteger, m.large, math.type(m.real), m.bytes == "\0\xff", m.list, m.named, m.numbered,
      m.maybe == nil, m.colour, m.address == molt.self()})") ==
             R"([true,-1,"float",true,[],{},[[7,"x"]],true,"green",true])");
  BOOST_TEST(eval("return molt.call('typed', 'Mixed').address == nil") == "true");
  BOOST_TEST(contains(eval_error("molt.call('typed', 'Mixed', {whole = 6 / 2})"),
                      "whole: expected an integer, found a float"));
  BOOST_TEST(
      contains(eval_error("molt.call('typed', 'Mixed', {list = {a = 1}})"), "list: expected an array, found a map"));
}

BOOST_AUTO_TEST_CASE(the_test_kit_runs_and_upgrades_a_script) {
  const TempDir first;
  const TempDir second;
  const TempDir shared;
  write_text(first / "counter.lua", counter_script("require 'step'"));
  write_text(shared / "step.lua", "return 1");
  write_text(second / "counter.lua", counter_script("require 'step'"));
  write_text(second / "step.lua", "return 10");
  molt::testing::Node kit({.modules = {first.path(), script_file("evaluator").parent_path()},
                           .settings = {{"lua.path", molt::Value::of(shared.path().string())}}});
  const molt::Address counter = kit.launch("counter");
  BOOST_TEST(kit.call(counter, typed::Add{1}) == 1);
  kit.upgrade(second / "counter.lua");
  BOOST_TEST(kit.call(counter, typed::Add{1}) == 11);
  BOOST_TEST(kit.state<typed::Sum>(counter).sum == 11);
  kit.stand_in("other").on<typed::Add>([](typed::Add add) { return add.amount * 21; });
  BOOST_TEST(kit.call(counter, typed::Relay{"other"}) == 42);

  const typed::Mixed mixed{-5,  1ULL << 62U,          0.1,    std::string("\0\x80", 2), {}, {{"a", true}}, {{1, "b"}},
                           "c", typed::Colour::green, counter};
  BOOST_TEST((kit.call(kit.launch("evaluator"), mixed) == mixed));
}

BOOST_AUTO_TEST_CASE(tables_keep_their_shape_between_scripts) {
  BOOST_TEST(eval(R"(
    local m = molt.call("e", "Mixed", {holes = {1, nil, 3}, keys = {[2.5] = 1, [true] = 2, [molt.self()] = 3}, x = 1.0})
    return {m.holes[1], m.holes[2] == nil, m.holes[3], m.keys[2.5], m.keys[true], m.keys[molt.self()], math.type(m.x)})") ==
             R"([1,true,3,1,2,3,"float"])");
  BOOST_TEST(eval("return {{}, molt.array(), molt.array {1}}") == "[{},[],[1]]");
  BOOST_TEST(eval("return setmetatable({}, {__pairs = function() return ipairs {'a', 'b'} end})") == R"(["a","b"])");
  BOOST_TEST(eval("return molt.address(tostring(molt.self())) == molt.self()") == "true");
  BOOST_TEST(eval("return molt.call(tostring(molt.self()), 'Mixed', {text = ':1.2'}).text") == R"(":1.2")");
}

BOOST_AUTO_TEST_CASE(what_cannot_cross_is_refused_by_its_path) {
  BOOST_TEST(contains(eval_error("molt.send('e', 'Note', {a = {1, {f = print}}})"),
                      "eval.lua:1: a[2].f is a function, which cannot be sent"));
  BOOST_TEST(contains(eval_error("local t = {} t.me = t return {t = t}"), "its reply: t.me makes a cycle"));
  BOOST_TEST(contains(eval_error("local t = {} for _ = 1, 1e5 do t = {t} end return t"), "nests more than 128 deep"));
  BOOST_TEST(contains(eval_error("local t = {('x'):rep(1e4)} for _ = 1, 99 do t = {t, t} end return t"), "too_large"));
  BOOST_TEST(contains(eval_error("molt.send('e', 'Note', {1})"), "named fields expected"));
  BOOST_TEST(contains(eval_error("molt.send(nil, 'Note')"), "bad argument #1 to 'send' (address or name expected"));
  BOOST_TEST(contains(eval_error(R"(local t = {}
    t.a = setmetatable({}, {__pairs = function() t.a = nil for i = 1, 99 do t[i] = i end return pairs {} end})
    return t)"),
                      "was changed while it was being encoded"));
}

BOOST_AUTO_TEST_CASE(json_keeps_integers_whole) {
  BOOST_TEST(eval(R"(local t = molt.from_json '[9007199254740993, 1.5, []]' return molt.to_json(t))") ==
             R"("[9007199254740993,1.5,[]]")");
  BOOST_TEST(contains(eval_error("molt.from_json '{'"), "bad_json"));
  BOOST_TEST(eval(R"(local cjson = require "cjson" local t = cjson.decode '{"id":7,"x":0.5,"n":null}'
    return {tostring(t.id), t.x, t.n == cjson.null, cjson.encode {1, "a"}, require "cjson.safe".decode "{" == nil})") ==
             R"(["7",0.5,true,"[1,\"a\"]",true])");
}

BOOST_AUTO_TEST_SUITE_END()
