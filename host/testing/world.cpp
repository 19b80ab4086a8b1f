#include "testing/world.hpp"

#include "core/host_api.hpp"

namespace molt::detail {
namespace {

using namespace std::chrono_literals;

host::CoreOptions manual_options(const testing::Options& given, std::uint64_t node_id, const std::string& name) {
  host::CoreOptions options{.node_id = node_id, .node_name = name, .workers = 0};
  options.settings["node.name"] = encode(options.node_name);
  for (const auto& [key, value] : given.settings) options.settings[key] = value.encoded();
  return options;
}

host::Folders with_first(const std::filesystem::path& first, host::Folders rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

host::LuaOptions lua_options(const testing::Options& given) {
  host::LuaOptions lua;
  for (const auto& [key, value] : given.settings) {
    if (key == "lua.path") lua.path = host::search_patterns(value.as<std::string>(), ".lua");
    if (key == "lua.cpath") lua.cpath = host::search_patterns(value.as<std::string>(), ".so");
    if (key == "lua.memory") lua.memory = value.as<std::uint64_t>();
  }
  return lua;
}

struct StandInInstance {
  molt_context* context = nullptr;
  StandInState* state = nullptr;
};

molt_load dispatch_to_stand_in(void* instance, const molt_message* message) {
  const auto [context, state] = *static_cast<StandInInstance*>(instance);
  if (message->kind > MOLT_CALL) return {};
  state->received.emplace_back(message->type, view(message->payload));
  try {
    const auto handler = state->handlers.find(message->type);
    if (handler == state->handlers.end())
      throw make_error(MOLT_UNHANDLED, "the stand-in has no handler for this message");
    host::host_api.reply(context, MOLT_CURRENT, to_abi(handler->second(view(message->payload))));
  } catch (...) {
    const Error error = caught();
    host::host_api.fail(context, MOLT_CURRENT, to_abi(error.code()), to_abi(error.text()));
  }
  return {};
}

/// A stand-in's config is the address of its state.
std::shared_ptr<host::Generation> make_stand_in_code() {
  auto code = std::make_shared<host::Generation>();
  code->module = TestWorld::stand_in_module;
  code->code.create = []() -> void* { return new StandInInstance; };
  code->code.init = [](void* instance, const molt_host*, molt_context* context, molt_bytes config,
                       const molt_sink*) -> molt_status {
    *static_cast<StandInInstance*>(instance) = {context,
                                                std::bit_cast<StandInState*>(decode<std::uintptr_t>(view(config)))};
    return MOLT_OK;
  };
  code->code.release = [](void* instance) { delete static_cast<StandInInstance*>(instance); };
  code->message_names[type_of<Exited>()] = name_of<Exited>();
  code->code.dispatch = dispatch_to_stand_in;
  return code;
}

}  // namespace

TestWorld::TestWorld(const testing::Options& options, std::uint64_t node_id, const std::string& name)
    : driver(clock, options.seed),
      core(manual_options(options, node_id, name), clock, driver),
      loader(with_first(folder.path(), options.modules), lua_options(options), folder.path() / "run/copies",
             std::make_unique<host::InlineExecutor>(), core.message_names, core.log),
      entities(core, driver, loader, upgrader, options.entities),
      stand_in_code_(make_stand_in_code()) {
  clock.set_wall(host::nanos(std::chrono::sys_days(2030y / 1 / 1).time_since_epoch()));
  driver.set_timers(core.timers);
  core.log.set_level(Level::debug);
  core.launcher.set_modules(*this);
  host::OptionsByModule modules;
  for (const std::string& module : options.isolate) modules[module].isolate = true;
  loader.set_options(std::move(modules));
}

void TestWorld::advance(host::Nanos duration) {
  host::Parker nobody;
  driver.wait(nobody, host::later(clock.steady(), duration));
}

host::ServiceId TestWorld::wake(Target service) {
  if (const molt_status status = core.router.wake(*service.raw()).status; status != MOLT_OK)
    throw core.router.refusal(status, *service.raw());
  return find(service);
}

host::ServiceId TestWorld::find(Target service) {
  const host::ServiceId id = core.router.resolve(*service.raw());
  if (!core.services.exists(id)) throw core.router.refusal(MOLT_NO_SERVICE, *service.raw());
  return id;
}

}  // namespace molt::detail
