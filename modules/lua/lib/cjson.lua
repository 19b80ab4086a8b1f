-- Debian's cjson reads every number as a float, so that an id of 7 would print as "7.0". This gives an integer.
local native = require "molt.detail.cjson"

local function with_integers(value)
  if math.type(value) == "float" then return math.abs(value) <= 2 ^ 53 and math.tointeger(value) or value end
  if type(value) == "table" then
    for key, inner in next, value do value[key] = with_integers(inner) end
  end
  return value
end

local function adapted(cjson)
  local decode, new = cjson.decode, cjson.new
  function cjson.decode(text) return with_integers(decode(text)) end
  function cjson.new() return adapted(new()) end
  return cjson
end

return adapted(native)
