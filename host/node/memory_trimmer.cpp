#include "node/memory_trimmer.hpp"

#include <fcntl.h>
#include <malloc.h>

#include <condition_variable>
#include <sstream>

#include "base/files.hpp"
#include "core/service_table.hpp"

namespace molt::host {
namespace {

constexpr std::int64_t mebibyte = 1 << 20;

struct Usage {
  /// What malloc has given out, less the dormant blocks of services.
  std::int64_t allocated = 0;
  /// The rest of what is resident and belongs to no file: stacks and the like, and freed memory.
  std::int64_t slack = 0;
};

Usage measure(int statm, const ServiceTable& services) {
  std::array<char, 256> text{};
  std::int64_t size = 0;
  std::int64_t resident = 0;
  std::int64_t of_files = 0;
  if (pread(statm, text.data(), text.size() - 1, 0) > 0)
    std::istringstream(text.data()) >> size >> resident >> of_files;
  const struct mallinfo2 heaps = mallinfo2();
  const auto allocated = static_cast<std::int64_t>(heaps.uordblks + heaps.hblkhd - services.dormant_bytes());
  return {allocated, ((resident - of_files) * sysconf(_SC_PAGESIZE)) - allocated};
}

/// Some slack cannot be returned, so it is its growth that counts. But a few small blocks can keep many pages, so a
/// fall in what is allocated counts too, for as long as there is slack.
bool is_worthwhile(const Usage& now, std::int64_t least_slack, std::int64_t allocated_at_trim) {
  return now.slack - least_slack > std::max(8 * mebibyte, now.allocated / 8) ||
         (now.slack > 8 * mebibyte && now.allocated < allocated_at_trim / 16 * 15);
}

void trim_when_worthwhile(const std::stop_token& stop, ServiceTable& services) {
  pthread_setname_np(pthread_self(), "molt-trim");
  const Descriptor statm(open("/proc/self/statm", O_RDONLY | O_CLOEXEC));
  constexpr std::chrono::nanoseconds shortest_pause = std::chrono::seconds(2);
  std::int64_t least_slack = measure(statm.get(), services).slack;
  std::int64_t allocated_at_trim = 0;
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex);
  for (auto pause = shortest_pause; !stopped.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); });) {
    const Nanos began = read_clock(CLOCK_THREAD_CPUTIME_ID);
    const Usage now = measure(statm.get(), services);
    const std::chrono::nanoseconds cost(read_clock(CLOCK_THREAD_CPUTIME_ID) - began);
    least_slack = std::min(least_slack, now.slack);
    // Measuring walks the free lists, with their heap locked. That gets a two-hundredth of the time at most.
    pause = std::max(shortest_pause, 200 * cost);
    if (!is_worthwhile(now, least_slack, allocated_at_trim)) continue;
    services.trim();
    malloc_trim(0);
    const Usage trimmed = measure(statm.get(), services);
    // From before the trim, since what was freed while it ran may not have been returned.
    allocated_at_trim = now.allocated;
    least_slack = trimmed.slack;
    pause = shortest_pause;
  }
}

}  // namespace

MemoryTrimmer::MemoryTrimmer(ServiceTable& services) {
  // Left alone, these two grow to 32 and 64 MiB, and malloc_trim() does not reach the end of a thread's heap.
  mallopt(M_MMAP_THRESHOLD, 32 * mebibyte);  // NOLINT(concurrency-mt-unsafe): it takes the heap's lock
  mallopt(M_TRIM_THRESHOLD, 4 * mebibyte);   // NOLINT(concurrency-mt-unsafe)
  // Only now: where another malloc has replaced glibc's, the first such call sets glibc's up, without a lock.
  thread_ = std::jthread(trim_when_worthwhile, std::ref(services));
}

}  // namespace molt::host
