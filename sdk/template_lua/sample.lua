local molt = require "molt"

-- What an upgrade carries over. These are its defaults.
local state = molt.state { count = 0 }

-- molt ctl call sample Greet '{"name": "Ada"}'
molt.on("Greet", function(greet)
  state.count = state.count + 1
  return ("Hello, %s! You are visitor %d."):format(greet.name or "world", state.count)
end)
