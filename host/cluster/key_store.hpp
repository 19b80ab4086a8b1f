#pragma once

#include <map>

#include "cluster/jetstream.hpp"

namespace molt::host::cluster {

/// Tells a bucket from an earlier one of its name, which the server has lost.
struct Origin {
  /// When it was made.
  Nanos id = 0;
  /// A revision below this is an earlier bucket's. 0 if that cannot be told.
  std::uint64_t first_revision = 0;
};
MOLT_STRUCT(Origin, id, first_revision)

/// JetStream's key-value buckets, for one thread. Each is a stream that keeps the last message of each subject.
class KeyStore {
 public:
  /// It is made when it is first needed.
  struct Bucket {
    std::string kind;
    /// How long an entry lasts, or 0 for ever.
    Nanos lifetime = 0;
    /// Its revisions start at the time when it is made, in microseconds, and so above those of any bucket before it.
    bool is_timed = false;
  };

  struct Entry {
    /// Empty if the key is not set.
    std::string value;
    /// What a put must expect, to replace just this.
    std::uint64_t revision = 0;
  };

  /// `trouble` says why this node is not in the cluster, or nothing. A deleted key's marker stays for
  /// `marker_lifetime`, by when the server has synced its files.
  KeyStore(Dialer& dialer, std::function<std::string()> trouble, Nanos marker_lifetime = nanos(std::chrono::minutes(5)))
      : settings_(dialer.settings()),
        trouble_(std::move(trouble)),
        marker_lifetime_(marker_lifetime),
        jetstream_(dialer) {}

  /// For the calls that follow. They throw `unreachable` when they have no answer by then, or in node_timeout;
  /// a write may have happened all the same.
  void set_deadline(Nanos deadline) noexcept { deadline_ = deadline; }

  /// A server that is cut off from the bucket's other replicas may answer with an old entry.
  Entry get(const Bucket& bucket, std::string_view key);
  /// The same, but such a server makes it fail.
  Entry get_latest(const Bucket& bucket, std::string_view key);
  /// The new revision, or 0 if the key's was not the expected one.
  std::uint64_t put(const Bucket& bucket, std::string_view key, std::string_view value,
                    std::optional<std::uint64_t> expected);
  /// Does nothing if the key's revision is not the expected one.
  void erase(const Bucket& bucket, std::string_view key, std::optional<std::uint64_t> expected);

  /// Removes up to this many markers that are old enough.
  void remove_old_markers(int most);

  /// For a timed bucket. Ask before the first put.
  Origin origin(const Bucket& bucket);
  /// How long ago it was made, by the server's clock.
  Nanos age(const Bucket& bucket);
  /// What it takes on the server.
  std::uint64_t bytes(const Bucket& bucket);
  /// False if the server, or the account, has no room to reserve that much. The bucket must hold nothing of value.
  bool could_grow_to(const Bucket& bucket, std::uint64_t bytes);

 private:
  using Outcome = JetStream::Outcome;

  struct Marker {
    Bucket bucket;
    std::string subject;
    std::uint64_t revision = 0;
    Nanos written = 0;
  };

  Entry read(const Bucket& bucket, const std::string& subject);
  Json write(const Bucket& bucket, const std::string& subject, std::string_view value,
             std::optional<std::uint64_t> expected);
  /// A request to the stream's API, such as "INFO".
  Json manage(const Bucket& bucket, std::string_view verb, const Json& body);
  Json info_of(const Bucket& bucket);
  Json delete_message(const Bucket& bucket, std::uint64_t revision);

  Json ask(const Bucket& bucket, const std::string& subject, std::string_view body, std::string_view headers = {});
  Json prepare(const Bucket& bucket, Nanos deadline);
  /// Passes an answer on if it is a success or `tolerated`, and otherwise throws `refused`.
  Json checked(const Bucket& bucket, Json answer, Outcome tolerated = Outcome::done) const;

  [[nodiscard]] std::string name_of(const Bucket& bucket) const;
  [[nodiscard]] std::string api_subject(const Bucket& bucket, std::string_view verb) const;
  [[nodiscard]] std::string subject_of(const Bucket& bucket, std::string_view key) const;
  /// For the bucket's own entries, and for the digests of long keys: no plain key begins with '/'.
  [[nodiscard]] std::string own_subject(const Bucket& bucket, std::string_view name) const;

  const ClusterSettings& settings_;
  const std::function<std::string()> trouble_;
  const Nanos marker_lifetime_;
  JetStream jetstream_;
  /// The kinds of bucket that have answered on this connection, and how many replicas each has.
  std::map<std::string, std::uint64_t> replicas_;
  /// Oldest first.
  std::deque<Marker> markers_;
  Nanos deadline_ = 0;
};

}  // namespace molt::host::cluster
