local skynet = require "skynet"

local check = {}

function check.sorted_keys(map)
  local keys = {}
  for key in pairs(map) do keys[#keys + 1] = key end
  table.sort(keys)
  return keys
end

function check.text(...)
  local words = table.pack(...)
  for index = 1, words.n do words[index] = tostring(words[index]) end
  return table.concat(words, " ")
end

-- The values after the first, with spaces between, must spell the first.
function check.is(expected, ...)
  if check.text(...) ~= expected then error(("expected <%s>, got <%s>"):format(expected, check.text(...)), 2) end
end

function check.fails(part, ...)
  local ok, failure = pcall(...)
  if ok or not tostring(failure):find(part, 1, true) then
    error(("expected a failure with <%s>, got <%s>"):format(part, ok and "none" or failure), 2)
  end
end

function check.eventually(condition)
  for _ = 1, 6000 do
    if condition() then return end
    skynet.sleep(1)
  end
  error("it never came true", 2)
end

function check.helper(...) return skynet.newservice("skynet_helper", ...) end

function check.notes_of(helper) return skynet.call(helper, "lua", "notes") end

return check
