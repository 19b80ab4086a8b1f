#include "testing/manual_driver.hpp"

#include <molt/error.hpp>

namespace molt::host {

ManualDriver::ManualDriver(ManualClock& clock, std::uint64_t seed) : clock_(clock) {
  if (seed != 0) shuffle_.emplace(seed);
}

bool ManualDriver::offload(const std::string& /*module*/, std::function<void()> job) {
  job();
  return true;
}

void ManualDriver::ready(Runnable& service) {
  const std::lock_guard guard(mutex_);
  ready_.push_back(&service);
}

bool ManualDriver::step() {
  std::unique_lock lock(mutex_);
  if (ready_.empty()) return false;
  if (shuffle_) std::swap(ready_.front(), ready_[(*shuffle_)() % ready_.size()]);
  Runnable* service = ready_.front();
  ready_.pop_front();
  lock.unlock();
  Budget budget;
  budget.begin_slice(1);
  if (service->run(budget)) ready(*service);
  return true;
}

void ManualDriver::wait(Parker& parker, Nanos deadline) {
  const auto next_action = [&] { return actions_.empty() ? never : actions_.begin()->first; };
  const auto act = [&] {
    if (next_action() > clock_.steady()) return false;
    actions_.extract(actions_.begin()).mapped()();
    return true;
  };
  for (;;) {
    for (std::uint64_t steps = 0; step() || act();) {
      if (++steps == 50'000'000) throw detail::make_error(MOLT_TIMEOUT, "the services never come to rest");
    }
    const Nanos now = clock_.steady();
    if (parker.try_park() || now >= deadline) return;
    const Nanos next = std::min({timers_->fire_due(), next_action(), deadline});
    if (step()) continue;
    if (next == never) return;
    clock_.set_steady(std::max(now, next));
    timers_->fire_due();
  }
}

}  // namespace molt::host
