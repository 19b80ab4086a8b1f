-- What skynet's libraries keep for a whole node: the services that are launched once, the environment, and the names
-- that other nodes call. They launch it when they first need it.
local skynet = require "skynet"
local core = require "molt.detail"
local control = require "molt.detail.control"
local start = require "molt.detail.start"
local sync = require "molt.detail.sync"

local commands = {}

-- By key: the address once there is one, whether it is being launched, and what the others wait on.
local entries = {}

local function entry_of(key)
  entries[key] = entries[key] or { settled = sync.Condition() }
  return entries[key]
end

function commands.query(_, key)
  local entry = entry_of(key)
  if not entry.address then sync.wait(entry.settled) end
  return entry.address or error(entry.failure, 0)
end

function commands.launch(source, key, module, config)
  local entry = entry_of(key)
  if entry.address or entry.is_launching then return commands.query(source, key) end
  entry.is_launching = true
  local ok, outcome = pcall(start.launch, module, config)
  entry.is_launching, entry.address = false, ok and outcome or nil
  entry.failure = outcome or module .. " has exited while it was starting"
  entry.settled:wake_all()
  return entry.address or error(entry.failure, 0)
end

function commands.forget(_, key)
  local address = entries[key] and entries[key].address
  if address then entries[key] = nil end
  return address
end

function commands.setenv(_, key, value)
  if core.published(skynet.self(), key) then error("Can't setenv exist key : " .. key, 0) end
  if not core.publish(key, value) then error("the environment takes 1,024 keys of up to 256 bytes", 0) end
end

local names = {}

function commands.name(_, name, address)
  if address and names[name] then error(("the name %s is registered already"):format(name), 0) end
  names[name] = address
end

function commands.find(_, name) return names[name] end

control.serve(commands)

-- A message from another node, for a service of this one.
skynet.dispatch("lua", function(session, source, address, data)
  if type(address) == "string" and address:find "^@" then
    address = names[address] or error(("name not found: %s"):format(address), 0)
  end
  skynet.redirect(address, source, "lua", session, data)
end)
