#pragma once

#include <set>

#include "cluster/membership.hpp"

struct __jsCtx;

namespace molt::host::cluster {

/// JetStream's key-value buckets, for one thread. It has a connection of its own, so that a large value on its way to
/// a frozen server holds up no link.
///
/// libnats's kvStore is not used: it reads from any replica, however stale, hides why a write failed, and leaves a
/// marker for ever where a key was deleted.
class KeyStore {
 public:
  /// It is made when it is first needed.
  struct Bucket {
    std::string kind;
    /// How long an entry lasts, or 0 for ever.
    Nanos lifetime = 0;
  };

  struct Entry {
    /// Empty if the key is not set.
    std::string value;
    /// What a put must expect, to replace just this.
    std::uint64_t revision = 0;
  };

  KeyStore(const ClusterSettings& settings, Membership& membership) : settings_(settings), membership_(membership) {}

  /// For the calls that follow. They throw `unreachable` when they have no answer by then, or in node_timeout;
  /// a write may have happened all the same.
  void set_deadline(Nanos deadline) noexcept { deadline_ = deadline; }

  Entry get(const Bucket& bucket, std::string_view key);
  /// The new revision, or 0 if the key's was not the expected one.
  std::uint64_t put(const Bucket& bucket, std::string_view key, std::string_view value,
                    std::optional<std::uint64_t> expected);
  /// Removes an entry, unless it has been replaced.
  void erase(const Bucket& bucket, std::uint64_t revision);

 private:
  /// A natsStatus, and JetStream's own code.
  struct Outcome {
    int status = 0;
    int code = 0;
  };

  Outcome ask(const Bucket& bucket, const std::function<Outcome(__jsCtx*)>& request);
  void connect();
  Outcome prepare(const Bucket& bucket, __jsCtx* context);
  Outcome create(const Bucket& bucket, __jsCtx* context) const;
  [[nodiscard]] std::string name_of(const Bucket& bucket) const;
  [[nodiscard]] std::string subject_of(const Bucket& bucket, std::string_view key) const;

  const ClusterSettings& settings_;
  Membership& membership_;
  std::unique_ptr<Connection> connection_;
  /// The kinds of bucket that have answered on this connection.
  std::set<std::string> ready_;
  Nanos deadline_ = 0;
};

}  // namespace molt::host::cluster
