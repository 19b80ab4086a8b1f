#pragma once

#include <molt/entity_abi.h>

#include <molt/detail/failure.hpp>
#include <molt/detail/offload.hpp>
#include <molt/detail/sent.hpp>
#include <molt/sync.hpp>

namespace molt {

/// A length of time, as a parameter: any std::chrono duration. Less than none is none.
class Duration {
 public:
  template <class Rep, class Period>
  constexpr Duration(std::chrono::duration<Rep, Period> duration)
      : nanoseconds_(std::max<std::int64_t>(0, detail::to_nanoseconds(duration))) {}
  /// The node's `call_timeout`.
  static constexpr Duration usual() { return Duration(MOLT_DEFAULT_TIMEOUT); }
  static constexpr Duration forever() { return Duration(MOLT_FOREVER); }

  [[nodiscard]] constexpr std::int64_t raw() const noexcept { return nanoseconds_; }

 private:
  constexpr explicit Duration(std::int64_t nanoseconds) : nanoseconds_(nanoseconds) {}

  std::int64_t nanoseconds_;
};

/// The name of an entity, for wherever a name goes.
inline std::string entity(std::string_view kind, std::string_view key) {
  return std::string(kind).append("/").append(key);
}

namespace detail {

/// The way in for the module's descriptor and for extensions.
inline Runtime& runtime_of(Service& service) noexcept;

template <class Work>
Detached run_forked(Runtime& runtime, Role /*role*/, Work work) {
  try {
    if constexpr (std::invocable<Work&>) {
      co_await work();
    } else {
      co_await work;
    }
  } catch (...) {
    settle_failure(runtime, {}, caught());
  }
}

}  // namespace detail

/// The base of every service. Its functions are for the service's own handlers and coroutines: not for its
/// constructor, for signal(), or for an offloaded function.
class Service {
  using Here = std::source_location;

 public:
  // Messages

  [[nodiscard]] Address self() const { return Address(detail::host().self(context())); }
  /// Who sent the message being handled, also after a co_await. Nobody, for a timer's or the node's.
  [[nodiscard]] Address sender() const noexcept { return runtime_.origin.sender; }

  /// Queues a message. The result says why not, if it was refused.
  template <class M>
  [[gnu::always_inline]] Result<> send(Target to, const M& message) {
    const detail::Encoded<M> out(message);
    const molt_status status = detail::host().send(context(), to.raw(), detail::type_to_send<M, false>(), out.abi());
    if (status == MOLT_OK) [[likely]]
      return {};
    return refusal(status, "cannot send to", to);
  }

  /// Like send, but waits for room in a full mailbox. Throws if it is refused or the time runs out.
  template <class M>
  Pending<> send_when_ready(Target to, const M& message, Duration timeout = Duration::usual(),
                            Here where = Here::current()) {
    return begin<void>(detail::host().send_when_ready, to, message, timeout, where);
  }

  /// Sends a message now; awaiting the result gives the reply, or throws molt::Error.
  template <class M>
  Pending<ReplyOf<M>> call(Target to, const M& message, Duration timeout = Duration::usual(),
                           Here where = Here::current()) {
    return begin<ReplyOf<M>>(detail::host().call, to, message, timeout, where);
  }

  /// Like call, but gives the error instead of throwing it.
  template <class M>
  Pending<Result<ReplyOf<M>>> try_call(Target to, const M& message, Duration timeout = Duration::usual(),
                                       Here where = Here::current()) {
    return begin<Result<ReplyOf<M>>>(detail::host().call, to, message, timeout, where);
  }

  /// Has another service answer in this one's place. With an empty `reply`, this is a send.
  template <class T, class M>
  void forward(Reply<T> reply, Target to, const M& message) {
    static_assert(std::same_as<T, ReplyOf<M>>, "molt: a forwarded message needs the same Reply type");
    if (!reply) return static_cast<void>(send(to, message));
    const detail::Encoded<M> out(message);
    detail::host().forward(context(), std::exchange(reply.id_, 0), to.raw(), detail::type_to_send<M, true>(),
                           out.abi());
  }

