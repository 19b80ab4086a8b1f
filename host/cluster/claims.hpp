// Cluster-wide names: of all who claim one, exactly one holds it.
//
// Protocol. A node that holds names has one lease: a key in a bucket whose entries last for name_lease, which it
// rewrites at every fifth of that. A name's entry gives its holder and that lease, and is only ever written by
// compare-and-set. A claimant takes over an entry whose lease has expired, after writing an empty value in the lease's
// place: that write is ordered against any renewal, so the two cannot both succeed. A node counts its lease as lost
// three quarters of name_lease after it began its last successful renewal, and so before the server does.
//
// The server may lose either bucket, or its latest writes. So a renewal counts only if the entry of the name that was
// won last is still there; a lease that is missing from a bucket younger than name_lease counts as alive; and a linked
// node's word that it holds a name goes before an older entry. LossGuard covers the holders that are not linked.
//
// One thread talks to JetStream, and renews ahead of any other work. That may block, so a second thread watches the
// clock. The mutex is taken before the links', and is never held while JetStream is asked.
#pragma once

#include "cluster/loss_guard.hpp"
#include "cluster/membership.hpp"

namespace molt::host::cluster {

class Claims {
 public:
  Claims(Router& router, Log& log, const ClusterSettings& settings, Membership& membership, GlobalNames& names);
  Claims(const Claims&) = delete;
  Claims& operator=(const Claims&) = delete;
  ~Claims() = default;

  /// Frees what this node has held, if JetStream answers promptly. It must be called before the end.
  void stop() noexcept;

  /// Answers the caller, who is the claimant, with a Claim.
  void claim(std::string name, const Caller& caller, Nanos deadline);
  [[nodiscard]] bool holds(std::string_view name, ServiceId service);
  void release(std::string_view name, ServiceId service);
  void release_all(ServiceId service);

 private:
  struct Wanted {
    std::string name;
    Caller caller;
    Nanos deadline = 0;
  };
  struct Held {
    ServiceId service = 0;
    std::uint64_t revision = 0;
  };
  using Lock = std::unique_lock<std::mutex>;

  void run_store();
  void run_clock();
  void serve(const Wanted& wanted);
  void take(const Wanted& wanted);
  void win(const Wanted& wanted, std::uint64_t lease, std::uint64_t revision);
  bool is_alive(NodeId node, std::uint64_t lease, Nanos length);
  std::uint64_t ensure_lease();
  void renew(std::uint64_t lease);
  bool has_latest_entry();
  void sweep(const std::string& name);
  void expire_if_due();
  void drop(std::string name, ServiceId service);

  Router& router_;
  Log& log_;
  GlobalNames& names_;
  const Nanos length_;
  KeyStore store_;
  LossGuard loss_guard_;
  /// Of the lease's latest write. For the thread that talks to JetStream.
  std::uint64_t lease_revision_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Wanted> wanted_;
  StringMap<Held> held_;
  std::set<std::pair<ServiceId, std::string>> held_by_service_;
  std::set<std::pair<std::uint64_t, std::string>> held_by_revision_;
  /// Names whose entries may be this node's though it does not hold them, by when to look.
  std::multimap<Nanos, std::string> to_sweep_;
  /// The current lease's number, or 0 for none.
  std::uint64_t lease_ = 0;
  std::uint64_t last_lease_ = 0;
  Nanos renew_at_ = 0;
  Nanos good_until_ = 0;
  /// Why the latest renewal failed.
  std::string lapse_cause_;
  bool stopping_ = false;
  std::jthread store_thread_;
  std::jthread clock_thread_;
};

}  // namespace molt::host::cluster
