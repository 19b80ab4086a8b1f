// A fiber is a Lua coroutine that the service itself runs: a handler, a hook or a fork. One runs at a time, until it
// ends or waits. Then come those that have been woken, and then the forks, each in their order, as in skynet.
#pragma once

#include <list>
#include <molt/messages.hpp>
#include <unordered_map>

#include "interpreter.hpp"
#include "link.hpp"

namespace molt::lua {

struct Fiber {
  /// How it answers what began it.
  enum class Role : std::uint8_t {
    fork,
    handler,  ///< with what it returns
    manual,   ///< by a call of its own, as skynet's handlers do. It holds up neither a stop nor other requests
    hook,     ///< with its end
    starter,  ///< with its end, or with its first wait
  };
  enum class Phase : std::uint8_t { unstarted, running, waiting, parked, ended };

  /// Pushes what a wait that has ended gives to Lua, and returns how many values that is. It throws to raise an error.
  using Outcome = int (*)(lua_State*, const molt_message&);

  lua_State* thread = nullptr;
  const char* name = "";
  molt_address sender{};
  Role role = Role::fork;
  Phase phase = Phase::ended;
  bool owes = false;
  std::uint64_t kept = MOLT_CURRENT;
  /// For skynet: 0 for a send, and -1 once there is nothing to answer.
  std::int64_t session = -1;

  std::uint64_t wait = 0;
  Outcome outcome = nullptr;
  const char* waits_on = "";
  std::int64_t since = 0;
  /// A wake-up counts only while this is what it was.
  std::uint64_t epoch = 0;
};

class Fibers {
 public:
  Fibers(Interpreter& interpreter, const Link& link) noexcept : interpreter_(interpreter), link_(link) {}

  /// A fiber with an empty stack, for its function and its arguments.
  Fiber& make(Fiber::Role role, const char* name, molt_address sender);
  /// Runs it until it ends or waits.
  void start(Fiber& fiber) { resume(fiber, lua_gettop(fiber.thread) - 1); }
  void start_later(Fiber& fiber) { forks_.push_back({fiber.thread, fiber.epoch}); }
  /// Ends the wait that a reply or a failure is for.
  void deliver(const molt_message& outcome);
  void run_ready() {
    if (!woken_.empty() || !forks_.empty() || is_exiting_) [[unlikely]]
      run_queues();
  }

  /// Null at a script's top level.
  [[nodiscard]] Fiber* current() const noexcept { return current_; }
  [[nodiscard]] bool can_wait(lua_State* lua) const noexcept {
    return current_ != nullptr && current_->thread == lua && lua_isyieldable(lua) != 0;
  }
  /// The fiber that is running this code. Throws if it cannot wait here.
  Fiber& waiter(lua_State* lua) const;
  /// Null if the coroutine is no fiber, or has ended.
  Fiber* find(lua_State* thread);

  static std::uint64_t tag_of(Fiber& fiber) noexcept { return reinterpret_cast<std::uintptr_t>(&fiber); }
  static Fiber& of_tag(std::uint64_t tag) noexcept { return *std::bit_cast<Fiber*>(static_cast<std::uintptr_t>(tag)); }
  /// Notes the node's wait, which was given the fiber's tag. The fiber must then yield, unless it has not started.
  static void await(Fiber& fiber, std::uint64_t wait, const char* what, Fiber::Outcome outcome);
  /// Likewise, until it is woken, or else until the wait ends, if there is one. Lua is told whether it was woken.
  static void park(Fiber& fiber, std::uint64_t wait, const char* what);
  void wake(Fiber& fiber) { woken_.push_back({fiber.thread, fiber.epoch}); }
  /// Makes the fiber deaf to the wake-ups that are queued.
  void renew(Fiber& fiber) noexcept { fiber.epoch = ++last_epoch_; }

  /// Takes over the duty to answer the fiber's call. Gives a kept reply's id, or 0.
  std::uint64_t take_debt(Fiber& fiber) const;
  /// Ends one that is not running. Its caller gets this code.
  void kill(Fiber& fiber, molt_status code);
  /// Ends them all, as soon as the current one has yielded. No other is started after that.
  void exit() noexcept { is_exiting_ = true; }
  [[nodiscard]] bool is_exiting() const noexcept { return is_exiting_; }
  void kill_all();

  [[nodiscard]] molt_load load() const noexcept { return load_; }
  /// Those that have not ended, oldest first.
  [[nodiscard]] std::vector<Fiber*> live();
  [[nodiscard]] std::vector<detail::TaskReport> report();

  /// The largest reply.
  std::size_t max_message = 0;

 private:
  struct Ticket {
    lua_State* thread;
    std::uint64_t epoch;
  };

  void resume(Fiber& fiber, int arguments);
  void suspend(Fiber& fiber) const;
  void finish(Fiber& fiber, int results);
  void fail(Fiber& fiber, const Error& error) const;
  Error error_of(Fiber& fiber, int status);
  void run_queues();
  void recycle(Fiber& fiber, bool is_reusable);

  Interpreter& interpreter_;
  const Link& link_;
  std::unordered_map<lua_State*, Fiber> all_;
  std::vector<Fiber*> idle_;
  std::list<Ticket> woken_;
  std::list<Ticket> forks_;
  Fiber* current_ = nullptr;
  /// The one that skynet.exit was called in.
  Fiber* quitter_ = nullptr;
  std::uint64_t last_epoch_ = 0;
  molt_load load_{};
  bool is_exiting_ = false;
};

}  // namespace molt::lua
