// What an upgrade asks of one service, each in its turn. loader/upgrade.cpp has the whole protocol.
#include "core/context.hpp"
#include "core/core.hpp"
#include "core/extras.hpp"
#include "core/host_api.hpp"

namespace molt::host {

Result<> Context::step(std::uint32_t kind, std::string_view payload) {
  handling_.set(0);
  dispatch({kind, 0, {}, detail::to_abi(payload), {}}, Duty::step);
  return extras_ && extras_->rare_part ? std::exchange(extras_->rare_part->step, {}) : Result<>();
}

Result<> Context::reconfigure(std::string config) {
  if (phase() != Phase::running) return detail::make_error(MOLT_REFUSED, "the service is not running");
  Result<> outcome = step(MOLT_CONFIGURE, config);
  if (outcome) extras().config = std::move(config);
  return outcome;
}

Result<std::string> Context::save(std::uint32_t version) {
  void* instance = instance_.load(std::memory_order_relaxed);
  if (instance == nullptr) return detail::make_error(MOLT_REFUSED, "it has not started");
  if (generation_->code.save == nullptr) return detail::make_error(MOLT_REFUSED, "its module cannot save a state");
  StringSink out;
  frozen_ = true;
  const molt_status status = generation_->code.save(instance, version, out.sink());
  frozen_ = false;
  if (status != MOLT_OK) return detail::make_error(MOLT_REFUSED, "saving its state failed: " + out.text);
  return std::move(out.text);
}

Result<void*> Context::restore(const Generation& next, std::uint32_t version) {
  const Result<std::string> state = save(version);
  if (!state) return state.error();
  void* instance = next.code.create();
  if (instance == nullptr) return detail::make_error(MOLT_REFUSED, "the new constructor failed");
  const std::string_view config = extras_ ? extras_->config : std::string_view();
  StringSink cause;
  frozen_ = true;
  const molt_status status = next.code.restore(instance, &host_api, this, detail::to_abi(config), version,
                                               detail::to_abi(*state), cause.sink());
  frozen_ = false;
  if (status == MOLT_OK) return instance;
  release(next.code, instance);
  return detail::make_error(MOLT_REFUSED, "restoring its state failed: " + cause.text);
}

Result<> Context::rehearse(const Generation& next, std::uint32_t version) {
  const Result<void*> instance = restore(next, version);
  if (!instance) return instance.error();
  release(next.code, *instance);
  return {};
}

bool Context::quiet() const noexcept {
  return phase() == Phase::running && load_.tasks == 0 && !killed_.get() && pins_.load(std::memory_order_acquire) == 1;
}

void Context::hold_until_quiet(Nanos limit, std::function<void(bool)> then) {
  if (extras_ && extras_->rare_part && extras_->rare_part->quiet_waiter) end_hold(false);
  if (quiet()) return then(true);
  extras().rare().quiet_waiter = std::move(then);
  extras_->rare().hold_deadline = set_deadline(Waits::Purpose::hold_deadline, limit);
  attention_ = true;
}

void Context::end_hold(bool became_quiet) {
  Extras::Rare& rare = extras_->rare();
  cancel_wait(rare.hold_deadline);
  std::exchange(rare.quiet_waiter, nullptr)(became_quiet);
}

void Context::swap_instance(Lease& generation, void*& instance) {
  mailbox.visit(id_, [&] {
    std::swap(generation_, generation);
    instance = instance_.exchange(instance, std::memory_order_relaxed);
  });
  dispatch_ = generation_->code.dispatch;
}

Result<> Context::move_to(Lease next, std::uint32_t version) {
  const auto stay = [&](std::string_view doing, const Error& error) -> Error {
    if (const Result<> resumed = step(MOLT_RESUME); !resumed)
      fault(MOLT_HANDLER_FAILED, "resume", resumed.error().text());
    return detail::make_error(MOLT_REFUSED, fmt::format("{}{}", doing, error.text()));
  };
  if (const Result<> suspended = step(MOLT_SUSPEND); !suspended) return stay("suspend() failed: ", suspended.error());
  if (load_.tasks != 0) return stay("", detail::make_error(MOLT_REFUSED, "suspend() left a coroutine waiting"));
  const Result<void*> restored = restore(*next.shared(), version);
  if (!restored) return stay("", restored.error());

  void* other = *restored;
  swap_instance(next, other);
  // A signal that slipped in since the service was found quiet is still in the old instance.
  const auto await_pins = [&] {
    while (pins_.load(std::memory_order_acquire) != 1) give_way();
  };
  await_pins();
  const Result<> resumed = step(MOLT_RESUME);
  if (!resumed) {
    swap_instance(next, other);
    await_pins();
  }
  release(next->code, other);
  return resumed ? Result<>() : stay("the new resume() failed: ", resumed.error());
}

std::vector<detail::TaskReport> Context::tasks() {
  void* instance = instance_.load(std::memory_order_relaxed);
  if (instance == nullptr || generation_->code.tasks == nullptr) return {};
  StringSink out;
  generation_->code.tasks(instance, out.sink());
  try {
    return detail::decode<std::vector<detail::TaskReport>>(out.text);
  } catch (const Error& error) {
    return {{.handler = {}, .waits_on = fmt::format("(unreadable: {})", error.text()), .where = {}}};
  }
}

}  // namespace molt::host
