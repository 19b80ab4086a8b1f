-- Runs whatever it is given, as a handler, so that a test can be a few lines of Lua. Those may post.
local molt = require "molt"

local state = molt.state { events = {} }
local arguments = { ... }

molt.on("Eval", function(eval)
  local chunk = assert(load("local molt, state, arguments = ... " .. eval.code, "@eval.lua"))
  return chunk(molt, state, arguments)
end)

molt.on("Mixed", function(mixed) return mixed end)

for _, name in ipairs { "Note", "Exited", "NetOpened", "NetFrame", "NetClosed", "NetDatagram" } do
  molt.on(name, function(message) table.insert(state.events, { [name] = message }) end)
end

molt.on("HttpIncoming", function(request)
  local answer = { name = molt.form_fields(request.query).name, got = molt.from_json(request.body).list }
  return { status = 201, body = molt.to_json { answer.name, answer.got } }
end)
