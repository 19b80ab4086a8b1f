#include "sched/scheduler.hpp"

#include <pthread.h>

#include <algorithm>

#include "base/pool.hpp"

namespace molt::host {
namespace {

constexpr std::uint32_t messages_while_others_wait = 128;
constexpr std::uint32_t messages_alone = 1024;
constexpr Nanos search_time = nanos(std::chrono::microseconds(20));
constexpr Nanos steal_interval = nanos(std::chrono::microseconds(500));
/// A stealer stays for this many passes over an idle node, so that steady traffic does not unpark one per message.
constexpr int idle_passes = 20;
constexpr std::uint32_t takes_per_timing = 16;
/// With less time than this from one take to the next, a second worker slows the first down.
constexpr Nanos tiny_turn = 700;
constexpr std::chrono::microseconds back_off_time{200};

void unpark(Scheduler::Worker* worker) {
  if (worker != nullptr) worker->parker.unpark();
}

}  // namespace

Scheduler::Scheduler(unsigned workers, void (*on_thread)()) : workers_(workers), on_thread_(on_thread) {
  parked_.reserve(workers_.size());
  for (Worker& worker : workers_) all_.push_back(&worker);
  for (Worker& worker : workers_) {
    worker.thread = std::thread([this, &worker, on_thread] {
      pthread_setname_np(pthread_self(), "molt-worker");
      if (on_thread != nullptr) on_thread();
      work(worker);
    });
  }
}

void Scheduler::stop() {
  {
    const std::lock_guard guard(lock_);
    stopping_ = true;
    while (Worker* parked = choose_to_unpark()) unpark(parked);
  }
  for (Worker& worker : workers_) {
    if (worker.thread.joinable()) worker.thread.join();
  }
  substitutes_.stop();
}

std::shared_ptr<void> Scheduler::substitute() {
  if (own_worker == nullptr) return nullptr;
  Lock lock(lock_);
  if (unused_spares_.empty()) unused_spares_.push_back(&spares_.emplace_back());
  Worker& worker = *unused_spares_.back();
  unused_spares_.pop_back();
  worker.dismissed = false;
  all_.push_back(&worker);
  lock.unlock();
  const bool has_thread = substitutes_.submit([this, &worker] {
    if (on_thread_ != nullptr) on_thread_();
    work(worker);
  });
  if (!has_thread) {
    lock.lock();
    worker.dismissed = true;
    leave(worker, lock);
    return nullptr;
  }
  return {&worker, [this](Worker* done) { dismiss(*done); }};
}

void Scheduler::dismiss(Worker& substitute) {
  Lock lock(lock_);
  substitute.dismissed = true;
  if (std::erase(parked_, &substitute) == 0) return;
  if (stealer_ == &substitute) stealer_ = nullptr;
  set_searching(substitute, true);
  update_needs_stealer();
  lock.unlock();
  unpark(&substitute);
}

void Scheduler::leave(Worker& self, Lock& lock) {
  set_searching(self, false);
  std::erase(all_, &self);
  if (self.dismissed) unused_spares_.push_back(&self);
  Worker* parked = searching_ == 0 ? choose_to_unpark() : nullptr;
  update_needs_stealer();
  lock.unlock();
  unpark(parked);
}

void Scheduler::work(Worker& self) {
  const Pool pool;
  own_worker = &self;
  Runnable* unfinished = nullptr;
  Runnable* next = nullptr;
  while ((next = take(self, next, unfinished)) != nullptr) {
    self.budget.begin_slice(queue_.empty() ? messages_alone : messages_while_others_wait);
    do {
      self.running.store(next, std::memory_order_release);  // to the monitor, which may not have seen it made
      self.turns.add(1);
      unfinished = next->run(self.budget) ? next : nullptr;
      // The exchange decides between this worker and a stealer.
      next = self.next.load(std::memory_order_relaxed) != nullptr
                 ? self.next.exchange(nullptr, std::memory_order_relaxed)
                 : nullptr;
    } while (next != nullptr && unfinished == nullptr && !self.budget.spent());
    self.running.store(nullptr, std::memory_order_relaxed);
  }
  own_worker = nullptr;
}

Runnable* Scheduler::take(Worker& self, Runnable* first, Runnable* second) {
  const Nanos now = ++self.takes % takes_per_timing == 0 ? read_clock(CLOCK_MONOTONIC) : 0;
  Lock lock(lock_);
  ++takes_;
  if (first != nullptr) queue_.push(*first);
  if (second != nullptr) queue_.push(*second);
  if (now - last_pass_ > steal_interval) steal();
  if (now != 0 && should_back_off(self, now)) back_off(self, lock);

  for (bool searched = false; queue_.empty() || self.dismissed;) {
    if (stopping_ || self.dismissed) return leave(self, lock), nullptr;
    set_searching(self, true);
    // Unparking a thread costs the waker microseconds, so one worker spins briefly while another may make work.
    if (!std::exchange(searched, true) && searching_ == 1 && active() > 0) {
      lock.unlock();
      const Nanos until = read_clock(CLOCK_MONOTONIC) + search_time;
      while (queue_.empty() && read_clock(CLOCK_MONOTONIC) < until) relax_cpu();
      lock.lock();
    } else {
      park(self, lock);
    }
  }

  Runnable& runnable = queue_.pop();
  set_searching(self, false);
  const bool needs_another = !queue_.empty() || (stealer_ == nullptr && active() > 1);
  Worker* parked = needs_another && searching_ == 0 ? choose_to_unpark() : nullptr;
  update_needs_stealer();
  lock.unlock();
  unpark(parked);
  return &runnable;
}

/// A worker that is blocked in a turn is active too. Only one that has lately taken from the queue will empty it.
bool Scheduler::should_back_off(Worker& self, Nanos now) {
  const bool turns_are_tiny = now - std::exchange(self.takes_timed_at, now) < takes_per_timing * tiny_turn;
  const std::uint32_t others_takes = takes_ - self.takes;
  if (std::exchange(self.others_takes, others_takes) != others_takes) self.others_took_at = now;
  return turns_are_tiny && active() > 1 && now - self.others_took_at < nanos(back_off_time);
}

void Scheduler::back_off(Worker& self, Lock& lock) {
  set_searching(self, true);
  lock.unlock();
  std::this_thread::sleep_for(back_off_time);
  self.takes_timed_at = read_clock(CLOCK_MONOTONIC);  // the sleep is no part of its next turns
  lock.lock();
}

/// Begins and ends with the worker searching.
void Scheduler::park(Worker& self, Lock& lock) {
  set_searching(self, false);
  parked_.push_back(&self);
  if (stealer_ == nullptr && active() > 0) stealer_ = &self;

  for (int idle = 0; !self.searching;) {
    const bool is_stealer = stealer_ == &self;
    update_needs_stealer();
    lock.unlock();
    self.parker.park(is_stealer ? read_clock(CLOCK_MONOTONIC) + steal_interval : never);
    self.budget.skip_ticks();
    lock.lock();
    if (stealer_ != &self) continue;
    steal();
    idle = active() > 0 ? 0 : idle + 1;
    if (queue_.empty() && idle < idle_passes) continue;
    stealer_ = nullptr;
    if (queue_.empty()) continue;
    std::erase(parked_, &self);
    set_searching(self, true);
  }
}

void Scheduler::enqueue(Runnable& runnable) {
  Lock lock(lock_);
  queue_.push(runnable);
  const bool all_are_active = active() == all_.size();
  Worker* parked = searching_ == 0 ? choose_to_unpark() : nullptr;
  lock.unlock();
  unpark(parked);
  // A timer or a socket must not wait behind a whole slice of slow handlers.
  if (all_are_active && own_worker == nullptr) {
    for (Worker& worker : workers_) worker.budget.interrupt();
  }
}

void Scheduler::unpark_stealer() {
  Lock lock(lock_);
  if (!needs_stealer_.get()) return;
  Worker* parked = stealer_ = parked_.front();
  update_needs_stealer();
  lock.unlock();
  unpark(parked);
}

void Scheduler::set_searching(Worker& worker, bool searching) {
  if (std::exchange(worker.searching, searching) == searching) return;
  if (searching) {
    ++searching_;
  } else {
    --searching_;
  }
}

/// Makes a parked worker a searcher, for the caller to unpark. The stealer is chosen last.
Scheduler::Worker* Scheduler::choose_to_unpark() {
  if (parked_.empty()) return nullptr;
  if (parked_.back() == stealer_) std::swap(parked_.back(), parked_.front());
  Worker* chosen = parked_.back();
  parked_.pop_back();
  if (chosen == stealer_) stealer_ = nullptr;
  set_searching(*chosen, true);
  update_needs_stealer();
  return chosen;
}

void Scheduler::steal() {
  const Nanos now = read_clock(CLOCK_MONOTONIC);
  if (now - last_pass_ < steal_interval / 2) return;
  last_pass_ = now;
  for (Worker* worker : all_) {
    const std::uint64_t turns = worker->turns.get();
    if (std::exchange(worker->turns_at_last_pass, turns) != turns) continue;
    if (Runnable* stranded = worker->next.exchange(nullptr, std::memory_order_acquire)) queue_.push(*stranded);
  }
}

void Scheduler::update_needs_stealer() {
  const bool needed = !parked_.empty() && stealer_ == nullptr && searching_ == 0;
  if (needed != needs_stealer_.get()) needs_stealer_.set(needed);  // every send reads this cache line
}

}  // namespace molt::host
