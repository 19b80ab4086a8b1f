#include "core/host_calls.hpp"

namespace molt::host {

HostCalls::Call::Call(HostCalls& calls) : calls_(calls) {
  caller_ = calls_.begin([pending = pending_](const Result<std::string_view>& answer) {
    std::unique_lock lock(pending->mutex);
    // A copy of the error would share its text, by a count that ThreadSanitizer cannot see.
    pending->outcome =
        answer ? Result<std::string>(std::string(*answer)) : Error(answer.error().code(), answer.error().text());
    lock.unlock();  // the caller takes it as soon as it wakes
    pending->parker.unpark();
  });
}

HostCalls::Call::~Call() { calls_.forget(caller_.call); }

bool HostCalls::Call::is_answered() const {
  const std::lock_guard guard(pending_->mutex);
  return pending_->outcome.has_value();
}

bool HostCalls::Call::wait_for(Nanos timeout) {
  // Even if it is answered, so that the test kit runs whatever is ready.
  calls_.driver_.wait(pending_->parker, later(calls_.clock_.steady(), is_answered() ? 0 : timeout));
  return is_answered();
}

Result<std::string> HostCalls::Call::get(Nanos timeout) {
  wait_for(timeout);
  const std::lock_guard guard(pending_->mutex);
  std::optional<Result<std::string>>& outcome = pending_->outcome;
  return outcome ? std::move(*outcome) : detail::make_error(MOLT_TIMEOUT, "no answer in time");
}

Caller HostCalls::begin(OnAnswer on_answer) {
  const std::lock_guard guard(mutex_);
  pending_.emplace(++last_, std::move(on_answer));
  return {{node_, 0}, last_};
}

bool HostCalls::forget(std::uint64_t call) {
  const std::lock_guard guard(mutex_);
  return pending_.erase(call) == 1;
}

bool HostCalls::complete(const Envelope& message, std::string_view payload) {
  if (message.kind != Kind::reply && message.kind != Kind::failure) return false;
  std::unique_lock lock(mutex_);
  const auto call = pending_.extract(message.id);
  lock.unlock();
  if (!call) return false;
  call.mapped()(message.kind == Kind::reply ? Result<std::string_view>(payload)
                                            : Error(Failure::decode(payload).code, Failure::decode(payload).text));
  return true;
}

bool HostCalls::is_pending(std::uint64_t call) const {
  const std::lock_guard guard(mutex_);
  return pending_.contains(call);
}

}  // namespace molt::host
