// A service's start and end.
//
// An orderly stop refuses new requests, and queues a marker behind those already in. When the marker has been
// reached and no handler or call is outstanding, stop() runs. Every end, orderly or not, goes through abort() and
// then, between two messages, end(). The instance is released when the last pin goes, which may be later still.
#include "core/context.hpp"
#include "core/core.hpp"
#include "core/extras.hpp"
#include "core/host_api.hpp"

namespace molt::host {

void Context::open(Core& core, ServiceId id, Lease generation, Launch& launch, std::uint64_t born) {
  core_ = &core;
  id_ = id;
  born_ = born;
  rank_ = launch.rank;
  generation_ = std::move(generation);
  dispatch_ = generation_->code.dispatch;
  load_ = {};
  trace_ = 0;
  frozen_ = false;
  attention_ = true;
  pins_.store(1, std::memory_order_relaxed);  // the service's own, until its end
  killed_.set(false);
  phase_.set(Phase::starting);
  calls_.set(0);
  timers_.set(0);
  errors_.set(0);
  busy_.set(0);
  load_average_.set(0);
  handling_.set(0);
  if (!launch.config.empty()) extras().config = std::move(launch.config);
  if (launch.policy) extras().policy = launch.policy;
  const Policy& policy = launch.policy ? *launch.policy : core.options().policy;
  max_in_flight_ = policy.max_in_flight;
  mailbox.open(id, policy);
}

void Context::start(const Envelope& launch) {
  const molt_module& code = generation_->code;
  StringSink cause;
  void* instance = killed_.get() ? nullptr : code.create();
  if (instance == nullptr) cause.text = "its constructor failed; a constructor cannot use the node";
  const std::string_view config = extras_ ? extras_->config : std::string_view();
  const bool ready =
      instance != nullptr && code.init(instance, &host_api, this, detail::to_abi(config), cause.sink()) == MOLT_OK;
  if (ready) {
    instance_.store(instance, std::memory_order_release);  // to a signaller's acquire
    dispatch({MOLT_START, 0, launch.from, {}, {}}, Duty::start);
  } else {
    if (instance != nullptr) release(code, instance);
    const Error error = detail::make_error(MOLT_BAD_MESSAGE, cause.text);
    started(&error);
  }
  when_started(Caller::of(launch));
  if (phase() == Phase::starting && !extras_->rare().aborted) {
    extras_->rare().start_deadline = set_deadline(Waits::Purpose::start_deadline, mailbox.policy().start_timeout);
  }
}

void Context::when_started(const Caller& caller) {
  if (phase() == Phase::starting) return extras().rare().start_waiters.push_back(caller);
  detail::Writer out;
  out.address(address());
  core_->reply(caller, out.bytes(), {});
}

/// After a failure the service stays in its starting phase, and end() tells those who wait for it.
void Context::started(const Error* error) {
  if (error != nullptr) {
    extras().rare().step =
        Error(error->code(), fmt::format("{} failed to start: {}", core_->label(id_), error->text()));
    return abort(fmt::format("failed to start: {}", error->text()));
  }
  Extras::Rare* rare = extras_ ? extras_->rare_part.get() : nullptr;
  if (killed_.get() || (rare != nullptr && rare->aborted)) return;
  phase_.set(Phase::running);
  if (rare == nullptr) return;
  cancel_wait(rare->start_deadline);
  for (const Caller& caller : std::exchange(rare->start_waiters, {})) when_started(caller);
}

void Context::when_ended(std::function<void(const Ending&)> then) {
  extras().rare().end_waiters.push_back(std::move(then));
}

void Context::stop(std::string_view failure) {
  Extras::Rare& rare = extras().rare();
  if (rare.ending.failure.empty()) rare.ending.failure = failure;
  if (std::exchange(rare.stop_asked, true)) return;
  mailbox.refuse_requests();
  core_->post(id_, {.kind = Kind::drain}, {});
  set_deadline(Waits::Purpose::stop_deadline, mailbox.policy().stop_timeout);
}

void Context::stop_when_drained() {
  phase_.set(Phase::stopping);
  handling_.set(0);
  dispatch({MOLT_STOP, 0, {}, {}, {}}, Duty::stop);
}

void Context::abort(std::string failure, std::vector<std::string> released_names) {
  Extras::Rare& rare = extras().rare();
  if (!std::exchange(rare.aborted, true) && !failure.empty()) rare.ending.failure = std::move(failure);
  rare.ending.names.insert(rare.ending.names.end(), released_names.begin(), released_names.end());
  attention_ = true;
}

MessageQueue Context::mark_killed() {
  killed_.set(true);
  return mailbox.shut();
}

void Context::end() {
  Extras& own = *extras_;
  Extras::Rare& rare = own.rare();
  Ending& ending = rare.ending;
  if (!ending.failure.empty() && !killed_.get() && phase() != Phase::starting)
    core_->log().write(Level::error, id_, "ended: " + ending.failure);
  frozen_ = true;
  phase_.set(Phase::ended);
  if (rare.quiet_waiter) end_hold(false);
  set_traced(false);

  // The names go before anyone is told, so that whoever hears of the end can take them.
  MessageQueue unread;
  std::vector<Job> jobs;
  core_->retire(*this, [&] { mailbox.close(unread, jobs); });
  for (std::string& name : core_->names().release_all(id_)) ending.names.push_back(std::move(name));
  own.timers.clear();
  core_->alarms().disarm(own.alarm);
  if (own.uses_extensions) core_->end_in_extensions(id_);
  if (own.watches_remotely) core_->remote()->watcher_ended(id_);

  const Error gone =
      detail::make_error(MOLT_SERVICE_EXITED, ending.failure.empty() ? "the service has stopped"
                                                                     : "the service has ended: " + ending.failure);
  own.kept.each([&](const Extras::Kept& kept) {
    if (kept.duty == Duty::call) core_->fail(kept.caller, gone, address());
  });
  MessageQueue unhandled;
  rare.held.take_if([](const Envelope& /*message*/) { return true; },
                    [&](const Envelope& message) { unhandled.push(message, {}); });
  unhandled.append(unread);
  core_->fail_all(unhandled, gone, address());
  for (const Caller& caller : rare.start_waiters) core_->fail(caller, rare.step ? gone : rare.step.error(), {});

  for (Watches::Watcher& watcher : core_->watches().ended(id_)) {
    core_->notify_exit(watcher.service, {Address(address()), std::move(watcher.name), ending.failure});
  }
  for (const auto& waiter : rare.room_waiters) waiter.second();
  for (const Job& job : jobs) job(nullptr);
}

std::pair<void*, const molt_module*> Context::pin() noexcept {
  pins_.fetch_add(1, std::memory_order_relaxed);  // the mailbox's lock shows that the service's own is still there
  return {instance_.load(std::memory_order_acquire), &generation_->code};
}

void Context::unpin() {
  // Acquire and release: whoever is last must see all that the others did to the instance.
  if (pins_.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  if (void* instance = instance_.exchange(nullptr, std::memory_order_relaxed)) release(generation_->code, instance);
  const std::unique_ptr<Extras> last = std::move(extras_);
  {
    const Lease ended = std::move(generation_);
  }
  Core& core = *core_;
  core.services().recycle(id_);
  for (const auto& then : last->rare().end_waiters) then(last->rare().ending);
}

void Context::release(const molt_module& code, void* instance) {
  const bool was_frozen = std::exchange(frozen_, true);
  code.release(instance);
  frozen_ = was_frozen;
}

molt_status Context::register_name(std::string_view name) {
  if (!Names::is_valid(name)) return MOLT_BAD_MESSAGE;
  return !inert() && core_->names().claim(name, id_) == id_ ? MOLT_OK : MOLT_REFUSED;
}

void Context::watch(const molt_target& target) {
  if (inert()) return;
  if (core_->remote() != nullptr && core_->is_remote(target)) {
    extras().watches_remotely = true;
    return core_->remote()->watch(id_, target);
  }
  const ServiceId watched = core_->resolve(target);
  const std::string_view name = detail::view(target.name);
  if (core_->watches().add(id_, watched, name, [&] { return core_->visit(watched, [](Context& /*alive*/) {}); }))
    return;
  const bool elsewhere = !name.empty() && core_->is_remote(target);
  core_->notify_exit(id_, {Address(target.address), std::string(name),
                           molt_status_code(elsewhere ? MOLT_UNREACHABLE : MOLT_NO_SERVICE)});
}

}  // namespace molt::host
