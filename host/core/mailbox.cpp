#include "core/mailbox.hpp"

namespace molt::host {

void Mailbox::open(ServiceId owner, const Policy& policy) {
  const std::lock_guard guard(lock_);
  owner_.set(owner);
  policy_ = &policy;
  door_ = Door::open;
  scheduled_ = false;
  next_growth_ = 10;
  check_count_at_ = check_bytes_at_ = 0;
  for (auto* counter : {&pushed_count_, &pushed_bytes_, &settled_count_, &settled_bytes_}) counter->set(0);
  refused_.set(0);
  peak_.set(0);
}

Mailbox::Pushed Mailbox::check(ServiceId to, Kind kind, std::size_t size) noexcept {
  if (owner_.get() != to || door_ == Door::shut) return {.status = MOLT_NO_SERVICE};
  const std::uint64_t settled_count = settled_count_.get();
  const std::uint64_t settled_bytes = settled_bytes_.get();
  const std::uint64_t new_depth = pushed_count_.get() - settled_count + 1;
  Pushed pushed{.full = new_depth > policy_->mailbox_messages ||
                        pushed_bytes_.get() - settled_bytes + size > policy_->mailbox_bytes};
  if (is_request(kind) && (pushed.full || door_ != Door::open)) {
    refused_.add(1);
    if (door_ != Door::open) return {.status = MOLT_SERVICE_EXITED};
    return {.status = size > policy_->mailbox_bytes ? MOLT_TOO_LARGE : MOLT_MAILBOX_FULL};
  }
  if (new_depth >= std::uint64_t{1} << next_growth_) pushed.grown = next_growth_++;
  check_count_at_ = settled_count + std::min(policy_->mailbox_messages, (std::uint64_t{1} << next_growth_) - 1);
  check_bytes_at_ = settled_bytes + policy_->mailbox_bytes;
  return pushed;
}

Mailbox::Pushed Mailbox::push_large(ServiceId to, const Envelope& message, std::string_view payload) {
  MessageQueue copied;  // outside the lock
  copied.push(message, payload);
  const std::lock_guard guard(lock_);
  const Pushed pushed = admit(to, message.kind, payload.size());
  if (pushed.status == MOLT_OK) incoming_.append(copied);
  return pushed;
}

Mailbox::Pushed Mailbox::push_job(ServiceId to, Job& job) {
  const std::lock_guard guard(lock_);
  if (owner_.get() != to || to == 0) return {.status = MOLT_NO_SERVICE};
  if (!jobs_) jobs_ = std::make_unique<std::vector<Job>>();
  jobs_->push_back(std::move(job));
  has_jobs_.set(true);
  return {.schedule = !std::exchange(scheduled_, true)};
}

std::vector<Job> Mailbox::take_jobs() {
  const std::lock_guard guard(lock_);
  has_jobs_.set(false);
  const auto jobs = std::move(jobs_);
  return jobs ? std::move(*jobs) : std::vector<Job>();
}

void Mailbox::refuse_requests() {
  const std::lock_guard guard(lock_);
  if (door_ == Door::open) door_ = Door::no_requests;
}

MessageQueue Mailbox::shut() {
  door_ = Door::shut;
  return std::move(incoming_);
}

void Mailbox::close(MessageQueue& unread, std::vector<Job>& jobs) {
  {
    const std::lock_guard guard(lock_);
    door_ = Door::shut;
    owner_.set(0);
    taken_.append(incoming_);
  }
  unread.append(taken_);
  if (has_jobs()) jobs = take_jobs();
}

std::uint64_t Mailbox::depth() const noexcept {
  const std::uint64_t settled_count = settled_count_.get();
  return std::max(pushed_count_.get(), settled_count) - settled_count;
}

bool Mailbox::has_room(std::size_t size) const noexcept {
  const std::uint64_t bytes = pushed_bytes_.get() - settled_bytes_.get();
  return depth() == 0 || (depth() <= policy_->mailbox_messages / 2 && bytes <= policy_->mailbox_bytes / 2 &&
                          bytes + size <= policy_->mailbox_bytes);
}

}  // namespace molt::host