  // Services

  /// Starts a service of a module; awaiting the result gives its address once it has started.
  Pending<Address> launch(std::string_view module, Here where = Here::current()) {
    return begin_launch(module, {}, {}, false, where);
  }
  template <detail::Named Config>
  Pending<Address> launch(std::string_view module, const Config& config, std::string_view name = {},
                          Here where = Here::current()) {
    return begin_launch(module, name, detail::encode(config), false, where);
  }

  /// The service that is named after its module, launched first if there is none.
  Pending<Address> unique(std::string_view module, Here where = Here::current()) {
    return begin_launch(module, module, {}, true, where);
  }
  /// The service called `name`, launched first with this config if there is none.
  template <detail::Named Config>
  Pending<Address> unique(std::string_view module, const Config& config, std::string_view name,
                          Here where = Here::current()) {
    return begin_launch(module, name, detail::encode(config), true, where);
  }

  /// Ends this service in order, once the current work is done. Give a `failure` if something went wrong.
  void exit(std::string_view failure = {}) {
    detail::host().stop(context(), Target(self()).raw(), detail::to_abi(failure));
  }
  /// Asks another service of this node to end in order. False if there is none.
  bool stop_service(Target service) { return detail::host().stop(context(), service.raw(), {}) == MOLT_OK; }
  /// Ends another service of this node at once. False if there is none.
  bool kill_service(Target service) { return detail::host().kill(context(), service.raw()) == MOLT_OK; }

  /// Gives this service one more name. False if another has it; throws if it is not a valid name.
  bool register_name(std::string_view name) {
    const molt_status status = detail::host().register_name(context(), detail::to_abi(name));
    if (status == MOLT_BAD_MESSAGE) throw std::invalid_argument(fmt::format("'{}' is not a valid name", name));
    return status == MOLT_OK;
  }
  void unregister_name(std::string_view name) { detail::host().unregister_name(context(), detail::to_abi(name)); }
  /// Who has this name on this node, or nobody.
  [[nodiscard]] Address lookup(std::string_view name) const {
    return Address(detail::host().lookup(context(), detail::to_abi(name)));
  }

  /// Asks for one molt::Exited when that service ends, or at once if there is none.
  void watch(Target service) { detail::host().watch(context(), service.raw()); }
  void unwatch(Target service) { detail::host().unwatch(context(), service.raw()); }

  // Time

  [[nodiscard]] std::chrono::steady_clock::time_point now() const {
    return read_clock<std::chrono::steady_clock>(MOLT_CLOCK_STEADY);
  }
  [[nodiscard]] std::chrono::system_clock::time_point wall_now() const {
    return read_clock<std::chrono::system_clock>(MOLT_CLOCK_WALL);
  }

  /// Sends this service a message once, after a delay.
  template <class M>
  TimerId after(Duration delay, const M& message) {
    return set_timer(MOLT_CLOCK_STEADY, delay.raw(), 0, message);
  }
  /// Sends it one every period, without drift. Periods that pass while it is busy are skipped.
  template <class M>
  TimerId every(Duration period, const M& message) {
    if (period.raw() <= 0) throw std::invalid_argument("a timer's period must be more than zero");
    return set_timer(MOLT_CLOCK_STEADY, period.raw(), period.raw(), message);
  }
  /// Sends it one when the wall clock shows `time`, and then every period, if one is given.
  template <class M>
  TimerId at(std::chrono::system_clock::time_point time, const M& message, Duration period = std::chrono::seconds(0)) {
    return set_timer(MOLT_CLOCK_WALL, detail::to_nanoseconds(time.time_since_epoch()), period.raw(), message);
  }
  /// The timer's message is not handled again, even if it is already queued. False if it had ended.
  bool cancel(TimerId timer) { return detail::host().cancel_timer(context(), static_cast<std::uint64_t>(timer)) != 0; }

