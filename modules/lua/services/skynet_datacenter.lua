-- The tree of skynet.datacenter.
require "skynet"
local control = require "molt.detail.control"
local sync = require "molt.detail.sync"

local commands = {}

local root = {}
-- A tree of the same shape. Each node has `below`, by key, or else the `condition` that calls wait on.
local waiters = { below = {} }

function commands.get(_, ...)
  local value = root
  for _, key in ipairs { ... } do
    value = value[key]
    if value == nil then return nil end
  end
  return value
end

function commands.wait(source, ...)
  local value = commands.get(source, ...)
  if value ~= nil then return value end
  local node = waiters
  for _, key in ipairs { ... } do
    if node.condition then error("another call waits for a value above this key", 0) end
    node.below[key] = node.below[key] or { below = {} }
    node = node.below[key]
  end
  if next(node.below) then error("another call waits for a value below this key", 0) end
  node.condition = node.condition or sync.Condition()
  sync.wait(node.condition)
  if node.value == nil then error("the key has become a branch, and only a value can be waited for", 0) end
  return node.value
end

local function wake(node, path, depth, last)
  local key = path[depth]
  local inner = node.below[key]
  if not inner then return end
  if inner.condition then
    if depth == last then inner.value = path[last + 1] end
    inner.condition:wake_all()
  elseif depth < last then
    wake(inner, path, depth + 1, last)
  end
  if not next(inner.below) then node.below[key] = nil end
end

-- The last argument is the value. Gives the one that it replaces.
function commands.set(_, ...)
  local path, last, branch = { ... }, select("#", ...) - 1, root
  if last < 1 then error("datacenter.set needs a key and a value", 0) end
  for depth = 1, last - 1 do
    if branch[path[depth]] == nil then branch[path[depth]] = {} end
    branch = branch[path[depth]]
  end
  local previous, value = branch[path[last]], path[last + 1]
  branch[path[last]] = value
  if value ~= nil then wake(waiters, path, 1, last) end
  return previous
end

control.serve(commands)
