#include "core/launcher.hpp"

#include "core/core.hpp"

namespace molt::host {
namespace {

/// On top of start_timeout, since the module may have to be loaded first.
constexpr Nanos loading_time = nanos(std::chrono::seconds(6));
/// For a start's outcome to reach a launcher that is still waiting.
constexpr Nanos reporting_time = nanos(std::chrono::seconds(1));

}  // namespace

Nanos Launcher::timeout_of(const Launch& launch) const noexcept {
  return later((launch.policy ? *launch.policy : core_.options.policy).start_timeout, loading_time + reporting_time);
}

ServiceId Launcher::launch(const Launch& launch, const Caller& caller, OnEnd on_end) {
  const Nanos start_by = later(core_.clock.coarse(), timeout_of(launch) - reporting_time);
  const Request request{caller, std::move(on_end), start_by};
  for (const std::string& name : launch.names) {
    if (!Names::is_valid(name))
      return refuse(request, fmt::format("'{:.200}' is not a name: use {}", name, Names::rule));
    if (core_.router.resolver_of(name) != nullptr)
      return refuse(request, fmt::format("the name '{}' belongs to a kind of entity", name));
  }
  return serve(launch, request);
}

ServiceId Launcher::refuse(const Request& request, std::string_view cause) {
  core_.router.fail(request.caller, detail::make_error(MOLT_REFUSED, cause), {});
  return 0;
}

ServiceId Launcher::serve(const Launch& launch, const Request& request) {
  if (const ServiceId holder = launch.rank == Rank::unique ? core_.names.find(launch.names.front()) : 0) {
    join(holder, launch, request);
    return holder;
  }
  if (Lease generation = modules_->current(launch.module)) return create(launch, request, std::move(generation));
  modules_->load_then(launch.module, [this, launch, request](const Result<>& loaded) {
    if (!loaded) return core_.router.fail(request.caller, loaded.error(), {});
    serve(launch, request);
  });
  return 0;
}

/// A holder that is on its way out would refuse the asker's messages, so the launch waits for its name instead.
void Launcher::join(ServiceId holder, const Launch& launch, const Request& request) {
  core_.router.run_on(holder, [this, holder, launch, request](Service* service) {
    if (service == nullptr) {
      core_.names.release(launch.names.front(), holder);  // which its last turn is just about to do
      serve(launch, request);
    } else if (service->lifecycle().is_leaving() && Address(request.caller.address) != Address(service->address())) {
      service->when_replaceable(request.caller, [this, launch, request] { serve(launch, request); });
    } else {
      service->when_started(request.caller);
    }
  });
}

ServiceId Launcher::create(const Launch& launch, const Request& request, Lease generation) {
  std::uint64_t born = 0;
  const ServiceId id = closed_ ? 0 : core_.services.reserve(born);
  if (id == 0) return refuse(request, closed_ ? "the node is stopping" : "the node has too many services");
  core_.services.slot(id)->open(core_, id, std::move(generation), launch, born);

  for (const std::string& name : launch.names) {
    if (core_.names.claim(name, id) == id) continue;
    kill(id);  // it has no instance yet
    if (launch.rank == Rank::unique) return serve(launch, request);
    return refuse(request, fmt::format("the name '{}' is taken", name));
  }
  if (request.on_end) {
    core_.router.run_on(id, [on_end = request.on_end](Service* made) {
      if (made == nullptr) return on_end({"killed", {}});
      made->when_ended(on_end);
    });
  }
  const Caller& caller = request.caller;
  const Envelope start{.from = caller.address, .id = caller.call, .kind = Kind::start};
  if (core_.router.post(id, start, as_payload(request.start_by)).status != MOLT_OK) {
    core_.names.release_all(id);
    core_.router.fail(caller, detail::make_error(MOLT_SERVICE_EXITED, "the service was killed before it started"), {});
  }
  return id;
}

Result<Address> Launcher::launch_and_wait(const Launch& launch, OnEnd on_end) {
  const Nanos timeout = timeout_of(launch);
  HostCalls::Call pending(core_.router.host_calls());
  const ServiceId id = this->launch(launch, pending.caller(), std::move(on_end));
  if (!pending.wait_for(timeout)) {
    kill(id);  // which frees its names at once, for another try
    return detail::make_error(MOLT_TIMEOUT,
                              fmt::format("{} did not start in time: it, or every worker, is blocked", launch.module));
  }
  const Result<std::string> address = pending.get();
  if (!address) return address.error();
  return detail::decode<Address>(*address);
}

bool Launcher::stop(ServiceId id, std::string failure) {
  return core_.router.run_on(id, [failure = std::move(failure)](Service* service) {
    if (service != nullptr) service->stop(failure);
  });
}

/// The service may be stuck in a handler, so its names go and its calls fail without waiting for its turn.
bool Launcher::kill(ServiceId id) {
  std::vector<Caller> callers;
  std::optional<MessageQueue> unread;
  const bool exists = core_.services.visit(id, [&](Service& service) {
    if (!service.lifecycle().killed()) unread.emplace(service.mark_killed(callers));
  });
  if (!unread) return exists;
  core_.router.run_on(id, [names = core_.names.release_all(id)](Service* service) {
    if (service != nullptr) service->abort("killed", names);
  });
  unread->add_callers(callers);
  core_.router.fail_all(callers, detail::make_error(MOLT_SERVICE_EXITED, "the service was killed"),
                        core_.router.address_of(id));
  return true;
}

std::optional<std::string> Launcher::end_and_wait(ServiceId id, bool orderly, Nanos timeout) {
  Router& router = core_.router;
  HostCalls::Call ended(router.host_calls());
  router.run_on(id, [&router, caller = ended.caller()](Service* service) {
    const auto tell = [&router, caller](const Ending& ending) { router.reply(caller, ending.failure, {}); };
    if (service == nullptr) return tell({});
    service->when_ended(tell);
  });
  if (orderly) {
    stop(id);
  } else {
    kill(id);
  }
  return ended.wait_for(timeout) ? std::optional(ended.get().value()) : std::nullopt;
}

Nanos Launcher::stop_timeout(ServiceId id) const {
  Nanos timeout = 0;
  core_.services.visit(id, [&](Service& service) { timeout = service.mailbox().policy().stop_timeout; });
  return timeout;
}

molt_status Launcher::signal(ServiceId id, std::int32_t number) {
  Instance::Signaller signaller;
  Service::Pin pin{};
  const bool exists = core_.services.visit(id, [&](Service& service) {
    pin = service.pin();
    signaller = service.instance().signaller();
  });
  if (!exists) return MOLT_NO_SERVICE;
  if (signaller.function != nullptr) {
    const std::lock_guard one_at_a_time(signalling_);
    signaller.function(signaller.object, number);
  }
  core_.services.slot(id)->unpin(pin);
  core_.router.run_on(id, [](Service* /*service*/) {});  // a move may be waiting for the pin to go
  return signaller.function != nullptr ? MOLT_OK : MOLT_UNHANDLED;
}

bool Launcher::kill_all(Nanos timeout) {
  closed_ = true;
  const Nanos deadline = later(core_.clock.steady(), timeout);
  for (Parker nobody; core_.services.live() > 0;) {
    if (core_.clock.steady() > deadline) return false;
    for (const ServiceId id : core_.services.ids()) kill(id);
    core_.driver.wait(nobody, core_.clock.steady() + nanos(std::chrono::milliseconds(1)));
  }
  return true;
}

}  // namespace molt::host
