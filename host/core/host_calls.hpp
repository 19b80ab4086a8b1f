#pragma once

#include <future>
#include <molt/error.hpp>
#include <unordered_map>

#include "core/clock.hpp"
#include "core/message.hpp"

namespace molt::host {

/// Calls made by threads that are not services, such as the admin's. Their address has the id 0. Thread-safe.
class HostCalls {
 public:
  /// One call, until it is destroyed.
  class Call {
   public:
    Call(HostCalls& calls, std::uint64_t node) : calls_(calls) {
      const std::lock_guard guard(calls_.mutex_);
      caller_ = {{node, 0}, ++calls_.last_};
      outcome_ = calls_.pending_[caller_.call].get_future();
    }
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() {
      const std::lock_guard guard(calls_.mutex_);
      calls_.pending_.erase(caller_.call);
    }

    [[nodiscard]] const Caller& caller() const noexcept { return caller_; }
    [[nodiscard]] bool done() const { return outcome_.wait_for(std::chrono::seconds(0)) == std::future_status::ready; }

    /// The reply's payload. Ask once.
    Result<std::string> wait(Nanos timeout) {
      const std::chrono::nanoseconds limit(std::min(timeout, nanos(std::chrono::days(365))));
      if (outcome_.wait_for(limit) != std::future_status::ready)
        return detail::make_error(MOLT_TIMEOUT, "no answer in time");
      const auto [code, bytes] = outcome_.get();
      return code.empty() ? Result<std::string>(bytes) : Error(code, bytes);
    }

   private:
    HostCalls& calls_;
    Caller caller_;
    std::future<std::pair<std::string, std::string>> outcome_;
  };

  /// False unless the message answers a call that is still waited for.
  bool complete(const Envelope& message, std::string_view payload) {
    if (message.kind != Kind::reply && message.kind != Kind::failure) return false;
    std::unique_lock lock(mutex_);
    auto call = pending_.extract(message.call);
    lock.unlock();  // the caller takes it as soon as it wakes
    if (!call) return false;
    const std::string_view code = payload.substr(0, message.kind == Kind::failure ? message.type : 0);
    call.mapped().set_value({std::string(code), std::string(payload.substr(code.size()))});
    return true;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<std::uint64_t, std::promise<std::pair<std::string, std::string>>> pending_;
  std::uint64_t last_ = 0;
};

}  // namespace molt::host
