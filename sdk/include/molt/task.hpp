#pragma once

#include <exception>
#include <molt/detail/runtime.hpp>
#include <tuple>

namespace molt {

template <class T = void>
class Task;

namespace detail {

template <class T>
struct Returns {
  void return_value(T result) { value.emplace(std::move(result)); }
  std::optional<T> value;
};

template <>
struct Returns<void> {
  void return_void() noexcept {}
};

template <class T>
struct TaskPromise : Returns<T>, Pooled {
  struct Continue : std::suspend_always {
    std::coroutine_handle<> await_suspend(std::coroutine_handle<TaskPromise> done) noexcept {
      return done.promise().waiter;
    }
  };

  Task<T> get_return_object() noexcept { return Task<T>(std::coroutine_handle<TaskPromise>::from_promise(*this)); }
  std::suspend_never initial_suspend() noexcept { return {}; }
  Continue final_suspend() noexcept { return {}; }
  void unhandled_exception() noexcept { exception = std::current_exception(); }

  std::coroutine_handle<> waiter = std::noop_coroutine();
  std::exception_ptr exception;
};

template <class T>
inline constexpr bool is_task = false;
template <class T>
inline constexpr bool is_task<Task<T>> = true;

/// What a handler, a function or a coroutine of this return type comes to in the end.
template <class T>
struct OutcomeTrait : std::type_identity<T> {};
template <class T>
struct OutcomeTrait<Task<T>> : std::type_identity<T> {};
template <class T>
using Outcome = typename OutcomeTrait<T>::type;

template <class Awaitable>
using Awaited = decltype(std::declval<Awaitable&>().await_resume());

template <class Awaitable>
Task<Storable<Awaited<Awaitable>>> stored(Awaitable& awaitable) {
  if constexpr (std::is_void_v<Awaited<Awaitable>>) {
    co_await awaitable;
    co_return {};
  } else {
    co_return co_await awaitable;
  }
}

/// Whether a detached coroutine is a message's handler. It is the second parameter of each.
enum class Role : bool { background, handler };

/// The return type of a coroutine that belongs to the service, and frees itself when it is done.
struct Detached {
  struct promise_type : Root, Pooled {
    template <class... Rest>
    promise_type(Runtime& owner, Role role, Rest&... /*rest*/) noexcept
        : runtime(owner), handlers(role == Role::handler ? 1 : 0) {
      coroutine = std::coroutine_handle<promise_type>::from_promise(*this);
      runtime.adopt(*this);
      runtime.load.handlers += handlers;
      ++runtime.load.tasks;
    }
    promise_type(const promise_type&) = delete;
    promise_type& operator=(const promise_type&) = delete;
    ~promise_type() {
      runtime.load.handlers -= handlers;
      --runtime.load.tasks;
    }

    Detached get_return_object() noexcept { return {}; }
    std::suspend_never initial_suspend() noexcept { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() noexcept {}
    void unhandled_exception() noexcept { std::terminate(); }  // each of these coroutines catches everything

    Runtime& runtime;
    std::uint32_t handlers;
  };
};

}  // namespace detail

/// A coroutine of a service. It starts at once, like a function, and runs until it first has to wait. Await it
/// once, or give it to fork(); destroying it cancels it where it waits.
template <class T>
class [[nodiscard]] Task {
 public:
  using promise_type = detail::TaskPromise<T>;

  Task(Task&& other) noexcept : coroutine_(std::exchange(other.coroutine_, nullptr)) {}
  Task& operator=(Task&& other) noexcept {
    std::swap(coroutine_, other.coroutine_);
    return *this;
  }
  ~Task() {
    if (coroutine_) coroutine_.destroy();
  }

  [[nodiscard]] bool await_ready() const noexcept { return coroutine_.done(); }
  void await_suspend(std::coroutine_handle<> waiter) noexcept { coroutine_.promise().waiter = waiter; }
  T await_resume() {
    promise_type& promise = coroutine_.promise();
    if (promise.exception) std::rethrow_exception(promise.exception);
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): a coroutine that did not throw has returned
    if constexpr (!std::is_void_v<T>) return std::move(*promise.value);
  }

 private:
  friend promise_type;
  explicit Task(std::coroutine_handle<promise_type> coroutine) noexcept : coroutine_(coroutine) {}

  std::coroutine_handle<promise_type> coroutine_;
};

/// Awaits several calls or tasks, which are all under way already, and gives a tuple of their results. The first
/// one in the list that fails throws; use try_call to see every outcome.
template <class... Awaitable>
Task<std::tuple<detail::Storable<detail::Awaited<Awaitable>>...>> all(Awaitable... each) {
  co_return {co_await detail::stored(each)...};
}

/// The same for any number of one type.
template <class Awaitable>
Task<std::vector<detail::Storable<detail::Awaited<Awaitable>>>> all(std::vector<Awaitable> each) {
  std::vector<detail::Storable<detail::Awaited<Awaitable>>> results;
  results.reserve(each.size());
  for (Awaitable& one : each) results.push_back(co_await detail::stored(one));
  co_return results;
}

}  // namespace molt
