-- What skynet's libraries say to each other, in a protocol that no script can register, and their standard services.
local molt = require "molt"
local core = require "molt.detail"

local control = {
  protocol = 256,
  -- By name: functions of the source and the arguments, whose results are the answer.
  commands = {},
}

function control.dispatch(_, source, command, ...)
  local perform = control.commands[command]
  if not perform then error(molt.Error("unhandled", "the service does not know " .. command)) end
  core.ret(core.pack(perform(source, ...)))
end

function control.send(to, ...) return core.send(to, control.protocol, core.pack(...)) end

function control.call(to, ...) return core.unpack(core.call(to, control.protocol, core.pack(...))) end

local function results_of(ok, ...)
  if not ok then error(..., 0) end
  return ...
end

-- By service. Calls queue on it while one waits for the launch, so that a later one does not pass them.
local launch_locks = {}

local function await_launch(service)
  launch_locks[service] = launch_locks[service] or molt.Lock()
  local _ <close> = molt.acquire(launch_locks[service])
  if not molt.lookup(service) then molt.unique(service) end
end

-- Calls a standard service, which is launched first if need be. It answers as pcall does.
function control.ask(service, ...)
  await_launch(service)
  return results_of(control.call(service, ...))
end

-- Makes this service one that `ask` can call.
function control.serve(commands)
  for name, perform in pairs(commands) do
    control.commands[name] = function(...) return pcall(perform, ...) end
  end
end

return control
