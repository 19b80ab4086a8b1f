// Other services, names, and the node's settings, log and metrics.
#include "codec.hpp"
#include "libraries.hpp"
#include "values.hpp"

namespace molt::lua {
namespace {

template <bool IsUnique>
int launch(Call& call) {
  const molt_bytes module = call.bytes(1);
  const molt_bytes name = call.bytes_or(3, "");
  const Encoded config(call.lua, call.table(2), call.script.max_message());
  const molt_host& host = call.host();
  return call.await("launch", reply_value, [&](std::uint64_t tag) {
    return host.launch(call.context(), module, name, config.abi(), IsUnique ? 1 : 0, tag);
  });
}

int exit_service(Call& call) {
  const molt_target self{call.host().self(call.context()), {}};
  call.host().stop(call.context(), &self, call.bytes_or(1, ""));
  return 0;
}

int stop_service(Call& call) {
  const molt_target target = call.target(1);
  return call.give(call.host().stop(call.context(), &target, {}) == MOLT_OK);
}

int kill_service(Call& call) {
  const molt_target target = call.target(1);
  return call.give(call.host().kill(call.context(), &target) == MOLT_OK);
}

template <auto molt_host::* Change>
int change_watch(Call& call) {
  const molt_target target = call.target(1);
  (call.host().*Change)(call.context(), &target);
  return 0;
}

int register_name(Call& call) {
  const molt_status status = call.host().register_name(call.context(), call.bytes(1));
  if (status == MOLT_BAD_MESSAGE)
    throw std::invalid_argument(fmt::format("'{:.200}' is not a valid name", call.string(1)));
  return call.give(status == MOLT_OK);
}

int unregister_name(Call& call) {
  call.host().unregister_name(call.context(), call.bytes(1));
  return 0;
}

int lookup(Call& call) {
  push_address(call.lua, call.host().lookup(call.context(), call.bytes(1)));
  return 1;
}

int entity(Call& call) { return call.give(fmt::format("{}/{}", call.string(1), call.string(2))); }

int setting(Call& call) {
  const Link& link = call.script.link;
  const molt_bytes key = call.bytes(1);
  const molt_bytes value = link.host != nullptr ? link.host->setting(link.context, key) : molt_bytes{};
  push_decoded(call.lua, value.size != 0 ? detail::view(value) : "\xc0");
  return 1;
}

int build_number(Call& call) { return call.give(call.script.build_number); }

template <std::uint32_t Kind>
int metric(Call& call) {
  const double value = Kind == MOLT_METRIC_COUNTER && !call.has(2) ? 1 : call.number(2);
  return call.give(call.host().metric(call.context(), Kind, call.bytes(1), value) == MOLT_OK);
}

/// Joins its arguments from `first` on. It may raise, and has nothing to destroy.
int log_arguments(lua_State* lua, std::uint32_t level, int first) {
  const Link& link = Script::of(lua).link;
  if (link.host == nullptr || level < link.host->log_level(link.context)) return 0;
  const int last = lua_gettop(lua);
  luaL_Buffer line;
  luaL_buffinit(lua, &line);
  for (int index = first; index <= last; ++index) {
    if (index > first) luaL_addchar(&line, ' ');
    luaL_tolstring(lua, index, nullptr);
    luaL_addvalue(&line);
  }
  luaL_pushresult(&line);
  link.host->log(link.context, level, detail::to_abi(string_at(lua, -1)));
  return 0;
}

int log_at(lua_State* lua) {
  static constexpr std::array<const char*, 5> levels{"debug", "info", "warn", "error", nullptr};
  return log_arguments(lua, static_cast<std::uint32_t>(luaL_checkoption(lua, 1, nullptr, levels.data())), 2);
}

}  // namespace

int print_to_log(lua_State* lua) { return log_arguments(lua, MOLT_LOG_INFO, 1); }

Functions service_functions() {
  static constexpr luaL_Reg all[] = {{"launch", bind<launch<false>>},
                                     {"unique", bind<launch<true>>},
                                     {"exit", bind<exit_service>},
                                     {"stop_service", bind<stop_service>},
                                     {"kill_service", bind<kill_service>},
                                     {"watch", bind<change_watch<&molt_host::watch>>},
                                     {"unwatch", bind<change_watch<&molt_host::unwatch>>},
                                     {"register_name", bind<register_name>},
                                     {"unregister_name", bind<unregister_name>},
                                     {"lookup", bind<lookup>},
                                     {"entity", bind<entity>},
                                     {"setting", bind<setting>},
                                     {"build_number", bind<build_number>},
                                     {"add_metric", bind<metric<MOLT_METRIC_COUNTER>>},
                                     {"set_metric", bind<metric<MOLT_METRIC_GAUGE>>},
                                     {"log", print_to_log},
                                     {"log_at", log_at}};
  return all;
}

}  // namespace molt::lua
