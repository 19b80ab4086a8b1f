-- Has each of these functions, which skynet's library of this name has and molt's lacks, say so when it is called.
return function(library, name, functions)
  return setmetatable(library, {
    __index = function(_, key)
      if type(key) ~= "string" or not (" " .. functions .. " "):find(" " .. key .. " ", 1, true) then return nil end
      return function() error(("molt has no %s.%s; see docs/skynet.md"):format(name, key), 2) end
    end,
  })
end
