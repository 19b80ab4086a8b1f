// Runs Runnables on a pool of workers.
//
// A runnable that has work is in exactly one place: a worker's `next` slot, a worker's queue, the global queue, or a
// turn. The first one that a turn readies goes into the slot, and runs next, while its message is still in the cache.
// The others go into the same worker's queue, so runnables that talk to each other gather on one worker, which then
// shares no lock. A chain of turns through the slot shares one Budget. When that is spent, what is left goes to the
// back of the worker's queue. Other threads use the global queue, which a worker serves in turn with its own.
//
// Parking. The global queue and the workers' states (active, searching, parked) change under one lock, so a worker
// cannot park between a push there and the pusher's check of who is parked. That push unparks a worker unless one is
// searching, and a searcher that takes work and leaves more behind unparks the next. A worker parks only with its own
// queue empty, and nobody else adds to that of a parked one.
//
// Stealing. A searcher takes half of another worker's queue, and a push to a worker's queue unparks one, unless the
// StealLimit has paused both. What a steal has cost is counted in moves: turns of a runnable that last ran elsewhere.
// Two workers that both make little else are trading the same runnables, so one hands the other its queue. A runnable
// that fills its slices with long handlers is worth its move in any case, and goes straight to an idle worker.
//
// Passes. A turn may block with work in its worker's slot or queue. So one parked worker is the stealer: it wakes twice
// a millisecond, and moves all the work of a worker that has not begun a turn since its last pass to the global queue,
// paused or not. Active workers make such passes too. An idle node has no stealer, and `needs_stealer_` tells the first
// worker that keeps work for itself to unpark one. Workers read that flag without the lock. That is safe, because it
// can only become true during a turn when a second worker becomes active, and that worker unparks a stealer itself.
// They read `needs_searcher_` so too, and if they miss it, the next pass makes up for that.
//
// Substitutes. A turn that waits for another process can have one more worker meanwhile. That one is like the others
// until it is dismissed. It then leaves between two slices, gives its work to the global queue, and unparks another in
// its place, since a push may have counted on it.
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
#include "sched/steal_limit.hpp"

namespace molt::host {

class Scheduler {
 public:
  struct alignas(64) Worker {
    /// Whose turn it is, and how many turns have begun: for passes, the stall monitor and crash reports.
    std::atomic<Runnable*> running{nullptr};
    RelaxedAtomic<std::uint64_t> turns;
    std::atomic<Runnable*> next{nullptr};
    Budget budget;
    RelaxedAtomic<std::uint32_t> slices;
    RelaxedAtomic<std::uint32_t> moves;
    RelaxedAtomic<std::uint32_t> messages;

    /// Whoever is not its worker takes the scheduler's lock first.
    alignas(64) SpinLock queue_lock;
    ReadyQueue queue;

    // Its own.
    std::uint32_t slices_until_clock = 1;
    Nanos clock_read_at = 0;
    bool took_global = false;
    /// Its last slice was one of few messages. It may have ended since.
    const Runnable* suspect = nullptr;
    std::thread thread;

    // Written under the scheduler's lock.
    alignas(64) RelaxedAtomic<bool> dismissed;
    bool searching = false;
    /// Since it was last judged.
    bool has_stolen = false;
    RelaxedAtomic<std::uint32_t> moves_judged;
    Nanos judged_at = 0;
    std::uint64_t turns_at_last_pass = 0;
    std::uint32_t slices_at_last_pass = 0;
    std::uint32_t messages_at_last_pass = 0;
    bool was_slow_at_last_pass = false;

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
    if (worker == nullptr) return push_global(runnable);
    if (worker->next.load(std::memory_order_relaxed) != nullptr) return push_own(*worker, runnable);
    worker->next.store(&runnable, std::memory_order_release);  // to a pass's acquire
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
  [[nodiscard]] bool is_pass_due(Worker& self);
  Runnable* take_with_lock(Worker& self);
  void push_global(Runnable& runnable);
  void push_own(Worker& self, Runnable& runnable);
  /// For a worker whose queue is not empty.
  void offer_work();
  void unpark_searcher();
  void unpark_stealer();
  void dismiss(Worker& substitute);

  // Under the lock.
  Runnable* find_work(Worker& self);
  void park(Worker& self, Lock& lock);
  void leave(Worker& self, Lock& lock);
  void set_searching(Worker& worker, bool searching);
  Worker* choose_to_unpark();
  void update_needs();
  [[nodiscard]] std::size_t active() const noexcept { return all_.size() - parked_.size() - searching_; }

  // Stealing

  /// Gives it to a worker that has nothing to do, if there is one.
  bool hand_off(Runnable& runnable);
  // These are under the lock.
  bool steal(Worker& self, Nanos now);
  bool steal_from(Worker& victim, Worker& self, Nanos now);
  void make_pass(Worker& self, Nanos now);
  void give_up_work(Worker& worker);
  void judge_moves(Worker& self, Nanos now);
  void end_trading(Worker& self, Nanos now);

  /// How often a worker's work is looked at, in case its turn is a long one.
  static constexpr Nanos pass_interval = nanos(std::chrono::microseconds(500));

  static inline constinit thread_local Worker* own_worker = nullptr;

  std::vector<Worker> workers_;
  RelaxedAtomic<bool> needs_stealer_;
  RelaxedAtomic<bool> needs_searcher_;

  /// Each slice reads its size, so it is off the lock's cache line.
  alignas(64) ReadyQueue global_;

  alignas(64) SpinLock lock_;
  bool stopping_ = false;
  std::uint16_t searching_ = 0;
  Worker* stealer_ = nullptr;
  /// An active worker that has lately made little else but moves.
  Worker* trader_ = nullptr;
  RelaxedAtomic<Nanos> last_pass_;
  StealLimit limit_;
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
