#pragma once

#include <map>

#include "base/signals.hpp"
#include "base/thread_pool.hpp"
#include "core/driver.hpp"
#include "sched/scheduler.hpp"

namespace molt::host {

/// Runs a core on workers, and offloaded jobs on a pool for each module: so no module's long jobs hold up another's,
/// such as the store's or the logger's.
class ThreadDriver final : public Driver {
 public:
  ThreadDriver(unsigned workers, std::size_t offload_threads)
      : scheduler_(workers, prepare_thread_for_crash), offload_threads_(offload_threads) {}

  void ready(Runnable& service) override { scheduler_.ready(service); }
  Scheduler* direct() noexcept override { return &scheduler_; }
  void yield() override {
    if (Scheduler::Worker* worker = Scheduler::this_worker()) worker->budget.yield();
  }
  bool offload(const std::string& module, std::function<void()> job) override {
    std::unique_lock lock(mutex_);
    if (stopped_) return false;
    ThreadPool& pool = pools_.try_emplace(module, "molt-offload", offload_threads_, 65'536).first->second;
    lock.unlock();
    return pool.submit([job = std::move(job)] {
      prepare_thread_for_crash();
      job();
    });
  }
  void wait(Parker& parker, Nanos deadline) override { parker.park(deadline); }
  std::shared_ptr<void> substitute() override { return scheduler_.substitute(); }

  /// Finishes what is queued. The core may be destroyed afterwards.
  void stop() {
    {
      const std::lock_guard guard(mutex_);
      stopped_ = true;
    }
    for (auto& [module, pool] : pools_) pool.stop();
    scheduler_.stop();
  }
  Scheduler& scheduler() noexcept { return scheduler_; }

 private:
  Scheduler scheduler_;
  const std::size_t offload_threads_;
  std::mutex mutex_;
  std::map<std::string, ThreadPool> pools_;
  bool stopped_ = false;
};

}  // namespace molt::host
