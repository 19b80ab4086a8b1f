#include "script.hpp"

#include <sstream>

#include "codec.hpp"
#include "libraries.hpp"
#include "program.hpp"

namespace molt::lua {
namespace {

constexpr std::size_t largest_state = std::size_t{2} << 30U;

/// Raises the limit of memory while it lives. The collector rests, so that it drops no kept reply while the service is
/// inert.
class Allowance {
 public:
  Allowance(Interpreter& interpreter, std::size_t more)
      : interpreter_(interpreter),
        memory_(interpreter.memory()),
        was_collecting_(lua_gc(interpreter.main(), LUA_GCISRUNNING) == 1) {
    interpreter.set_memory(memory_ + more);
    lua_gc(interpreter.main(), LUA_GCSTOP);
  }
  Allowance(const Allowance&) = delete;
  Allowance& operator=(const Allowance&) = delete;
  ~Allowance() {
    interpreter_.set_memory(memory_);
    if (was_collecting_) lua_gc(interpreter_.main(), LUA_GCRESTART);
  }

 private:
  Interpreter& interpreter_;
  std::size_t memory_;
  bool was_collecting_;
};

}  // namespace

Script::Script() : interpreter(Program::get().place.memory) {
  *static_cast<Script**>(lua_getextraspace(interpreter.main())) = this;
  fibers.max_message = largest_state;
  open_libraries(interpreter.main());
}

/// The state goes first, since its finalizers use the rest.
Script::~Script() {  // NOLINT(bugprone-exception-escape): only running out of memory is left
  if (link.host != nullptr) fibers.kill_all();
  interpreter.shut();
}

// The top level

void Script::init(Link given, std::string_view config) {
  link = given;
  const molt_bytes limit = link.host->setting(link.context, detail::to_abi("node.max_message"));
  if (limit.size != 0) fibers.max_message = detail::decode<std::size_t>(detail::view(limit));
  push_config(config);
  lua_rawsetp(interpreter.main(), LUA_REGISTRYINDEX, config_key);
}

void Script::push_config(std::string_view config) {
  push_decoded(interpreter.main(), config.empty() ? "\x80" : config);
  if (!lua_istable(interpreter.main(), -1)) throw std::invalid_argument("its config is not a table");
}

/// A list gives its items, and a string its words.
int Script::push_arguments() {
  lua_State* const lua = interpreter.main();
  lua_rawgetp(lua, LUA_REGISTRYINDEX, config_key);
  const int type = get_field(lua, -1, "args");
  lua_remove(lua, -2);
  const int args = lua_gettop(lua);
  if (type == LUA_TTABLE) {
    const lua_Unsigned count = lua_rawlen(lua, args);
    reserve_stack(lua, count + LUA_MINSTACK);
    for (lua_Integer at = 1; at <= static_cast<lua_Integer>(count); ++at) lua_rawgeti(lua, args, at);
  } else if (type == LUA_TSTRING) {
    std::istringstream words{std::string(string_at(lua, args))};
    for (std::string word; words >> word; push(lua, word)) reserve_stack(lua, LUA_MINSTACK);
  } else if (type != LUA_TNIL) {
    return 1;
  }
  lua_remove(lua, args);
  return lua_gettop(lua) - args + 1;
}

void Script::load() {
  lua_State* const lua = interpreter.main();
  stage_ = Program::get().declares() ? Stage::declaring : Stage::acting;
  Program::get().push_main(lua);
  try {
    interpreter.call(lua, push_arguments(), 0);
  } catch (const std::exception& error) {
    if (link.host == nullptr && Program::get().sources.main.text.find("...") != std::string::npos)
      throw std::runtime_error(error.what() +
                               std::string("\nThis was in the probe, where the top level gets no arguments"));
    if (!fibers.is_exiting()) throw;  // which is how skynet.exit leaves the top level
  }
  take_assigned_hooks(lua);
  stage_ = Stage::loaded;
}

void Script::add_handler(lua_State* lua, Handler handler) {
  Handler& own = handlers_[detail::hash_name(handler.name)];
  if (own.function != LUA_NOREF) throw std::invalid_argument(handler.name + " has a handler already");
  own = std::move(handler);
  own.function = luaL_ref(lua, LUA_REGISTRYINDEX);
}

void Script::set_hook(lua_State* lua, std::uint32_t kind) {
  int& hook = hooks_.at(kind - MOLT_START);
  if (hook != LUA_NOREF)
    throw std::invalid_argument(fmt::format("the script has a {} function already", hook_names.at(kind - MOLT_START)));
  hook = luaL_ref(lua, LUA_REGISTRYINDEX);
}

// The state

/// With its first four arguments: what stands for null, the state, its fields and its versions.
void Script::push_image_function(lua_State* lua, const char* name) {
  push_required(lua, "molt.detail.image");
  get_field(lua, -1, name);
  lua_remove(lua, -2);
  push_saved_nil(lua);
  for (const char* key : {state_key, state_fields_key, versions_key}) lua_rawgetp(lua, LUA_REGISTRYINDEX, key);
}

void Script::declare_state(lua_State* lua) {
  if (lua_rawgetp(lua, LUA_REGISTRYINDEX, state_key) != LUA_TNIL)
    throw std::invalid_argument("a service has one state: call molt.state once, and share the table that it gives");
  lua_pop(lua, 1);
  lua_rawsetp(lua, LUA_REGISTRYINDEX, versions_key);
  const int state = lua_gettop(lua);
  lua_newtable(lua);
  for (lua_pushnil(lua); lua_next(lua, state) != 0; lua_pop(lua, 1)) {
    if (lua_type(lua, -2) != LUA_TSTRING) throw std::invalid_argument("the state's own fields need names");
    lua_pushvalue(lua, -2);
    lua_rawseti(lua, state + 1, static_cast<lua_Integer>(lua_rawlen(lua, state + 1) + 1));
  }
  lua_rawsetp(lua, LUA_REGISTRYINDEX, state_fields_key);
  lua_pushvalue(lua, state);
  lua_rawsetp(lua, LUA_REGISTRYINDEX, state_key);
  if (!image_) return;
  // At once, so that the rest of the top level can keep parts of the state in locals.
  const auto [version, bytes] = *image_;
  image_.reset();
  {
    // An image has a copy of a table or a string for each reference to it, and a byte can stand for a table.
    constexpr std::size_t growth = 128;
    const Allowance allowance(interpreter, bytes.size() * growth);
    push_image_function(lua, "restore");
    lua_pushinteger(lua, version);
    push_decoded(lua, bytes, Payload::state);
    interpreter.call(lua, 6, 0);
  }
  interpreter.check_memory(lua);
}

void Script::restore(Link given, std::string_view config, std::uint32_t version, std::string_view state) {
  init(given, config);
  image_.emplace(version, state);
  load();
  const bool is_left = std::exchange(image_, std::nullopt).has_value();
  if (is_left && detail::Reader(state).map() != 0)
    throw std::runtime_error("the script has not called molt.state, so its state would be lost");
}

void Script::save(std::uint32_t version, const molt_sink* out) {
  lua_State* const lua = interpreter.main();
  // An entity is saved before its start, so that its defaults do not count as a change.
  if (stage_ == Stage::blank && Program::get().declares()) load();
  const auto clear = [](lua_State* stack) { lua_settop(stack, 0); };
  const std::unique_ptr<lua_State, decltype(clear)> cleared(lua, clear);
  if (lua_rawgetp(lua, LUA_REGISTRYINDEX, state_key) == LUA_TNIL)
    return out->write(out->target, detail::to_abi("\x80"));
  const Allowance allowance(interpreter, SIZE_MAX / 4);  // so that a state which is full can be saved
  push_image_function(lua, "save");
  lua_pushinteger(lua, version);
  interpreter.call(lua, 5, 1);
  out->write(out->target, Encoded(lua, -1, largest_state, Payload::state).abi());
}

std::string Script::describe() {
  lua_State* const lua = interpreter.main();
  Program& program = Program::get();
  program.compile_all(lua);
  push_config({});
  lua_rawsetp(lua, LUA_REGISTRYINDEX, config_key);
  if (program.declares()) load();
  std::set<std::string> messages;
  for (const auto& [type, handler] : handlers_) messages.insert(handler.name);
  // It may come to require skynet.socket at any time.
  if (program.is_for_skynet()) messages.insert({"Skynet", "NetOpened", "NetFrame", "NetClosed", "NetDatagram"});

  const bool has_state = lua_rawgetp(lua, LUA_REGISTRYINDEX, state_key) != LUA_TNIL;
  if (has_state)
    Encoded(lua, -1, largest_state, Payload::state);  // NOLINT(bugprone-unused-raii): it throws if it cannot
  const bool keeps_locals =
      program.is_for_skynet() && (!has_state || program.needs("skynet.socket") || program.needs("skynet.multicast"));
  push_image_function(lua, "describe");
  lua_rawgetp(lua, LUA_REGISTRYINDEX, config_defaults_key);
  push_decoded(lua, detail::encode(messages));
  lua_pushboolean(lua, keeps_locals ? 1 : 0);
  lua_pushboolean(lua, program.mentions("post") ? 1 : 0);
  interpreter.call(lua, 8, 1);
  return std::string(string_at(lua, -1));
}

// Dispatch

// NOLINTNEXTLINE(bugprone-exception-escape): only running out of memory is left
molt_load Script::dispatch(const molt_message& message) noexcept {
  if (message.kind <= MOLT_CALL) {
    handle(message);
  } else if (message.kind <= MOLT_FAILURE) {
    if (message.kind == MOLT_FAILURE && Fibers::of_tag(message.type).phase != Fiber::Phase::waiting)
      takes_own_calls = false;
    fibers.deliver(message);
  } else if (message.kind <= MOLT_CONFIGURE) {
    run_hook(message);
  }
  fibers.run_ready();
  return fibers.load();
}

void Script::handle(const molt_message& message) {
  if (fibers.is_exiting()) [[unlikely]]
    return link.fail(MOLT_CURRENT, molt_status_code(MOLT_SERVICE_EXITED), "the service has stopped");
  const auto refuse = [&](molt_status status, std::string_view name, std::string_view text) {
    link.fail(MOLT_CURRENT, molt_status_code(status), text);
    link.fault(status, name, text);
  };
  const auto found = handlers_.find(message.type);
  if (found == handlers_.end()) {
    if (message.type == detail::hash_name(yield_message))
      return link.host->reply(link.context, MOLT_CURRENT, detail::to_abi("\xc0"));
    if (message.type == detail::hash_name("NetOpened") || message.type == detail::hash_name("NetClosed")) return;
    return refuse(MOLT_UNHANDLED, "", "the script has no handler for this message");
  }
  const Handler& handler = found->second;
  lua_State* const lua = interpreter.main();
  Fiber& fiber = fibers.make(handler.unpack != nullptr ? Fiber::Role::manual : Fiber::Role::handler,
                             handler.name.c_str(), message.from);
  int count = 1;
  try {
    lua_rawgeti(lua, LUA_REGISTRYINDEX, handler.function);
    if (handler.unpack != nullptr) {
      count = handler.unpack(lua, message, fiber);
    } else {
      push_decoded(lua, detail::view(message.payload));
    }
  } catch (const std::exception& error) {
    lua_settop(lua, 0);
    fibers.kill(fiber, MOLT_OK);
    const auto* misfit = dynamic_cast<const Error*>(&error);
    return refuse(misfit != nullptr ? MOLT_BAD_MESSAGE : MOLT_HANDLER_FAILED, handler.name,
                  misfit != nullptr ? misfit->text() : error.what());
  }
  lua_xmove(lua, fiber.thread, count + 1);
  fiber.owes = message.kind == MOLT_CALL;
  fibers.start(fiber);
}

void Script::run_hook(const molt_message& message) {
  lua_State* const lua = interpreter.main();
  const std::size_t index = message.kind - MOLT_START;
  build_number = message.type;
  try {
    if (stage_ == Stage::blank) load();
    if (message.kind == MOLT_CONFIGURE) {
      // It changes the table in place, and changes it back if the hook fails.
      push_required(lua, "molt.detail.reconfigure");
      for (const char* key : {config_key, config_defaults_key}) lua_rawgetp(lua, LUA_REGISTRYINDEX, key);
      push_config(detail::view(message.payload));
    }
  } catch (const std::exception& error) {
    lua_settop(lua, 0);
    if (message.kind == MOLT_START) fibers.exit();  // so that what the top level has forked does not run
    return link.fail(MOLT_CURRENT, molt_status_code(MOLT_HANDLER_FAILED), error.what());
  }
  if (hooks_.at(index) != LUA_NOREF || message.kind == MOLT_CONFIGURE)
    lua_rawgeti(lua, LUA_REGISTRYINDEX, hooks_.at(index));
  if (lua_gettop(lua) == 0 || fibers.is_exiting()) return lua_settop(lua, 0);
  const bool is_starter = starts_like_skynet && message.kind == MOLT_START;
  Fiber& fiber = fibers.make(is_starter ? Fiber::Role::starter : Fiber::Role::hook, hook_names.at(index), message.from);
  lua_xmove(lua, fiber.thread, lua_gettop(lua));
  fiber.owes = true;
  fibers.start(fiber);
}

}  // namespace molt::lua
