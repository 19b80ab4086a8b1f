-- The channels of skynet.multicast.
local skynet = require "skynet"
local control = require "molt.detail.control"

local commands = {}

-- By id: the set of its subscribers.
local channels, last_id = {}, 0

function commands.new()
  last_id = last_id + 1
  channels[last_id] = {}
  return last_id
end

function commands.delete(_, id) channels[id] = nil end

function commands.subscribe(source, id)
  if channels[id] then channels[id][source] = true end
end

function commands.unsubscribe(source, id)
  if channels[id] then channels[id][source] = nil end
end

function commands.publish(source, id, data)
  for subscriber in pairs(channels[id] or {}) do
    local ok, outcome = pcall(control.send, subscriber, "multicast", id, source, data)
    if not ok then
      skynet.error("a subscriber misses a message:", outcome)
    elseif not outcome then
      channels[id][subscriber] = nil -- it has ended
    end
  end
end

control.serve(commands)
