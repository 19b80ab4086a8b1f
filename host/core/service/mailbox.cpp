#include "core/service/mailbox.hpp"

namespace molt::host {

void Mailbox::open(ServiceId owner, const Policy& policy) {
  const std::lock_guard guard(lock_);
  owner_.set(owner);
  policy_ = &policy;
  accepts_ = Accepts::all;
  scheduled_ = false;
  next_growth_ = 10;
  for (auto* counter : {&pushed_count_, &pushed_bytes_, &handled_count_, &handled_bytes_}) counter->set(0);
  refused_.set(0);
  peak_.set(0);
  plan_next_check({});
}

Backlog Mailbox::backlog() const noexcept { return {depth(), pushed_bytes_.get() - handled_bytes_.get()}; }

molt_status Mailbox::refuse_request_if(bool full, std::size_t size) noexcept {
  if (!full && accepts_ == Accepts::all) return MOLT_OK;
  refused_.add(1);
  if (accepts_ != Accepts::all) return MOLT_SERVICE_EXITED;
  return size > policy_->mailbox_bytes ? MOLT_TOO_LARGE : MOLT_MAILBOX_FULL;
}

Mailbox::Pushed Mailbox::check(ServiceId to, Kind kind, std::size_t size, Limits limits) noexcept {
  if (owner_.get() != to || accepts_ == Accepts::nothing) return {.status = MOLT_NO_SERVICE};
  const Backlog before = backlog();
  Pushed pushed{.full = !policy_->fits_mailbox(before.plus(size))};
  if (is_request(kind)) pushed.status = refuse_request_if(pushed.full && limits == Limits::apply, size);
  if (pushed.status != MOLT_OK) return pushed;
  if (before.messages + 1 >= std::uint64_t{1} << next_growth_) pushed.grown = next_growth_++;
  plan_next_check(before);
  return pushed;
}

/// No limit can be reached before then, even if nothing more is handled.
void Mailbox::plan_next_check(Backlog queued) noexcept {
  check_count_at_ = pushed_count_.get() - queued.messages +
                    std::min(policy_->mailbox_messages, (std::uint64_t{1} << next_growth_) - 1);
  check_bytes_at_ = pushed_bytes_.get() - queued.bytes + policy_->mailbox_bytes;
}

molt_status Mailbox::check_request(ServiceId to, std::size_t size, Backlog ahead) {
  const std::lock_guard guard(lock_);
  if (owner_.get() != to || accepts_ == Accepts::nothing) return MOLT_NO_SERVICE;
  const Backlog queued = backlog();
  const Backlog all{queued.messages + ahead.messages, queued.bytes + ahead.bytes};
  return refuse_request_if(!policy_->fits_mailbox(all.plus(size)), size);
}

Mailbox::Pushed Mailbox::push(ServiceId to, const Envelope& message, std::string_view payload, Limits limits) {
  MessageQueue large;  // copied outside the lock
  if (payload.size() > MessageQueue::large_payload) large.push(message, payload);
  const std::lock_guard guard(lock_);
  const Backlog totals = pushed_with(payload.size());
  Pushed pushed = needs_check(to, totals) ? check(to, message.kind, payload.size(), limits) : Pushed();
  if (pushed.status != MOLT_OK) return pushed;
  if (large.empty()) destination().push(message, payload);
  destination().append(large);
  count_pushed(totals);
  pushed.schedule = !scheduled_;
  if (pushed.schedule) set_scheduled(totals);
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
  if (accepts_ == Accepts::all) accepts_ = Accepts::no_requests;
}

bool Mailbox::refuse_requests_if_unused() {
  const std::lock_guard guard(lock_);
  bool is_unused = accepts_ == Accepts::all;
  for (MessageQueue* queue : {&batch_, &incoming_})
    queue->each(
        [&](const Envelope& message) { return is_unused &= !is_request(message.kind) && message.kind != Kind::event; });
  if (!is_unused) return false;
  accepts_ = Accepts::no_requests;
  return true;
}

MessageQueue Mailbox::shut(std::vector<Caller>& callers) {
  accepts_ = Accepts::nothing;
  const std::lock_guard guard(batch_lock_);
  batch_.add_callers(callers);
  return std::move(incoming_);
}

void Mailbox::close(MessageQueue& unread, std::vector<Job>& jobs) {
  {
    const std::lock_guard guard(lock_);
    accepts_ = Accepts::nothing;
    owner_.set(0);
    unread.append(batch_);
    unread.append(incoming_);
  }
  if (has_jobs()) jobs = take_jobs();
}

std::uint64_t Mailbox::depth() const noexcept {
  const std::uint64_t handled_count = handled_count_.get();
  return std::max(pushed_count_.get(), handled_count) - handled_count;
}

bool Mailbox::has_room(std::size_t size) const noexcept {
  const Backlog queued = backlog();
  const bool half_empty = policy_->fits_mailbox({2 * queued.messages, 2 * queued.bytes});
  return queued.messages == 0 || (half_empty && queued.bytes + size <= policy_->mailbox_bytes);
}

}  // namespace molt::host
