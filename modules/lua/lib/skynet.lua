-- The core of skynet's API. docs/skynet.md lists what differs.
local molt = require "molt"
local core = require "molt.detail"
local control = require "molt.detail.control"
local start = require "molt.detail.start"

local running = coroutine.running
local send, call, ret, pack = core.send, core.call, core.ret, core.pack
local registry = "skynet_registry"

local skynet = {
  PTYPE_TEXT = 0, PTYPE_RESPONSE = 1, PTYPE_MULTICAST = 2, PTYPE_CLIENT = 3, PTYPE_SYSTEM = 4, PTYPE_HARBOR = 5,
  PTYPE_SOCKET = 6, PTYPE_ERROR = 7, PTYPE_QUEUE = 8, PTYPE_DEBUG = 9, PTYPE_LUA = 10, PTYPE_SNAX = 11,
  PTYPE_TRACE = 12,

  pack = pack, unpack = core.unpack, tostring = core.tostring, ret = ret,
  start = start.start, init = start.init, fork = molt.fork, error = molt.log, pcall = pcall,
  hpc = core.hpc, memlimit = core.limit_memory,
}

local module, folder = core.about()
_G.SERVICE_NAME, _G.SERVICE_PATH, _G.require = module, folder .. "/", start.require

-- Protocols

-- By name and by number.
local protocols = {}

local function need_top_level(name)
  if not (start.has_begun and select(3, core.about())) then return end
  error(("with molt.state, %s belongs at the top level: an upgrade does not run the start again"):format(name), 3)
end

function skynet.register_protocol(class)
  need_top_level "skynet.register_protocol"
  local name, id = class.name, class.id
  if type(name) ~= "string" or math.type(id) ~= "integer" or id < 0 or id > 255 then
    error("a protocol needs a name, and an id from 0 to 255", 2)
  end
  if rawget(protocols, name) or rawget(protocols, id) then
    error(("protocol %s is registered already"):format(name), 2)
  end
  protocols[name], protocols[id] = class, class
end

skynet.register_protocol { name = "lua", id = skynet.PTYPE_LUA, pack = pack, unpack = core.unpack }
skynet.register_protocol { name = "response", id = skynet.PTYPE_RESPONSE }
skynet.register_protocol { name = "error", id = skynet.PTYPE_ERROR }
protocols[control.protocol] = { unpack = core.unpack, dispatch = control.dispatch }
setmetatable(protocols, {
  __index = function(_, name) error(("protocol %s is not registered in this service"):format(tostring(name)), 3) end,
})

function skynet.dispatch(name, handler)
  local protocol = protocols[name]
  local previous = protocol.dispatch
  if handler then need_top_level "skynet.dispatch" end
  protocol.dispatch = handler or previous
  return previous
end

core.on_skynet(function(id, session, source, msg, sz)
  local protocol = protocols[id]
  local handler = protocol.dispatch
  if not handler then error(molt.Error("unhandled", "the service has no skynet.dispatch for " .. protocol.name)) end
  return handler(session, source, protocol.unpack(msg, sz))
end)

-- Messages

function skynet.packstring(...) return (pack(...)) end

-- A message is a string, which the collector frees.
function skynet.trash() end

function skynet.send(address, name, ...)
  local protocol = protocols[name]
  return send(address, protocol.id, protocol.pack(...))
end

function skynet.rawsend(address, name, msg, sz) return send(address, protocols[name].id, msg, sz) end

function skynet.call(address, name, ...)
  local protocol = protocols[name]
  return protocol.unpack(call(address, protocol.id, protocol.pack(...)))
end

function skynet.rawcall(address, name, msg, sz) return call(address, protocols[name].id, msg, sz) end

function skynet.retpack(...) return ret(pack(...)) end

function skynet.context() return core.session() end

function skynet.request(first) return require("molt.detail.request")(first) end

function skynet.response(pack_answer)
  local session, source = core.session(true)
  if not session then error("no session: this coroutine has no request to answer", 2) end
  if session == 0 then return function() end end
  local reply = molt.keep()
  return function(ok, ...)
    if ok == "TEST" then return reply ~= nil and core.is_running(source) end
    if not reply then error("Can't response more than once", 2) end
    local has_left = true
    if ok then
      has_left = core.answer(reply, (pack_answer or pack)(...))
    else
      reply:fail("refused", "the service has answered with a failure")
    end
    reply = nil
    return has_left and core.is_running(source)
  end
end

-- The calls that skynet.ignoreret has set aside for a redirect, by session.
local ignored = {}

function skynet.ignoreret()
  local session, source = core.session(true)
  if session and core.owes() then ignored[session] = { source = source, reply = molt.keep() } end
end

-- The duty to answer that call, if this service has it.
local function take_call(source, session)
  local own_session, own_source = core.session()
  if own_session == session and own_source == source and core.owes() then return molt.keep() end
  local entry = ignored[session]
  if not entry or entry.source ~= source then return nil end
  ignored[session] = nil
  return entry.reply
end

function skynet.redirect(address, source, name, session, msg, sz)
  local id = protocols[name].id
  if id == skynet.PTYPE_RESPONSE or id == skynet.PTYPE_ERROR then
    local reply = take_call(address, session) or error("molt lets only the service that holds a call answer it", 2)
    if id == skynet.PTYPE_ERROR then return reply:fail("refused", "the service has answered with a failure") end
    return core.answer(reply, msg, sz)
  end
  local reply = take_call(source, session)
  if reply then return core.forward(reply, address, id, msg, sz) end
  return core.redirect(address, source ~= 0 and source or skynet.self(), session, id, msg, sz)
