// Forks, and what the libraries need to make coroutines wait for each other.
#include "libraries.hpp"

namespace molt::lua {
namespace {

/// Takes the function at this index, and all that follows it. Leaves the coroutine in their place.
Fiber& make_fork(Call& call, int index) {
  call.need(index, LUA_TFUNCTION);
  static_cast<void>(call.host());
  Fibers& fibers = call.script.fibers;
  const Fiber* const parent = fibers.current();
  const int count = lua_gettop(call.lua) - index + 1;
  Fiber& fiber = fibers.make(Fiber::Role::fork, parent != nullptr ? parent->name : "start",
                             parent != nullptr ? parent->sender : molt_address{});
  if (lua_checkstack(fiber.thread, count + 1) == 0) {
    fibers.kill(fiber, MOLT_OK);
    throw std::invalid_argument("too many arguments");
  }
  lua_xmove(call.lua, fiber.thread, count);
  lua_pushthread(fiber.thread);
  lua_xmove(fiber.thread, call.lua, 1);
  return fiber;
}

int fork_fiber(Call& call) {
  call.script.fibers.start_later(make_fork(call, 1));
  return 1;
}

/// With no time at all, the wait ends when the service has handled what is in its mailbox.
std::uint64_t begin_sleep(Call& call, Fiber& fiber, std::int64_t duration) {
  const molt_host& host = call.host();
  if (duration != 0 || !call.script.starts_like_skynet || !call.script.takes_own_calls)
    return host.sleep(call.context(), duration, Fibers::tag_of(fiber));
  const molt_target self{host.self(call.context()), {}};
  return host.call(call.context(), &self, detail::hash_name(yield_message), detail::to_abi("\x80"), MOLT_FOREVER,
                   Fibers::tag_of(fiber));
}

/// (seconds, function)
int fork_after(Call& call) {
  const std::int64_t delay = call.nanoseconds(1);
  Fiber& fiber = make_fork(call, 2);
  Fibers::park(fiber, begin_sleep(call, fiber, delay), "timeout");
  return 1;
}

/// (what, seconds or nil, keeps_wake_ups): gives whether it was woken. Wake-ups that were queued for an earlier park
/// count for this one only if it keeps them.
int park(Call& call) {
  const char* const what = call.string(1).data();
  Fiber& fiber = call.script.fibers.waiter(call.lua);
  const std::uint64_t wait = call.has(2) ? begin_sleep(call, fiber, call.nanoseconds(2)) : 0;
  if (lua_toboolean(call.lua, 3) == 0) call.script.fibers.renew(fiber);
  Fibers::park(fiber, wait, what);
  return Call::yields;
}

int can_wait(Call& call) { return call.give(call.script.fibers.can_wait(call.lua)); }

Fiber* fiber_argument(const Call& call) {
  call.need(1, LUA_TTHREAD);
  return call.script.fibers.find(lua_tothread(call.lua, 1));
}

int wake(Call& call) {
  Fiber* const fiber = fiber_argument(call);
  if (fiber != nullptr) call.script.fibers.wake(*fiber);
  return call.give(fiber != nullptr);
}

int kill_fiber(Call& call) {
  Fiber* const fiber = fiber_argument(call);
  const bool can = fiber != nullptr && fiber->phase != Fiber::Phase::running;
  if (can) call.script.fibers.kill(*fiber, MOLT_HANDLER_FAILED);
  return call.give(can);
}

/// A list of the coroutines that wait for something.
int waiting_fibers(Call& call) {
  lua_newtable(call.lua);
  for (lua_Integer count = 0; const Fiber* fiber : call.script.fibers.live()) {
    if (fiber->phase == Fiber::Phase::running || fiber->since == 0) continue;
    lua_rawgetp(call.lua, LUA_REGISTRYINDEX, fiber->thread);
    lua_rawseti(call.lua, -2, ++count);
  }
  return 1;
}

}  // namespace

Functions fork_functions() {
  static constexpr luaL_Reg all[] = {{"fork", bind<fork_fiber>}};
  return all;
}

Functions fiber_primitives() {
  static constexpr luaL_Reg all[] = {{"fork_after", bind<fork_after>}, {"park", bind<park>},
                                     {"can_wait", bind<can_wait>},     {"wake", bind<wake>},
                                     {"kill", bind<kill_fiber>},       {"waiting", bind<waiting_fibers>}};
  return all;
}

}  // namespace molt::lua
