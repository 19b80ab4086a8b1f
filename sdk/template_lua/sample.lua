local molt = require "molt"

-- What an upgrade carries over. These are its defaults.
local state = molt.state { greeted = 0 }

-- molt ctl call sample Greet '{"name": "Ada"}'
molt.on("Greet", function(greet)
  state.greeted = state.greeted + 1
  return ("Hello, %s! You are number %d."):format(greet.name, state.greeted)
end)
