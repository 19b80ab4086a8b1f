// What lib/skynet.lua is built on. All of skynet's messages are one message of molt's:
//
//   Skynet { args, protocol = 10, session, source }
//
// skynet.pack gives a MessagePack array, as a string. `args` and a reply are that array itself, so that a trace shows
// them, and C++ and `molt ctl` can write them. Any other string goes as bytes. Only a redirect has `session` and
// `source`.
#include <molt/blobs_abi.h>
#include <unistd.h>

#include <csignal>

#include "codec.hpp"
#include "libraries.hpp"
#include "program.hpp"

namespace molt::lua {
namespace {

constexpr std::string_view skynet_message = "Skynet";
constexpr std::uint64_t skynet_type = detail::hash_name(skynet_message);
constexpr lua_Integer lua_protocol = 10;

bool is_packed(std::string_view data) try {
  detail::Reader in(data);
  return !data.empty() && in.type() == detail::Reader::Type::array && in.skip().size() == data.size();
} catch (const detail::Misfit&) {
  return false;
}

void write_data(detail::Writer& out, std::string_view data) { is_packed(data) ? out.raw(data) : out.binary(data); }

std::string_view read_data(detail::Reader& in) {
  const detail::Reader::Type type = in.type();
  return type == detail::Reader::Type::binary || type == detail::Reader::Type::string ? in.string() : in.skip();
}

/// skynet's (msg, sz), at this index and the next. A C library may give a pointer.
std::string_view data_at(const Call& call, int index) {
  if (!lua_islightuserdata(call.lua, index)) return call.has(index) ? call.string(index) : "";
  if (call.integer(index + 1) < 0) call.expected(index + 1, "size");
  return {static_cast<const char*>(lua_touserdata(call.lua, index)), call.id(index + 1)};
}

int give_data(lua_State* lua, std::string_view data) {
  push(lua, data);
  lua_pushinteger(lua, static_cast<lua_Integer>(data.size()));
  return 2;
}

/// From the arguments (protocol, msg, sz) at `index`.
void write_request(detail::Writer& out, const Call& call, int index, std::size_t more_fields = 0) {
  const lua_Integer protocol = call.integer(index);
  out.map(more_fields + (protocol != lua_protocol ? 2 : 1));
  out.string("args");
  write_data(out, data_at(call, index + 1));
  if (protocol == lua_protocol) return;
  out.string("protocol");
  out.integer(protocol);
}

/// skynet's address is the id alone, and so stands for a service of this node. Any other is 0.
lua_Integer handle_of(const Link& link, molt_address address) {
  return link.host != nullptr && address.node == link.host->self(link.context).node
             ? static_cast<lua_Integer>(address.id)
             : 0;
}

/// The handler gets (protocol, session, source, msg, sz).
int unpack_request(lua_State* lua, const molt_message& message, Fiber& fiber) try {
  Script& script = Script::of(lua);
  fiber.session = message.kind == MOLT_CALL ? ++script.last_session : 0;
  lua_Integer protocol = lua_protocol;
  lua_Integer session = fiber.session;
  lua_Integer source = handle_of(script.link, message.from);
  std::string_view data;
  detail::Reader in(detail::view(message.payload));
  for (std::size_t left = in.map(); left > 0; --left) {
    const std::string_view key = in.string();
    if (key == "args") {
      data = read_data(in);
    } else if (key == "protocol" || key == "session" || key == "source") {
      (key == "protocol" ? protocol : key == "session" ? session : source) = in.integer<lua_Integer>();
    } else {
      detail::Reader::fail(fmt::format("unknown field '{:.64}'; the values go in `args`", key));
    }
  }
  for (const lua_Integer number : {protocol, session, source}) lua_pushinteger(lua, number);
  script.interpreter.check_memory(lua);
  return 3 + give_data(lua, data);
} catch (const detail::Misfit& misfit) {
  throw detail::make_error(MOLT_BAD_MESSAGE, misfit.text());
}

int on_skynet(Call& call) {
  call.need(1, LUA_TFUNCTION);
  lua_settop(call.lua, 1);
  call.script.add_handler(call.lua, {.name = std::string(skynet_message), .unpack = unpack_request});
  call.script.starts_like_skynet = true;
  return 0;
}

// Packing

int pack(Call& call) {
  return give_data(call.lua,
                   Encoded(call.lua, Encoded::Range{1, lua_gettop(call.lua)}, call.script.max_message()).bytes());
}

int unpack(Call& call) {
  const std::string_view data = data_at(call, 1);
  return data.empty() || data == "\xc0" ? 0 : push_items(call.lua, data);
}

int data_text(Call& call) { return call.has(1) ? call.give(data_at(call, 1)) : 0; }

// Requests

/// Like skynet's, it gives 0 for a message that has left, and nil if there is no such service.
int send_written(const Call& call, const molt_target& to, const detail::Writer& out) {
  const molt_status status = call.host().send(call.context(), &to, skynet_type, out.abi());
  if (status == MOLT_OK) return call.give(0);
  if (status == MOLT_NO_SERVICE || status == MOLT_SERVICE_EXITED || status == MOLT_UNREACHABLE) return 0;
  call.give_status(status, "send to", to);
  return Call::raises;
}

/// (to, protocol, msg, sz)
int send_data(Call& call) {
  detail::Writer out;
  write_request(out, call, 2);
  return send_written(call, call.target(1), out);
}

/// (to, source, session, protocol, msg, sz)
int redirect(Call& call) {
  detail::Writer out;
  write_request(out, call, 4, 2);
  out.string("source");
  out.integer(call.integer(2));
  out.string("session");
  out.integer(call.integer(3));
  return send_written(call, call.target(1), out);
}

/// (reply, to, protocol, msg, sz)
int forward_data(Call& call) {
  detail::Writer out;
  write_request(out, call, 3);
  const molt_target to = call.target(2);
  const std::uint64_t kept = std::exchange(call.reply(1), 0);
  if (kept == 0) return send_written(call, to, out);
  call.host().forward(call.context(), kept, &to, skynet_type, out.abi());
  return call.give(0);
}

/// skynet's errors are strings, and its programs look for these words.
int reply_data(lua_State* lua, const molt_message& outcome) {
  if (outcome.kind == MOLT_FAILURE) {
    const std::string_view code = detail::view(outcome.code);
    const char* what = code == molt_status_code(MOLT_NO_SERVICE) ? "call to invalid address" : "call failed";
    throw std::runtime_error(fmt::format("{} ({}: {})", what, code, detail::view(outcome.payload)));
  }
  try {
    detail::Reader in(detail::view(outcome.payload));
    return give_data(lua, read_data(in));
  } catch (const detail::Misfit& misfit) {
    throw std::runtime_error("call failed: " + misfit.text());
  }
}

/// (to, protocol, msg, sz)
int call_data(Call& call) {
  detail::Writer out;
  write_request(out, call, 2);
  const molt_target to = call.target(1);
  const molt_host& host = call.host();
  return call.await("call", reply_data, [&](std::uint64_t tag) {
    return host.call(call.context(), &to, skynet_type, out.abi(), MOLT_FOREVER, tag);
  });
}

// Answers

bool answer(const Call& call, std::uint64_t kept, int index) {
  detail::Writer out;
  write_data(out, data_at(call, index));
  call.host().reply(call.context(), kept, out.abi());
  return out.bytes().size() <= call.script.max_message();
}

/// Whether the service of this node with that id has ended. 0 stands for any other caller, and has not.
bool has_ended(const Call& call, lua_Integer handle) {
  if (handle == 0) return false;
  const Address address({call.host().self(call.context()).node, static_cast<std::uint64_t>(handle)});
  return call.host().lookup(call.context(), detail::to_abi(address.text())).node == 0;
}

int is_running(Call& call) { return call.give(!has_ended(call, call.integer(1))); }

/// (msg, sz). It gives false if a caller that was kept waiting has ended meanwhile.
int ret(Call& call) {
  Fiber* const fiber = call.script.fibers.current();
  if (fiber == nullptr || fiber->session < 0)
    throw std::invalid_argument("No session: this coroutine has no request to answer");
  const bool has_left = fiber->owes && answer(call, fiber->kept, 1);
  fiber->session = -1;
  fiber->owes = false;
  return call.give(has_left &&
                   (fiber->kept == MOLT_CURRENT || !has_ended(call, handle_of(call.script.link, fiber->sender))));
}

/// (reply, msg, sz)
int answer_kept(Call& call) {
  std::uint64_t& kept = call.reply(1);
  const bool has_left = kept != 0 && answer(call, kept, 2);
  kept = 0;
  return call.give(has_left);
}

/// Gives the session and the source of the request that this coroutine has yet to answer. With true, it is rid of it.
int session(Call& call) {
  Fiber* const fiber = call.script.fibers.current();
  if (fiber == nullptr || fiber->session < 0) return 0;
  const std::int64_t own = lua_toboolean(call.lua, 1) != 0 ? std::exchange(fiber->session, -1) : fiber->session;
  return call.give(own) + call.give(handle_of(call.script.link, fiber->sender));
}

/// Whether this coroutine has yet to answer a call, or the service's start.
int owes(Call& call) {
  const Fiber* const fiber = call.script.fibers.current();
  return call.give(fiber != nullptr && fiber->owes);
}

// The service

int handle(Call& call) { return call.has(1) ? call.give(handle_of(call.script.link, call.address(1))) : 0; }

int steady_nanoseconds(Call& call) {
  const Link& link = call.script.link;
  return call.give(link.host != nullptr ? link.host->now(link.context, MOLT_CLOCK_STEADY) : 0);
}

/// Gives the module's name, its folder, and whether it has declared a state.
int about(Call& call) {
  const bool has_state = lua_rawgetp(call.lua, LUA_REGISTRYINDEX, Script::state_key) != LUA_TNIL;
  return call.give(Program::get().sources.module) + call.give(Program::get().place.folder) + call.give(has_state);
}

/// Ends every coroutine, this one last. Where it cannot yield, it leaves by an error.
int quit(Call& call) {
  call.script.fibers.exit();
  if (call.script.fibers.can_wait(call.lua)) return Call::yields;
  throw std::runtime_error("the service has exited");
}

int limit_memory(Call& call) {
  Interpreter& interpreter = call.script.interpreter;
  interpreter.set_memory(std::min<std::size_t>(call.id(1), interpreter.memory()));
  return 0;
}

int stop_node(Call& /*call*/) {
  kill(getpid(), SIGTERM);
  return 0;
}

const molt_blobs& blobs_of(const Call& call) {
  return call.extension<molt_blobs>(MOLT_BLOBS_NAME, MOLT_BLOBS_REVISION, "this node has no blobs");
}

/// (key, text), for others to read without waiting.
int publish(Call& call) {
  return call.give(blobs_of(call).publish(call.context(), call.bytes(1), call.bytes(2)) == MOLT_OK);
}

/// (publisher, key)
int published(Call& call) {
  if (!call.script.can_use_node()) return 0;
  const molt_blobs& blobs = blobs_of(call);
  const molt_target publisher = call.target(1);
  const molt_blob* blob = blobs.acquire(call.context(), &publisher, call.bytes(2));
  if (blob == nullptr) return 0;
  call.give(detail::view(blobs.bytes(blob)));
  blobs.release(blob);
  return 1;
}

}  // namespace

Functions skynet_primitives() {
  static constexpr luaL_Reg all[] = {
      {"on_skynet", bind<on_skynet>},       {"on_event", bind<on_message>}, {"owes", bind<owes>},
      {"is_running", bind<is_running>},     {"pack", bind<pack>},           {"unpack", bind<unpack>},
      {"tostring", bind<data_text>},        {"send", bind<send_data>},      {"redirect", bind<redirect>},
      {"forward", bind<forward_data>},      {"call", bind<call_data>},      {"ret", bind<ret>},
      {"answer", bind<answer_kept>},        {"session", bind<session>},     {"handle", bind<handle>},
      {"hpc", bind<steady_nanoseconds>},    {"about", bind<about>},         {"quit", bind<quit>},
      {"limit_memory", bind<limit_memory>}, {"stop_node", bind<stop_node>}, {"publish", bind<publish>},
      {"published", bind<published>}};
  return all;
}

}  // namespace molt::lua
