// From a dispatched message to the service's typed handler, and back to the caller.
#pragma once

#include <molt/service.hpp>

namespace molt::detail {

template <class S, class M>
concept AnswersNow = requires(S& service, M message) { service.on(std::move(message)); } ||
                     requires(S& service, M message) { service.on(message); };

template <class S, class M>
concept AnswersLater = requires(S& service, M message, Reply<ReplyOf<M>> reply) {
  service.on(std::move(message), std::move(reply));
} || requires(S& service, M message, Reply<ReplyOf<M>> reply) { service.on(message, std::move(reply)); };

template <class Parameter, class R, class Owner>
void const_handler(R (Owner::*)(Parameter) const);
template <class Parameter, class R, class Owner>
void changing_handler(R (Owner::*)(Parameter));

/// Whether the handler of an M is `const`, and so leaves the state as it is. One that is a template does not count.
template <class S, class M, class... Parameter>
consteval bool is_const_handler() {
  if constexpr (sizeof...(Parameter) == 0) {
    return !AnswersLater<S, M> && is_const_handler<S, M, M, const M&, M&, M&&>();
  } else {
    return (requires { const_handler<Parameter>(&S::on); } || ...) &&
           !(requires { changing_handler<Parameter>(&S::on); } || ...);
  }
}

/// Moves the message into a handler that takes it by value, and lends it to one that takes a reference.
template <class S, class M, class... Rest>
[[gnu::always_inline]] inline decltype(auto) pass(S& service, M& message, Rest... rest) {
  if constexpr (requires { service.on(std::move(message), std::move(rest)...); }) {
    return service.on(std::move(message), std::move(rest)...);
  } else {
    return service.on(message, std::move(rest)...);
  }
}

template <class R>
[[gnu::always_inline]] inline void answer(Runtime& runtime, Debt debt, const Storable<R>& value) {
  if (!debt.owed) return;
  const Encoded<Storable<R>> out(value);
  host().reply(runtime.context(), debt.kept, out.abi());
}

/// Owns `body`, and with it the message, for as long as the handler that it calls is suspended.
template <class R, class Body>
Detached run_suspending(Runtime& runtime, Role /*role*/, Debt debt, Body body) {
  try {
    auto task = body();
    if (debt.owed && !task.await_ready()) debt.kept = host().keep(runtime.context());
    if constexpr (std::is_void_v<R>) {
      co_await task;
      answer<R>(runtime, debt, {});
    } else {
      answer<R>(runtime, debt, co_await task);
    }
  } catch (...) {
    settle_failure(runtime, debt, caught());
  }
}

/// Runs a handler or a lifecycle function, coroutine or not, and answers with an R.
template <class R, class Body>
[[gnu::always_inline]] inline void run_handler(Runtime& runtime, Debt debt, Body&& body) {
  if constexpr (is_task<decltype(body())>) {
    run_suspending<R>(runtime, Role::handler, debt, std::forward<Body>(body));
  } else {
    try {
      if constexpr (std::is_void_v<R>) {
        body();
        answer<R>(runtime, debt, {});
      } else {
        answer<R>(runtime, debt, body());
      }
    } catch (...) {
      settle_failure(runtime, debt, caught());
    }
  }
}

/// Whether a handler that comes to a From can answer with a To, losing nothing.
template <class From, class To>
concept Answers = (std::is_void_v<From> && std::is_void_v<To>) ||
                  (std::is_convertible_v<From, To> && (!std::is_arithmetic_v<To> || requires(From from) { To{from}; }));

template <class S, class M>
void handle(S& service, const molt_message& raw) {
  using R = ReplyOf<M>;
  Runtime& runtime = runtime_of(service);
  runtime.origin.handler = Codec<M>::name.data();
  M message{};
  try {
    decode_into(view(raw.payload), message);
  } catch (const Error& misfit) {
    return refuse(runtime, MOLT_BAD_MESSAGE, misfit.text());
  }

  if constexpr (AnswersLater<S, M>) {
    static_assert(std::is_void_v<Outcome<decltype(pass(service, message, Reply<R>()))>>,
                  "molt: a handler that takes a molt::Reply answers through it, and returns void or Task<void>");
    run_handler<void>(runtime, {}, [&, kept = host().keep(runtime.context()), message = std::move(message)]() mutable {
      return pass(service, message, Reply<R>(&runtime, kept));
    });
  } else if constexpr (AnswersNow<S, M>) {
    constexpr bool fits = Answers<Outcome<decltype(pass(service, message))>, R>;
    static_assert(fits, "molt: the handler's return type does not match its message's `using Reply`");
    if constexpr (fits) {
      run_handler<R>(
          runtime, {.owed = raw.kind == MOLT_CALL},
          [&service, message = std::move(message)]() mutable -> decltype(auto) { return pass(service, message); });
    }
  } else {
    static_assert(sizeof(M) == 0, "molt: a message listed in MOLT_MODULE has no handler; add a public on(Message)");
  }
}

}  // namespace molt::detail
