-- A service's state, to and from its image, and the module's schema. The runtime gives each function the same first
-- arguments: what stands for nil, the state, the names of its declared fields, and the second argument of molt.state.
local molt = require "molt"

local image = {}

-- An encoding has a copy of a table for each reference to it. This field of the image makes them one table again.
-- It numbers the shared tables and those that lead to them, the state first, and gives each one's members by number.
local shared_field = "molt.shared"
local deepest = 128

-- Gives the set of the tables that are reached more than once, or nil; and whether there is a cycle.
local function find_shared(root)
  local is_open, shared, has_cycle = {}, nil, false
  local function visit(outer, depth)
    is_open[outer] = true
    for _, value in next, outer do
      if type(value) == "table" and depth < deepest then
        if is_open[value] == nil then
          visit(value, depth + 1)
        else
          shared, has_cycle = shared or {}, has_cycle or is_open[value]
          shared[value] = true
        end
      end
    end
    is_open[outer] = false
  end
  visit(root, 1)
  return shared, has_cycle
end

local function list_shared(root, shared)
  local list, numbers = { false }, {}
  local function members_of(outer, depth)
    local members = {}
    for key, value in next, outer do
      if type(value) == "table" and depth < deepest then
        if numbers[value] == nil then
          local inner = members_of(value, depth + 1)
          numbers[value] = (shared[value] or next(inner) ~= nil) and #list + 1
          if numbers[value] then list[#list + 1] = inner end
        end
        members[key] = numbers[value] or nil
      end
    end
    return members
  end
  list[1] = members_of(root, 1)
  return list
end

-- It goes by whichever copies are left, since a field may have been dropped.
local function join_shared(root)
  local list, tables = root[shared_field], {}
  root[shared_field] = nil
  local function visit(outer, members)
    for key, number in next, members do
      if type(outer[key]) == "table" then
        if not tables[number] then
          tables[number] = outer[key]
          visit(outer[key], list[number])
        end
        outer[key] = tables[number]
      end
    end
  end
  if list then visit(root, list[1]) end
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
  saved[shared_field] = shared and list_shared(state, shared)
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
