-- Services that are made from a function, one for each name.
local control = require "molt.detail.control"
local skynet = require "skynet"
require "skynet.manager"

local service = {}

local registry = "skynet_registry"
local known = {}

-- Apart from the names of skynet.uniqueservice, which have no space.
local function key_of(name) return "service " .. name end

function service.new(name, main, ...)
  for index = 1, debug.getinfo(main, "u").nups do
    local upvalue = debug.getupvalue(main, index)
    if upvalue ~= "_ENV" then error(("a service's function cannot use the outer local '%s'"):format(upvalue), 2) end
  end
  local config = { name = name, code = string.dump(main), packed = skynet.packstring(...), path = package.path }
  known[name] = control.ask(registry, "launch", key_of(name), "skynet_cell", config)
  return known[name]
end

function service.query(name)
  known[name] = known[name] or control.ask(registry, "query", key_of(name))
  return known[name]
end

function service.close(name)
  local address = control.ask(registry, "forget", key_of(name))
  known[name] = nil
  if address then skynet.kill(address) end
  return address ~= nil
end

return service
