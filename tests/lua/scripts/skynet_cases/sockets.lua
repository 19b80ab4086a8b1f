local skynet = require "skynet"
local socket = require "skynet.socket"
local check = require "skynet_check"

local is = check.is
local cases = {}

-- A client's connection to a listener that gives its connections to `accept`.
local function connect(accept)
  local listener, host, port = socket.listen("127.0.0.1", 0)
  socket.start(listener, function(id, peer)
    assert(peer:find "^127.0.0.1:%d+$")
    socket.close(listener)
    accept(id)
  end)
  return assert(socket.open(host, port)), port
end

local function pair()
  local server
  local client, port = connect(function(id) server = socket.start(id) end)
  check.eventually(function() return server end)
  return client, server, port
end

function cases.a_stream_is_read_by_size_by_line_and_to_its_end()
  local client, server = pair()
  skynet.fork(function()
    for _, piece in ipairs { "\1\2one\r", "\ntwo\nthr", { "e", "e" } } do
      socket.write(client, piece)
      skynet.sleep(1)
    end
    socket.lwrite(client, "!")
    socket.close(client)
  end)
  is("true 258", socket.block(server), socket.header(socket.read(server, 2)))
  is("one two", socket.readline(server, "\r\n"), socket.readline(server))
  is("false three!", socket.read(server, 100))
  is("true false false", socket.disconnected(server), socket.invalid(server), (socket.read(server)))
  socket.close(server)
  is("true", socket.invalid(server))
end

function cases.much_data_waits_for_its_reader()
  local client, server = pair()
  local closed
  socket.onclose(server, function(id) closed = id end)
  socket.write(client, ("0123456789"):rep(200000) .. "\nrest")
  skynet.fork(socket.close, client)
  skynet.sleep(2)
  is("2000000 rest", #socket.readline(server), socket.readall(server))
  check.eventually(function() return closed == server end)
  socket.close(server)
end

function cases.a_line_past_the_limit_closes_the_connection()
  local client, server = pair()
  socket.limit(server, 10)
  socket.write(client, ("x"):rep(100))
  is("false false", socket.readline(server), (socket.read(client)))
  socket.close(server)
  socket.close(client)
end

function cases.closing_ends_a_read_and_a_refused_connection_says_why()
  local client, server, port = pair()
  skynet.fork(socket.shutdown, server)
  is("false false", socket.read(server), (socket.read(client)))
  socket.close(server)
  socket.close(client)
  local id, cause = socket.open("127.0.0.1", port)
  is("nil true", id, cause:find "refused" ~= nil)
  is("false", (socket.read((connect(socket.close_fd)))))
end

function cases.another_service_starts_a_connection()
  local agent = check.helper()
  local direct = connect(function(id) skynet.send(agent, "lua", "shout", id) end)
  socket.write(direct, "at once\n")
  is("AT ONCE", socket.readall(direct))
  local abandoned = connect(function(id)
    socket.start(id)
    socket.readline(id)
    socket.abandon(id)
    socket.close(id)
    skynet.send(agent, "lua", "shout", id)
    socket.write(id, "go\n")
  end)
  socket.write(abandoned, "login\n")
  is("go", socket.readline(abandoned))
  skynet.sleep(2)
  socket.write(abandoned, "later\n")
  is("LATER", socket.readall(abandoned))
end

function cases.datagrams_go_there_and_back()
  local port, answers, server = tonumber(skynet.getenv "udp_port"), {}, nil
  server = socket.udp_listen("127.0.0.1", port, function(text, from)
    socket.sendto(server, from, text .. "@" .. socket.udp_address(from))
  end)
  local function note(text) answers[#answers + 1] = text end
  local bound = socket.udp(note, "127.0.0.1", 0)
  socket.udp_connect(bound, "127.0.0.1", port)
  for index, client in ipairs { bound, socket.udp_dial("127.0.0.1", port, note) } do
    socket.write(client, tostring(index))
    check.eventually(function() return answers[index] end)
  end
  is("1@127.0.0.1 2@127.0.0.1", table.unpack(answers))
end

return cases
