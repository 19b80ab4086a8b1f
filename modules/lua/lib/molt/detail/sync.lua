-- How the coroutines of one service wait for each other: molt.Condition, molt.Lock, molt.wait and molt.acquire.
local core = require "molt.detail"

local sync = {}

-- A ring of tickets, so that one whose time runs out can leave from the middle.
local function new_queue(class)
  local queue = setmetatable({}, class)
  queue.next, queue.previous = queue, queue
  return queue
end

local function unlink(ticket)
  ticket.previous.next, ticket.next.previous = ticket.next, ticket.previous
  ticket.next, ticket.previous = ticket, ticket
end

local function wake_first(queue)
  local ticket = queue.next
  if ticket == queue then return false end
  unlink(ticket)
  ticket.unused_turn_in = queue
  return core.wake(ticket.thread)
end

local Ticket = {
  __close = function(ticket)
    unlink(ticket)
    -- Its coroutine has been killed before it could take its turn, which goes to the next.
    local queue = ticket.unused_turn_in
    if queue then queue.is_held = wake_first(queue) end
  end,
}

local function wait_in(queue, what, seconds)
  local ticket <close> = setmetatable({ thread = coroutine.running(), next = queue, previous = queue.previous }, Ticket)
  queue.previous.next, queue.previous = ticket, ticket
  local was_woken = core.park(what, seconds)
  ticket.unused_turn_in = nil
  return was_woken
end

local Condition = { __name = "molt.Condition" }
Condition.__index = Condition

function Condition:wake_one() wake_first(self) end

function Condition:wake_all()
  while self.next ~= self do wake_first(self) end
end

function sync.Condition() return new_queue(Condition) end

function sync.wait(condition, seconds)
  if getmetatable(condition) ~= Condition then error("bad argument #1 to 'wait' (molt.Condition expected)", 2) end
  return wait_in(condition, "a condition", seconds)
end

local Lock = { __name = "molt.Lock" }

local Guard = {
  __close = function(guard)
    local lock = guard.lock
    guard.lock = nil
    if lock then lock.is_held = wake_first(lock) end
  end,
}

function sync.Lock() return new_queue(Lock) end

function sync.acquire(lock)
  if getmetatable(lock) ~= Lock then error("bad argument #1 to 'acquire' (molt.Lock expected)", 2) end
  if lock.is_held then wait_in(lock, "a lock") end
  lock.is_held = true
  return setmetatable({ lock = lock }, Guard)
end

return sync
