#pragma once

#include "cluster/key_store.hpp"

namespace molt::host::cluster {

/// Keeps a bucket from filling the server, which would then refuse every write: the renewal of leases too. For the
/// thread that uses the KeyStore.
///
/// A `max_bytes` on the bucket would be simpler. But a 2.9 server drops the oldest entries of a bucket that is near
/// its limit, and no server loads one whose limit it can no longer reserve.
class Headroom {
 public:
  Headroom(KeyStore& store, KeyStore::Bucket bucket) : store_(store), bucket_(std::move(bucket)) {}

  /// Whether an entry of this size may be added. If so, it is counted.
  bool admit(std::size_t size);

 private:
  bool raise_limit(std::uint64_t needed);

  KeyStore& store_;
  const KeyStore::Bucket bucket_;
  /// The bucket is known to leave room while it is no larger. Any server has the first so many bytes.
  std::uint64_t limit_ = std::uint64_t{256} << 10U;
  /// What may still be written, and until when, before the bucket is measured again. Other nodes write too.
  std::uint64_t allowance_ = 0;
  Nanos measure_at_ = 0;
  /// The server has refused this size, and is not asked again before that time.
  std::uint64_t refused_ = 0;
  Nanos ask_again_at_ = 0;
};

}  // namespace molt::host::cluster
