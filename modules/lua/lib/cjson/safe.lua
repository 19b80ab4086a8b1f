-- As cjson, but `encode` and `decode` give nil and the cause where they would raise.

local function made_safe(cjson)
  for _, name in ipairs { "encode", "decode" } do
    local raising = cjson[name]
    cjson[name] = function(value)
      local ok, result = pcall(raising, value)
      if ok then return result end
      return nil, result
    end
  end
  local new = cjson.new
  function cjson.new() return made_safe(new()) end
  return cjson
end

return made_safe(require("cjson").new())
