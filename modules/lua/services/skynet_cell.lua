-- Runs the function that skynet.service.new was given.
local molt = require "molt"
local skynet = require "skynet"

local config = molt.config

skynet.start(function()
  local start
  skynet.start = function(body) start = body end
  package.path, _G.SERVICE_NAME = config.path, config.name
  assert(load(config.code, config.name, "b"))(skynet.unpack(config.packed))
  if start then start() end
end)
