// Lua raises its errors with longjmp, which would skip C++ destructors. So the two languages take turns:
//
//   - Lua code runs only inside resume(), call() and close(), which catch its errors.
//   - C++ code uses only those of Lua's functions that can raise nothing but "not enough memory": raw accesses, and
//     no luaL_check*. While it runs the allocator refuses nothing, so they raise nothing at all.
//   - C++ code fails by throwing. bind(), in binding.hpp, raises that in Lua once the C++ frames are gone.
#pragma once

#include <pthread.h>

#include <atomic>
#include <lua.hpp>
#include <molt/error.hpp>
#include <string>

#include "heap.hpp"

namespace molt::lua {

inline void push(lua_State* lua, std::string_view text) { lua_pushlstring(lua, text.data(), text.size()); }

/// Its data is null unless the value is a string or a number.
inline std::string_view string_at(lua_State* lua, int index) {
  std::size_t size = 0;
  const char* data = lua_tolstring(lua, index, &size);
  return {data, size};
}

/// Pushes a table's field, and gives its type.
inline int get_field(lua_State* lua, int table, std::string_view name) {
  table = lua_absindex(lua, table);
  push(lua, name);
  return lua_rawget(lua, table);
}

/// Pops a value into the table below it.
inline void set_field(lua_State* lua, std::string_view name) {
  push(lua, name);
  lua_insert(lua, -2);
  lua_rawset(lua, -3);
}

/// Whether a frame is in one of the libraries of lib/, whose labels are in brackets.
inline bool is_built_in(const lua_Debug& frame) { return std::string_view(frame.source).starts_with("@["); }

inline void reserve_stack(lua_State* lua, std::size_t slots) {
  if (slots > LUAI_MAXSTACK || lua_checkstack(lua, static_cast<int>(slots)) == 0)
    throw std::runtime_error("too many values for Lua's stack");
}

/// One Lua state, with its limit of memory, and a way to break the code that it runs.
class Interpreter {
 public:
  /// Switches the limit on or off while it lives.
  class Limit {
   public:
    Limit(Interpreter& interpreter, bool applies) noexcept
        : interpreter_(interpreter), before_(std::exchange(interpreter.is_limited_, applies)) {}
    Limit(const Limit&) = delete;
    Limit& operator=(const Limit&) = delete;
    ~Limit() { interpreter_.is_limited_ = before_; }

   private:
    Interpreter& interpreter_;
    bool before_;
  };

  explicit Interpreter(std::size_t memory);
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;
  ~Interpreter() { shut(); }

  static Interpreter& of(lua_State* lua) noexcept {
    void* self = nullptr;
    lua_getallocf(lua, &self);
    return *static_cast<Interpreter*>(self);
  }

  [[nodiscard]] lua_State* main() const noexcept { return main_; }
  /// Runs the finalizers, and frees the state.
  void shut() noexcept;

  /// As lua_resume.
  int resume(lua_State* thread, int arguments, int& results) noexcept;
  /// As lua_call, but an error is thrown, with its traceback.
  void call(lua_State* lua, int arguments, int results);
  /// Ends a coroutine, and closes its to-be-closed variables. Gives the error of the last one that failed, or nothing.
  std::string close(lua_State* thread);

  /// The text of the error at the top of a thread's stack.
  std::string error_text(lua_State* lua, int status);

  [[nodiscard]] std::size_t memory() const noexcept { return memory_; }
  void set_memory(std::size_t memory) noexcept { ceiling_ = memory_ = std::min(memory, SIZE_MAX / 2); }
  /// What keeps C++ code within the limit, though the allocator never refuses it.
  void check_memory(lua_State* lua) {
    if (used_ > memory_ + (2 * grace)) [[unlikely]]
      collect_or_throw(lua);
  }

  /// From any thread: makes the Lua code that is running, if any, fail.
  void interrupt() noexcept;

 private:
  class Running;

  /// A state that is full can still take the message that empties it: each time that its code is entered it may have
  /// `headroom` more, until it is `grace` past its limit.
  static constexpr std::size_t grace = std::size_t{64} << 10U;
  static constexpr std::size_t headroom = 1024;

  static void* allocate(void* self, void* block, std::size_t old_size, std::size_t size) noexcept;
  static void on_signal(int number);
  static void raise_interruption(lua_State* lua, lua_Debug* event);
  static int run_coroutine(lua_State* lua);
  static int wrap_coroutine(lua_State* lua);
  void follow_coroutines();
  void collect_or_throw(lua_State* lua);
  [[nodiscard]] std::string out_of_memory() const;

  Heap heap_;
  std::size_t memory_ = 0;
  /// What the allocator goes by.
  std::size_t ceiling_ = 0;
  std::size_t used_ = 0;
  bool is_limited_ = false;
  std::atomic<bool> is_interrupted_{false};
  std::atomic<bool> has_seen_signal_{false};
  /// The innermost coroutine that runs, and the worker that it runs on; or null and 0.
  std::atomic<lua_State*> running_{nullptr};
  std::atomic<pthread_t> worker_{};
  lua_State* main_;
};

}  // namespace molt::lua
