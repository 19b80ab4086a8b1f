#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(lua_faults_test)
using namespace molt::test;

BOOST_FIXTURE_TEST_CASE(an_error_fails_one_call_with_a_traceback, LuaNode) {
  const std::string failure = eval_error("local function inner()\n  error 'boom'\nend\nmolt.sleep(0)\ninner()");
  BOOST_TEST(contains(failure, "handler_failed: eval.lua:2: boom\nstack traceback:"));
  BOOST_TEST(contains(failure, "eval.lua:5:"));
  await_log("Eval failed: eval.lua:2: boom");
  BOOST_TEST(eval_error("error(molt.Error('too_poor', 'no gold'))") == "too_poor: no gold");
  BOOST_TEST(contains(eval_error("molt.call('nobody', 'Add')"), "handler_failed: no_service"));
  BOOST_TEST(contains(eval_error("error()"), "handler_failed: nil"));
  BOOST_TEST(contains(eval_error("error(setmetatable({}, {__tostring = error}))"), "whose __tostring fails"));
  BOOST_TEST(contains(eval_error("local function f() return 1 + f() end f()"), "stack overflow"));
  BOOST_TEST(contains(eval_error("local function f() return string.gsub('a', '.', f) end f()"), "stack overflow"));
  BOOST_TEST(contains(eval_error("molt.call('e', 'Unknown')"), "unhandled"));
  eval_error("local x <close> = setmetatable({}, {__close = function() state.closed = true end}) error 'x'");
  BOOST_TEST(eval("return state.closed") == "true");
}

BOOST_FIXTURE_TEST_CASE(a_wait_where_none_can_be_is_an_error, LuaNode) {
  BOOST_TEST(contains(eval_error("coroutine.wrap(molt.sleep)(0)"), "a coroutine of the script's own cannot wait"));
  BOOST_TEST(
      contains(eval_error("table.sort({1, 2}, function() molt.sleep(0) end)"), "a function that C code has called"));
  BOOST_TEST(contains(eval_error("coroutine.yield()"), "outside any coroutine of the script's own"));
  BOOST_TEST(contains(eval_error("molt.on('Late', print)"), "molt.on belongs at the top level"));
  BOOST_TEST(eval("local next = coroutine.wrap(function(a) coroutine.yield(a, 2) end) return {next(1)}") == "[1,2]");
  BOOST_TEST(run("tasks e").empty());
}

BOOST_FIXTURE_TEST_CASE(a_script_cannot_take_a_waiting_coroutine_from_the_runtime, LuaNode) {
  const std::string begin = R"(local thread = molt.fork(function() molt.sleep(0.005) state.woke = true end)
    molt.sleep(0) )";
  for (const char* meddling : {"coroutine.resume(thread)", "coroutine.close(thread)"}) {
    BOOST_TEST(contains(eval_error(begin + "state.woke = nil assert(" + meddling + ")"), "belongs to the service"));
    eventually([&] { return eval("return state.woke") == "true"; });
  }
}

