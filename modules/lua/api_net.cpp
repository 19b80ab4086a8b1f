// Sockets.
#include <molt/net_abi.h>

#include <molt/net_messages.hpp>

#include "codec.hpp"
#include "libraries.hpp"

namespace molt::lua {
namespace {

const molt_net& net_of(const Call& call) {
  return call.extension<molt_net>(MOLT_NET_NAME, MOLT_NET_REVISION, "this node has no sockets");
}

/// Encodes a table as a T. A key that a T lacks is refused, and durations are taken in seconds.
template <class T>
std::string options_at(const Call& call, int index) {
  static const std::string schema = detail::schema_of<T>();
  lua_State* const lua = call.lua;
  call.table(index);
  lua_newtable(lua);
  const int copy = lua_gettop(lua);
  for (lua_pushnil(lua); lua_next(lua, index) != 0;) {
    if (lua_type(lua, -2) != LUA_TSTRING) call.expected(index, "named options");
    const std::string_view name = string_at(lua, -2);
    if (schema.find(fmt::format("\"{}\":", name)) == std::string::npos)
      throw std::invalid_argument(fmt::format("there is no option '{:.64}'", name));
    if (schema.find(fmt::format(R"("{}":"duration")", name)) != std::string::npos) {
      if (lua_type(lua, -1) != LUA_TNUMBER)
        throw std::invalid_argument(fmt::format("the option '{}' is a number of seconds", name));
      call.give(call.nanoseconds(-1));
      lua_replace(lua, -2);
    }
    lua_pushvalue(lua, -2);
    lua_insert(lua, -2);
    lua_rawset(lua, copy);
  }
  return std::string(Encoded(lua, copy, call.script.max_message()).bytes());
}

int listen_on(Call& call) {
  const molt_bytes address = call.bytes(1);
  std::string outcome;
  const molt_sink sink = detail::sink_to(outcome);
  const molt_status status =
      net_of(call).listen(call.context(), address, detail::to_abi(options_at<NetOptions>(call, 2)), &sink);
  if (status != MOLT_OK) throw detail::make_error(status, outcome);
  push_decoded(call.lua, outcome);
  return 1;
}

int connect_to(Call& call) {
  const molt_bytes address = call.bytes(1);
  const std::int64_t timeout = call.timeout(3);
  const std::string options = options_at<NetOptions>(call, 2);
  const molt_net& net = net_of(call);
  return call.await("connect", reply_value, [&](std::uint64_t tag) {
    return net.connect(call.context(), address, detail::to_abi(options), timeout, tag);
  });
}

int fetch(Call& call) {
  call.need(1, LUA_TTABLE);
  const std::int64_t timeout = call.timeout(2);
  const std::string request = options_at<HttpRequest>(call, 1);
  const molt_net& net = net_of(call);
  return call.await("fetch", reply_value, [&](std::uint64_t tag) {
    return net.fetch(call.context(), detail::to_abi(request), timeout, tag);
  });
}

template <std::uint32_t Flags>
int write_frame(Call& call) {
  const std::uint64_t connection = call.id(1);
  return call.give(net_of(call).write(call.context(), &connection, 1, call.bytes(2), Flags, {}) == 1);
}

template <std::uint32_t Flags>
int broadcast(Call& call) {
  call.need(1, LUA_TTABLE);
  const molt_bytes data = call.bytes(2);
  std::vector<std::uint64_t> connections;
  for (lua_pushnil(call.lua); lua_next(call.lua, 1) != 0; lua_pop(call.lua, 1)) {
    if (lua_isinteger(call.lua, -1) == 0) call.expected(1, "list of connections");
    connections.push_back(call.id(-1));
  }
  return call.give(net_of(call).write(call.context(), connections.data(), connections.size(), data, Flags, {}));
}

int send_to(Call& call) {
  const std::uint64_t listener = call.id(1);
  return call.give(net_of(call).write(call.context(), &listener, 1, call.bytes(3), 0, call.bytes(2)) == 1);
}

template <bool IsLine>
int read_bytes(Call& call) {
  const std::uint64_t connection = call.id(1);
  if (!IsLine && call.integer(2) < 0) call.expected(2, "size");
  const std::uint64_t size = IsLine ? MOLT_NET_LINE : call.id(2);
  const std::int64_t timeout = call.timeout(IsLine ? 2 : 3);
  const molt_net& net = net_of(call);
  return call.await("read", reply_value,
                    [&](std::uint64_t tag) { return net.read(call.context(), connection, size, timeout, tag); });
}

int close_socket(Call& call) {
  net_of(call).close(call.context(), call.id(1), call.bytes_or(2, "closed"));
  return 0;
}

template <std::uint32_t IsPaused>
int set_paused(Call& call) {
  return call.give(net_of(call).set_paused(call.context(), call.id(1), IsPaused) == MOLT_OK);
}

int hand_over(Call& call) {
  const molt_target to = call.target(2);
  return call.give_status(net_of(call).hand_over(call.context(), call.id(1), &to), "hand the connection to", to);
}

}  // namespace

Functions net_functions() {
  static constexpr luaL_Reg all[] = {{"listen", bind<listen_on>},
                                     {"connect", bind<connect_to>},
                                     {"fetch", bind<fetch>},
                                     {"write", bind<write_frame<0>>},
                                     {"write_text", bind<write_frame<MOLT_NET_TEXT>>},
                                     {"broadcast", bind<broadcast<0>>},
                                     {"broadcast_text", bind<broadcast<MOLT_NET_TEXT>>},
                                     {"send_to", bind<send_to>},
                                     {"read", bind<read_bytes<false>>},
                                     {"read_line", bind<read_bytes<true>>},
                                     {"close", bind<close_socket>},
                                     {"pause", bind<set_paused<1>>},
                                     {"unpause", bind<set_paused<0>>},
                                     {"hand_over", bind<hand_over>}};
  return all;
}

}  // namespace molt::lua
