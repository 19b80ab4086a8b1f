-- An entity that takes numbered entries, and posts each on to a copy of itself.
local molt = require "molt"

local state = molt.state { last = 0, out_of_order = 0 }

-- A writer repeats a number until it is acknowledged. So a gap shows that an acknowledged one has been lost.
molt.on("Append", function(entry)
  if entry.number == state.last + 1 then
    state.last = entry.number
    -- a broken build crashes here
    molt.post(molt.entity("journal", "copy-" .. molt.key()), "Copy", entry)
  end
  return state.last
end)

molt.on("Copy", function(entry)
  if entry.number ~= state.last + 1 then state.out_of_order = state.out_of_order + 1 end
  state.last = entry.number
end)

molt.on("Read", function() return state end)
