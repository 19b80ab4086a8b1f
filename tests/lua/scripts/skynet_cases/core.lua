local skynet = require "skynet"
require "skynet.manager"
local check = require "skynet_check"

local is, fails, helper, notes_of = check.is, check.fails, check.helper, check.notes_of
local cases = {}

skynet.register_protocol { name = "client", id = skynet.PTYPE_CLIENT }
skynet.register_protocol { name = "text", id = skynet.PTYPE_TEXT, pack = tostring, unpack = skynet.tostring }

function cases.a_call_carries_several_values()
  local other = helper()
  is("nil 1 2.0 x false nil", skynet.call(other, "lua", "echo", nil, 1, 2.0, "x", false, nil))
  is("", skynet.call(other, "lua", "echo"))
  is("deep", skynet.call(other, "lua", "echo", { 1, [5] = { a = "deep" } })[5].a)
  is("0", skynet.send(other, "lua", "note", "sent"))
  skynet.rawsend(other, "lua", skynet.pack("note", "raw"))
  is("init,sent,raw", notes_of(other))
  is("7", skynet.unpack(skynet.rawcall(other, "lua", skynet.pack("echo", 7))))
  is("HI", skynet.call(other, "text", "hi"))
end

function cases.packing_gives_a_message_and_its_size()
  local msg, size = skynet.pack(1, "a")
  local text = skynet.tostring(msg, size)
  is("true true", #text == size, text == skynet.packstring(1, "a"))
  is("1 a", skynet.unpack(msg, size))
  is("1 a", skynet.unpack(text))
  skynet.trash(msg, size)
  fails("function", skynet.pack, print)
end

function cases.a_call_fails_if_its_callee_does_or_has_ended()
  local other, outcome = helper(), nil
  fails("call failed", skynet.call, other, "lua", "fail")
  skynet.fork(function() outcome = select(2, pcall(skynet.call, other, "lua", "hang")) end)
  skynet.yield()
  fails("call failed", skynet.call, other, "lua", "exit", helper())
  check.eventually(function() return outcome and outcome:find "call failed" end)
  check.eventually(function() return skynet.send(other, "lua", "note") == nil end)
  fails("call ", skynet.call, other, "lua", "echo")
  fails("call to invalid address", skynet.call, ".nobody", "lua")
end

function cases.exit_closes_variables_and_runs_no_fork()
  local witness = helper()
  pcall(skynet.call, helper(), "lua", "exit", witness)
  check.eventually(function() return notes_of(witness):find "own" end)
  is("init,other,own", notes_of(witness))
end

function cases.a_response_is_given_later_and_once()
  local other, got = helper(), {}
  for _, ok in ipairs { true, false } do
    skynet.fork(function() got[ok] = table.pack(pcall(skynet.call, other, "lua", "later")) end)
    skynet.yield()
    is("true true false false", skynet.call(other, "lua", "answer", ok, 1, 2))
  end
  is("true 1 2", table.unpack(got[true]))
  is("false", got[false][1])
  skynet.fork(function() got.ret = pcall(skynet.ret) end)
  skynet.yield()
  is("false", got.ret)
end

function cases.a_redirect_passes_on_a_call_or_stands_for_another_sender()
  local first, second = helper(), helper()
  is("through", skynet.call(first, "lua", "pass", second, "echo", "through"))
  skynet.redirect(second, first, "client", 42, "bytes")
  is(("init,42 %d bytes"):format(first), notes_of(second))
end

function cases.newservice_waits_for_the_start_and_passes_words()
  local other = helper("slow", 1, "two words")
  is(("skynet_helper %d slow 1 two words"):format(other), skynet.call(other, "lua", "about"))
  is("init,started", notes_of(other))
  is("false false", pcall(helper, "failure"), (pcall(helper, "late_failure")))
  is("false", (pcall(skynet.newservice, "missing")))
  is("nil", (helper "exit"))
  is("number", type(skynet.launch("snlua", "skynet_helper")))
end

function cases.a_unique_service_is_launched_once_and_can_be_waited_for()
  local found = {}
  skynet.fork(function() found[1] = skynet.queryservice "skynet_helper" end)
  skynet.fork(function() found[2] = skynet.uniqueservice("skynet_helper", "slow") end)
  skynet.yield()
  local only = skynet.uniqueservice "skynet_helper"
  check.eventually(function() return found[1] and found[2] end)
  is("true true init,started", found[1] == only, found[2] == only, notes_of(only))
end

function cases.names_stand_for_addresses()
  local other = helper()
  skynet.register ".cases"
  skynet.name(".other", other)
  is("true true nil", skynet.localname ".cases" == skynet.self(), skynet.localname ".other" == other,
    (skynet.localname ".none"))
  is("a b", skynet.call(".other", "lua", "echo", "a"), skynet.call(skynet.address(other), "lua", "echo", "b"))
  is(":0000002a .x", skynet.address(42), skynet.address ".x")
  skynet.kill ".other"
  fails("call ", skynet.call, other, "lua", "echo")
end

function cases.wake_ups_come_before_forks_and_each_in_order()
  local order, first, second = {}, {}, {}
  local function note(word) order[#order + 1] = word end
  skynet.fork(function()
    note "f1"
    skynet.fork(note, "f3")
    skynet.wait(first)
    note "w1"
    skynet.wait(first)
    note "again"
  end)
  local sleeper = skynet.fork(function()
    note "f2"
    note(skynet.sleep(100000, second))
    skynet.wait()
    note "never"
  end)
  skynet.timeout(0, function() note "t0" end)
  skynet.yield()
  skynet.fork(note, "f4")
  is("true nil", skynet.wakeup(second), (skynet.wakeup {}))
  for _, token in ipairs { second, first, first } do skynet.wakeup(token) end
  skynet.yield()
  is("f1 f2 f3 t0 BREAK w1 again f4", table.unpack(order))
  is("true nil", skynet.killthread(sleeper) == sleeper, (skynet.wakeup(sleeper)))
end

function cases.time_is_in_hundredths()
  local order, start, nanoseconds = {}, skynet.now(), skynet.hpc()
  for _, delay in ipairs { 1, 1, 4 } do
    local index = #order + 1
    order[index] = false
    skynet.timeout(delay, function() order[index] = index == 1 or order[index - 1] end)
  end
  is("", skynet.sleep(5))
  is("true true true", table.unpack(order))
  is("true true", skynet.now() - start >= 4, skynet.hpc() - nanoseconds > 0)
  is("true true", math.abs(skynet.time() - os.time()) < 60, skynet.starttime() <= os.time())
end

function cases.task_counts_and_shows_what_waits()
  local before, traces = skynet.task(), {}
  local thread = skynet.fork(function() skynet.wait() end)
  skynet.yield()
  skynet.trace_timeout(true)
  local timer = skynet.timeout(100000, print)
  skynet.trace_timeout(false)
  is("2", skynet.task() - before)
  assert(skynet.task(skynet.task(thread)):find "core.lua")
  skynet.task(traces)
  is("true", #check.sorted_keys(traces) >= before + 2)
  skynet.killthread(timer)
  skynet.wakeup(thread)
  skynet.yield()
  is("0", skynet.task() - before)
end

function cases.select_gives_each_answer_or_times_out()
  local other, got = helper(), {}
  local requests = skynet.request { other, "lua", "later" } { other, "lua", "echo", "quick", tag = "!" }
  requests:add { other, "lua", "fail" }
  requests:add { other, "lua", "answer", true, "slow" }
  for request, response in requests:select() do
    got[#got + 1] = response and tostring(response[1]) .. (request.tag or "") or "failed"
  end
  table.sort(got)
  is("failed quick! slow true", table.unpack(got))
  local before, late = skynet.task(), skynet.request { other, "lua", "hang" }
  for _ in late:select(1) do error "an answer" end
  is("true", late.timeout)
  is("0", skynet.task() - before)
end

function cases.the_environment_is_the_nodes()
  skynet.setenv("late", 5)
  is("true 5 nil", skynet.getenv "flag", skynet.call(helper(), "lua", "getenv", "late"), skynet.getenv "none")
  fails("exist", skynet.setenv, "flag", "again")
end

function cases.a_library_may_wait_while_it_loads()
  local got
  skynet.fork(function() got = require "skynet_cases.slow" end)
  local library = require "skynet_cases.slow"
  skynet.yield()
  is("true 1", got == library, library.inits)
end

return cases
