// Runs services on a pool of workers.
//
// A service with work is in exactly one place (the mailbox sees to that): the ready queue, which is FIFO; a worker's
// `next` slot; or a turn. The first service that a turn readies goes into the slot, and runs next on the same
// worker, while its message is still in the cache. Such a chain of turns shares one Slice; when that is spent,
// what is left goes to the back of the queue.
//
// Parking. The queue and the workers' states (active, searching, parked) change under one lock, so a worker cannot
// park between a push and the pusher's look at who is parked. A push wakes a worker unless one is searching, and a
// searcher that finds work and leaves more behind wakes the next.
//
// Rescue. A handler may fill the slot and then block. So one parked worker is the lookout: it wakes twice a
// millisecond and queues any slot whose worker has not begun a turn since the last look. Active workers look too.
// An idle node has no lookout; `unwatched_` tells the first worker that fills its slot to wake one. That flag is
// read without the lock, which is safe because it can only turn true behind a worker's back when a second one
// becomes active, and that one then wakes a lookout itself.
//
// Naps. Moving a service to another core costs more than a very short turn does. So a worker that gets nothing but
// such turns from the queue leaves them to another active worker for a moment. It counts as searching meanwhile, so
// that nobody is woken in its place, and like any searcher it looks at the queue again before it parks.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "core/clock.hpp"
#include "core/spin_lock.hpp"

namespace molt::host {

class Context;

/// How much a chain of turns may do before others have their go: a number of messages, or a time.
class Slice {
 public:
  explicit Slice(std::uint32_t messages) noexcept : budget_(messages) {}

  [[nodiscard]] bool spent() const noexcept { return used_ >= budget_; }
  void spend() noexcept {
    if (++used_ == next_look_) [[unlikely]]
      look_at_clock();
  }

 private:
  /// The clock costs as much as a message, so it is read at doubling intervals.
  void look_at_clock() noexcept;

  std::uint32_t used_ = 0;
  std::uint32_t budget_;
  std::uint32_t next_look_ = 4;
  Nanos began_ = 0;
};

class Scheduler {
 public:
  struct alignas(64) Worker {
    /// Whose turn it is, and how many turns have begun: for rescue, the stall monitor and crash reports.
    std::atomic<Context*> running{nullptr};
    Published<std::uint64_t> turns;
    std::atomic<Context*> next{nullptr};
    std::thread thread;
    std::uint32_t takes = 0;
    Nanos last_reading = 0;

    // Under the scheduler's lock.
    alignas(64) std::uint64_t turns_at_last_look = 0;
    bool searching = false;

    std::mutex bed;
    std::condition_variable bell;
    bool rung = false;
  };

  /// With no workers, nothing runs but through step().
  explicit Scheduler(unsigned workers) : workers_(workers) {}
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler() { stop(); }

  /// `on_thread` runs first on each worker.
  void start(void (*on_thread)());
  /// Returns when every worker has run out of work and ended.
  void stop();

  /// For whoever a mailbox has told to schedule its service.
  [[gnu::always_inline]] void ready(Context& service) {
    Worker* worker = own_worker;
    if (worker == nullptr || worker->next.load(std::memory_order_relaxed) != nullptr) return enqueue(service);
    worker->next.store(&service, std::memory_order_release);  // to a rescuer's acquire
    if (unwatched_.get()) [[unlikely]]
      wake_lookout();
  }

  /// Runs one message of the ready service numbered `choice`, modulo their count. False if there is none.
  bool step(std::uint64_t choice);

  [[nodiscard]] std::vector<Worker>& workers() noexcept { return workers_; }
  [[nodiscard]] static Worker* this_worker() noexcept { return own_worker; }

 private:
  void work(Worker& self);
  /// Queues what the last slice left over, and waits for a service to run. Null means stop.
  Context* take(Worker& self, Context* first, Context* second);
  void nap(Worker& self, std::unique_lock<SpinLock>& lock);
  void park(Worker& self, std::unique_lock<SpinLock>& lock);
  void enqueue(Context& service);
  void wake_lookout();
  static void ring(Worker* worker);

  // Under the lock.
  void push(Context& service);
  Worker* pick_sleeper();
  void rescue();
  void update_unwatched();
  [[nodiscard]] std::size_t active() const noexcept { return workers_.size() - parked_.size() - searching_; }

  static inline constinit thread_local Worker* own_worker = nullptr;

  std::vector<Worker> workers_;
  Published<bool> unwatched_;

  alignas(64) SpinLock lock_;
  bool stopping_ = false;
  std::uint32_t searching_ = 0;
  Published<Context*> head_;
  Context* tail_ = nullptr;
  Worker* lookout_ = nullptr;
  Nanos last_look_ = 0;
  std::vector<Worker*> parked_;
};

}  // namespace molt::host
