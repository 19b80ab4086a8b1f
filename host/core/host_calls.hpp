#pragma once

#include <functional>
#include <memory>
#include <molt/error.hpp>
#include <unordered_map>

#include "core/driver.hpp"
#include "core/service/message.hpp"

namespace molt::host {

/// Calls made by threads that are not services, such as the admin's. Their address has the id 0. Thread-safe.
class HostCalls {
  struct Pending {
    Parker parker;
    std::mutex mutex;
    std::optional<Result<std::string>> outcome;
  };

 public:
  /// Gets the reply's payload or the error, on the thread that answers.
  using OnAnswer = std::function<void(const Result<std::string_view>&)>;

  /// One call that is waited for, until it is destroyed.
  class Call {
   public:
    explicit Call(HostCalls& calls);
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call();

    [[nodiscard]] const Caller& caller() const noexcept { return caller_; }
    /// Whether the answer has come by then.
    bool wait_for(Nanos timeout);
    /// The reply's payload, or the error, which is `timeout` if there is no answer by then. Ask once.
    Result<std::string> get(Nanos timeout = 0);

   private:
    [[nodiscard]] bool is_answered() const;

    HostCalls& calls_;
    std::shared_ptr<Pending> pending_ = std::make_shared<Pending>();
    Caller caller_;
  };

  HostCalls(std::uint64_t node, const Clock& clock, Driver& driver) noexcept
      : node_(node), clock_(clock), driver_(driver) {}

  /// Begins a call that no thread waits for.
  Caller begin(OnAnswer on_answer);
  /// False if it has been answered, or is being answered just now.
  bool forget(std::uint64_t call);

  /// False unless the message answers a call that is still waited for.
  bool complete(const Envelope& message, std::string_view payload);
  [[nodiscard]] bool is_pending(std::uint64_t call) const;

 private:
  const std::uint64_t node_;
  const Clock& clock_;
  Driver& driver_;
  mutable std::mutex mutex_;
  std::unordered_map<std::uint64_t, OnAnswer> pending_;
  std::uint64_t last_ = 0;
};

}  // namespace molt::host
