#include "core/messaging.hpp"

#include "core/core.hpp"

namespace molt::host {
namespace {

using detail::view;

/// A held request is checked against its target's limits now, so it must not be refused for room when it leaves. A
/// name is looked up again then, since the effects ahead of it may have given the name to another service.
molt_status hold_request(Router& router, HeldEffects& held, const molt_target& to, const Envelope& message,
                         std::string_view payload, Mailbox::Limits limits) {
  const ServiceId receiver = router.resolve(to);
  Backlog& backlog = held.backlog_for(receiver);
  const bool needs_no_room =
      held.expects_name(view(to.name)) || (limits == Mailbox::Limits::ignore && router.exists(receiver));
  const molt_status status = needs_no_room && payload.size() <= router.options().max_message
                                 ? MOLT_OK
                                 : router.check_request(to, payload.size(), backlog);
  if (status != MOLT_OK) return status;
  backlog = backlog.plus(payload.size());
  held.weigh(payload.size());
  held.hold([&router, target = OwnedTarget(to), message, payload = std::string(payload)] {
    const molt_status outcome = router.route_slowly(target.get(), message, payload, Mailbox::Limits::ignore);
    if (outcome != MOLT_OK && message.kind == Kind::call)
      router.fail(Caller::of(message), router.refusal(outcome, target.get()), {});
  });
  return MOLT_OK;
}

/// What stop() sends is a service's last chance to save, and many services may stop at once. So a full mailbox takes
/// it all the same, up to one mailbox's worth from each sender.
Mailbox::Limits limits_for(Service& service, std::size_t size) {
  if (service.lifecycle().phase() != Phase::stopping) return Mailbox::Limits::apply;
  Backlog& sent = service.control().sent_while_stopping;
  sent = sent.plus(size);
  return service.core().options.policy.fits_mailbox(sent) ? Mailbox::Limits::ignore : Mailbox::Limits::apply;
}

[[gnu::noinline]] molt_status send_unusual_request(Service& service, const molt_target& to, const Envelope& message,
                                                   std::string_view payload) {
  const Mailbox::Limits limits = limits_for(service, payload.size());
  HeldEffects* held = service.held_effects();
  return held != nullptr ? hold_request(service.core().router, *held, to, message, payload, limits)
                         : service.core().router.route_slowly(to, message, payload, limits);
}

/// Every send, call and forwarded call leaves through here. `recalled` is from Router::recall.
[[gnu::always_inline]] inline molt_status send_request(Service& service, const molt_target& to, ServiceId recalled,
                                                       const Envelope& message, std::string_view payload) {
  if (service.held_effects() != nullptr || service.lifecycle().phase() == Phase::stopping) [[unlikely]]
    return send_unusual_request(service, to, Envelope(message), payload);
  return service.core().router.route(to, recalled, message, payload);
}

[[gnu::noinline]] void fail_refused(Service& service, const Caller& caller, molt_status status, const molt_target& to) {
  Router& router = service.core().router;
  service.emit([&router, caller, error = router.refusal(status, to)] { router.fail(caller, error, {}); });
}

/// Takes over an answer, so that it is given only once. If a commit then fails, a kept reply is owed again.
[[gnu::always_inline]] inline OwedReply take_owed(Service& service, std::uint64_t kept) {
  if (service.inert()) [[unlikely]]
    return {};
  if (kept == MOLT_CURRENT) return service.take_current();
  OwedReplies* replies = service.owed_replies();
  if (replies == nullptr) return {};
  if (service.held_effects() == nullptr) return replies->take(kept);
  const OwedReply owed = replies->reserve(kept);
  if (owed.to == OwedReply::To::nothing) return owed;
  service.emit([replies, kept] { replies->remove(kept); });
  service.on_rollback([replies, kept] { replies->put_back(kept); });
  return owed;
}

[[gnu::noinline]] void hold_reply(Service& service, const Caller& caller, std::string_view payload) {
  service.held_effects()->note_answer(caller, nullptr);
  service.held_effects()->weigh(payload.size());
  service.emit([&router = service.core().router, caller, payload = std::string(payload), from = service.address()] {
    router.reply(caller, payload, from);
  });
}

void send_or_block(Service& service, const Caller& sender, const molt_target& to, std::uint64_t type,
                   std::string payload, Nanos timeout) {
  Router& router = service.core().router;
  const bool fits = payload.size() <= router.options().max_message;
  NameResolver* const resolver = router.resolver_of(view(to.name));
  const NameResolver::Reached reached = router.wake(to);
  const ServiceId target = reached.service;
  if (fits && router.remote() != nullptr &&
      (resolver != nullptr ? reached.status == MOLT_UNREACHABLE : router.is_remote(to))) {
    const Nanos wait = router.options().timeout(timeout);
    const Envelope message{.type = type, .from = sender.address, .id = sender.call};
    const molt_status status = resolver != nullptr ? resolver->send_away(view(to.name), message, payload, wait)
                                                   : router.remote()->send_when_ready(to, type, payload, sender, wait);
    if (status != MOLT_OK) router.report_sent(sender, status, to);
    return;
  }
  // While a commit held it, its wait may have been forgotten. By then it would have left, had there been room.
  const bool has_one_try =
      service.find_wait(sender.call) == nullptr && !service.control().blocked_sends.has_any_for(target);
  if (has_one_try) return static_cast<void>(router.route(to, {.type = type, .from = sender.address}, payload));
  if (target == 0 || !fits)
    return router.report_sent(sender, router.route(to, {.type = type, .from = sender.address}, payload), to);
  note_callee(service, sender.call, target);
  const auto is_wanted = [&](const BlockedSends::Send& send) { return service.find_wait(send.sender.call) != nullptr; };
  const std::string_view name = resolver != nullptr ? view(to.name) : "";
  if (service.control().blocked_sends.add(target, {sender, type, std::move(payload), std::string(name)}, is_wanted))
    flush_blocked_sends(service, target);
}

}  // namespace

void emit_failure(Service& service, const Caller& caller, Error error) {
  if (HeldEffects* held = service.held_effects()) {
    held->note_answer(caller, &error);
  } else if (Durability* durability = service.durability()) {
    durability->lost(caller, error, true);
  }
  service.emit([&router = service.core().router, caller, error = std::move(error), from = service.address()] {
    router.fail(caller, error, from);
  });
}

void flush_blocked_sends(Service& sender, ServiceId target) {
  if (sender.inert()) return;
  Router& router = sender.core().router;
  const molt_target to{router.address_of(target), {}};
  const auto try_send = [&](const BlockedSends::Send& send) {
    PendingCalls::Wait* wait = sender.find_wait(send.sender.call);
    if (wait == nullptr) return true;
    const Envelope message{.type = send.type, .from = sender.address()};
    molt_status status = router.route(to, message, send.payload);
    if (is_gone(status) && !send.name.empty())
      status = router.route_slowly({{}, detail::to_abi(send.name)}, message, send.payload, Mailbox::Limits::ignore);
    if (status == MOLT_MAILBOX_FULL) return false;
    // The message is gone, so the wait must not time out any more.
    if (status == MOLT_OK) sender.pending_calls()->clear_deadline(*wait);
    router.report_sent(send.sender, status, to);
    return true;
  };
  if (const std::optional<std::size_t> needed = sender.control().blocked_sends.flush(target, try_send)) {
    router.when_room(target, *needed, [&router, self = sender.id(), from = to.address] {
      router.post(self, {.from = from, .kind = Kind::room}, {});
    });
  }
}

molt_status api::send(molt_context* context, const molt_target* to, std::uint64_t type, molt_bytes payload) {
  Service& service = Service::from(context);
  if (service.inert()) [[unlikely]]
    return MOLT_REFUSED;
  return send_request(service, *to, service.core().router.recall(*to),
                      {.type = type, .from = service.address(), .kind = Kind::send}, view(payload));
}

std::uint64_t api::send_when_ready(molt_context* context, const molt_target* to, std::uint64_t type, molt_bytes payload,
                                   Nanos timeout, std::uint64_t tag) {
  Service& service = Service::from(context);
  const Caller sender = service.begin_wait(timeout, tag);
  if (sender.call == 0) return 0;
  service.emit([&service, sender, target = OwnedTarget(*to), type, body = std::string(view(payload)),
                timeout]() mutable { send_or_block(service, sender, target.get(), type, std::move(body), timeout); });
  return sender.call;
}

std::uint64_t api::call(molt_context* context, const molt_target* to, std::uint64_t type, molt_bytes payload,
                        Nanos timeout, std::uint64_t tag) {
  Service& service = Service::from(context);
  const ServiceId recalled = service.core().router.recall(*to);
  const ServiceId callee = recalled != 0 ? recalled : service.core().router.resolve(*to);
  const Caller caller = service.begin_wait(timeout, tag, callee);
  if (caller.call == 0) [[unlikely]]
    return 0;
  const molt_status status = send_request(service, *to, recalled, caller.request(type), view(payload));
  if (status != MOLT_OK) [[unlikely]]
    fail_refused(service, Caller(caller), status, *to);
  if (callee == 0 && to->name.size != 0) [[unlikely]]  // the call may have started it
    note_callee(service, caller.call, service.core().router.resolve(*to));
  return caller.call;
}

void api::reply(molt_context* context, std::uint64_t kept, molt_bytes payload) {
  Service& service = Service::from(context);
  if (payload.size > service.core().options.max_message) [[unlikely]] {
    return fail(context, kept, detail::to_abi(molt_status_code(MOLT_TOO_LARGE)),
                detail::to_abi(fmt::format("the reply is {} bytes, over max_message", payload.size)));
  }
  const OwedReply owed = take_owed(service, kept);
  if (owed.to != OwedReply::To::call) return service.finish(owed.to, nullptr);
  if (service.held_effects() != nullptr) [[unlikely]]
    return hold_reply(service, Caller(owed.caller), view(payload));
  service.core().router.reply(owed.caller, view(payload), service.address());
}

void api::fail(molt_context* context, std::uint64_t kept, molt_bytes code, molt_bytes text) {
  Service& service = Service::from(context);
  if (const OwedReplies* replies = service.owed_replies(); replies != nullptr && replies->dropped != nullptr)
    replies->dropped->push_back(kept);
  const OwedReply owed = take_owed(service, kept);
  if (owed.to == OwedReply::To::nothing) return;
  if (HeldEffects* held = service.held_effects()) held->note_failure();
  Error error(code.size == 0 ? molt_status_code(MOLT_HANDLER_FAILED) : view(code), view(text));
  if (owed.to != OwedReply::To::call) return service.finish(owed.to, &error);
  // A module has only the hash of a message that it does not handle.
  if (kept == MOLT_CURRENT && error.code() == molt_status_code(MOLT_UNHANDLED)) {
    const std::string name = service.core().message_names.of(service.stats().handling.get());
    error = detail::make_error(MOLT_UNHANDLED, fmt::format("{}: {}", name, view(text)));
  }
  emit_failure(service, owed.caller, std::move(error));
}

void api::forward(molt_context* context, std::uint64_t kept, const molt_target* to, std::uint64_t type,
                  molt_bytes payload) {
  Service& service = Service::from(context);
  const OwedReply owed = take_owed(service, kept);
  if (owed.to != OwedReply::To::call) return service.finish(owed.to, nullptr);
  if (kept == MOLT_CURRENT) service.disown_current();
  // A post is answered by being passed on, and goes on as a call that nobody waits for.
  const Caller caller = Durability::is_own(owed.caller) ? Caller{owed.caller.address} : owed.caller;
  const molt_status status =
      send_request(service, *to, service.core().router.recall(*to), caller.request(type), view(payload));
  if (HeldEffects* held = service.held_effects()) {
    const std::optional<Error> error =
        status != MOLT_OK ? std::optional(service.core().router.refusal(status, *to)) : std::nullopt;
    held->note_answer(owed.caller, error ? &*error : nullptr);
  }
  if (status != MOLT_OK) fail_refused(service, owed.caller, status, *to);
}

void api::fault(molt_context* context, molt_status status, molt_bytes message, molt_bytes text) {
  Service& service = Service::from(context);
  if (service.inert()) return;
  service.stats().errors.add(1);
  if (HeldEffects* held = service.held_effects()) held->note_failure();
  const std::string name =
      message.size == 0 ? service.core().message_names.of(service.stats().handling.get()) : std::string(view(message));
  const bool failed = status != MOLT_UNHANDLED && status != MOLT_BAD_MESSAGE;
  const std::string cause = failed ? fmt::format("{} failed: {}", name, view(text))
                                   : fmt::format("{} refused: {}: {}", name, molt_status_code(status), view(text));
  service.core().log.write(failed ? Level::error : Level::warn, service.id(), cause);
  if (status != MOLT_HANDLER_FAILED || !service.mailbox().policy().exceptions_are_fatal) return;
  service.emit([&service, cause] { service.abort(cause); });
  service.hurry_commit();
}

}  // namespace molt::host
