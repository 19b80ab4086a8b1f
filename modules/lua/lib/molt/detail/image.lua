-- A service's state, to and from its image, and the module's schema. The runtime gives each function the same first
-- arguments: what stands for null, the state, the names of its declared fields, and the second argument of molt.state.
local molt = require "molt"

local image = {}

-- An encoding has a copy of a table for each place that refers to it. This field of the image lists pairs of paths, so
-- that they are one table again afterwards.
local shared_field = "molt.shared"
local deepest = 128

-- Gives those pairs, or nil, and whether there is a cycle.
local function find_shared(root)
  local parents, keys, open, found, has_cycle = {}, {}, {}, nil, false
  local function path_to(parent, key)
    local path = { key }
    while parent ~= root do
      table.insert(path, 1, keys[parent])
      parent = parents[parent]
    end
    return path
  end
  local function visit(outer, depth)
    open[outer] = true
    for key, value in next, outer do
      if type(value) == "table" and depth < deepest then
        if open[value] then
          has_cycle = true
        elseif parents[value] then
          found = found or {}
          found[#found + 1] = { path_to(parents[value], keys[value]), path_to(outer, key) }
        else
          parents[value], keys[value] = outer, key
          visit(value, depth + 1)
        end
      end
    end
    open[outer] = nil
  end
  visit(root, 1)
  return found, has_cycle
end

-- The table that holds the end of the path, unless a field on the way has been dropped.
local function holder_of(root, path)
  for step = 1, #path - 1 do
    root = root[path[step]]
    if type(root) ~= "table" then return nil end
  end
  return root[path[#path]] ~= nil and root or nil
end

local function join_shared(root)
  for _, pair in ipairs(root[shared_field] or {}) do
    local first, second = pair[1], pair[2]
    local from, to = holder_of(root, first), holder_of(root, second)
    if from and to then to[second[#second]] = from[first[#first]] end
  end
  root[shared_field] = nil
end

local function deep_copy(value, copies)
  if type(value) ~= "table" then return value end
  if not copies[value] then
    local copy = setmetatable({}, debug.getmetatable(value))
    copies[value] = copy
    for key, inner in next, value do rawset(copy, key, deep_copy(inner, copies)) end
  end
  return copies[value]
end

local function names_in(fields)
  local names = {}
  for name in next, fields do names[#names + 1] = name end
  table.sort(names)
  return names
end

local function set_of(names)
  local set = {}
  for _, name in ipairs(names) do set[name] = true end
  return set
end

-- A migration starts from this: every field carries over, but those that only the version it leaves has declared.
local function draft(from, from_names, to, to_names)
  local was_declared, is_declared = set_of(from_names), set_of(to_names)
  for name in pairs(is_declared) do
    if was_declared[name] then rawset(to, name, nil) end
  end
  for name, value in next, from do
    if is_declared[name] or not was_declared[name] then rawset(to, name, value) end
  end
  return to
end

local function version_of(versions) return versions and versions.version or 1 end

local function migration(versions, other, hook)
  local earlier = versions and versions.earlier and versions.earlier[other]
  if earlier and earlier[hook] then return earlier end
  error(("there is no migration between state versions %d and %d"):format(other, version_of(versions)), 0)
end

function image.save(null, state, fields, versions, version)
  if version ~= version_of(versions) then
    local earlier = migration(versions, version, "back")
    local from, names = deep_copy(state, {}), names_in(earlier.state)
    state, fields = draft(from, fields, deep_copy(earlier.state, {}), names), names
    earlier.back(from, state)
  end
  local shared, has_cycle = find_shared(state)
  if has_cycle then return state end -- for the encoder to refuse, by its path
  local saved = {}
  for _, name in ipairs(fields) do saved[name] = null end
  for name, value in next, state do
    if type(name) ~= "string" then error(("state[%s]: the state's own fields need names"):format(name), 0) end
    saved[name] = value
  end
  saved[shared_field] = shared
  return saved
end

function image.restore(null, state, fields, versions, version, saved)
  local earlier = version ~= version_of(versions) and migration(versions, version, "migrate")
  local from = earlier and deep_copy(earlier.state, {}) or state
  join_shared(saved)
  for name, value in next, saved do
    if value == null then value = nil end
    rawset(from, name, value)
  end
  if earlier then earlier.migrate(from, draft(from, names_in(earlier.state), state, fields)) end
end

-- The schema

local function joined(names, describe)
  local parts = {}
  for at, name in ipairs(names) do parts[at] = molt.to_json(name) .. ":" .. describe(name) end
  return "{" .. table.concat(parts, ",") .. "}"
end

local function state_type(names)
  table.sort(names)
  return ('{"struct":"State","keeps_unknown":true,"fields":%s}'):format(joined(names, function() return '"any"' end))
end

local function config_type(defaults)
  if not defaults then return '"any"' end
  local words = { string = '"string"', boolean = '"bool"', integer = '"i64"', float = '"f64"' }
  local names = names_in(defaults)
  if defaults.args == nil then names[#names + 1] = "args" end
  return ('{"struct":"Config","fields":%s}'):format(joined(names, function(name)
    local default = defaults[name]
    return words[type(default) == "number" and math.type(default) or type(default)] or '"any"'
  end))
end

local function earlier_types(versions)
  local function check(holds, rule)
    if not holds then error("the second argument of molt.state: " .. rule, 0) end
  end
  local function is_version(number) return math.type(number) == "integer" and number >= 1 and number < 1 << 31 end
  for key in pairs(versions) do check(key == "version" or key == "earlier", "it has only `version` and `earlier`") end
  check(type(version_of(versions)) == "number" and is_version(version_of(versions)), "`version` is a number from 1")
  local parts = {}
  for version, earlier in pairs(versions.earlier or {}) do
    check(type(version) == "number" and is_version(version) and version < version_of(versions),
      "the keys of `earlier` are versions below `version`")
    check(type(earlier) == "table" and type(earlier.state) == "table" and type(earlier.migrate) == "function",
      ("earlier[%d] needs `state` and `migrate`"):format(version))
    parts[#parts + 1] = ('{"state_version":%d,"state":%s,"saves":%s}'):format(version,
      state_type(names_in(earlier.state)), earlier.back ~= nil)
  end
  return table.concat(parts, ",")
end

function image.describe(_, state, fields, versions, config_defaults, messages, keeps_locals, posts)
  local text = ('{"messages":%s,"config":%s,"other_members":%s,"posts":%s'):format(
    joined(messages, function() return '{"type":"any","reply":"any"}' end), config_type(config_defaults), keeps_locals,
    posts)
  if not state then return text .. "}" end
  local earlier = earlier_types(versions or {})
  return ('%s,"state":%s,"state_version":%d,"earlier":[%s]}'):format(text, state_type(fields), version_of(versions),
    earlier)
end

return image
