-- A critical section, which a coroutine that is inside may enter again.
local molt = require "molt"
local skynet = require "skynet"

function skynet.queue()
  local lock, holder = molt.Lock(), nil
  local leaving = setmetatable({}, { __close = function() holder = nil end })

  local function results_of(ok, ...)
    if not ok then error(..., 0) end
    return ...
  end

  local function enter(action, ...)
    local thread = coroutine.running()
    if holder == thread then return xpcall(action, debug.traceback, ...) end
    local _ <close> = molt.acquire(lock)
    local _ <close> = leaving
    holder = thread
    return xpcall(action, debug.traceback, ...)
  end

  return function(...) return results_of(enter(...)) end
end

return skynet.queue
