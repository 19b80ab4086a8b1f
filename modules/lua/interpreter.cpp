// Breaking a loop. A hook that is always there would halve Lua's speed, and lua_sethook may be called only on the
// thread that runs the state, though in a signal handler too. So interrupt() sends that thread SIGURG, whose handler
// sets the hook. The hook then raises an error at every instruction, so that no pcall can carry on, until the code has
// ended.
#include "interpreter.hpp"

#include <fmt/format.h>

#include <csignal>
#include <thread>

namespace molt::lua {
namespace {

/// A node gives one signal at a time.
std::atomic<Interpreter*> to_interrupt{nullptr};

int to_text(lua_State* lua) {
  luaL_tolstring(lua, 1, nullptr);
  return 1;
}

int add_traceback(lua_State* lua) {
  luaL_traceback(lua, lua, luaL_tolstring(lua, 1, nullptr), 1);
  return 1;
}

}  // namespace

/// Lua code runs on this thread while it lives. Only that thread's own signal handler relies on the order of the
/// stores.
class Interpreter::Running {
 public:
  Running(Interpreter& owner, lua_State* thread) noexcept
      : owner_(owner), limit_(owner, true), outer_(owner.running_.load(std::memory_order_relaxed)) {
    if (outer_ == nullptr) owner.ceiling_ = std::clamp(owner.used_ + headroom, owner.memory_, owner.memory_ + grace);
    owner.running_.store(thread, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    owner.worker_.store(pthread_self(), std::memory_order_relaxed);
  }
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() {
    if (outer_ == nullptr) owner_.worker_.store({}, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    owner_.running_.store(outer_, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (!owner_.is_interrupted_.load(std::memory_order_relaxed)) [[likely]]
      return;
    if (outer_ != nullptr) {
      lua_sethook(outer_, raise_interruption, LUA_MASKCOUNT, 1);
    } else {
      owner_.is_interrupted_.store(false, std::memory_order_relaxed);
    }
  }

 private:
  Interpreter& owner_;
  Limit limit_;
  lua_State* outer_;
};

Interpreter::Interpreter(std::size_t memory) : main_(lua_newstate(allocate, this)) {
  set_memory(memory);
  // Nothing is garbage yet.
  lua_gc(main_, LUA_GCSTOP);
  luaL_openlibs(main_);
  follow_coroutines();
  lua_gc(main_, LUA_GCRESTART);
}

void Interpreter::shut() noexcept {
  if (main_ != nullptr) lua_close(main_);
  main_ = nullptr;
}

void* Interpreter::allocate(void* self, void* block, std::size_t old_size, std::size_t size) noexcept {
  auto& own = *static_cast<Interpreter*>(self);
  const std::size_t had = block != nullptr ? old_size : 0;
  if (size == 0) {
    own.used_ -= had;
    if (block != nullptr) own.heap_.release(block, had);
    return nullptr;
  }
  if (own.is_limited_ && size > had && own.used_ + (size - had) > own.ceiling_) return nullptr;
  void* const made = own.heap_.resize(block, had, size);
  if (made == nullptr && !own.is_limited_) std::terminate();  // as for C++'s own memory
  if (made != nullptr) own.used_ += size - had;
  return made;
}

std::string Interpreter::out_of_memory() const {
  return fmt::format("not enough memory: the limit of its Lua state is {} bytes; see [lua] memory", memory_);
}

void Interpreter::collect_or_throw(lua_State* lua) {
  lua_gc(lua, LUA_GCCOLLECT);
  if (used_ > memory_ + (2 * grace)) throw std::runtime_error(out_of_memory());
}

int Interpreter::resume(lua_State* thread, int arguments, int& results) noexcept {
  const Running running(*this, thread);
  return lua_resume(thread, nullptr, arguments, &results);
}

void Interpreter::call(lua_State* lua, int arguments, int results) {
  const int handler = lua_gettop(lua) - arguments;
  lua_pushcfunction(lua, add_traceback);
  lua_insert(lua, handler);
  int status = LUA_OK;
  {
    const Running running(*this, lua);
    status = lua_pcall(lua, arguments, results, handler);
  }
  lua_remove(lua, handler);
  if (status == LUA_OK) return;
  const std::string text = error_text(lua, status);
  lua_pop(lua, 1);
  throw std::runtime_error(text);
}

std::string Interpreter::close(lua_State* thread) {
  int status = LUA_OK;
  {
    const Running running(*this, thread);
    status = lua_resetthread(thread);
  }
  return status == LUA_OK ? "" : error_text(thread, status);
}

std::string Interpreter::error_text(lua_State* lua, int status) {
  if (status == LUA_ERRMEM) return out_of_memory();
  if (lua_type(lua, -1) == LUA_TSTRING) return std::string(string_at(lua, -1));
  reserve_stack(lua, 1);
  reserve_stack(main_, 3);
  lua_pushvalue(lua, -1);
  lua_xmove(lua, main_, 1);
  lua_pushcfunction(main_, to_text);
  lua_insert(main_, -2);
  {
    const Running running(*this, main_);
    status = lua_pcall(main_, 1, 1, 0);
  }
  std::string text(status == LUA_OK ? string_at(main_, -1) : "an error whose __tostring fails");
  lua_pop(main_, 1);
  return text;
}

// Breaking a loop

void Interpreter::raise_interruption(lua_State* lua, lua_Debug* event) {
  if (!of(lua).is_interrupted_.load(std::memory_order_relaxed)) return lua_sethook(lua, nullptr, 0, 0);
  // molt's own libraries have no endless loop, and are left to finish, so that a lock is released for one.
  lua_getinfo(lua, "S", event);
  if (is_built_in(*event)) return;
  luaL_where(lua, 0);
  lua_pushliteral(lua, "interrupted by a signal");
  lua_concat(lua, 2);
  lua_error(lua);
}

void Interpreter::on_signal(int /*number*/) {
  Interpreter* const own = to_interrupt.exchange(nullptr);
  if (own == nullptr) return;
  if (own->worker_.load(std::memory_order_relaxed) == pthread_self()) {
    own->is_interrupted_.store(true, std::memory_order_relaxed);
    lua_sethook(own->running_.load(std::memory_order_relaxed), raise_interruption, LUA_MASKCOUNT, 1);
  }
  own->has_seen_signal_.store(true, std::memory_order_release);
}

/// The handler is there only for this long, since this code may be unloaded. A SIGURG that comes late is ignored.
void Interpreter::interrupt() noexcept {
  const pthread_t worker = worker_.load(std::memory_order_relaxed);
  if (worker == pthread_t{}) return;
  struct sigaction action{};
  struct sigaction before{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGURG, &action, &before);
  has_seen_signal_ = false;
  to_interrupt = this;
  pthread_kill(worker, SIGURG);
  for (int waited = 0; !has_seen_signal_.load(std::memory_order_acquire); ++waited) {
    if (waited == 2000 && to_interrupt.exchange(nullptr) != nullptr) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  sigaction(SIGURG, &before, nullptr);
}

/// Calls its first upvalue, which runs the coroutine that is its second upvalue or else its first argument. Those that
/// the registry holds at their own address are fibers.
int Interpreter::run_coroutine(lua_State* lua) {
  lua_State* thread = lua_tothread(lua, lua_upvalueindex(2));
  if (thread == nullptr) {
    luaL_checktype(lua, 1, LUA_TTHREAD);
    thread = lua_tothread(lua, 1);
    if (lua_rawgetp(lua, LUA_REGISTRYINDEX, thread) != LUA_TNIL) {
      lua_pushboolean(lua, 0);
      lua_pushliteral(lua, "this coroutine belongs to the service, and only molt can resume or close it");
      return 2;
    }
    lua_pop(lua, 1);
  }
  // A copy stays on the stack, so that the coroutine outlives `running`.
  const int arguments = lua_gettop(lua);
  lua_pushvalue(lua, arguments > 0 ? 1 : lua_upvalueindex(1));
  lua_pushvalue(lua, lua_upvalueindex(1));
  lua_rotate(lua, 1, 2);
  int status = LUA_OK;
  {
    const Running running(of(lua), thread);
    status = lua_pcall(lua, arguments, LUA_MULTRET, 0);
  }
  return status == LUA_OK ? lua_gettop(lua) - 1 : lua_error(lua);
}

int Interpreter::wrap_coroutine(lua_State* lua) {
  luaL_checktype(lua, 1, LUA_TFUNCTION);
  lua_settop(lua, 1);
  lua_pushvalue(lua, lua_upvalueindex(1));
  lua_insert(lua, 1);
  lua_call(lua, 1, 1);
  lua_getupvalue(lua, 1, 1);  // where Lua's own keeps its coroutine
  lua_pushcclosure(lua, run_coroutine, 2);
  return 1;
}

/// A hook belongs to one coroutine, so a script's own have to say when they run.
void Interpreter::follow_coroutines() {
  lua_getglobal(main_, "coroutine");
  for (const std::string_view name : {"resume", "close", "wrap"}) {
    get_field(main_, -1, name);
    lua_pushcclosure(main_, name == "wrap" ? wrap_coroutine : run_coroutine, 1);
    set_field(main_, name);
  }
  lua_pop(main_, 1);
}

}  // namespace molt::lua
