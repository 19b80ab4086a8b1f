#pragma once

#include "base/thread_pool.hpp"
#include "core/driver.hpp"
#include "node/crash.hpp"
#include "sched/scheduler.hpp"

namespace molt::host {

/// Runs a core on workers, and its offloaded jobs on a pool.
class ThreadDriver final : public Driver {
 public:
  ThreadDriver(unsigned workers, std::size_t offload_threads)
      : scheduler_(workers, prepare_thread_for_crash), offloads_("molt-offload", offload_threads, 65'536) {}

  void ready(Runnable& service) override { scheduler_.ready(service); }
  bool offload(std::function<void()> job) override {
    return offloads_.submit([job = std::move(job)] {
      prepare_thread_for_crash();
      job();
    });
  }
  void wait(Parker& parker, Nanos deadline) override { parker.park(deadline); }

  /// Finishes what is queued. The core may be destroyed afterwards.
  void stop() {
    offloads_.stop();
    scheduler_.stop();
  }
  Scheduler& scheduler() noexcept { return scheduler_; }

 private:
  Scheduler scheduler_;
  ThreadPool offloads_;
};

}  // namespace molt::host
