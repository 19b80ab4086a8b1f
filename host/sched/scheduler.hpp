// Runs Runnables on a pool of workers.
//
// A runnable that has work is in exactly one place: the ready queue, a worker's `next` slot, or a turn. The first one
// that a turn readies goes into the slot, and runs next on the same worker, while its message is still in the cache.
// Such a chain of turns shares one Budget. When that is spent, what is left goes to the back of the queue.
//
// Parking. The queue and the workers' states (active, searching, parked) change under one lock, so a worker cannot
// park between a push and the pusher's check of who is parked. A push unparks a worker unless one is searching, and a
// searcher that takes work and leaves more behind unparks the next.
//
// Stealing. A turn may fill the slot and then block. So one parked worker is the stealer: it wakes twice a millisecond,
// and queues the slot of any worker that has not begun a turn since its last pass. Active workers make such passes too.
// An idle node has no stealer, and `needs_stealer_` tells the first worker that fills its slot to unpark one. Workers
// read that flag without the lock. That is safe, because it can only become true during a turn when a second worker
// becomes active, and that worker unparks a stealer itself.
//
// Backing off. Moving a runnable to another core costs more than a very short turn does. So a worker that gets only
// such turns sleeps for a moment, provided that another worker is emptying the queue. It counts as searching meanwhile,
// so that nobody is unparked in its place, and like any searcher it checks the queue again before it parks.
//
// Substitutes. A turn that waits for another process can have one more worker meanwhile. That one is like the others
// until it is dismissed. It then leaves between two slices, and unparks another in its place, since a push may have
// counted on it.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/parker.hpp"
#include "base/spin_lock.hpp"
#include "base/thread_pool.hpp"
#include "sched/ready_queue.hpp"

namespace molt::host {

class Scheduler {
 public:
  struct alignas(64) Worker {
    /// Whose turn it is, and how many turns have begun: for stealing, the stall monitor and crash reports.
    std::atomic<Runnable*> running{nullptr};
    RelaxedAtomic<std::uint64_t> turns;
    std::atomic<Runnable*> next{nullptr};
    Budget budget;
    std::thread thread;

    // For deciding when to back off.
    alignas(64) std::uint32_t takes = 0;
    Nanos takes_timed_at = 0;
    std::uint32_t others_takes = 0;
    Nanos others_took_at = 0;

    // Under the scheduler's lock.
    alignas(64) std::uint64_t turns_at_last_pass = 0;
    bool searching = false;
    bool dismissed = false;

    Parker parker;
  };

  /// `on_thread` runs first on each worker.
  explicit Scheduler(unsigned workers, void (*on_thread)() = nullptr);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler() { stop(); }

  /// Returns when every worker has run out of work and ended.
  void stop();

  /// Any thread. The runnable must be neither ready nor running.
  [[gnu::always_inline]] void ready(Runnable& runnable) {
    Worker* worker = own_worker;
    if (worker == nullptr || worker->next.load(std::memory_order_relaxed) != nullptr) return enqueue(runnable);
    worker->next.store(&runnable, std::memory_order_release);  // to a stealer's acquire
    if (needs_stealer_.get()) [[unlikely]]
      unpark_stealer();
  }

  /// On a worker: adds a substitute, for as long as the result lives. On any other thread it does nothing.
  std::shared_ptr<void> substitute();

  /// The substitutes are not among them.
  [[nodiscard]] std::vector<Worker>& workers() noexcept { return workers_; }
  [[nodiscard]] static Worker* this_worker() noexcept { return own_worker; }

 private:
  using Lock = std::unique_lock<SpinLock>;

  void work(Worker& self);
  /// Queues what the last slice left over, and waits for something to run. Null means stop.
  Runnable* take(Worker& self, Runnable* first, Runnable* second);
  void enqueue(Runnable& runnable);
  void unpark_stealer();
  void dismiss(Worker& substitute);

  // Under the lock.
  bool should_back_off(Worker& self, Nanos now);
  void back_off(Worker& self, Lock& lock);
  void park(Worker& self, Lock& lock);
  void leave(Worker& self, Lock& lock);
  void set_searching(Worker& worker, bool searching);
  Worker* choose_to_unpark();
  void steal();
  void update_needs_stealer();
  [[nodiscard]] std::size_t active() const noexcept { return all_.size() - parked_.size() - searching_; }

  static inline constinit thread_local Worker* own_worker = nullptr;

  std::vector<Worker> workers_;
  RelaxedAtomic<bool> needs_stealer_;

  alignas(64) SpinLock lock_;
  bool stopping_ = false;
  std::uint16_t searching_ = 0;
  std::uint32_t takes_ = 0;
  ReadyQueue queue_;
  Worker* stealer_ = nullptr;
  Nanos last_pass_ = 0;
  std::vector<Worker*> parked_;
  /// The workers, and the substitutes.
  std::vector<Worker*> all_;

  /// For substitutes. They are used again and never freed, since a late unpark may still reach one.
  std::list<Worker> spares_;
  std::vector<Worker*> unused_spares_;

  void (*on_thread_)();
  ThreadPool substitutes_{"molt-worker", 4096, 4096};
};

}  // namespace molt::host
