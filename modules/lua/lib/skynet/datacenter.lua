-- A tree of values that the node's services share.
local control = require "molt.detail.control"
require "skynet"

local datacenter = {}

for _, command in ipairs { "get", "set", "wait" } do
  datacenter[command] = function(...) return control.ask("skynet_datacenter", command, ...) end
end

return datacenter
