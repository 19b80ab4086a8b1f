// Keeps a name from being won twice when JetStream has lost the names' entries.
//
// A holder does not learn of the loss until its next renewal, or if it is cut off, until its lease runs out. So a
// claimant that knows of the loss waits for a lease's length. It knows in one of two ways:
//   - it has used an earlier bucket, or heard of a holder whose revision is from one: the bucket is a new one;
//   - its own write has got a revision no higher than one that it has heard of: the bucket is an older copy.
// A node that has heard of no holder cannot tell a lost bucket from a cluster's first.
#pragma once

#include "cluster/global_names.hpp"
#include "cluster/key_store.hpp"

namespace molt::host::cluster {

/// For the thread that uses the KeyStore.
class LossGuard {
 public:
  /// What was known before a claim's write.
  struct Before {
    Nanos origin = 0;
    std::uint64_t highest_revision = 0;
  };

  LossGuard(KeyStore& store, KeyStore::Bucket bucket, GlobalNames& names, Log& log, Nanos lease_length)
      : store_(store), bucket_(std::move(bucket)), names_(names), log_(log), longest_lease_(lease_length) {}

  /// Of a name's entry that has been read.
  void note_holder(std::uint64_t revision, Nanos lease_length);

  /// These throw `unreachable` while a holder of a lost entry may still count on it.
  Before before_write();
  void after_write(const Before& before, std::uint64_t revision);

 private:
  void wait_for(Nanos time);
  void refuse_if_waiting() const;

  KeyStore& store_;
  const KeyStore::Bucket bucket_;
  GlobalNames& names_;
  Log& log_;
  Nanos longest_lease_;
  Revisions read_;
  Nanos last_origin_ = 0;
  /// The latest bucket, and the latest revision, that a wait has been set for.
  Nanos judged_origin_ = 0;
  std::uint64_t judged_revision_ = 0;
  Nanos wait_until_ = 0;
};

}  // namespace molt::host::cluster
