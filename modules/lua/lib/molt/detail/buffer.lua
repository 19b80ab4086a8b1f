-- The bytes that a socket has received. Pieces are joined only when a read needs them, so each is copied about once.
local Buffer = {}
Buffer.__index = Buffer

-- `front` is unread from `at` on, and the array holds the pieces that came after it.
local function new_buffer() return setmetatable({ front = "", at = 1, size = 0 }, Buffer) end

function Buffer:add(piece)
  if self.size == 0 then self.front, self.at = piece, 1 else self[#self + 1] = piece end
  self.size = self.size + #piece
end

function Buffer:join()
  if not self[1] then return end
  self.front, self.at = self.front:sub(self.at) .. table.concat(self), 1
  for index = #self, 1, -1 do self[index] = nil end
end

-- There must be that many.
function Buffer:take(count)
  if self.at + count - 1 > #self.front then self:join() end
  local front, at = self.front, self.at
  self.at, self.size = at + count, self.size - count
  if self.size == 0 then self.front, self.at = "", 1 end
  return count == #front and front or front:sub(at, at + count - 1)
end

function Buffer:take_all() return self:take(self.size) end

-- Nil if there is no whole line.
function Buffer:take_line(separator)
  local found = self.front:find(separator, self.at, true)
  if not found and self[1] then
    self:join()
    found = self.front:find(separator, self.at, true)
  end
  if not found then return nil end
  local line = self:take(found - self.at)
  self:take(#separator)
  return line
end

-- Gives a function that is shown each new piece, and says whether there is now a whole line.
function Buffer:watch_for(separator)
  local tail = self.front:sub(math.max(self.at, #self.front - #separator + 2))
  return function(piece)
    local text = tail .. piece
    tail = text:sub(math.max(1, #text - #separator + 2))
    return text:find(separator, 1, true) ~= nil
  end
end

return new_buffer
