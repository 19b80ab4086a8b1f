-- The other service of skynet_cases.lua. Its first argument may choose how it starts.
local skynet = require "skynet"
local socket = require "skynet.socket"
require "skynet.manager"

local arguments = { ... }
local commands, notes, later = {}, {}, nil

function commands.echo(...) skynet.retpack(...) end
function commands.about() skynet.retpack(SERVICE_NAME, skynet.self(), table.unpack(arguments)) end
function commands.note(...) notes[#notes + 1] = table.concat({ ... }, " ") end
function commands.notes() skynet.retpack(table.concat(notes, ",")) end
function commands.fail() error "as asked" end
function commands.hang() skynet.wait() end
function commands.later() later = skynet.response() end
function commands.answer(...) skynet.retpack(later "TEST", later(...), later "TEST", (pcall(later, true))) end
function commands.getenv(key) skynet.retpack(skynet.getenv(key)) end

function commands.nap(hundredths, word)
  skynet.sleep(hundredths)
  skynet.retpack(word)
end

function commands.pass(to, ...)
  local session, source = skynet.context()
  skynet.ignoreret()
  skynet.yield()
  skynet.redirect(to, source, "lua", session, skynet.pack(...))
end

function commands.exit(witness)
  local function closing(word)
    return setmetatable({}, { __close = function() skynet.send(witness, "lua", "note", word) end })
  end
  local _ <close> = closing "own"
  skynet.fork(function()
    local _ <close> = closing "other"
    skynet.wait()
  end)
  skynet.yield()
  skynet.fork(skynet.send, witness, "lua", "note", "fork")
  skynet.exit()
  skynet.send(witness, "lua", "note", "after")
end

function commands.shout(id)
  assert(socket.start(id))
  socket.write(id, socket.readline(id):upper())
  socket.close(id)
end

function commands.subscribe(id)
  local channel = require("skynet.multicast").new { channel = id, dispatch = function(_, ...) commands.note(...) end }
  channel:subscribe()
  commands.unsubscribe = function() skynet.retpack(channel:unsubscribe()) end
  skynet.retpack()
end

skynet.register_protocol {
  name = "client",
  id = skynet.PTYPE_CLIENT,
  unpack = skynet.tostring,
  dispatch = function(session, source, text)
    skynet.ignoreret()
    commands.note(session, source, text)
  end,
}

skynet.register_protocol {
  name = "text",
  id = skynet.PTYPE_TEXT,
  unpack = skynet.tostring,
  dispatch = function(_, _, text) skynet.ret(text:upper()) end,
}

skynet.init(function() commands.note "init" end)

skynet.start(function()
  skynet.dispatch("lua", function(_, _, command, ...) commands[command](...) end)
  local how = arguments[1]
  if how == "slow" or how == "late_failure" or how == "exit" then skynet.call(skynet.self(), "lua", "nap", 1) end
  if how == "failure" or how == "late_failure" then error "cannot start" end
  if how == "exit" then skynet.exit() end
  if how == "slow" then commands.note "started" end
end)
