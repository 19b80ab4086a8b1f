#include "core/host_calls.hpp"

namespace molt::host {

HostCalls::Call::Call(HostCalls& calls) : calls_(calls) {
  const std::lock_guard guard(calls_.mutex_);
  caller_ = {{calls_.node_, 0}, ++calls_.last_};
  calls_.pending_[caller_.call] = pending_;
}

HostCalls::Call::~Call() {
  const std::lock_guard guard(calls_.mutex_);
  calls_.pending_.erase(caller_.call);
}

bool HostCalls::Call::is_answered() const { return !calls_.is_pending(caller_.call); }

bool HostCalls::Call::wait_for(Nanos timeout) {
  // Even if it is answered, so that the test kit runs whatever is ready.
  calls_.driver_.wait(pending_->parker, later(calls_.clock_.steady(), is_answered() ? 0 : timeout));
  return is_answered();
}

Result<std::string> HostCalls::Call::get(Nanos timeout) {
  wait_for(timeout);
  const std::lock_guard guard(calls_.mutex_);
  std::optional<Result<std::string>>& outcome = pending_->outcome;
  return outcome ? std::move(*outcome) : detail::make_error(MOLT_TIMEOUT, "no answer in time");
}

bool HostCalls::complete(const Envelope& message, std::string_view payload) {
  if (message.kind != Kind::reply && message.kind != Kind::failure) return false;
  Result<std::string> outcome = message.kind == Kind::reply
                                    ? Result<std::string>(std::string(payload))
                                    : Error(Failure::decode(payload).code, Failure::decode(payload).text);
  std::unique_lock lock(mutex_);
  const auto call = pending_.extract(message.id);
  if (!call) return false;
  call.mapped()->outcome = std::move(outcome);
  lock.unlock();  // the caller takes it as soon as it wakes
  call.mapped()->parker.unpark();
  return true;
}

bool HostCalls::is_pending(std::uint64_t call) const {
  const std::lock_guard guard(mutex_);
  return pending_.contains(call);
}

}  // namespace molt::host