end

-- Coroutines

local sleepers = {}
-- A wake-up is for a token. One that is still queued counts for a coroutine's next wait only if that has the same.
local last_tokens = setmetatable({}, { __mode = "k" })

local function park(what, seconds, token)
  local thread = running()
  token = token or thread
  if sleepers[token] then error("token duplicative: another coroutine waits on it", 3) end
  -- So that a wait which cannot begin leaves no sleeper behind.
  if not core.can_wait() then core.park(what) end
  local is_same = last_tokens[thread] == token
  sleepers[token], last_tokens[thread] = thread, token
  local was_woken = core.park(what, seconds, is_same)
  sleepers[token] = nil
  return was_woken
end

function skynet.wait(token) park("wait", nil, token) end

function skynet.sleep(hundredths, token)
  if park("sleep", hundredths / 100, token) then return "BREAK" end
end

function skynet.yield() return skynet.sleep(0) end

function skynet.wakeup(token)
  local thread = sleepers[token]
  if thread then return core.wake(thread) end
end

-- Where each timeout was set, if that is being traced.
local timeout_traces

function skynet.trace_timeout(is_on) timeout_traces = is_on and setmetatable({}, { __mode = "k" }) or nil end

function skynet.timeout(hundredths, action)
  local thread = core.fork_after(hundredths / 100, action)
  if timeout_traces then
    timeout_traces[thread] = debug.traceback(("TIMER %d+%s : "):format(skynet.now(), hundredths), 2)
  end
  return thread
end

function skynet.killthread(wanted)
  for _, thread in ipairs(type(wanted) == "string" and core.waiting() or { wanted }) do
    if (thread == wanted or tostring(thread):find(wanted)) and core.kill(thread) then
      if sleepers[last_tokens[thread]] == thread then sleepers[last_tokens[thread]] = nil end
      return thread
    end
  end
end

-- A coroutine's session is its place among those that wait.
function skynet.task(wanted)
  local threads = core.waiting()
  local function trace_of(thread)
    return not debug.getinfo(thread, 0) and timeout_traces and timeout_traces[thread] or debug.traceback(thread)
  end
  if wanted == nil then return #threads end
  if wanted == "init" then return start.thread and debug.traceback(start.thread) end
  if type(wanted) == "number" then return threads[wanted] and trace_of(threads[wanted]) or "No session" end
  for session, thread in ipairs(threads) do
    if thread == wanted then return session end
    if type(wanted) == "table" then wanted[("%s session: %d"):format(thread, session)] = trace_of(thread) end
  end
end

-- Time

-- The second in which the node started, and the steady clock's nanoseconds at its beginning.
local start_second, start_steady

function skynet.starttime()
  if not start_second then
    local times = molt.setting "molt.detail.started"
      or { 0, math.floor((molt.wall_now() - molt.now()) * 1e3 + 0.5) * 1000000 }
    start_second, start_steady = times[2] // 1000000000, times[1] - times[2] % 1000000000
  end
  return start_second
end

function skynet.now()
  if not start_steady then skynet.starttime() end
  return (core.hpc() - start_steady) // 10000000
end

function skynet.time() return skynet.starttime() + skynet.now() / 100 end

-- Services

function skynet.self() return core.handle(molt.self()) end

function skynet.localname(name) return core.handle(molt.lookup(name)) end

function skynet.address(address) return type(address) == "number" and (":%08x"):format(address) or tostring(address) end

function skynet.exit() start.exit() end

-- skynet joins them into one line, and so a service gets words.
local function words_of(...)
  local words = {}
  for word in table.concat({ ... }, " "):gmatch "%S+" do words[#words + 1] = word end
  return words
end

function skynet.newservice(...)
  local words = words_of(...)
  return start.launch(table.remove(words, 1), { args = words })
end

function skynet.uniqueservice(name, ...)
  if name == true then return skynet.uniqueservice(...) end
  return control.ask(registry, "launch", name, name, { args = words_of(...) })
end

function skynet.queryservice(name, ...)
  if name == true then return skynet.queryservice(...) end
  return control.ask(registry, "query", name)
end

function control.commands.register(_, name) return molt.register_name(name) end

-- The environment

-- What this service has set, which the registry may not have yet.
local own_environment = {}

function skynet.getenv(key)
  local value = molt.setting("settings." .. key)
  if value ~= nil and type(value) ~= "table" then return tostring(value) end
  return own_environment[key] or core.published(registry, key)
end

function skynet.setenv(key, value)
  if skynet.getenv(key) then error("Can't setenv exist key : " .. key, 2) end
  own_environment[key] = "" .. value
  local function share() control.ask(registry, "setenv", key, own_environment[key]) end
  if core.can_wait() then return share() end
  if start.has_begun then molt.fork(share) else skynet.init(share) end
end

return require("molt.detail.missing")(skynet, "skynet",
  "dispatch_message dispatch_unknown_request dispatch_unknown_response endless filter forward_type genid harbor "
  .. "info_func init_service monitor mqlen stat term trace tracecall tracelog traceproto tracetag uniqtask")
