// The two ends of a call: what the caller awaits, and what the callee answers with.
#pragma once

#include <molt/detail/runtime.hpp>

namespace molt {

class Service;

namespace detail {

template <class T>
struct ValueTrait : std::type_identity<T> {};
template <class T>
struct ValueTrait<Result<T>> : std::type_identity<T> {};

template <class T>
struct CallState final : HostWait, Pooled {
  using HostWait::HostWait;

  void complete(const molt_message& outcome) override {
    done = true;
    if (outcome.kind == MOLT_FAILURE) {
      error.emplace(view(outcome.code), view(outcome.payload));
    } else if constexpr (!std::is_void_v<T>) {
      try {
        decode_into(view(outcome.payload), value);
      } catch (const Error& misfit) {
        error.emplace(misfit.code(), fmt::format("the reply to {}: {}", what, misfit.text()));
      }
    }
  }

  bool done = false;
  Storable<T> value{};
  std::optional<Error> error;
};

}  // namespace detail

/// Something that the node is doing for a service, such as a call or a sleep. It is under way from the moment it
/// is made. Await it once; destroying it first forgets the outcome. A Pending<Result<T>> does not throw.
template <class T = void>
class [[nodiscard]] Pending {
  using Inner = typename detail::ValueTrait<T>::type;

 public:
  /// For extensions. `begin(context, tag)` makes the host call that begins the wait, and returns its id.
  template <class Begin>
  [[gnu::always_inline]] Pending(detail::Runtime& runtime, const char* what, std::source_location where, Begin begin)
      : state_(new detail::CallState<Inner>(runtime, what, where)) {
    state_->id = begin(runtime.context(), state_->tag());
    if (state_->id == 0) [[unlikely]] {
      throw detail::make_error(MOLT_REFUSED, "this service cannot begin another wait");
    }
  }

  [[nodiscard]] bool await_ready() const noexcept { return state_->done; }
  void await_suspend(std::coroutine_handle<> waiter) noexcept { state_->suspend(waiter); }
  T await_resume() {
    const std::optional<Error>& error = state_->error;
    if constexpr (std::same_as<T, Inner>) {
      if (error) throw detail::Received(*error);
      if constexpr (!std::is_void_v<T>) return std::move(state_->value);
    } else {
      return error ? T(*error) : T(std::move(state_->value));
    }
  }

 private:
  std::unique_ptr<detail::CallState<Inner>> state_;
};

/// The duty to answer a call. A handler that takes one as its second parameter may answer later, keep it in its
/// state across upgrades, or forward it. Dropping it unanswered fails the caller. It is empty when the message was
/// sent and not called, and answering an empty one does nothing.
template <class T = void>
class Reply {
 public:
  Reply() = default;
  Reply(detail::Runtime* runtime, std::uint64_t id) noexcept : runtime_(runtime), id_(id) {}
  Reply(Reply&& other) noexcept : runtime_(other.runtime_), id_(std::exchange(other.id_, 0)) {}
  Reply& operator=(Reply&& other) noexcept {
    Reply taken(std::move(other));
    std::swap(runtime_, taken.runtime_);
    std::swap(id_, taken.id_);
    return *this;
  }
  ~Reply() {  // NOLINT(bugprone-exception-escape): a service that was given a reply has its context
    fail(molt_status_code(MOLT_HANDLER_FAILED),
         std::uncaught_exceptions() > 0 ? "the handler threw before it answered" : "the reply was dropped unanswered");
  }

  /// Whether an answer is still owed.
  explicit operator bool() const noexcept { return id_ != 0; }

  void send(const detail::Storable<T>& value) {
    if (id_ == 0) return;
    const detail::Encoded<detail::Storable<T>> out(value);
    detail::host().reply(runtime_->context(), std::exchange(id_, 0), out.abi());
  }
  void send()
    requires std::is_void_v<T>
  {
    send({});
  }

  void fail(std::string_view code, std::string_view text) {
    if (id_ == 0) return;
    detail::host().fail(runtime_->context(), std::exchange(id_, 0), detail::to_abi(code), detail::to_abi(text));
  }

 private:
  friend class Service;
  friend struct detail::Codec<Reply>;

  detail::Runtime* runtime_ = nullptr;
  std::uint64_t id_ = 0;
};

template <class T>
struct detail::Codec<Reply<T>> {
  static constexpr std::string_view name = "reply";
  static constexpr std::string_view misplaced =
      "a molt::Reply belongs in its service's state; use forward() to pass it on";

  static void write(Writer& out, const Reply<T>& reply) {
    if (!out.writes_state) throw make_error(MOLT_BAD_MESSAGE, misplaced);
    out.natural(reply.id_);
  }
  static void read(Reader& in, Reply<T>& reply) {
    if (in.owner == nullptr) Reader::fail(misplaced);
    reply = Reply<T>(in.owner, in.integer<std::uint64_t>());
  }
  static void describe(Schema& schema) { describe_wrapper<Storable<T>>(schema, name); }
};

}  // namespace molt
