-- Each case holds in skynet too: start this script there with `run_all = true` in the config, and it runs them all.
local skynet = require "skynet"
local check = require "skynet_check"

local cases = {}
for _, part in ipairs { "core", "libraries", "sockets" } do
  for name, case in pairs(require("skynet_cases." .. part)) do cases[name] = case end
end

skynet.start(function()
  skynet.dispatch("lua", function(_, _, name)
    skynet.retpack(name and { cases[name]() } or check.sorted_keys(cases))
  end)
  if not skynet.getenv "run_all" then return end
  for _, name in ipairs(check.sorted_keys(cases)) do print(name, xpcall(cases[name], debug.traceback)) end
end)
