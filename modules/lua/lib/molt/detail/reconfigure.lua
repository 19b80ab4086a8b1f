-- Changes the config in place, since scripts keep its table in a local. If the hook fails, it is changed back.

local function copy_into(target, source)
  for key, value in next, source do target[key] = value end
  return target
end

local function replace(config, ...)
  for key in next, config do config[key] = nil end
  for _, source in ipairs { ... } do copy_into(config, source) end
end

return function(config, defaults, given, hook)
  local before = copy_into({}, config)
  replace(config, defaults or {}, given)
  if not hook then return end
  local _ <close> = setmetatable({}, {
    __close = function(_, failure)
      if failure ~= nil then replace(config, before) end
    end,
  })
  hook(before)
end
