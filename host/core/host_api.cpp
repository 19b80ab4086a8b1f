// molt_host, over Context and Core.
#include "core/host_api.hpp"

#include "core/core.hpp"

namespace molt::host {
namespace api {
namespace {

using detail::view;

Context& of(molt_context* context) { return Context::from(context); }
Core& core(molt_context* context) { return of(context).core(); }

const void* extension(molt_context* context, molt_bytes name, std::uint32_t revision) {
  const Extension* found = core(context).find_extension(view(name));
  return found != nullptr ? found->table(revision) : nullptr;
}

molt_bytes setting(molt_context* context, molt_bytes key) {
  const auto& settings = core(context).options().settings;
  const auto found = settings.find(view(key));
  return found != settings.end() ? detail::to_abi(found->second) : molt_bytes{};
}

std::uint64_t offload(molt_context* context, void (*job)(void*), void* argument, std::uint64_t tag) {
  Context& service = of(context);
  const Caller caller = service.begin_wait(MOLT_FOREVER, tag);
  if (caller.call == 0) return 0;
  service.pin();
  const auto run = [&service, &node = service.core(), job, argument, caller] {
    node.prepare_thread();
    Context::offloading = &service;
    job(argument);
    Context::offloading = nullptr;
    service.unpin();  // first, so that the turn which takes the reply finds the service free to move
    node.reply(caller, "\xc0", {});
  };
  // A node without workers has no other thread either, and must repeat itself exactly.
  if (service.core().options().workers == 0) return run(), caller.call;
  if (service.core().offload_pool().submit(run)) return caller.call;
  service.unpin();
  service.cancel_wait(caller.call);
  return 0;
}

std::uint64_t launch(molt_context* context, molt_bytes module, molt_bytes name, molt_bytes config, std::uint32_t unique,
                     std::uint64_t tag) {
  const Caller caller =
      of(context).begin_wait(later(core(context).options().policy.start_timeout, Core::launch_allowance), tag);
  if (caller.call == 0) return 0;
  Launch wanted{
      std::string(view(module)), {}, std::string(view(config)), unique != 0 ? Rank::unique : Rank::launched, nullptr};
  if (name.size != 0 || unique != 0) wanted.names.emplace_back(view(name.size != 0 ? name : module));
  core(context).launch(std::move(wanted), caller);
  return caller.call;
}

molt_status stop(molt_context* context, const molt_target* target, molt_bytes failure) {
  if (of(context).inert()) return MOLT_REFUSED;
  const ServiceId id = core(context).resolve(*target);
  if (id == of(context).id()) return of(context).stop(view(failure)), MOLT_OK;
  return core(context).stop_service(id, std::string(view(failure))) ? MOLT_OK : MOLT_NO_SERVICE;
}

molt_status kill(molt_context* context, const molt_target* target) {
  if (of(context).inert()) return MOLT_REFUSED;
  return core(context).kill(core(context).resolve(*target)) ? MOLT_OK : MOLT_NO_SERVICE;
}

molt_address lookup(molt_context* context, molt_bytes name) {
  const ServiceId id = core(context).resolve({{}, name});
  return id != 0 ? core(context).address_of(id) : molt_address{};
}

void unwatch(molt_context* context, const molt_target* target) {
  Core& node = core(context);
  if (of(context).inert()) return;
  if (node.remote() != nullptr && node.is_remote(*target)) return node.remote()->unwatch(of(context).id(), *target);
  node.watches().remove(of(context).id(), node.resolve(*target));
}

molt_status metric(molt_context* context, std::uint32_t kind, molt_bytes name, double value) {
  const Context& service = of(context);
  if (service.inert()) return MOLT_REFUSED;
  return service.core().series().record(kind, view(name), service.generation()->module,
                                        service.core().names().first_of(service.id()), value);
}

using Id = std::uint64_t;

constexpr molt_host table{
    .abi_version = MOLT_ABI_VERSION,
    .size = sizeof(molt_host),
    .allocate = Pool::allocate,
    .deallocate = Pool::deallocate,
    .extension = extension,
    .self = [](molt_context* c) { return of(c).address(); },
    .now =
        [](molt_context* c, std::uint32_t clock) {
          return clock == MOLT_CLOCK_WALL ? core(c).clock().wall() : core(c).clock().steady();
        },
    .setting = setting,
    .log_level = [](molt_context* c) { return static_cast<std::uint32_t>(core(c).log().level()); },
    .log =
        [](molt_context* c, std::uint32_t level, molt_bytes text) {
          core(c).log().write(static_cast<Level>(std::min<std::uint32_t>(level, MOLT_LOG_ERROR)), of(c).id(),
                              view(text));
        },
    .send = [](molt_context* c, const molt_target* to, Id type,
               molt_bytes payload) { return of(c).send(*to, type, view(payload)); },
    .send_when_ready = [](molt_context* c, const molt_target* to, Id type, molt_bytes payload, Nanos timeout,
                          Id tag) { return of(c).send_when_ready(*to, type, view(payload), timeout, tag); },
    .call = [](molt_context* c, const molt_target* to, Id type, molt_bytes payload, Nanos timeout,
               Id tag) { return of(c).call(*to, type, view(payload), timeout, tag); },
    .sleep = [](molt_context* c, Nanos duration, Id tag) { return of(c).sleep(duration, tag); },
    .offload = offload,
    .cancel_wait = [](molt_context* c, Id wait) { of(c).cancel_wait(wait); },
    .keep = [](molt_context* c) { return of(c).keep(); },
    .reply = [](molt_context* c, Id kept, molt_bytes payload) { of(c).reply(kept, view(payload)); },
    .fail = [](molt_context* c, Id kept, molt_bytes code,
               molt_bytes text) { of(c).fail(kept, view(code), view(text)); },
    .forward = [](molt_context* c, Id kept, const molt_target* to, Id type,
                  molt_bytes payload) { of(c).forward(kept, *to, type, view(payload)); },
    .fault = [](molt_context* c, molt_status status, molt_bytes message,
                molt_bytes text) { of(c).fault(status, view(message), view(text)); },
    .set_timer = [](molt_context* c, std::uint32_t clock, Nanos when, Nanos period, Id type,
                    molt_bytes payload) { return of(c).set_timer(clock, when, period, type, view(payload)); },
    .cancel_timer = [](molt_context* c, Id timer) { return of(c).cancel_timer(timer) ? 1U : 0U; },
    .launch = launch,
    .stop = stop,
    .kill = kill,
    .register_name = [](molt_context* c, molt_bytes name) { return of(c).register_name(view(name)); },
    .unregister_name =
        [](molt_context* c, molt_bytes name) {
          if (!of(c).inert()) core(c).names().release(view(name), of(c).id());
        },
    .lookup = lookup,
    .watch = [](molt_context* c, const molt_target* target) { of(c).watch(*target); },
    .unwatch = unwatch,
    .metric = metric,
};

}  // namespace
}  // namespace api

constinit const molt_host host_api = api::table;

}  // namespace molt::host
