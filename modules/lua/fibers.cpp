#include "fibers.hpp"

#include <molt/detail/failure.hpp>

#include "codec.hpp"
#include "values.hpp"

namespace molt::lua {
namespace {

using Role = Fiber::Role;
using Phase = Fiber::Phase;

/// Making a coroutine costs as much as a few messages, and keeping one a kilobyte.
constexpr std::size_t most_idle = 64;

bool is_lifecycle(const Fiber& fiber) { return fiber.role == Role::hook || fiber.role == Role::starter; }

/// "a.lua:3 in pay < a.lua:9", without the frames of what is built in.
std::string stack_of(lua_State* thread) {
  constexpr int most_frames = 32;
  std::string text;
  lua_Debug frame{};
  for (int level = 0; level < most_frames && lua_getstack(thread, level, &frame) != 0; ++level) {
    lua_getinfo(thread, "Sln", &frame);
    if (frame.currentline <= 0 || is_built_in(frame)) continue;
    text += fmt::format("{}{}:{}", text.empty() ? "" : " < ", frame.short_src, frame.currentline);
    if (frame.name != nullptr) text += fmt::format(" in {}", frame.name);
  }
  return text;
}

}  // namespace

Fiber& Fibers::make(Role role, const char* name, molt_address sender) {
  if (idle_.empty()) {
    lua_State* const main = interpreter_.main();
    reserve_stack(main, 2);
    lua_State* const thread = lua_newthread(main);
    lua_rawsetp(main, LUA_REGISTRYINDEX, thread);
    idle_.push_back(&all_[thread]);
    idle_.back()->thread = thread;
  }
  Fiber& fiber = *idle_.back();
  idle_.pop_back();
  fiber = {.thread = fiber.thread,
           .name = name,
           .sender = sender,
           .role = role,
           .phase = Phase::unstarted,
           .epoch = ++last_epoch_};
  ++load_.tasks;
  if (role == Role::handler || role == Role::hook) ++load_.handlers;
  return fiber;
}

void Fibers::recycle(Fiber& fiber, bool is_reusable) {
  --load_.tasks;
  if (fiber.role == Role::handler || fiber.role == Role::hook) --load_.handlers;
  fiber.phase = Phase::ended;
  lua_State* const thread = fiber.thread;
  if (is_reusable && idle_.size() < most_idle) {
    lua_settop(thread, 0);
    return idle_.push_back(&fiber);
  }
  all_.erase(thread);
  reserve_stack(interpreter_.main(), 1);
  lua_pushnil(interpreter_.main());
  lua_rawsetp(interpreter_.main(), LUA_REGISTRYINDEX, thread);
}

Fiber* Fibers::find(lua_State* thread) {
  const auto found = all_.find(thread);
  return found != all_.end() && found->second.phase != Phase::ended ? &found->second : nullptr;
}

// Running

void Fibers::resume(Fiber& fiber, int arguments) {
  fiber.phase = Phase::running;
  current_ = &fiber;
  int results = 0;
  const int status = interpreter_.resume(fiber.thread, arguments, results);
  current_ = nullptr;
  if (status == LUA_OK) return finish(fiber, results);
  if (status == LUA_YIELD && fiber.phase != Phase::running) return suspend(fiber);
  if (is_exiting_) {
    fiber.phase = Phase::waiting;
    quitter_ = &fiber;
    return suspend(fiber);
  }
  fail(fiber, error_of(fiber, status));
  fiber.phase = Phase::ended;
  interpreter_.close(fiber.thread);
  recycle(fiber, false);
}

void Fibers::suspend(Fiber& fiber) const {
  if (!fiber.owes || fiber.kept != MOLT_CURRENT) return;
  // Then the hook succeeds when this dispatch returns, and what is left of it is a fork.
  fiber.kept = fiber.role == Role::starter ? 0 : link_.host->keep(link_.context);
  fiber.owes = fiber.kept != 0;
}

void Fibers::finish(Fiber& fiber, int results) {
  if (fiber.owes && fiber.role == Role::manual) {
    fail(fiber,
         detail::make_error(MOLT_HANDLER_FAILED, "the handler has returned with no skynet.ret or skynet.response"));
  } else if (fiber.owes) {
    try {
      // Not on the fiber's own stack, where a finalizer could not run.
      lua_State* const main = interpreter_.main();
      lua_settop(fiber.thread, lua_gettop(fiber.thread) - results + 1);
      lua_xmove(fiber.thread, main, 1);
      if (fiber.role == Role::handler) {
        link_.host->reply(link_.context, fiber.kept, Encoded(main, -1, max_message).abi());
      } else {
        link_.host->reply(link_.context, fiber.kept, detail::to_abi("\xc0"));
      }
    } catch (const Error& error) {
      fail(fiber, error);
    } catch (const std::exception& error) {
      fail(fiber, detail::make_error(MOLT_HANDLER_FAILED, fmt::format("its reply: {}", error.what())));
    }
    lua_settop(interpreter_.main(), 0);
  }
  recycle(fiber, true);
}

/// As in C++: a table with a code is the handler's own answer, unless it is the node's word on another call.
Error Fibers::error_of(Fiber& fiber, int status) {
  lua_State* const main = interpreter_.main();
  std::string text = "coroutine.yield was called outside any coroutine of the script's own";
  if (status != LUA_YIELD) {
    reserve_stack(fiber.thread, 4);
    if (lua_istable(fiber.thread, -1)) {
      lua_pushvalue(fiber.thread, -1);
      lua_xmove(fiber.thread, main, 1);
      const int table = lua_gettop(main);
      const std::string code(get_field(main, table, "code") == LUA_TSTRING ? string_at(main, -1) : "");
      const std::string cause(get_field(main, table, "text") == LUA_TSTRING ? string_at(main, -1) : "");
      const bool is_received = get_field(main, table, "molt.detail.received") != LUA_TNIL;
      lua_settop(main, table - 1);
      if (!code.empty() && !(is_received && detail::is_node_code(code))) return {code, cause};
    }
    text = interpreter_.error_text(fiber.thread, status);
  }
  luaL_traceback(main, fiber.thread, nullptr, 0);
  text.append("\n").append(string_at(main, -1));
  lua_pop(main, 1);
  return detail::make_error(MOLT_HANDLER_FAILED, text);
}

/// A code of the handler's own is an answer like any other, and the node reports a hook's failure itself.
void Fibers::fail(Fiber& fiber, const Error& error) const {
  const bool was_owed = std::exchange(fiber.owes, false);
  // A reply that the handler has kept would otherwise wait for the collector. The node knows if it has been answered.
  if (was_owed || (fiber.role == Role::handler && fiber.kept != MOLT_CURRENT))
    link_.fail(fiber.kept, error.code(), error.text());
  const bool is_bug = error.code() == molt_status_code(MOLT_HANDLER_FAILED);
  if (was_owed && (is_lifecycle(fiber) || !is_bug)) return;
  link_.fault(is_bug ? MOLT_HANDLER_FAILED : MOLT_REFUSED, fiber.name, is_bug ? error.text() : error.what());
}

void Fibers::run_queues() {
  while (!is_exiting_ && (!woken_.empty() || !forks_.empty())) {
    const bool is_fork = woken_.empty();
    std::list<Ticket>& queue = is_fork ? forks_ : woken_;
    const Ticket next = queue.front();
    queue.pop_front();
    Fiber* const fiber = find(next.thread);
    if (fiber == nullptr || fiber->epoch != next.epoch) continue;
    if (is_fork) {
      start(*fiber);
    } else if (fiber->phase == Phase::parked) {
      if (fiber->wait != 0) link_.host->cancel_wait(link_.context, std::exchange(fiber->wait, 0));
      lua_pushboolean(fiber->thread, 1);
      lua_pushboolean(fiber->thread, 1);
      resume(*fiber, 2);
    }
  }
  if (is_exiting_) kill_all();
}

// Waiting

Fiber& Fibers::waiter(lua_State* lua) const {
  if (current_ == nullptr)
    throw std::invalid_argument("nothing can wait at a script's top level; do this in its start function");
  if (current_->thread != lua)
    throw std::invalid_argument("a coroutine of the script's own cannot wait for the node; use a fork");
  if (lua_isyieldable(lua) == 0)
    throw std::invalid_argument("nothing can wait inside a function that C code has called");
  return *current_;
}

void Fibers::await(Fiber& fiber, std::uint64_t wait, const char* what, Fiber::Outcome outcome) {
  if (wait == 0) throw detail::make_error(MOLT_REFUSED, "this service cannot begin another wait");
  park(fiber, wait, what);
  fiber.outcome = outcome;
  if (fiber.phase == Phase::parked) fiber.phase = Phase::waiting;
}

void Fibers::park(Fiber& fiber, std::uint64_t wait, const char* what) {
  if (fiber.phase == Phase::running) fiber.phase = Phase::parked;
  fiber.wait = wait;
  fiber.waits_on = what;
  fiber.since = detail::coarse_now();
  fiber.outcome = [](lua_State* lua, const molt_message& /*outcome*/) {
    lua_pushboolean(lua, 0);
    return 1;
  };
}

/// The fiber is given whether the wait has succeeded, and then its values or its error.
void Fibers::deliver(const molt_message& outcome) {
  Fiber& fiber = of_tag(outcome.type);
  fiber.wait = 0;
  if (fiber.phase == Phase::unstarted) return start(fiber);
  lua_State* const main = interpreter_.main();
  int count = 1;
  try {
    lua_pushboolean(main, 1);
    count += fiber.outcome(main, outcome);
    reserve_stack(fiber.thread, static_cast<std::size_t>(count));
  } catch (const std::exception& error) {
    lua_settop(main, 0);
    lua_pushboolean(main, 0);
    if (const auto* coded = dynamic_cast<const Error*>(&error)) {
      push_error(main, coded->code(), coded->text(), true);
    } else {
      push(main, error.what());
    }
    count = 2;
  }
  lua_xmove(main, fiber.thread, count);
  resume(fiber, count);
}

// Ending

std::uint64_t Fibers::take_debt(Fiber& fiber) const {
  if (is_lifecycle(fiber) || !std::exchange(fiber.owes, false)) return 0;
  if (fiber.kept == MOLT_CURRENT) fiber.kept = link_.host->keep(link_.context);
  return fiber.kept;
}

void Fibers::kill(Fiber& fiber, molt_status code) {
  if (fiber.wait != 0) link_.host->cancel_wait(link_.context, fiber.wait);
  if (std::exchange(fiber.owes, false))
    link_.fail(fiber.kept, molt_status_code(code), "its handler was ended before it had answered");
  fiber.phase = Phase::ended;
  if (const std::string error = interpreter_.close(fiber.thread); !error.empty() && &fiber != quitter_)
    link_.fault(MOLT_HANDLER_FAILED, fiber.name, error);
  recycle(fiber, false);
}

/// What one closes may end another, or fork.
void Fibers::kill_all() {
  is_exiting_ = true;
  std::vector<lua_State*> threads;
  for (const Fiber* fiber : live()) {
    if (fiber != quitter_) threads.push_back(fiber->thread);
  }
  if (quitter_ != nullptr) threads.push_back(quitter_->thread);
  for (lua_State* thread : threads) {
    if (Fiber* fiber = find(thread)) kill(*fiber, MOLT_SERVICE_EXITED);
  }
  quitter_ = nullptr;
  woken_.clear();
  forks_.clear();
}

// Reporting

std::vector<Fiber*> Fibers::live() {
  std::vector<Fiber*> found;
  for (auto& [thread, fiber] : all_) {
    if (fiber.phase != Phase::ended) found.push_back(&fiber);
  }
  std::ranges::sort(found, {}, &Fiber::epoch);
  return found;
}

std::vector<detail::TaskReport> Fibers::report() {
  std::vector<detail::TaskReport> tasks;
  for (const Fiber* fiber : live()) {
    tasks.push_back({fiber->name, fiber->waits_on, stack_of(fiber->thread),
                     std::chrono::nanoseconds(fiber->since != 0 ? detail::coarse_now() - fiber->since : 0)});
  }
  return tasks;
}

}  // namespace molt::lua
