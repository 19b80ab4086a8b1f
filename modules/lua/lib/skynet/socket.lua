-- Sockets that coroutines read from, over molt's events.
--
-- In skynet any service can start a connection that it has the number of. Here only the owner can give one away. So
-- while a connection waits to be started, its owner has a name for it, by which the other service asks.
local molt = require "molt"
local core = require "molt.detail"
local control = require "molt.detail.control"
local new_buffer = require "molt.detail.buffer"
require "skynet"

local socket = {}

-- With this much unread and no reader, the peer is made to wait.
local most_unread = 128 * 1024
-- skynet has none of these limits.
local options = { half_open = true, max_buffered = 256 << 20, close_timeout = 600, max_clients = 1 << 20 }

local streams, listeners, datagram_sockets, close_callbacks = {}, {}, {}, {}
-- The connections that wait to be started, with what has been received from each.
local unclaimed = {}

local function address_of(scheme, host, port)
  if host == nil or host == "" then host = "127.0.0.1" end
  if port == nil then return ("%s://%s"):format(scheme, host) end
  if host:find ":" and not host:find "^%[" then host = "[" .. host .. "]" end
  return ("%s://%s:%s"):format(scheme, host, math.tointeger(port) or port)
end

local function split_address(address)
  local host, port = address:match "^%[?(.-)%]?:(%d+)$"
  return host, math.tointeger(port)
end

-- Passing connections on

local function claim_name(id) return "skynet.socket/" .. id end

local function offer(id, unread)
  if not molt.pause(id) then return molt.close(id) end -- its peer has closed it already
  unclaimed[id] = unread
  molt.register_name(claim_name(id))
end

local function withdraw(id)
  local unread = unclaimed[id]
  unclaimed[id] = nil
  if unread then molt.unregister_name(claim_name(id)) end
  return unread
end

function control.commands.give_socket(source, id)
  local unread = withdraw(id)
  return unread and molt.hand_over(id, source) and unread
end

-- Reading

local function new_stream(id)
  if streams[id] then error("socket is not closed", 3) end
  streams[id] = { id = id, buffer = new_buffer(), is_open = true }
  return streams[id]
end

local function wake(stream)
  local reader = stream.reader
  stream.reader = nil
  if reader then core.wake(reader) end
end

-- Waits for the end, or until `wanted` is met: a number of bytes, or a function of each piece.
local function await(stream, wanted)
  if not core.can_wait() then core.park "socket" end -- which says why not
  if stream.reader and coroutine.status(stream.reader) ~= "dead" then
    error("another coroutine is reading this socket", 3)
  end
  if stream.is_paused then stream.is_paused = not molt.unpause(stream.id) end
  stream.reader, stream.wanted = coroutine.running(), wanted
  core.park "socket"
end

local function stream_of(id) return streams[id] or error(("socket %s is not open in this service"):format(id), 3) end

local function end_stream(stream)
  stream.is_open = false
  wake(stream)
end

core.on_event("NetFrame", function(frame)
  local stream = streams[frame.connection]
  if not stream then return end
  local buffer, wanted = stream.buffer, stream.reader and stream.wanted
  buffer:add(frame.data)
  if type(wanted) == "number" then
    if buffer.size >= wanted then wake(stream) end
  elseif stream.limit and buffer.size > stream.limit then
    molt.log_at("warn", ("socket buffer overflow: fd=%d size=%d"):format(stream.id, buffer.size))
    molt.close(stream.id)
  elseif wanted then
    if wanted(frame.data) then wake(stream) end
  elseif buffer.size > most_unread then
    socket.pause(stream.id)
  end
end)

core.on_event("NetClosed", function(closed)
  local id = closed.connection
  local callback = close_callbacks[id]
  close_callbacks[id] = nil
  withdraw(id)
  if streams[id] then end_stream(streams[id]) end
  if callback then molt.fork(callback, id) end
end)

function socket.read(id, size)
  local stream = stream_of(id)
  local buffer, wanted = stream.buffer, size or 1
  if buffer.size < wanted and stream.is_open then await(stream, wanted) end
  if buffer.size < wanted then return false, buffer:take_all() end
  return buffer:take(size or buffer.size)
end

function socket.readline(id, separator)
  local stream = stream_of(id)
  local buffer = stream.buffer
  separator = separator or "\n"
  local line = buffer:take_line(separator)
  if not line and stream.is_open then
    await(stream, buffer:watch_for(separator))
    line = buffer:take_line(separator)
  end
  if line then return line end
  return false, buffer:take_all()
end

function socket.readall(id)
  local stream = stream_of(id)
  if not stream.is_open then return stream.buffer.size > 0 and stream.buffer:take_all() end
  await(stream, function() return false end)
  return stream.buffer:take_all()
end

function socket.block(id)
  local stream = streams[id]
  if stream and stream.is_open then await(stream, 0) end
  return stream ~= nil and stream.is_open
