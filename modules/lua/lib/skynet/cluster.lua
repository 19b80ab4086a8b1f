-- Calls to other nodes of molt's cluster, which has the links already.
local core = require "molt.detail"
local control = require "molt.detail.control"
local skynet = require "skynet"

local cluster = {}

local registry = "skynet_registry"

-- Only the other node's registry knows what its integers and its "@name"s stand for. The rest are molt's own names.
local function relay(deliver, node, address, ...)
  if type(address) == "string" and not address:find "^[@:]" then
    return deliver(address .. "@" .. node, skynet.PTYPE_LUA, skynet.pack(...))
  end
  return deliver(registry .. "@" .. node, skynet.PTYPE_LUA, skynet.pack(address, skynet.packstring(...)))
end

function cluster.call(node, address, ...) return skynet.unpack(relay(core.call, node, address, ...)) end

function cluster.send(node, address, ...) relay(core.send, node, address, ...) end

function cluster.register(name, address) control.ask(registry, "name", "@" .. name, address or skynet.self()) end

function cluster.unregister(name) control.ask(registry, "name", "@" .. name, nil) end

function cluster.query(node, name)
  local _, address = control.call(registry .. "@" .. node, "find", "@" .. name)
  return address or error(("name not found: %s on %s"):format(name, node), 2)
end

function cluster.proxy(node, address)
  if address == nil then node, address = node:match "^([^@.]+)([@.].+)$" end
  if not node then error('cluster.proxy needs a node and an address, or "node@name" or "node.name"', 2) end
  local key = ("proxy %s %s"):format(node, address)
  return control.ask(registry, "launch", key, "skynet_proxy", { args = { node, address } })
end

-- Other nodes reach this one through its registry, and no port is opened.
function cluster.open() control.ask(registry, "find", "") end

-- The cluster finds its own members.
function cluster.reload() end

return require("molt.detail.missing")(cluster, "skynet.cluster", "get_sender snax")