  // Entities

  /// What follows the first '/' of this entity's name. Empty in a service that is no entity.
  [[nodiscard]] std::string key() const {
    std::string own;
    const molt_sink sink = detail::sink_to(own);
    if (const molt_entity* table = entity_table()) table->key(context(), &sink);
    return own;
  }

  /// Stores a message with this entity's state, for another entity or itself to handle once. It throws if the post is
  /// refused; should that end the handler, all that it has done since it last resumed is undone.
  template <class M>
  PostId post(std::string_view entity, const M& message) {
    return post_at(entity, message, 0);
  }
  /// The same, but it arrives when the wall clock shows `time`.
  template <class M>
  PostId post(std::string_view entity, const M& message, std::chrono::system_clock::time_point time) {
    return post_at(entity, message, std::max<std::int64_t>(1, detail::to_nanoseconds(time.time_since_epoch())));
  }
  /// Takes back a post that has not been handled yet, as a part of this entity's commit.
  template <std::same_as<PostId> Id>
  void cancel(const Id& id) {
    change_posts<Id>([&](const molt_entity& table, const molt_sink* out) {
      return table.cancel(context(), detail::to_abi(id.to), id.due, id.number, out);
    });
  }

  // Coroutines

  Pending<> sleep(Duration duration, Here where = Here::current()) {
    return {runtime_, "sleep", where,
            [&](molt_context* own, std::uint64_t tag) { return detail::host().sleep(own, duration.raw(), tag); }};
  }

  /// Lets a task go on by itself. Pass a coroutine lambda uncalled, so that its captures are kept.
  template <class Work>
  void fork(Work work) {
    detail::run_forked(runtime_, detail::Role::background, std::move(work));
  }

  /// Awaiting this gives true when the condition wakes the coroutine, and false when the time runs out.
  auto wait(Condition& condition, Duration timeout = Duration::forever(), Here where = Here::current()) {
    return Condition::Awaiter(runtime_, condition, timeout.raw(), where);
  }

  /// Awaiting this gives a guard that holds the lock.
  auto acquire(Lock& lock, Here where = Here::current()) { return Lock::Awaiter(runtime_, lock, where); }

  /// Runs a blocking function away from the workers; awaiting this gives its result or its exception. Other
  /// handlers run meanwhile, so the function should own, or be alone in using, whatever it touches.
  template <class Function>
  auto offload(Function function, Here where = Here::current()) {
    return detail::offload(runtime_, std::move(function), where);
  }

  // The node

  /// The first generation of this module that had this build, since the node started. So in resume() it has risen after
  /// an upgrade, and fallen after a rollback.
  [[nodiscard]] static std::uint32_t build_number() noexcept {
    return detail::build_number.load(std::memory_order_relaxed);
  }

  /// A key of the node's file, such as "node.name" or "settings.motd". A string can spell a number or a bool, as
  /// "${PORT}" does. Throws if it does not fit a T.
  template <class T>
  [[nodiscard]] std::optional<T> setting(std::string_view key) const {
    const molt_bytes encoded = detail::host().setting(context(), detail::to_abi(key));
    if (encoded.size == 0) return std::nullopt;
    detail::Reader in(detail::view(encoded));
    in.reads_spelled = true;
    T value{};
    detail::decode_into(detail::Reader(in), value);
    return value;
  }

  template <class... Args>
  void log(Level level, fmt::format_string<Args...> format, Args&&... args) const {
    const auto number = static_cast<std::uint32_t>(level);
    if (number < detail::host().log_level(context())) return;
    detail::host().log(context(), number, detail::to_abi(fmt::format(format, std::forward<Args>(args)...)));
  }
  /// Logs at Level::info.
  template <class... Args>
  void log(fmt::format_string<Args...> format, Args&&... args) const {
    log(Level::info, format, std::forward<Args>(args)...);
  }

