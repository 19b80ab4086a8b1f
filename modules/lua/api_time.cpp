// Clocks, timers, and an entity's posts.
#include <molt/entity_abi.h>

#include "libraries.hpp"
#include "message.hpp"

namespace molt::lua {
namespace {

template <std::uint32_t Clock>
int now(Call& call) {
  const Link& link = call.script.link;
  lua_pushnumber(call.lua, link.host != nullptr ? static_cast<double>(link.host->now(link.context, Clock)) / 1e9 : 0);
  return 1;
}

int set_timer(Call& call, std::uint32_t clock, std::int64_t period) {
  const std::int64_t when = call.nanoseconds(1);
  const Message message(call, 2);
  const std::uint64_t timer =
      call.host().set_timer(call.context(), clock, when, period, message.type, message.fields.abi());
  if (timer == 0)
    throw detail::make_error(MOLT_TOO_LARGE, "the timer's message is too large, or there are too many timers");
  return call.give(timer);
}

int after(Call& call) { return set_timer(call, MOLT_CLOCK_STEADY, 0); }

int every(Call& call) {
  if (call.nanoseconds(1) == 0) throw std::invalid_argument("a timer's period must be more than zero");
  return set_timer(call, MOLT_CLOCK_STEADY, call.nanoseconds(1));
}

int at(Call& call) { return set_timer(call, MOLT_CLOCK_WALL, call.has(4) ? call.nanoseconds(4) : 0); }

int sleep_for(Call& call) {
  const std::int64_t duration = call.nanoseconds(1);
  const molt_host& host = call.host();
  return call.await("sleep", no_value, [&](std::uint64_t tag) { return host.sleep(call.context(), duration, tag); });
}

// Entities

int key(Call& call) {
  const Link& link = call.script.link;
  const void* table = link.host != nullptr
                          ? link.host->extension(link.context, detail::to_abi(MOLT_ENTITY_NAME), MOLT_ENTITY_REVISION)
                          : nullptr;
  std::string own;
  const molt_sink sink = detail::sink_to(own);
  if (table != nullptr) static_cast<const molt_entity*>(table)->key(link.context, &sink);
  return call.give(own);
}

/// Gives what `change` has written.
template <class Change>
std::string change_posts(const Call& call, Change change) {
  std::string written;
  const molt_sink sink = detail::sink_to(written);
  const molt_status status =
      change(call.extension<molt_entity>(MOLT_ENTITY_NAME, MOLT_ENTITY_REVISION, "only an entity can post"), &sink);
  if (status != MOLT_OK) throw detail::make_error(status, written);
  return written;
}

/// The node undoes a handler that fails after a refusal. So it is told of a post that cannot even be made.
void refuse_post(const Call& call, std::string_view cause) {
  change_posts(call, [&](const molt_entity& table, const molt_sink* out) {
    table.post(call.context(), {}, 0, detail::to_abi(cause), 0, out);
    return molt_status{MOLT_OK};
  });
}

int post(Call& call) {
  PostId id;
  std::optional<Message> message;
  try {
    id = {.due = call.has(4) ? std::max<std::int64_t>(1, call.nanoseconds(4)) : 0, .to = std::string(call.string(1))};
    message.emplace(call, 2);
  } catch (const std::exception& error) {
    refuse_post(call, error.what());
    throw;
  }
  id.number = detail::decode<std::uint64_t>(change_posts(call, [&](const molt_entity& table, const molt_sink* out) {
    return table.post(call.context(), detail::to_abi(id.to), message->type, message->fields.abi(), id.due, out);
  }));
  push_decoded(call.lua, detail::encode(id));
  return 1;
}

int cancel(Call& call) {
  if (!lua_istable(call.lua, 1)) return call.give(call.host().cancel_timer(call.context(), call.id(1)) != 0);
  const auto id = detail::decode<PostId>(Encoded(call.lua, 1, call.script.max_message()).bytes());
  change_posts(call, [&](const molt_entity& table, const molt_sink* out) {
    return table.cancel(call.context(), detail::to_abi(id.to), id.due, id.number, out);
  });
  return 0;
}

}  // namespace

Functions time_functions() {
  static constexpr luaL_Reg all[] = {{"now", bind<now<MOLT_CLOCK_STEADY>>},
                                     {"wall_now", bind<now<MOLT_CLOCK_WALL>>},
                                     {"after", bind<after>},
                                     {"every", bind<every>},
                                     {"at", bind<at>},
                                     {"cancel", bind<cancel>},
                                     {"sleep", bind<sleep_for>},
                                     {"key", bind<key>},
                                     {"post", bind<post>}};
  return all;
}

}  // namespace molt::lua
