#pragma once

#include "base/thread_pool.hpp"
#include "cluster/headroom.hpp"
#include "cluster/membership.hpp"
#include "core/router.hpp"

namespace molt::host::cluster {

/// The values of the cluster-wide datacenter. One thread reads and writes them, in the order of asking.
class SharedValues {
 public:
  SharedValues(Router& router, const ClusterSettings& settings, Membership& membership);
  SharedValues(const SharedValues&) = delete;
  SharedValues& operator=(const SharedValues&) = delete;
  ~SharedValues() { stopping_ = true; }

  /// Each answers the caller, and does nothing once the deadline has passed.
  void get(std::string_view key, const Caller& caller, Nanos deadline);
  void set(std::string_view key, std::string_view value, const Caller& caller, Nanos deadline);

 private:
  void write(const std::string& key, const std::string& value);
  void queue(std::size_t size, const Caller& caller, Nanos deadline, std::function<std::string()> work);

  Router& router_;
  const ClusterSettings& settings_;
  KeyStore store_;
  Headroom headroom_;
  std::atomic<std::uint64_t> queued_bytes_{0};
  std::atomic<bool> stopping_{false};
  ThreadPool thread_{"molt-values", 1, 65'536};
};

}  // namespace molt::host::cluster
