-- Adds to `skynet` the functions that act on other services, and on names.
local molt = require "molt"
local core = require "molt.detail"
local control = require "molt.detail.control"
local skynet = require "skynet"

function skynet.register(name)
  if not molt.register_name(name) then molt.log_at("warn", "another service has the name", name) end
end

-- Only a service itself can take a name.
function skynet.name(name, address)
  if address == skynet.self() then return skynet.register(name) end
  if not control.call(address, "register", name) then molt.log_at("warn", "another service has the name", name) end
end

function skynet.kill(address) molt.kill_service(address) end

function skynet.launch(module, ...)
  local arguments = table.concat({ ... }, " ")
  if module ~= "snlua" then error(("molt has no C services of skynet's, such as %s"):format(module), 2) end
  local ok, address = pcall(skynet.newservice, arguments)
  if ok then return address end
  molt.log_at("error", address)
end

skynet.abort = core.stop_node

return skynet