  /// Adds to a counter of the node's metrics. False for a bad name, or one series too many.
  bool add_metric(std::string_view name, double amount = 1) {
    return detail::host().metric(context(), MOLT_METRIC_COUNTER, detail::to_abi(name), amount) == MOLT_OK;
  }
  /// Sets a gauge, likewise.
  bool set_metric(std::string_view name, double value) {
    return detail::host().metric(context(), MOLT_METRIC_GAUGE, detail::to_abi(name), value) == MOLT_OK;
  }

 private:
  friend detail::Runtime& detail::runtime_of(Service& service) noexcept;

  [[nodiscard]] molt_context* context() const { return runtime_.context(); }

  [[gnu::noinline]] static Error refusal(molt_status status, std::string_view what, Target to) {
    return detail::make_error(status, fmt::format("{} {}", what, to.text()));
  }

  template <class T, class M>
  Pending<T> begin(decltype(molt_host::call) function, Target to, const M& message, Duration timeout, Here where) {
    const std::uint64_t type = detail::type_to_send<M, !std::is_void_v<T>>();
    const detail::Encoded<M> out(message);
    return {runtime_, detail::Codec<M>::name.data(), where, [&](molt_context* own, std::uint64_t tag) {
              return function(own, to.raw(), type, out.abi(), timeout.raw(), tag);
            }};
  }

  Pending<Address> begin_launch(std::string_view module, std::string_view name, std::string_view config, bool unique,
                                Here where) {
    return {runtime_, "launch", where, [&](molt_context* own, std::uint64_t tag) {
              return detail::host().launch(own, detail::to_abi(module), detail::to_abi(name), detail::to_abi(config),
                                           unique ? 1 : 0, tag);
            }};
  }

  [[nodiscard]] const molt_entity* entity_table() const {
    return static_cast<const molt_entity*>(
        detail::host().extension(context(), detail::to_abi(MOLT_ENTITY_NAME), MOLT_ENTITY_REVISION));
  }

  /// Returns what `change` has written.
  template <class Instantiator, class Change>
  std::string change_posts(Change change) {
    static_cast<void>(&detail::notes_posts<Instantiator>);
    const molt_entity* table = entity_table();
    if (table == nullptr) throw detail::make_error(MOLT_REFUSED, "only an entity can post");
    std::string written;
    const molt_sink sink = detail::sink_to(written);
    if (const molt_status status = change(*table, &sink); status != MOLT_OK) throw detail::make_error(status, written);
    return written;
  }

  template <class M>
  PostId post_at(std::string_view entity, const M& message, std::int64_t due) {
    detail::Writer payload;
    detail::write(payload, message);
    const std::string number = change_posts<M>([&](const molt_entity& table, const molt_sink* out) {
      return table.post(context(), detail::to_abi(entity), detail::type_to_send<M, false>(), payload.abi(), due, out);
    });
    return {due, detail::decode<std::uint64_t>(number), std::string(entity)};
  }

  template <class M>
  TimerId set_timer(std::uint32_t clock, std::int64_t when, std::int64_t period, const M& message) {
    const detail::Encoded<M> out(message);
    const std::uint64_t id = detail::host().set_timer(context(), clock, when, period, detail::type_of<M>(), out.abi());
    if (id == 0)
      throw detail::make_error(MOLT_TOO_LARGE, "the timer's message is too large, or there are too many timers");
    return TimerId{id};
  }

  template <class Clock>
  [[nodiscard]] typename Clock::time_point read_clock(std::uint32_t clock) const {
    return typename Clock::time_point(std::chrono::nanoseconds(detail::host().now(context(), clock)));
  }

  detail::Runtime runtime_;
};

inline detail::Runtime& detail::runtime_of(Service& service) noexcept { return service.runtime_; }

}  // namespace molt
