-- Stands for a service of another node, as skynet.cluster.proxy promises.
local skynet = require "skynet"
local cluster = require "skynet.cluster"

local node, address = ...

skynet.dispatch("lua", function(session, _, ...)
  if session == 0 then return cluster.send(node, address, ...) end
  skynet.retpack(cluster.call(node, address, ...))
end)
