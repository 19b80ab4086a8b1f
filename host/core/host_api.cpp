// The molt_host table, and those of its functions that are not in messaging.cpp. abi.h specifies them.
#include "core/host_api.hpp"

#include "core/core.hpp"
#include "core/messaging.hpp"

namespace molt::host {
namespace api {
namespace {

using detail::view;
using Id = std::uint64_t;

Service& service_of(molt_context* context) { return Service::from(context); }
Core& core_of(molt_context* context) { return service_of(context).core(); }

const void* extension(molt_context* context, molt_bytes name, std::uint32_t revision) {
  const Extension* found = service_of(context).extension(view(name));
  return found != nullptr ? found->table(revision) : nullptr;
}

molt_bytes setting(molt_context* context, molt_bytes key) {
  const auto& settings = core_of(context).options.settings;
  const auto found = settings.find(view(key));
  return found != settings.end() ? detail::to_abi(found->second) : molt_bytes{};
}

void log(molt_context* context, std::uint32_t level, molt_bytes text) {
  core_of(context).log.write(static_cast<Level>(std::min<std::uint32_t>(level, MOLT_LOG_ERROR)),
                             service_of(context).id(), view(text));
}

molt_status metric(molt_context* context, std::uint32_t kind, molt_bytes name, double value) {
  Service& service = service_of(context);
  if (service.inert()) return MOLT_REFUSED;
  service.use_series();
  const Durability* entity = service.durability();
  Series::Key key{std::string(view(name)), service.generation()->module,
                  entity != nullptr ? entity->group() : service.core().names.first_of(service.id())};
  return service.core().series.record(kind, std::move(key), service.id(), value);
}

// Time

Nanos now(molt_context* context, std::uint32_t clock) {
  return clock == MOLT_CLOCK_WALL ? core_of(context).clock.wall() : core_of(context).clock.steady();
}

Id sleep(molt_context* context, Nanos duration, Id tag) {
  Service& service = service_of(context);
  if (service.inert()) return 0;
  // So that it does not end before a timer of the same length that was set earlier.
  const Nanos now = service.has_timers() ? service.timers().now() : service.core().clock.steady();
  const Nanos until = later(now, std::max<Nanos>(duration, 0));
  const PendingCalls::Wait* wait = service.add_wait(PendingCalls::Purpose::sleep, until, tag);
  return wait != nullptr ? wait->id : 0;
}

Id set_timer(molt_context* context, std::uint32_t clock, Nanos when, Nanos period, Id type, molt_bytes payload) {
  Service& service = service_of(context);
  if (service.inert() || payload.size > service.core().options.max_message) return 0;
  Timers& timers = service.timers();
  const Id timer = timers.set(type, view(payload), clock == MOLT_CLOCK_WALL, when, period);
  service.on_rollback([&timers, timer] { timers.cancel(timer); });
  return timer;
}

std::uint32_t cancel_timer(molt_context* context, Id timer) {
  Service& service = service_of(context);
  if (service.inert()) return 0;
  Timers& timers = service.timers();
  if (service.held_effects() == nullptr) return timers.cancel(timer) ? 1 : 0;
  if (!timers.pause(timer)) return 0;
  service.emit([&timers, timer] { timers.cancel(timer); });
  service.on_rollback([&timers, timer] { timers.resume(timer); });
  return 1;
}

Id offload(molt_context* context, void (*job)(void*), void* argument, Id tag) {
  Service& service = service_of(context);
  const Caller caller = service.begin_wait(MOLT_FOREVER, tag);
  if (caller.call == 0) return 0;
  const Service::Pin pin = service.pin();
  const bool queued = service.core().driver.offload(
      service.generation()->module, [&service, &router = service.core().router, job, argument, caller, pin] {
        Service::offloading = &service;
        job(argument);
        Service::offloading = nullptr;
        service.unpin(pin);  // first, so that the turn which takes the reply finds the service free to move
        router.reply(caller, nil, {});
      });
  if (queued) return caller.call;
  service.unpin(pin);
  service.cancel_wait(caller.call);
  return 0;
}

// Other services

Id launch(molt_context* context, molt_bytes module, molt_bytes name, molt_bytes config, std::uint32_t unique, Id tag) {
  Service& service = service_of(context);
  Launch wanted{
      std::string(view(module)), {}, std::string(view(config)), unique != 0 ? Rank::unique : Rank::launched, nullptr};
  if (name.size != 0 || unique != 0) wanted.names.emplace_back(view(name.size != 0 ? name : module));
  const Caller caller = service.begin_wait(service.core().launcher.timeout_of(wanted), tag);
  if (caller.call == 0) return 0;
  const auto begin = [&service, caller](const Launch& what) {
    note_callee(service, caller.call, service.core().launcher.launch(what, caller));
  };
  if (HeldEffects* held = service.held_effects(); held != nullptr && !wanted.names.empty())
    held->expect_name(wanted.names.front());
  service.emit(begin, wanted);
  return caller.call;
}

/// `end(id)` stops or kills the target.
template <class End>
molt_status end_service(Service& service, const molt_target& target, End end) {
  if (service.inert()) return MOLT_REFUSED;
  const ServiceId id = service.core().router.resolve(target);
  if (!service.core().services.exists(id)) return MOLT_NO_SERVICE;
  service.emit([end = std::move(end), id] { end(id); });
  if (id == service.id()) service.hurry_commit();
  return MOLT_OK;
}

molt_status stop(molt_context* context, const molt_target* target, molt_bytes failure) {
  Service& service = service_of(context);
  return end_service(service, *target, [&service, cause = std::string(view(failure))](ServiceId id) {
    if (id == service.id()) return service.stop(cause);
    service.core().launcher.stop(id, cause);
  });
}

molt_status kill(molt_context* context, const molt_target* target) {
  return end_service(service_of(context), *target,
                     [&launcher = core_of(context).launcher](ServiceId id) { launcher.kill(id); });
}

void begin_watch(Service& service, const molt_target& target) {
  Core& core = service.core();
  const bool is_remote = core.router.is_remote(target);
  if (is_remote && core.router.remote() != nullptr) {
    service.control().watches_remotely = true;
    return core.router.remote()->watch(service.id(), target);
  }
  const ServiceId watched = core.router.resolve(target);
  const std::string_view name = view(target.name);
  if (core.watches.add(service.id(), watched, name, [&] { return core.services.exists(watched); })) return;
  const molt_status why = is_remote && !name.empty() ? MOLT_UNREACHABLE : MOLT_NO_SERVICE;
  core.router.notify_exit(service.id(), {Address(target.address), std::string(name), molt_status_code(why)});
}

void end_watch(Service& service, const molt_target& target) {
  Router& router = service.core().router;
  // An entity may have changed nodes since the watch began, so its watch is looked for in both places.
  if (router.remote() != nullptr && (router.is_remote(target) || router.resolver_of(view(target.name)) != nullptr))
    router.remote()->unwatch(service.id(), target);
  service.core().watches.remove(service.id(), router.resolve(target));
}

template <void (*Change)(Service&, const molt_target&)>
void change_watch(molt_context* context, const molt_target* target) {
  Service& service = service_of(context);
  if (!service.inert()) service.emit([&service, owned = OwnedTarget(*target)] { Change(service, owned.get()); });
}

// Names

molt_status register_name(molt_context* context, molt_bytes name) {
  Service& service = service_of(context);
  Names& names = service.core().names;
  if (!Names::is_valid(view(name))) return MOLT_BAD_MESSAGE;
  if (service.inert() || service.core().router.resolver_of(view(name)) != nullptr) return MOLT_REFUSED;
  const std::string owned(view(name));
  if (names.find(owned) == service.id()) {
    // A commit may be holding its release.
    if (HeldEffects* held = service.held_effects()) held->set_given_up(owned, false);
    service.emit([&names, owned, id = service.id()] { names.claim(owned, id); });
    return MOLT_OK;
  }
  if (names.claim(owned, service.id()) != service.id()) return MOLT_REFUSED;
  service.on_rollback([&names, owned, id = service.id()] { names.release(owned, id); });
  return MOLT_OK;
}

/// It is held, since no rollback could get the name back from whoever took it meanwhile.
void unregister_name(molt_context* context, molt_bytes name) {
  Service& service = service_of(context);
  if (service.inert()) return;
  if (HeldEffects* held = service.held_effects()) {
    if (service.core().names.find(view(name)) != service.id()) return;
    held->set_given_up(std::string(view(name)), true);
  }
  service.emit([&names = service.core().names, owned = std::string(view(name)), id = service.id()] {
    names.release(owned, id);
  });
}

molt_address lookup(molt_context* context, molt_bytes name) {
  const Service& service = service_of(context);
  const ServiceId id = core_of(context).router.resolve({{}, name});
  if (id == service.id() && service.held_effects() != nullptr && service.held_effects()->has_given_up(view(name)))
    return {};
  if (view(name).starts_with(':') && !core_of(context).services.exists(id)) return {};
  return id != 0 ? core_of(context).router.address_of(id) : molt_address{};
}

constexpr molt_host table{
    .abi_version = MOLT_ABI_VERSION,
    .size = sizeof(molt_host),
    .allocate = Pool::allocate,
    .deallocate = Pool::deallocate,
    .extension = extension,
    .self = [](molt_context* context) { return service_of(context).address(); },
    .now = now,
    .setting = setting,
    .log_level = [](molt_context* context) { return static_cast<std::uint32_t>(core_of(context).log.level()); },
    .log = log,
    .send = send,
    .send_when_ready = send_when_ready,
    .call = call,
    .sleep = sleep,
    .offload = offload,
    .cancel_wait = [](molt_context* context, Id wait) { service_of(context).cancel_wait(wait); },
    .keep = [](molt_context* context) { return service_of(context).keep_current(); },
    .reply = reply,
    .fail = fail,
    .forward = forward,
    .fault = fault,
    .set_timer = set_timer,
    .cancel_timer = cancel_timer,
    .launch = launch,
    .stop = stop,
    .kill = kill,
    .register_name = register_name,
    .unregister_name = unregister_name,
    .lookup = lookup,
    .watch = change_watch<begin_watch>,
    .unwatch = change_watch<end_watch>,
    .metric = metric,
};

}  // namespace
}  // namespace api

constinit const molt_host host_api = api::table;

}  // namespace molt::host
