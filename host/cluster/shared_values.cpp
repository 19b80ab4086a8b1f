#include "cluster/shared_values.hpp"

namespace molt::host::cluster {
namespace {

KeyStore::Bucket values_bucket() { return {"values"}; }

}  // namespace

SharedValues::SharedValues(Router& router, const ClusterSettings& settings, Membership& membership)
    : router_(router),
      settings_(settings),
      store_(membership.dialer(), [&membership] { return membership.trouble(); }),
      headroom_(store_, values_bucket()) {}

void SharedValues::get(std::string_view key, const Caller& caller, Nanos deadline) {
  queue(key.size(), caller, deadline, [this, key = std::string(key)] {
    std::string value = store_.get_latest(values_bucket(), key).value;
    if (value.empty()) value = Value().encoded();
    return value;
  });
}

void SharedValues::set(std::string_view key, std::string_view value, const Caller& caller, Nanos deadline) {
  queue(key.size() + value.size(), caller, deadline, [this, key = std::string(key), value = std::string(value)] {
    write(key, value);
    return Value().encoded();
  });
}

void SharedValues::write(const std::string& key, const std::string& value) {
  if (Value::from_encoded(value).is_null()) {
    if (!store_.get_latest(values_bucket(), key).value.empty()) store_.erase(values_bucket(), key, std::nullopt);
    return;
  }
  if (!headroom_.admit(key.size() + value.size()) && value.size() > store_.get(values_bucket(), key).value.size()) {
    store_.remove_old_markers(64);
    throw detail::make_error(MOLT_REFUSED, "JetStream is nearly full, and what is left is kept for cluster-wide names");
  }
  store_.put(values_bucket(), key, value, std::nullopt);
}

void SharedValues::queue(std::size_t size, const Caller& caller, Nanos deadline, std::function<std::string()> work) {
  auto job = [this, size, caller, deadline, work = std::move(work)] {
    queued_bytes_ -= size;
    if (stopping_ || steady_now() >= deadline) return;
    store_.set_deadline(deadline);
    try {
      router_.reply(caller, work(), {});
    } catch (const Error& error) {
      router_.fail(caller, error, {});
    }
  };
  if (queued_bytes_.fetch_add(size) < settings_.buffer_bytes && thread_.submit(std::move(job))) return;
  queued_bytes_ -= size;
  router_.fail(caller, detail::make_error(MOLT_MAILBOX_FULL, "too much is waiting for JetStream"), {});
}

}  // namespace molt::host::cluster
