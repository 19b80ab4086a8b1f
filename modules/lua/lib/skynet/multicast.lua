-- Channels, whose messages go to each service of the node that has subscribed.
local control = require "molt.detail.control"
local skynet = require "skynet"

local multicast = {}

local hub = "skynet_multicast"
local subscribed = {}

function control.commands.multicast(_, id, source, data)
  local channel = subscribed[id]
  if channel then channel._dispatch(channel, source, channel._unpack(data, #data)) end
end

local Channel = {}
Channel.__index = Channel

function Channel:__tostring() return ("[Multicast:%x]"):format(self.channel) end

local function id_of(channel) return channel.channel or error("the channel has been deleted", 3) end

function multicast.new(options)
  options = options or {}
  return setmetatable({
    channel = options.channel or control.ask(hub, "new"),
    _pack = options.pack or skynet.pack,
    _unpack = options.unpack or skynet.unpack,
    _dispatch = options.dispatch,
  }, Channel)
end

function Channel:publish(...) control.ask(hub, "publish", id_of(self), skynet.tostring(self._pack(...))) end

function Channel:subscribe()
  local id = id_of(self)
  if subscribed[id] == self then return end
  subscribed[id] = self
  control.ask(hub, "subscribe", id)
end

function Channel:unsubscribe()
  if not self.channel or subscribed[self.channel] ~= self then return end
  subscribed[self.channel] = nil
  control.send(hub, "unsubscribe", self.channel)
end

function Channel:delete()
  control.send(hub, "delete", id_of(self))
  subscribed[self.channel], self.channel = nil, nil
end

return multicast
