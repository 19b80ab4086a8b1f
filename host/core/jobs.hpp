#pragma once

#include "core/router.hpp"

namespace molt::host {

/// Lets a thread that is not a worker have services do something in their own turns, and wait for that.
class Jobs {
 public:
  /// One job for each of many services. Few are queued at a time, so that other work does not wait behind a hundred
  /// thousand of them. A stuck service may get to its job long after the batch is destroyed; the job then does nothing.
  class Batch {
   public:
    /// `job` is given null for a service that has ended. It may run on several threads at once.
    Batch(Jobs& jobs, std::vector<ServiceId> ids, std::function<void(ServiceId, Service*)> job);
    Batch(const Batch&) = delete;
    Batch& operator=(const Batch&) = delete;
    ~Batch();

    /// Whether every job has run by the deadline.
    bool wait(Nanos deadline);
    [[nodiscard]] std::size_t finished() const noexcept;

   private:
    struct Shared;

    Jobs& jobs_;
    std::shared_ptr<Shared> shared_;
  };

  Jobs(Router& router, const Clock& clock, Driver& driver) noexcept : router_(router), clock_(clock), driver_(driver) {}

  [[nodiscard]] const Clock& clock() const noexcept { return clock_; }
  [[nodiscard]] Nanos now() const noexcept { return clock_.steady(); }
  /// As Driver::wait.
  void wait(Parker& parker, Nanos deadline) { driver_.wait(parker, deadline); }

  /// What `ask` returns in the turn of each service that has one in time. It is empty for one that has ended.
  template <class Ask, class Answer = std::invoke_result_t<Ask, Service&>>
  std::unordered_map<ServiceId, std::optional<Answer>> ask_all(const std::vector<ServiceId>& ids, Nanos timeout,
                                                               Ask ask) {
    struct Answers {
      std::mutex mutex;
      std::unordered_map<ServiceId, std::optional<Answer>> by_service;
    };
    const auto answers = std::make_shared<Answers>();
    answers->by_service.reserve(ids.size());
    Batch batch(*this, ids, [answers, ask](ServiceId id, Service* service) {
      std::optional<Answer> answer = service != nullptr ? std::optional<Answer>(ask(*service)) : std::nullopt;
      const std::lock_guard guard(answers->mutex);
      answers->by_service.emplace(id, std::move(answer));
    });
    batch.wait(later(now(), timeout));
    const std::lock_guard guard(answers->mutex);
    return std::exchange(answers->by_service, {});
  }

  /// The same for one service. Throws if it has ended, or has no turn in time.
  template <class Ask>
  auto ask(ServiceId id, Nanos timeout, Ask question) {
    auto answers = ask_all({id}, timeout, question);
    if (answers.empty()) {
      throw detail::make_error(
          MOLT_TIMEOUT,
          fmt::format("{} had no turn in time: it, or every worker, is stuck in a handler", router_.label(id)));
    }
    auto& answer = answers.begin()->second;
    if (!answer) throw detail::make_error(MOLT_SERVICE_EXITED, "the service has ended");
    return std::move(*answer);
  }

 private:
  Router& router_;
  const Clock& clock_;
  Driver& driver_;
};

}  // namespace molt::host