BOOST_AUTO_TEST_CASE(a_state_past_its_memory_harms_only_itself) {
  LuaNode node("[lua]\nmemory = '1MiB'");
  node.launch("counter", counter_script());
  const char* limit = "the limit of its Lua state is 1048576 bytes";
  BOOST_TEST(contains(node.eval_error("local s = ('x'):rep(1 << 30)"), "not enough memory"));
  BOOST_TEST(
      contains(node.eval_error("state.all = {} for i = 1, 1e9 do state.all[i] = ('x'):rep(999) .. i end"), limit));
  BOOST_TEST(node.add("counter", 1) == 1);
  BOOST_TEST(node("state e")["all"].size() > 500U);
  node("upgrade evaluator --dry-run");

  node.launch("hoard", R"(local molt = require "molt"
    local list
    molt.on("Fill", function() while true do list = {list} end end)
    molt.on("Fork", function() while true do molt.fork(math.abs, 1) end end)
    molt.on("Clear", function() list = nil end))");
  for (const char* message : {"Fill", "Fork"}) {
    BOOST_TEST(contains(node.error("call hoard "s + message), limit));
    BOOST_TEST(node("call hoard Clear").is_null());
  }
  BOOST_TEST(contains(node.error("call hoard Clear " + Json{{"x", Json(50'000, Json::object())}}.dump()), limit));
  BOOST_TEST(node("call hoard Clear").is_null());
}

BOOST_FIXTURE_TEST_CASE(a_signal_breaks_a_loop_and_others_run_meanwhile, LuaNode) {
  launch("counter", counter_script());
  // TSan delivers a signal only when the thread next calls into it.
  const std::string loop = sanitized ? "while true do molt.now() end" : "while true do end";
  int round = 0;
  for (const std::string& code : {loop, "while true do pcall(function() " + loop + " end) end",
                                  "while true do coroutine.resume(coroutine.create(function() " + loop + " end)) end",
                                  "coroutine.wrap(function() " + loop + " end)()"}) {
    auto stuck = eval_meanwhile(fmt::format("print('loop {}') {}", ++round, code));
    await_log(fmt::format("loop {}", round));
    BOOST_TEST(add("counter", 1) == round);
    run("signal e 0");
    BOOST_TEST(contains(stuck.get(), "eval.lua:1: interrupted by a signal"));
  }
  auto holder = eval_meanwhile(
      "lock = molt.Lock() pcall(function() local guard <close> = molt.acquire(lock) print 'held' " + loop + " end)");
  await_log("held");
  run("signal e 0");
  holder.wait();
  eval("local guard <close> = molt.acquire(lock)");
  run("signal e 0");
  BOOST_TEST(eval("local n = 0 for _ = 1, 1000 do n = n + 1 end return n") == "1000");
}

BOOST_FIXTURE_TEST_CASE(a_script_that_does_not_load_names_its_line, LuaNode) {
  const auto refusal = [&](const std::string& text) {
    put(*this, "bad.lua", text);
    return error("launch bad");
  };
  put(*this, "lib/broken.lua", "\n\nreturn {");
  BOOST_TEST(contains(refusal("local a = 1\nlocal b = = 2"), "bad.lua:2: unexpected symbol"));
  BOOST_TEST(contains(refusal("local function later() require 'lib.broken' end"), "lib/broken.lua:3:"));
  BOOST_TEST(contains(refusal("\nrequire 'nowhere'"), "bad.lua:2: module 'nowhere' not found"));
  BOOST_TEST(
      contains(refusal("require 'molt'.every(1, 'Tick')"), "bad.lua:1: 'every' cannot be used at a script's top"));
  BOOST_TEST(contains(refusal("require 'molt'.state {f = print}"), "state.f is a function, which cannot be saved"));
  BOOST_TEST(contains(refusal("\xff\xfex\0"s), "bad.lua is in UTF-16"));
  BOOST_TEST(contains(refusal("\r\n"), "it is empty, as after a failed save"));
  BOOST_TEST(contains(refusal("local port = assert(...)"), "where the top level gets no arguments"));
  BOOST_TEST(contains(refusal("\x1bLuaT"), "binary chunk"));
  BOOST_TEST(contains(refusal("return " + std::string(100'000, '(')), "bad.lua"));
  BOOST_TEST(contains(refusal("require 'molt'.start(function()\nerror 'no' end)"), "failed to start: bad.lua:2: no"));
}

BOOST_FIXTURE_TEST_CASE(a_script_as_an_editor_saves_it_gives_the_same_lines_and_text, LuaNode) {
  put(*this, "words.lua", "\xef\xbb\xbf-- a comment\r\nreturn [[\r\na\r\nb]]\r\n");
  launch("saved",
         "\xef\xbb\xbf#!/usr/bin/lua\r\nlocal molt = require 'molt' -- it's\r\nlocal words = require 'words'\r\n"
         "molt.on('Get', function() return words end)\r\nmolt.on('Fail', function() error 'here' end)\r\n");
  BOOST_TEST(run("call saved Get") == "a\nb");
  BOOST_TEST(contains(error("call saved Fail"), "saved.lua:5: here"));
}

BOOST_FIXTURE_TEST_CASE(a_finalizer_may_use_molt_in_the_probe_too, LuaNode) {
  launch("counter", counter_script() + "pool = setmetatable({}, {__gc = function() molt.send('e', 'Note') end})");
  BOOST_TEST(add("counter", 1) == 1);
}

BOOST_AUTO_TEST_CASE(a_script_that_hides_the_logger_stops_the_start) {
  const TempDir source;
  write_text(source / "logger.lua", "require 'skynet'");
  BOOST_TEST(
      contains(thrown_by([&] { TestNode("", {source / "logger.lua"}); }), "logger.lua does not handle LogRecord"));
}

BOOST_AUTO_TEST_SUITE_END()
