-- skynet.request: several calls at once, whose answers are taken as they come.
local molt = require "molt"
local core = require "molt.detail"
local skynet = require "skynet"

local Request = {}
Request.__index = Request

function Request:add(request)
  if type(request) ~= "table" then error("a request is a table: { address, protocol, ... }", 2) end
  if self._threads then error("no request can be added after select", 2) end
  self[#self + 1] = request
  return self
end

-- Forgets the answers that have not come.
function Request:close()
  for _, thread in pairs(self._threads or {}) do core.kill(thread) end
  self._threads, self._is_closed = {}, true
end

Request.__call, Request.__close = Request.add, Request.close

-- As in skynet: false for a call that has failed, and nil for one to nobody.
local function response_of(ok, ...)
  if ok then return table.pack(...) end
  if tostring((...)):find("^call to invalid address") then return nil end
  return false
end

function Request:select(timeout)
  if self._threads then error("a request is selected once", 2) end
  local threads, answers, taken, changed = {}, {}, 0, molt.Condition()
  self._threads = threads
  for index, request in ipairs(self) do
    threads[index] = skynet.fork(function()
      local response = response_of(pcall(skynet.call, table.unpack(request, 1, request.n)))
      threads[index], answers[#answers + 1] = nil, { request, response }
      changed:wake_one()
    end)
  end
  threads.timer = timeout and skynet.timeout(timeout, function()
    threads.timer, self.timeout = nil, true
    changed:wake_one()
  end) or nil

  local function next_answer()
    if taken == #self or self._is_closed then return nil end
    if taken == #answers and not self.timeout then molt.wait(changed) end
    if taken == #answers then return nil end
    taken = taken + 1
    return answers[taken][1], answers[taken][2]
  end
  return next_answer, nil, nil, self
end

return function(first)
  local request = setmetatable({}, Request)
  return first and request:add(first) or request
end
