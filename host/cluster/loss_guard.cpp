#include "cluster/loss_guard.hpp"

namespace molt::host::cluster {

void LossGuard::note_holder(std::uint64_t revision, Nanos lease_length) {
  read_.add(revision);
  longest_lease_ = std::max(longest_lease_, lease_length);
}

LossGuard::Before LossGuard::before_write() {
  const Origin origin = store_.origin(bucket_);
  const Revisions heard = names_.revisions();
  const bool is_new =
      std::min(heard.lowest, read_.lowest) < origin.first_revision || (last_origin_ != 0 && last_origin_ != origin.id);
  if (is_new && origin.id != judged_origin_) {
    wait_for(longest_lease_ - std::max<Nanos>(store_.age(bucket_), 0));
    judged_origin_ = origin.id;
  }
  last_origin_ = origin.id;
  refuse_if_waiting();
  return {origin.id, std::max(heard.highest, read_.highest)};
}

void LossGuard::after_write(const Before& before, std::uint64_t revision) {
  if (store_.origin(bucket_).id != before.origin) throw JetStream::unreachable("it has just lost the names");
  if (revision <= before.highest_revision && before.highest_revision != judged_revision_) {
    wait_for(longest_lease_);
    judged_revision_ = before.highest_revision;
  }
  refuse_if_waiting();
}

void LossGuard::wait_for(Nanos time) {
  if (time <= 0) return;
  wait_until_ = std::max(wait_until_, steady_now() + time);
  log_(Level::warn, "JetStream has lost the cluster's names; none can be claimed for {} ms", time / 1'000'000);
}

void LossGuard::refuse_if_waiting() const {
  if (steady_now() >= wait_until_) return;
  throw detail::make_error(MOLT_UNREACHABLE,
                           "JetStream has lost the cluster's names, and their holders' leases have yet to run out");
}

}  // namespace molt::host::cluster