end

function socket.pause(id)
  if streams[id] then streams[id].is_paused = molt.pause(id) end
end

function socket.limit(id, bytes) stream_of(id).limit = bytes end

function socket.header(bytes)
  if #bytes < 1 or #bytes > 4 then error("a header has 1 to 4 bytes", 2) end
  return (string.unpack(">I" .. #bytes, bytes))
end

-- Opening and closing

core.on_event("NetOpened", function(opened)
  local id, listener = opened.connection, listeners[opened.listener]
  if streams[id] then return end -- it has been handed to this service
  offer(id, "")
  if not listener then return end
  if listener.accept then molt.fork(listener.accept, id, opened.peer) else listener[#listener + 1] = opened end
end)

function socket.listen(host, port)
  local ok, listener = pcall(molt.listen, address_of("tcp", host, port), options)
  if not ok then error("Listen error: " .. listener, 2) end
  listeners[listener.id] = {}
  return listener.id, split_address(listener.address)
end

function socket.open(host, port)
  local ok, id = pcall(molt.connect, address_of("tcp", host, port), options)
  if ok then return new_stream(id).id end
  if type(id) == "string" then error(id, 0) end
  return nil, id.text
end

function socket.start(id, accept)
  local listener = listeners[id]
  if listener then
    listeners[id] = { accept = accept }
    for _, opened in ipairs(listener) do molt.fork(accept, opened.connection, opened.peer) end
    return id
  end
  if accept then error("molt starts a listener only in the service that has called socket.listen", 2) end
  local stream, unread = new_stream(id), withdraw(id)
  if unread then
    molt.unpause(id)
  else
    local ok, given = pcall(control.call, claim_name(id), "give_socket", id)
    unread = ok and given
  end
  if not unread then
    streams[id] = nil
    return nil, "invalid socket"
  end
  stream.buffer:add(unread .. stream.buffer:take_all())
  return id
end

function socket.abandon(id)
  local stream = streams[id]
  if not stream then return end
  streams[id], close_callbacks[id] = nil, nil
  offer(id, stream.buffer:take_all())
  end_stream(stream)
end

function socket.close(id)
  local stream = streams[id]
  if not (stream or listeners[id] or datagram_sockets[id]) then return end
  molt.close(id)
  for _, opened in ipairs(listeners[id] or {}) do molt.close(opened.connection) end
  streams[id], listeners[id], datagram_sockets[id] = nil, nil, nil
  if stream then end_stream(stream) end
end

function socket.close_fd(id)
  if streams[id] then error("Use socket.close instead", 2) end
  molt.close(id)
end

function socket.shutdown(id)
  if not streams[id] then return end
  molt.close(id)
  end_stream(streams[id])
end

function socket.invalid(id) return not (streams[id] or listeners[id] or datagram_sockets[id]) end

function socket.disconnected(id) return streams[id] and not streams[id].is_open end

function socket.onclose(id, callback) close_callbacks[id] = callback end

-- A peer that leaves too much unread is cut off instead.
function socket.warning() end

-- Writing

function socket.write(id, data, size)
  if type(data) ~= "string" then data = type(data) == "table" and table.concat(data) or core.tostring(data, size) end
  local datagrams = datagram_sockets[id]
  if not datagrams then return molt.write(id, data) end
  return molt.send_to(id, datagrams.peer or error("a UDP socket needs udp_connect before write", 2), data)
end

socket.lwrite = socket.write

-- UDP

core.on_event("NetDatagram", function(datagram)
  local datagrams = datagram_sockets[datagram.listener]
  if datagrams and datagrams.receive then molt.fork(datagrams.receive, datagram.data, datagram.peer) end
end)

-- With no host it is a client's, and takes answers from wherever it sends to.
function socket.udp(receive, host, port)
  local id = molt.listen(host and address_of("udp", host, port) or "udp://0.0.0.0:0").id
  datagram_sockets[id] = { receive = receive }
  return id
end

function socket.udp_listen(host, port, receive) return socket.udp(receive, host, port) end

function socket.udp_connect(id, host, port, receive)
  local datagrams = datagram_sockets[id] or error(("socket %s is no UDP socket of this service"):format(id), 2)
  if not (host:find "^[%d.]+$" or host:find ":") then error("UDP needs a numeric address, and not " .. host, 2) end
  datagrams.peer, datagrams.receive = address_of("udp", host, port):sub(#"udp://" + 1), receive or datagrams.receive
end

function socket.udp_dial(host, port, receive)
  local id = socket.udp(receive, host:find ":" and "::" or nil, 0)
  socket.udp_connect(id, host, port)
  return id
end

socket.sendto, socket.udp_address = molt.send_to, split_address

return require("molt.detail.missing")(socket, "skynet.socket", "bind netstat resolve stdin")
