#pragma once

#include <condition_variable>

#include "core/core.hpp"

namespace molt::host {

/// Has many services each do something in their own turn, and gathers the outcomes on the caller's thread.
///
/// Few jobs are queued at a time, so that other work does not wait behind a hundred thousand of them. A job may run
/// long after the caller has given up, if its service is stuck; so what they share outlives the errand, and a job
/// that finds it closed does nothing.
template <class Outcome>
class Errand {
  struct Shared {
    std::mutex mutex;
    std::condition_variable changed;
    std::vector<std::pair<ServiceId, std::optional<Outcome>>> outcomes;
    std::size_t queued = 0;
    std::size_t unfinished = 0;
    std::atomic<bool> closed{false};
  };

 public:
  /// Called once, in any later turn too.
  class Finish {
   public:
    void operator()(std::optional<Outcome> outcome) const {
      const std::lock_guard guard(shared_->mutex);
      shared_->outcomes.emplace_back(id_, std::move(outcome));
      if (--shared_->unfinished == 0) shared_->changed.notify_one();
    }
    [[nodiscard]] bool too_late() const noexcept { return shared_->closed; }

    std::shared_ptr<Shared> shared_;
    ServiceId id_;
  };

  explicit Errand(Core& core) : core_(core) {}
  Errand(const Errand&) = delete;
  Errand& operator=(const Errand&) = delete;
  ~Errand() { shared_->closed = true; }

  [[nodiscard]] bool has_room() const {
    const std::lock_guard guard(shared_->mutex);
    return shared_->queued < window;
  }

  /// `job(context, finish)`. A service that has ended has no outcome.
  template <class Work>
  void send(ServiceId id, Work job) {
    {
      const std::lock_guard guard(shared_->mutex);
      ++shared_->queued;
      ++shared_->unfinished;
    }
    core_.run_on(id, [finish = Finish{shared_, id}, job = std::move(job)](Context* service) {
      service == nullptr || finish.too_late() ? finish(std::nullopt) : job(*service, finish);
      const std::lock_guard guard(finish.shared_->mutex);
      if (--finish.shared_->queued == window / 4) finish.shared_->changed.notify_one();
    });
  }

  /// Waits a moment, at most, and returns what has finished since the last time.
  auto collect() {
    const auto must_wait = [&] { return shared_->unfinished > 0 || shared_->outcomes.empty(); };
    constexpr std::chrono::milliseconds moment(1);
    if (core_.pump()) {
      core_.pump()(0);
      if (must_wait()) core_.pump()(nanos(moment));
    }
    std::unique_lock lock(shared_->mutex);
    if (!core_.pump() && must_wait()) shared_->changed.wait_for(lock, moment);
    return std::exchange(shared_->outcomes, {});
  }

  /// Asks each service, and returns the outcomes of those that had their turn by the deadline.
  template <class Ask>
  std::unordered_map<ServiceId, std::optional<Outcome>> ask_all(const std::vector<ServiceId>& ids, Nanos timeout,
                                                                Ask ask,
                                                                const std::function<void(std::size_t)>& progress = {}) {
    const Nanos deadline = later(core_.clock().steady(), timeout);
    std::unordered_map<ServiceId, std::optional<Outcome>> outcomes;
    for (auto next = ids.begin(); outcomes.size() < ids.size() && core_.clock().steady() < deadline;) {
      while (next != ids.end() && has_room())
        send(*next++, [ask](Context& service, const Finish& finish) { finish(ask(service)); });
      for (auto& finished : collect()) outcomes.insert(std::move(finished));
      if (progress) progress(outcomes.size());
    }
    return outcomes;
  }

 private:
  static constexpr std::size_t window = 256;

  Core& core_;
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

/// What `ask` returns in one service's turn. Throws if the service has ended, or has no turn in time.
template <class Ask>
auto ask_service(Core& core, ServiceId id, Nanos timeout, Ask ask) {
  auto outcomes = Errand<std::invoke_result_t<Ask, Context&>>(core).ask_all({id}, timeout, ask);
  if (outcomes.empty())
    throw detail::make_error(
        MOLT_TIMEOUT,
        fmt::format("{} had no turn in time: it, or every worker, is stuck in a handler", core.label(id)));
  auto& outcome = outcomes.begin()->second;
  if (!outcome) throw detail::make_error(MOLT_SERVICE_EXITED, "the service has ended");
  return std::move(*outcome);
}

}  // namespace molt::host
