#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <utility>
#include <vector>

#include "base/prefault.hpp"

namespace molt::host {

/// Items that stay where they are, under ids that a stale copy cannot alias: an id is a slot's index, which no two
/// live items share, and a 40-bit serial, which must come all the way round before it is seen again. Never 0.
/// A T has a member `id`, which only this class may write.
template <class T>
class Slots {
 public:
  static constexpr unsigned index_bits = 24;
  static constexpr std::uint32_t limit = (1U << index_bits) - 1;

  explicit Slots(std::uint64_t first_serial = 0) noexcept : serial_(first_serial) {}
  Slots(const Slots&) = delete;
  Slots& operator=(const Slots&) = delete;
  ~Slots() {
    for (std::uint32_t index = 2; index <= used_; ++index) std::destroy_at(&at(index));
    for (T* segment : segments_) std::free(segment);
  }

  [[nodiscard]] std::uint32_t size() const noexcept { return size_; }

  [[nodiscard]] std::uint64_t next_serial() const noexcept { return serial_; }

  /// A slot that holds whatever its last item left, or null at the limit.
  [[gnu::always_inline]] T* add() {
    if (free_ == 0 && !grow()) return nullptr;
    T& slot = at(free_);
    const std::uint32_t index = std::exchange(free_, static_cast<std::uint32_t>(slot.id >> index_bits));
    slot.id = (serial_++ << index_bits) | index;
    ++size_;
    return &slot;
  }

  [[nodiscard]] T* find(std::uint64_t id) const noexcept {
    const auto index = static_cast<std::uint32_t>(id & limit);
    return index != 0 && index <= used_ && at(index).id == id ? &at(index) : nullptr;
  }

  /// Any id will do.
  void prefetch(std::uint64_t id) const noexcept {
    if (const auto index = static_cast<std::uint32_t>(id & limit); index != 0 && index <= used_)
      __builtin_prefetch(&at(index), 1);
  }

  /// A free slot's id has no index, and in place of its serial the next free slot.
  void remove(T& slot) noexcept {
    const auto index = static_cast<std::uint32_t>(slot.id & limit);
    slot.id = std::uint64_t{std::exchange(free_, index)} << index_bits;
    --size_;
  }

  template <class Visit>
  void each(Visit visit) const {
    for (std::uint32_t index = 1; index <= used_; ++index) {
      if ((at(index).id & limit) != 0) visit(at(index));
    }
  }

 private:
  /// Each segment holds the indexes from a power of two, so nothing moves and little is touched before it is used.
  [[nodiscard]] T& at(std::uint32_t index) const noexcept {
    if (index == 1) return first_;
    const auto power = static_cast<unsigned>(31 - std::countl_zero(index));
    return segments_[power - 1][index - (1U << power)];
  }

  [[gnu::noinline]] bool grow() {
    if (used_ == limit) return false;
    if (std::has_single_bit(used_ + 1)) {
      void* segment = std::malloc((used_ + 1) * sizeof(T));
      if (segment == nullptr) throw std::bad_alloc();
      segments_.push_back(static_cast<T*>(segment));
    }
    free_ = ++used_;
    if (constexpr std::uint32_t step = 2048; used_ % step == 0) prefault(&at(used_), step * sizeof(T));
    std::construct_at(&at(free_));
    return true;
  }

  std::vector<T*> segments_;
  std::uint64_t serial_;
  std::uint32_t used_ = 1;
  std::uint32_t size_ = 0;
  std::uint32_t free_ = 1;
  /// Most owners have one item at a time, and then follow no pointer to it.
  mutable T first_{};
};

}  // namespace molt::host
