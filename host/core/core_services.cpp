// What can be done to a service from outside its turn: launch it, look at it, signal it, end it.
#include "core/core.hpp"

namespace molt::host {
namespace {

void add_to(std::map<std::string, Tally>& tallies, const Snapshot& service) {
  Tally& tally = tallies[service.generation->module];
  tally = {tally.messages + service.messages, tally.refused + service.refused, tally.errors + service.errors,
           tally.busy + service.busy};
}

}  // namespace

void Core::launch(Launch launch, const Caller& caller, std::function<void(const Ending&)> on_end) {
  for (const std::string& name : launch.names) {
    if (Names::is_valid(name)) continue;
    return fail(caller,
                detail::make_error(MOLT_REFUSED, fmt::format("'{:.200}' is not a name: use {}", name, Names::rule)),
                {});
  }
  if (launch.rank == Rank::unique && join(launch.names.front(), caller)) return;
  if (Lease generation = modules_->current(launch.module))
    return create(std::move(launch), std::move(generation), caller, std::move(on_end));
  std::string module = launch.module;
  modules_->load_then(std::move(module),
                      [this, launch = std::move(launch), caller, on_end = std::move(on_end)](const Result<>& loaded) {
                        loaded ? this->launch(launch, caller, on_end) : fail(caller, loaded.error(), {});
                      });
}

/// Waits for the service that has this name, if there is one.
bool Core::join(std::string_view name, const Caller& caller) {
  const ServiceId holder = names_.find(name);
  if (holder == 0) return false;
  if (caller.address.node == node_id_) visit(caller.address.id, [&](Context& asker) { asker.set_awaited(holder); });
  run_on(holder, [this, caller](Context* service) {
    service != nullptr ? service->when_started(caller)
                       : fail(caller, detail::make_error(MOLT_SERVICE_EXITED, "the service has just ended"), {});
  });
  return true;
}

void Core::create(Launch launch, Lease generation, const Caller& caller, std::function<void(const Ending&)> on_end) {
  std::uint64_t born = 0;
  const ServiceId id = closed_ ? 0 : services_.reserve(born);
  if (id == 0)
    return fail(caller,
                detail::make_error(MOLT_REFUSED, closed_ ? "the node is stopping" : "the node has too many services"),
                {});
  Context& service = *services_.slot(id);
  service.open(*this, id, std::move(generation), launch, born);

  for (const std::string& name : launch.names) {
    if (names_.claim(name, id) == id) continue;
    kill(id);  // it has no instance yet
    if (launch.rank == Rank::unique) return this->launch(std::move(launch), caller, std::move(on_end));
    return fail(caller, detail::make_error(MOLT_REFUSED, fmt::format("the name '{}' is taken", name)), {});
  }
  if (on_end) {
    run_on(id, [on_end = std::move(on_end)](Context* made) {
      made != nullptr ? made->when_ended(on_end) : on_end({"killed", {}});
    });
  }
  // The hint is only read while the caller has a call pending, which this is.
  if (Context* asker = caller.address.node == node_id_ ? services_.slot(caller.address.id) : nullptr)
    asker->set_awaited(id);
  if (post(id, {.from = caller.address, .call = caller.call, .kind = Kind::start}, {}).status != MOLT_OK) {
    names_.release_all(id);
    fail(caller, detail::make_error(MOLT_SERVICE_EXITED, "the service was killed before it started"), {});
  }
}

Result<Address> Core::launch_and_wait(Launch launch, std::function<void(const Ending&)> on_end) {
  // The service's own deadline gives the better error; this one is for a start that never yields its thread.
  const Nanos timeout = later((launch.policy ? *launch.policy : options_.policy).start_timeout, launch_allowance);
  const std::string module = launch.module;
  HostCalls::Call pending(host_calls_, node_id_);
  this->launch(std::move(launch), pending.caller(), std::move(on_end));
  const Result<std::string> address = pending.wait(timeout);
  if (address) return detail::decode<Address>(*address);
  if (address.error().text() != "no answer in time") return address.error();
  return detail::make_error(MOLT_TIMEOUT,
                            fmt::format("{} did not start in time: it, or every worker, is blocked", module));
}

bool Core::run_on(ServiceId id, Job job) {
  Context* service = services_.slot(id);
  const Mailbox::Pushed pushed =
      service != nullptr ? service->mailbox.push_job(id, job) : Mailbox::Pushed{.status = MOLT_NO_SERVICE};
  if (pushed.schedule) scheduler_.ready(*service);
  if (pushed.status != MOLT_OK) job(nullptr);
  return pushed.status == MOLT_OK;
}

void Core::when_room(ServiceId id, std::size_t size, std::function<void()> go_on) {
  run_on(id, [size, go_on = std::move(go_on)](Context* service) {
    service != nullptr ? service->when_room(size, go_on) : go_on();
  });
}

bool Core::stop_service(ServiceId id, std::string failure) {
  return run_on(id, [failure = std::move(failure)](Context* service) {
    if (service != nullptr) service->stop(failure);
  });
}

Nanos Core::stop_timeout(ServiceId id) {
  Nanos timeout = 0;
  visit(id, [&](const Context& service) { timeout = service.mailbox.policy().stop_timeout; });
  return timeout;
}

/// Does at once what it can without the service's turn, since the service may be stuck in a handler.
bool Core::kill(ServiceId id) {
  std::optional<MessageQueue> unread;
  if (!visit(id, [&](Context& service) { unread.emplace(service.mark_killed()); }) || !unread) return false;
  run_on(id, [names = names_.release_all(id)](Context* service) {
    if (service != nullptr) service->abort("killed", names);
  });
  fail_all(*unread, detail::make_error(MOLT_SERVICE_EXITED, "the service was killed"), address_of(id));
  return true;
}

molt_status Core::signal(ServiceId id, std::int32_t number) {
  std::pair<void*, const molt_module*> pinned;
  if (!visit(id, [&](Context& service) { pinned = service.pin(); })) return MOLT_NO_SERVICE;
  const auto [instance, code] = pinned;
  const bool handles = instance != nullptr && code->signal != nullptr;
  if (handles) code->signal(instance, number);
  services_.slot(id)->unpin();
  return handles ? MOLT_OK : MOLT_UNHANDLED;
}

bool Core::end_services(Nanos timeout) {
  closed_ = true;
  const Nanos deadline = later(read_clock(CLOCK_MONOTONIC), timeout);
  while (services_.live() > 0) {
    if (read_clock(CLOCK_MONOTONIC) > deadline) return false;
    for (const ServiceId id : services_.ids()) kill(id);
    while (options_.workers == 0 && scheduler_.step(0)) continue;
    if (services_.live() > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

void Core::stop() {
  end_services();
  offload_pool_.stop();
  scheduler_.stop();
}

std::optional<Snapshot> Core::snapshot(ServiceId id) {
  std::optional<Snapshot> seen;
  visit(id, [&](const Context& service) { seen = service.snapshot(); });
  return seen;
}

std::vector<Snapshot> Core::snapshots() {
  std::vector<Snapshot> all;
  for (const ServiceId id : services_.ids()) {
    if (std::optional<Snapshot> seen = snapshot(id)) all.push_back(std::move(*seen));
  }
  std::ranges::sort(all, {}, &Snapshot::born);
  return all;
}

std::pair<std::vector<Snapshot>, std::map<std::string, Tally>> Core::census() {
  const std::lock_guard guard(retired_mutex_);
  std::pair all(snapshots(), retired_);
  for (const Snapshot& service : all.first) add_to(all.second, service);
  return all;
}

void Core::retire(Context& service, const std::function<void()>& close) {
  const std::lock_guard guard(retired_mutex_);
  close();
  add_to(retired_, service.snapshot());
}

std::string Core::label(ServiceId id) {
  if (std::string name = names_.first_of(id); !name.empty()) return name;
  const std::optional<Snapshot> seen = snapshot(id);
  return (seen ? seen->generation->module : "") + Address(address_of(id)).text();
}

std::string Core::chain_of_waits(Context& service) {
  std::string chain = label(service.id());
  std::vector<ServiceId> passed{service.id()};
  for (std::optional<Snapshot> link = snapshot(service.id()); link && link->awaited != 0 && passed.size() < 32;) {
    chain += fmt::format("{} waits on {}", passed.size() > 1 ? ", which" : "", label(link->awaited));
    if (std::ranges::find(passed, link->awaited) != passed.end()) break;
    passed.push_back(link->awaited);
    link = snapshot(link->awaited);
  }
  const std::vector<detail::TaskReport> tasks = service.tasks();
  return tasks.empty() ? chain : fmt::format("{} ({} at {})", chain, tasks.front().waits_on, tasks.front().where);
}

}  // namespace molt::host
