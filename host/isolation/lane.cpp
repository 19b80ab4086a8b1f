#include "isolation/lane.hpp"

#include <linux/futex.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <climits>
#include <cstring>

#include "base/spin_lock.hpp"

namespace molt::host {
namespace {

constexpr std::uint32_t sleeping = 1;
constexpr std::uint32_t one_turn = 2;
/// About what it costs to sleep and be woken.
constexpr Nanos least_spin = nanos(std::chrono::microseconds(30));
/// Each turn that comes without a sleep earns a little more, so that a busy lane stays awake between two batches.
constexpr Nanos spin_for_turn = nanos(std::chrono::microseconds(2));
constexpr Nanos most_spin = nanos(std::chrono::microseconds(200));

void sleep_on(std::atomic<std::uint32_t>& word, std::uint32_t expected, Nanos until) {
  const timespec time{until / 1'000'000'000, until % 1'000'000'000};
  syscall(SYS_futex, &word, FUTEX_WAIT_BITSET, expected, until != never ? &time : nullptr, nullptr,
          FUTEX_BITSET_MATCH_ANY);
}

void wake(std::atomic<std::uint32_t>& word) { syscall(SYS_futex, &word, FUTEX_WAKE, INT_MAX); }

std::uint32_t hash_of(std::string_view chunk, std::uint32_t size_and_flags) {
  return static_cast<std::uint32_t>(std::hash<std::string_view>()(chunk)) ^ size_and_flags;
}

}  // namespace

Descriptor Lane::make_memory() {
  const std::string doing = "cannot make shared memory";
  Descriptor memory(checked(memfd_create("molt-lane", MFD_CLOEXEC | MFD_ALLOW_SEALING), doing));
  checked(ftruncate(memory.get(), memory_size), doing);
  checked(fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL), doing);
  return memory;
}

Lane::Lane(const Descriptor& memory)
    : header_(static_cast<Header*>(mmap(nullptr, memory_size, PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), 0))) {
  checked(header_ != MAP_FAILED ? 0 : -1, "cannot map shared memory");
  madvise(header_, memory_size, MADV_DONTFORK);
}

Lane::~Lane() { munmap(header_, memory_size); }

void Lane::send(std::string_view frame, const Patience& patience) {
  for (; frame.size() > largest_chunk; frame.remove_prefix(largest_chunk)) {
    pass(frame.substr(0, largest_chunk), more);
    await_turn(patience);
  }
  pass(frame, 0);
}

void Lane::receive(std::string& frame, const Patience& patience) {
  for (frame.clear();; pass({}, 0)) {
    await_turn(patience);
    const std::uint32_t size_and_flags = header_->size.load(std::memory_order_relaxed);
    const std::size_t size = size_and_flags & ~more;
    const bool is_last = (size_and_flags & more) == 0;
    if (is_last ? size > largest_chunk : size != largest_chunk) throw Garbage("a chunk has an impossible size");
    if (frame.size() + size > largest_frame) throw Garbage("it has sent over 2 GiB at once");
    frame.append(data(), size);
    if (hash_of(std::string_view(frame).substr(frame.size() - size), size_and_flags) !=
        header_->hash.load(std::memory_order_relaxed))
      throw Garbage("a chunk is not as it was written");
    if (is_last) return;
  }
}

void Lane::pass(std::string_view chunk, std::uint32_t flags) {
  const std::uint32_t size_and_flags = static_cast<std::uint32_t>(chunk.size()) | flags;
  const std::uint32_t hash = hash_of(chunk, size_and_flags);
  const std::int32_t core = sched_getcpu();
  chunk.copy(data(), chunk.size());
  header_->size.store(size_and_flags, std::memory_order_relaxed);
  header_->hash.store(hash, std::memory_order_relaxed);
  header_->core.store(core, std::memory_order_relaxed);
  const std::uint32_t before = header_->turn.exchange(turn_ + one_turn, std::memory_order_release);
  if ((before & ~sleeping) != turn_) throw Garbage("the turn has changed by itself");
  turn_ += one_turn;
  if ((before & sleeping) != 0) wake(header_->turn);
}

bool Lane::has_come(std::uint32_t word) const {
  if ((word & ~sleeping) == turn_) return false;
  if ((word & ~sleeping) != turn_ + one_turn) throw Garbage("the turn is out of step");
  return true;
}

void Lane::await_turn(const Patience& patience) {
  const auto look = [&] { return has_come(header_->turn.load(std::memory_order_acquire)); };
  Nanos spin_until = 0;
  for (unsigned spins = other_core_ != sched_getcpu() ? 1 : 0; !look();) {
    if (spins != 0) {
      relax_cpu();
      if (++spins % 32 != 0) continue;
      const Nanos now = read_clock(CLOCK_MONOTONIC);
      if (spin_until == 0) spin_until = now + least_spin + earned_spin_;
      if (now > spin_until) spins = 0;
      continue;
    }
    earned_spin_ = 0;
    const Nanos until = patience();
    std::uint32_t awake = turn_;
    header_->turn.compare_exchange_strong(awake, turn_ | sleeping, std::memory_order_relaxed);
    sleep_on(header_->turn, turn_ | sleeping, until);
  }
  turn_ += one_turn;
  earned_spin_ = std::min(earned_spin_ + spin_for_turn, most_spin - least_spin);
  other_core_ = header_->core.load(std::memory_order_relaxed);
}

void Lane::interrupt() noexcept {
  header_->turn.fetch_add(1U << 30U, std::memory_order_relaxed);
  wake(header_->turn);
}

}  // namespace molt::host
