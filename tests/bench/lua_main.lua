-- The workloads of peers/bench_main.lua, at the same sizes, written for molt.
local molt = require "molt"

local function triangle(n) return n * (n + 1) // 2 end
local function report(name, value, unit) io.stdout:write(("molt %s %.0f %s\n"):format(name, value, unit)):flush() end
local function actor() return molt.launch "lua_actor" end

local function resident_bytes()
  local status <close> = assert(io.open "/proc/self/status")
  return tonumber(status:read "a":match "VmRSS:%s*(%d+)") * 1024
end

local finished = molt.Condition()
molt.on("Hop", function() finished:wake_one() end)
molt.on("NetFrame", function(frame) molt.write(frame.connection, frame.data) end)

local run = {}

function run.pingpong()
  local hops, a, b = 2000000, actor(), actor()
  molt.call(a, "Link", { peer = b })
  molt.call(b, "Link", { peer = a })
  local start = molt.now()
  molt.send(a, "Hop", { value = hops })
  molt.wait(finished)
  local seconds = molt.now() - start
  local first, second = molt.call(a, "Count"), molt.call(b, "Count")
  assert(first.count + second.count == hops and first.sum + second.sum == triangle(hops))
  report("pingpong", hops / seconds, "msg/s")
end

function run.call()
  local count, each, server, clients = 64, 31250, actor(), {}
  for index = 1, count do clients[index] = actor() end
  local left, start = count, molt.now()
  for _, client in ipairs(clients) do
    molt.fork(function()
      molt.call(client, "MakeCalls", { server = server, count = each }, 100)
      left = left - 1
      if left == 0 then finished:wake_one() end
    end)
  end
  molt.wait(finished)
  local seconds, tally = molt.now() - start, molt.call(server, "Count")
  assert(tally.count == count * each and tally.sum == count * triangle(each))
  report("call", tally.count / seconds, "calls/s")
end

-- The memory is read after each has handled a message, which gives it a coroutine.
function run.spawn()
  local count, all, bytes_before, start = 10000, {}, resident_bytes(), molt.now()
  for index = 1, count do all[index] = actor() end
  report("spawn", count / (molt.now() - start), "actors/s")
  for index, each in ipairs(all) do assert(molt.call(each, "Ask", { value = index }) == index + 1) end
  report("spawn_rss", (resident_bytes() - bytes_before) / count, "B/actor")
end

function run.echo()
  molt.listen(molt.setting "settings.port")
  molt.sleep(30)
end

molt.start(function()
  molt.fork(function()
    local ok, failure = pcall(run[molt.setting "settings.workload"])
    if not ok then io.stderr:write("CHECK FAILED: ", tostring(failure), "\n") end
    os.exit(ok)
  end)
end)
