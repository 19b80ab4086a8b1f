#pragma once

#include <array>

#include "core/service.hpp"

namespace molt::host {

/// From an id to its service, without a lock. An id is a slot's index and the number of times that the slot has been
/// used; whether it is still current is for the mailbox to say.
///
/// Slots come in blocks. A sender with an old id may look at its slot at any time, so a block is never freed. But one
/// that is all unused can be made dormant: its pages go back to the system, and read as zeros, which to that sender is
/// an unlocked mailbox without an owner.
class ServiceTable {
 public:
  static constexpr unsigned index_bits = 24;

  ServiceTable() = default;
  ServiceTable(const ServiceTable&) = delete;
  ServiceTable& operator=(const ServiceTable&) = delete;
  ~ServiceTable();

  /// Unless its service is known to be alive, only for Service::mailbox_in.
  [[nodiscard]] Service* slot(ServiceId id) const noexcept {
    const std::size_t index = id % (1U << index_bits);
    Block* block = blocks_[index / block_size].load(std::memory_order_acquire);  // from add_block()'s release
    return block != nullptr ? &(*block)[index % block_size] : nullptr;
  }

  /// An id that has never been used, or 0 when the table is full. `born` orders services by age.
  ServiceId reserve(std::uint64_t& born) {
    const std::lock_guard guard(lock_);
    if (free_.empty() && !dormant_.empty()) wake_block();
    if (free_.empty() && used_ + 1 == 1U << index_bits) return 0;
    born = ++births_;
    ++live_;
    if (!free_.empty()) {
      const ServiceId id = free_.back();
      free_.pop_back();
      return id;
    }
    if (slot(++used_) == nullptr) add_block();
    return used_;
  }

  void recycle(ServiceId id) {
    const std::lock_guard guard(lock_);
    --live_;
    // A slot whose count would wrap is retired.
    if (const ServiceId next = id + (1U << index_bits); next > id) free_.push_back(next);
  }

  /// Makes the unused blocks dormant. It takes long after a spike of services, but holds none of them up.
  void trim();
  [[nodiscard]] std::size_t dormant_bytes() const {
    const std::lock_guard guard(lock_);
    return dormant_.size() * sizeof(Block);
  }

  /// Those whose instance is not yet released included.
  [[nodiscard]] std::size_t live() const {
    const std::lock_guard guard(lock_);
    return live_;
  }

  /// The ids in use just now.
  [[nodiscard]] std::vector<ServiceId> ids() const {
    std::unique_lock lock(lock_);
    const ServiceId last = used_;
    lock.unlock();
    std::vector<ServiceId> found;
    for (ServiceId index = 1; index <= last; ++index) {
      Service* service = slot(index);
      if (const ServiceId id = service != nullptr ? Service::mailbox_in(service).owner() : 0) found.push_back(id);
    }
    return found;
  }

  /// Runs `action`, which must be brief, while the service cannot end. False if it has ended.
  template <class Action>
  bool visit(ServiceId id, Action action) const {
    Service* service = slot(id);
    return service != nullptr && Service::mailbox_in(service).visit(id, [&] { action(*service); });
  }
  [[nodiscard]] bool exists(ServiceId id) const {
    return visit(id, [](const Service& /*service*/) {});
  }

  [[nodiscard]] std::optional<Snapshot> snapshot(ServiceId id) const {
    std::optional<Snapshot> seen;
    visit(id, [&](const Service& service) { seen = service.snapshot(); });
    return seen;
  }

  /// Oldest first. It needs no worker.
  [[nodiscard]] std::vector<Snapshot> snapshots() const {
    std::vector<Snapshot> all;
    for (const ServiceId id : ids()) {
      if (std::optional<Snapshot> seen = snapshot(id); seen && seen->rank != Rank::internal)
        all.push_back(std::move(*seen));
    }
    std::ranges::sort(all, {}, &Snapshot::born);
    return all;
  }

 private:
  static constexpr std::size_t block_size = 1024;

  struct alignas(4096) Block : std::array<Service, block_size> {};
  struct Dormant {
    Block* block = nullptr;
    /// Of its first slot, with a count of uses that none of its slots has had.
    ServiceId first_id = 0;
  };

  [[nodiscard]] bool make_dormant(Block& block, std::size_t number);
  // With the lock held.
  void add_block();
  void wake_block();

  std::array<std::atomic<Block*>, (1U << index_bits) / block_size> blocks_{};
  mutable SpinLock lock_;
  std::vector<ServiceId> free_;
  std::vector<Dormant> dormant_;
  ServiceId used_ = 0;
  std::size_t live_ = 0;
  std::uint64_t births_ = 0;
};

}  // namespace molt::host
