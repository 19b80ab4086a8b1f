-- How a service written for skynet starts and ends.
--
-- Such a service takes messages while its start function waits, which one of molt's does not. So to the node it has
-- started at its first wait. If the function goes on after that, the service tells its launcher to wait.
local molt = require "molt"
local core = require "molt.detail"
local control = require "molt.detail.control"

-- `thread` is the start function's, while it runs.
local start = { has_begun = false, thread = nil }

-- The functions that skynet.init was given: before the start, and by the coroutine that is loading a library.
local first_inits, inits_of = {}, {}

-- Whom to tell, whether it has been told to wait, and what it waits on.
local launcher, has_told, finished
-- What the services that this one is launching have said: "starting", and then "started", "exited" or a failure.
local outcomes = {}

function control.commands.report_start(source, outcome) outcomes[source] = outcome end

function control.commands.await_start()
  if finished then molt.wait(finished) end
end

local function tell(outcome)
  if not launcher then return end
  has_told = true
  control.send(launcher, "report_start", outcome)
end

local function finish(outcome)
  if not finished then return end
  if has_told or outcome ~= "started" then tell(outcome) end
  finished:wake_all()
  finished, start.thread = nil, nil
end

function start.exit(failure)
  finish(failure or "exited")
  molt.exit(failure)
  core.quit()
end

function start.init(action)
  if type(action) ~= "function" then error("skynet.init needs a function", 2) end
  local list = inits_of[coroutine.running()] or first_inits
  if not list then return action() end
  list[#list + 1] = action
end

function start.start(body)
  molt.start(function()
    start.has_begun, start.thread, finished = true, coroutine.running(), molt.Condition()
    launcher = molt.config.launched_by_skynet and molt.sender()
    molt.fork(function()
      if finished then tell "starting" end
    end)
    local ok, failure = xpcall(function()
      for _, action in ipairs(first_inits) do action() end
      first_inits = nil
      body()
    end, function(cause) return debug.traceback(tostring(cause), 2) end)
    if ok then return finish "started" end
    if not core.owes() then start.exit("failed to start: " .. failure) end
    finished = nil
    error(molt.Error("handler_failed", failure))
  end)
end

-- Gives the new service's address once its start function has returned, or nil if that has exited.
function start.launch(module, config)
  config.launched_by_skynet = true
  local ok, address = pcall(molt.launch, module, config)
  if not ok then error(tostring(address), 0) end
  local handle = core.handle(address)
  if outcomes[handle] == "starting" then pcall(control.call, handle, "await_start") end
  local outcome = outcomes[handle]
  outcomes[handle] = nil
  if outcome == nil or outcome == "started" then return handle end
  if outcome == "exited" then return nil end
  error(("%s %s"):format(module, outcome == "starting" and "has ended while it was starting" or outcome), 0)
end

-- A library that is first required in a coroutine may wait, and its init functions run as soon as it has loaded.

local plain_require = require
-- By name: the coroutine that is loading it, and what the others wait on.
local loading = {}

local function find_loader(name)
  for _, search in ipairs(package.searchers) do
    local loader, file = search(name)
    if type(loader) == "function" then return loader, file end
  end
end

function start.require(name)
  local thread = coroutine.running()
  while loading[name] do
    if loading[name].thread == thread then error(("circular dependency: %s requires itself"):format(name), 2) end
    molt.wait(loading[name].done)
  end
  if package.loaded[name] or not coroutine.isyieldable() then return plain_require(name) end
  local loader, file = find_loader(name)
  if not loader then return plain_require(name) end

  local load, outer, inits = { thread = thread, done = molt.Condition() }, inits_of[thread], {}
  loading[name], inits_of[thread] = load, inits
  local _ <close> = setmetatable({}, {
    __close = function()
      loading[name], inits_of[thread] = nil, outer
      load.done:wake_all()
    end,
  })
  local library = loader(name, file)
  for _, action in ipairs(inits) do action() end
  if library == nil then library = package.loaded[name] or true end
  package.loaded[name] = library
  return library
end

return start
