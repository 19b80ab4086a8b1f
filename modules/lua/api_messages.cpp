// Sending, calling and answering.
#include "libraries.hpp"
#include "message.hpp"
#include "values.hpp"

namespace molt::lua {
namespace {

int send(Call& call) {
  const molt_target to = call.target(1);
  const Message message(call, 2);
  return call.give_status(call.host().send(call.context(), &to, message.type, message.fields.abi()), "send to", to);
}

int reply_or_error(lua_State* lua, const molt_message& outcome) {
  lua_pushboolean(lua, outcome.kind == MOLT_REPLY ? 1 : 0);
  if (outcome.kind == MOLT_REPLY) return 1 + reply_value(lua, outcome);
  push_error(lua, detail::view(outcome.code), detail::view(outcome.payload), true);
  return 2;
}

template <auto molt_host::* Begin, Fiber::Outcome Outcome>
int request(Call& call) {
  const molt_target to = call.target(1);
  const std::int64_t timeout = call.timeout(4);
  const Message message(call, 2);
  const molt_host& host = call.host();
  return call.await(message.name.data(), Outcome, [&](std::uint64_t tag) {
    return (host.*Begin)(call.context(), &to, message.type, message.fields.abi(), timeout, tag);
  });
}

int keep(Call& call) {
  Fiber* const fiber = call.script.fibers.current();
  if (fiber == nullptr) throw std::invalid_argument("only a handler has a reply to keep");
  push_reply(call.lua, call.script.fibers.take_debt(*fiber));
  return 1;
}

int forward(Call& call) {
  std::uint64_t& kept = call.reply(1);
  const molt_target to = call.target(2);
  const Message message(call, 3);
  if (kept == 0) {
    call.host().send(call.context(), &to, message.type, message.fields.abi());
  } else {
    call.host().forward(call.context(), std::exchange(kept, 0), &to, message.type, message.fields.abi());
  }
  return 0;
}

int self(Call& call) {
  const Link& link = call.script.link;
  push_address(call.lua, link.host != nullptr ? link.host->self(link.context) : molt_address{});
  return 1;
}

int sender(Call& call) {
  const Fiber* const fiber = call.script.fibers.current();
  push_address(call.lua, fiber != nullptr ? fiber->sender : molt_address{});
  return 1;
}

int parse_address(Call& call) {
  push_address(call.lua, Address::parse(call.string(1)).value_or(Address()).raw());
  return 1;
}

int make_error(Call& call) {
  push_error(call.lua, call.string(1), detail::view(call.bytes_or(2, "")), false);
  return 1;
}

int array(Call& call) {
  lua_settop(call.lua, call.table(1));
  if (lua_getmetatable(call.lua, 1) != 0 && !is_marked_as_array(call.lua, 1))
    call.expected(1, "table with no metatable");
  lua_settop(call.lua, 1);
  mark_as_array(call.lua);
  return 1;
}

int as_unsigned(Call& call) {
  push_unsigned(call.lua, call.id(1));
  return 1;
}

}  // namespace

Functions message_functions() {
  static constexpr luaL_Reg all[] = {{"send", bind<send>},
                                     {"call", bind<request<&molt_host::call, reply_value>>},
                                     {"try_call", bind<request<&molt_host::call, reply_or_error>>},
                                     {"send_when_ready", bind<request<&molt_host::send_when_ready, no_value>>},
                                     {"keep", bind<keep>},
                                     {"forward", bind<forward>},
                                     {"self", bind<self>},
                                     {"sender", bind<sender>},
                                     {"address", bind<parse_address>},
                                     {"Error", bind<make_error>},
                                     {"array", bind<array>},
                                     {"unsigned", bind<as_unsigned>}};
  return all;
}

}  // namespace molt::lua
