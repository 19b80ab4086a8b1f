local skynet = require "skynet"
local crypt = require "skynet.crypt"
local datacenter = require "skynet.datacenter"
local multicast = require "skynet.multicast"
local queue = require "skynet.queue"
local service = require "skynet.service"
local check = require "skynet_check"

local is, fails = check.is, check.fails
local cases = {}

function cases.a_queue_admits_one_coroutine_which_may_enter_again()
  local critical, order = queue(), {}
  for index = 1, 3 do
    skynet.fork(pcall, critical, function()
      order[#order + 1] = index
      critical(skynet.yield)
      order[#order + 1] = -index
      assert(index ~= 2)
    end)
  end
  skynet.yield()
  is("a b", critical(function(...) return ... end, "a", "b"))
  is("1 -1 2 -2 3 -3", table.unpack(order))
  fails("inside", critical, error, "inside")
end

function cases.a_service_is_made_from_a_function()
  local function main(base)
    local own = require "skynet"
    own.start(function() own.dispatch("lua", function(_, _, n) own.retpack(base.n + n) end) end)
  end
  local address = service.new("adder", main, { n = 40 })
  is("42 true true", skynet.call(address, "lua", 2), service.query "adder" == address,
    service.new("adder", main) == address)
  is("true false", service.close "adder", service.close "adder")
  is("false", (pcall(service.new, "closure", function() return address end)))
end

function cases.the_datacenter_is_a_tree()
  local got = {}
  skynet.fork(function() got.leaf = datacenter.wait("game", "level") end)
  skynet.fork(function() got.branch = pcall(datacenter.wait, "other") end)
  is("nil", (datacenter.get "game"))
  skynet.yield()
  is("nil 1", (datacenter.set("game", "level", 1)), datacenter.set("game", "level", 2))
  datacenter.set("other", "below", true)
  check.eventually(function() return got.leaf and got.branch == false end)
  is("2 2 2", datacenter.get("game").level, datacenter.get("game", "level"), datacenter.wait("game", "level"))
end

function cases.a_channel_reaches_its_subscribers()
  local channel, stays, leaves = multicast.new(), check.helper(), check.helper()
  for _, each in ipairs { stays, leaves } do skynet.call(each, "lua", "subscribe", channel.channel) end
  channel:publish("a", 1)
  skynet.call(leaves, "lua", "unsubscribe")
  channel:publish "b"
  is(("init,%d a 1,%d b"):format(skynet.self(), skynet.self()), check.notes_of(stays))
  is(("init,%d a 1"):format(skynet.self()), check.notes_of(leaves))
  channel:delete()
  is("false", (pcall(channel.publish, channel)))
end

function cases.crypt_gives_the_known_values()
  local hex, key, other = crypt.hexencode, "12345678", "abcdefg\xff"
  is("a9993e364706816aba3e25717850c26c9cd0d89d", hex(crypt.sha1 "abc"))
  is("effcdf6ae5eb2fa2d27416d5f184df9c259a7c79", hex(crypt.hmac_sha1("Jefe", "what do ya want for nothing?")))
  is("aGVsbG8= hello hi", crypt.base64encode "hello", crypt.base64decode "aGVs\nbG8=", crypt.hexdecode "6869")
  is("8d3d438a718b4510 feb959b7d4642fcb", hex(crypt.desencode(key, "")),
    hex(crypt.desencode(key, "", crypt.padding.pkcs7)))
  for _, padding in pairs(crypt.padding) do
    for _, text in ipairs { "", "\x80\0", "eight by", "more than a block" } do
      is(text, crypt.desdecode(key, crypt.desencode(key, text, padding), padding))
    end
  end
  fails("Invalid", crypt.desdecode, other, crypt.desencode(key, "text"))
  is("a18e89af97222f0e a5da5c9df19b8c7a", hex(crypt.dhexchange(key)), hex(crypt.dhsecret(other, key)))
  is("bb27c9ca8cf4a393 09070d0e0e", hex(crypt.hmac64_md5(key, other)), hex(crypt.xor_str("hello", "ab")))
  is("8 true", #crypt.randomkey(), crypt.randomkey() ~= crypt.randomkey())
end

return cases
