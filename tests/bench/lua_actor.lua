-- What peers/bench_actor.lua does, written for molt.
local molt = require "molt"

local state = molt.state { count = 0, sum = 0 }

molt.on("Link", function(link) state.peer, state.driver = link.peer, molt.sender() end)

molt.on("Hop", function(hop)
  state.count, state.sum = state.count + 1, state.sum + hop.value
  molt.send(hop.value > 1 and state.peer or state.driver, "Hop", { value = hop.value - 1 })
end)

molt.on("Ask", function(ask)
  state.count, state.sum = state.count + 1, state.sum + ask.value
  return ask.value + 1
end)

molt.on("MakeCalls", function(order)
  for value = 1, order.count do assert(molt.call(order.server, "Ask", { value = value }) == value + 1) end
end)

molt.on("Count", function() return { count = state.count, sum = state.sum } end)
