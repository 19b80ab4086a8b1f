-- A chat room for `nc`. Save a change to this file, or to chat/commands.lua, and it goes live with nobody cut off.
local molt = require "molt"
local commands = require "chat.commands"

local config = molt.config { listen = "127.0.0.1:7100", history = 20 }
-- `names` is by connection.
local state = molt.state { names = {}, history = {}, guests = 0 }

-- So that nobody can drive another's terminal.
local function printable(text)
  if not utf8.len(text) then text = text:gsub("[\128-\255]", "?") end
  return (text:gsub("%c", ""):gsub("\xc2[\x80-\x9f]", ""))
end

local room = { names = state.names }

function room.say(line)
  table.insert(state.history, line)
  while #state.history > math.max(config.history, 0) do table.remove(state.history, 1) end
  for connection in pairs(state.names) do molt.write(connection, line) end
end

molt.start(function()
  print("listening on", molt.listen(config.listen, { framing = "lines", max_frame = 4096, max_rate = 20 }).address)
end)

molt.on("NetOpened", function(opened)
  for _, line in ipairs(state.history) do molt.write(opened.connection, line) end
  state.guests = state.guests + 1
  state.names[opened.connection] = "guest" .. state.guests
  room.say(("* guest%d has joined"):format(state.guests))
end)

molt.on("NetFrame", function(frame)
  local line = printable(frame.data)
  local word, rest = line:match "^/(%S*)%s*(.*)"
  if word then
    local command = commands[word:lower()] or commands.help
    local answer = command(room, frame.connection, rest)
    if answer then molt.write(frame.connection, answer) end
  elseif line:find "%S" then
    room.say(("%s: %s"):format(state.names[frame.connection], line))
  end
end)

molt.on("NetClosed", function(closed)
  local name = state.names[closed.connection]
  state.names[closed.connection] = nil
  room.say(("* %s has left"):format(name))
end)

-- molt ctl call chat Announce '{"text": "back in five"}'
molt.on("Announce", function(announce) room.say("* " .. printable(announce.text)) end)
