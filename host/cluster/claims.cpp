#include "cluster/claims.hpp"

#include <molt/cluster.hpp>

namespace molt::host::cluster {
namespace {

constexpr std::size_t most_wanted = 65'536;
constexpr Nanos millisecond = 1'000'000;

/// A name's entry.
struct NameEntry {
  Address holder;
  std::uint64_t lease = 0;
  /// Picks the lease's bucket, so that nodes need not agree on name_lease.
  std::uint32_t lease_ms = 0;
};
MOLT_STRUCT(NameEntry, holder, lease, lease_ms)

KeyStore::Bucket names_bucket() { return {.kind = "names", .is_timed = true}; }
KeyStore::Bucket lease_bucket(Nanos length) { return {fmt::format("leases_{}", length / millisecond), length}; }
std::string lease_key(NodeId node, std::uint64_t lease) { return fmt::format("{:x}-{}", node, lease); }

std::chrono::nanoseconds time_until(Nanos time) {
  return std::chrono::nanoseconds(std::min(time - steady_now(), nanos(std::chrono::hours(1))));
}

}  // namespace

Claims::Claims(Router& router, Log& log, const ClusterSettings& settings, Membership& membership, GlobalNames& names)
    : router_(router),
      log_(log),
      names_(names),
      length_(settings.name_lease.count() / millisecond * millisecond),
      store_(membership.dialer(), [&membership] { return membership.trouble(); }),
      loss_guard_(store_, names_bucket(), names, log, length_) {}

void Claims::stop() noexcept {
  {
    const Lock lock(mutex_);
    stopping_ = true;
    changed_.notify_all();
  }
  store_thread_ = {};
  clock_thread_ = {};
  store_.set_deadline(steady_now() + (500 * millisecond));
  try {
    if (lease_ != 0) store_.put(lease_bucket(length_), lease_key(router_.node_id(), lease_), {}, std::nullopt);
    for (const auto& [when, name] : to_sweep_) sweep(name);
  } catch (const std::exception&) {
    return;  // the lease runs out by itself
  }
}

void Claims::claim(std::string name, const Caller& caller, Nanos deadline) {
  const Lock lock(mutex_);
  if (wanted_.size() >= most_wanted)
    return router_.fail(caller, detail::make_error(MOLT_MAILBOX_FULL, "too many claims are waiting for JetStream"), {});
  wanted_.push_back({std::move(name), caller, deadline});
  changed_.notify_all();
  if (store_thread_.joinable()) return;
  store_thread_ = std::jthread([this] { run_store(); });
  clock_thread_ = std::jthread([this] { run_clock(); });
}

bool Claims::holds(std::string_view name, ServiceId service) {
  const Lock lock(mutex_);
  expire_if_due();
  const auto held = held_.find(name);
  return held != held_.end() && held->second.service == service;
}

void Claims::release(std::string_view name, ServiceId service) {
  const Lock lock(mutex_);
  if (held_by_service_.contains({service, std::string(name)})) drop(std::string(name), service);
}

void Claims::release_all(ServiceId service) {
  const Lock lock(mutex_);
  auto held = held_by_service_.lower_bound({service, {}});
  while (held != held_by_service_.end() && held->first == service) drop((held++)->second, service);
}

/// With the mutex held.
void Claims::drop(std::string name, ServiceId service) {
  names_.withdraw(name, service);
  held_by_revision_.erase({held_.extract(name).mapped().revision, name});
  held_by_service_.erase({service, name});
  to_sweep_.emplace(steady_now(), std::move(name));
  changed_.notify_all();
}

/// With the mutex held.
void Claims::expire_if_due() {
  if (lease_ == 0 || steady_now() < good_until_) return;
  lease_ = 0;
  const std::string cause = std::exchange(lapse_cause_, {});
  if (!held_.empty())
    log_(Level::warn, "lost {} cluster-wide names: their lease was not renewed: {}", held_.size(),
         cause.empty() ? "no answer in time" : cause);
  held_.clear();
  held_by_revision_.clear();
  for (const auto& [service, name] : std::exchange(held_by_service_, {})) {
    names_.withdraw(name, service);
    router_.post(service, {.type = detail::type_of<NameLost>(), .kind = Kind::notice}, detail::encode(NameLost{name}));
  }
}

void Claims::run_clock() {
  pthread_setname_np(pthread_self(), "molt-lease");
  for (Lock lock(mutex_); !stopping_; expire_if_due())
    changed_.wait_for(lock, time_until(lease_ != 0 ? good_until_ : never));
}

void Claims::run_store() {
  pthread_setname_np(pthread_self(), "molt-names");
  for (Lock lock(mutex_); !stopping_;) {
    const Nanos now = steady_now();
    const Nanos renew_at = lease_ != 0 ? renew_at_ : never;
    const Nanos sweep_at = to_sweep_.empty() ? never : to_sweep_.begin()->first;
    store_.set_deadline(now + (length_ / 4));
    if (renew_at <= now) {
      const std::uint64_t lease = lease_;
      renew_at_ = now + (length_ / 20);  // unless it succeeds
      lock.unlock();
      renew(lease);
      lock.lock();
    } else if (sweep_at <= now) {
      auto due = to_sweep_.extract(to_sweep_.begin());
      if (lease_ == 0 || held_.contains(due.mapped())) continue;  // without its lease, an entry is free already
      lock.unlock();
      try {
        sweep(due.mapped());
        lock.lock();
      } catch (const Error&) {
        lock.lock();
        to_sweep_.emplace(steady_now() + (length_ / 5), std::move(due.mapped()));
      }
    } else if (!wanted_.empty()) {
      const Wanted wanted = std::move(wanted_.front());
      wanted_.pop_front();
      // With no lease to renew there is time for more, such as making the buckets.
      store_.set_deadline(lease_ != 0 ? std::min(wanted.deadline, now + (length_ / 4)) : wanted.deadline);
      lock.unlock();
      serve(wanted);
      lock.lock();
    } else {
      changed_.wait_for(lock, time_until(std::min(renew_at, sweep_at)));
    }
  }
}

void Claims::renew(std::uint64_t lease) try {
  const std::string key = lease_key(router_.node_id(), lease);
  const Nanos began = steady_now();
  const KeyStore::Entry entry = store_.get(lease_bucket(length_), key);
  if (entry.value.empty()) {
    const Lock lock(mutex_);
    lapse_cause_ = "JetStream no longer has it";
    good_until_ = 0;
    return expire_if_due();
  }
  // A leader that has just been replaced may answer so too, and then a later try succeeds.
  if (entry.revision < lease_revision_ || !has_latest_entry())
    throw detail::make_error(MOLT_UNREACHABLE, "JetStream has lost what was written to it");
  const std::uint64_t revision = store_.put(lease_bucket(length_), key, entry.value, entry.revision);
  if (revision == 0) return;
  lease_revision_ = revision;
  const Lock lock(mutex_);
  expire_if_due();
  good_until_ = began + (length_ / 4 * 3);
  renew_at_ = began + (length_ / 5);
  lapse_cause_.clear();
  expire_if_due();
} catch (const Error& error) {
  const Lock lock(mutex_);
  lapse_cause_ = error.text();
}

bool Claims::has_latest_entry() {
  Lock lock(mutex_);
  if (held_by_revision_.empty()) return true;
  const auto [revision, name] = *held_by_revision_.rbegin();
  lock.unlock();
  return store_.get(names_bucket(), name).revision == revision;
}

std::uint64_t Claims::ensure_lease() {
  Lock lock(mutex_);
  expire_if_due();
  if (lease_ != 0) return lease_;
  const std::uint64_t lease = ++last_lease_;
  lock.unlock();
  const std::string key = lease_key(router_.node_id(), lease);
  store_.get(lease_bucket(length_), key);  // the bucket is made now, and not on the lease's time
  const Nanos began = steady_now();
  lease_revision_ = store_.put(lease_bucket(length_), key, router_.options().node_name, std::nullopt);
  lock.lock();
  good_until_ = began + (length_ / 4 * 3);
  renew_at_ = began + (length_ / 5);
  changed_.notify_all();
  return lease_ = lease;
}

void Claims::sweep(const std::string& name) {
  const KeyStore::Entry entry = store_.get(names_bucket(), name);
  if (!entry.value.empty() && detail::decode<NameEntry>(entry.value).holder.raw().node == router_.node_id())
    store_.erase(names_bucket(), name, entry.revision);
}

void Claims::serve(const Wanted& wanted) try {
  if (steady_now() < wanted.deadline) take(wanted);
} catch (const Error& error) {
  router_.fail(wanted.caller, error, {});
}

/// Of another node's lease. One that is not alive never will be.
bool Claims::is_alive(NodeId node, std::uint64_t lease, Nanos length) {
  const KeyStore::Bucket bucket = lease_bucket(length);
  const std::string key = lease_key(node, lease);
  for (;;) {
    if (const KeyStore::Entry entry = store_.get(bucket, key); entry.revision != 0) return !entry.value.empty();
    if (store_.age(bucket) < length) return true;
    if (store_.put(bucket, key, {}, 0) != 0) return false;
  }
}

void Claims::take(const Wanted& wanted) {
  {
    const Lock lock(mutex_);
    expire_if_due();
    if (const auto held = held_.find(wanted.name); held != held_.end()) {
      const Claim claim{Address(router_.address_of(held->second.service)), held->second.revision};
      return router_.reply(wanted.caller, detail::encode(claim), {});
    }
  }
  for (;;) {
    const std::optional<Directory::Listing> listed = names_.holder(wanted.name);
    const KeyStore::Entry entry = store_.get(names_bucket(), wanted.name);
    if (listed && listed->revision > entry.revision)
      return router_.reply(wanted.caller, detail::encode(Claim{listed->service, listed->revision}), {});
    if (!entry.value.empty()) {
      const auto other = detail::decode<NameEntry>(entry.value);
      loss_guard_.note_holder(entry.revision, other.lease_ms * millisecond);
      const NodeId node = other.holder.raw().node;
      if (node != router_.node_id() && is_alive(node, other.lease, other.lease_ms * millisecond))
        return router_.reply(wanted.caller, detail::encode(Claim{other.holder, entry.revision}), {});
    }
    const LossGuard::Before before = loss_guard_.before_write();
    const NameEntry own{Address(wanted.caller.address), ensure_lease(),
                        static_cast<std::uint32_t>(length_ / millisecond)};
    try {
      const std::uint64_t revision = store_.put(names_bucket(), wanted.name, detail::encode(own), entry.revision);
      if (revision == 0) continue;
      loss_guard_.after_write(before, revision);
      return win(wanted, own.lease, revision);
    } catch (const Error&) {
      // The write may have happened, or may yet, if a frozen server has it.
      const Lock lock(mutex_);
      for (const Nanos delay : {Nanos{0}, length_, 10 * length_}) to_sweep_.emplace(steady_now() + delay, wanted.name);
      throw;
    }
  }
}

/// A service that still exists has yet to reach release_all, which waits for the mutex.
void Claims::win(const Wanted& wanted, std::uint64_t lease, std::uint64_t revision) {
  const ServiceId service = wanted.caller.address.id;
  const Lock lock(mutex_);
  expire_if_due();
  if (lease != lease_ || steady_now() >= wanted.deadline || !router_.exists(service) ||
      !names_.offer(wanted.name, service, revision)) {
    to_sweep_.emplace(steady_now(), wanted.name);
    return router_.fail(wanted.caller,
                        detail::make_error(MOLT_UNREACHABLE, "the name was won too late, or there are too many"), {});
  }
  held_[wanted.name] = {service, revision};
  held_by_service_.emplace(service, wanted.name);
  held_by_revision_.emplace(revision, wanted.name);
  router_.reply(wanted.caller, detail::encode(Claim{Address(wanted.caller.address), revision}), {});
}

}  // namespace molt::host::cluster
