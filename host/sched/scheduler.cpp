#include "sched/scheduler.hpp"

#include <pthread.h>

#include <algorithm>

#include "base/pool.hpp"

namespace molt::host {
namespace {

constexpr std::uint32_t messages_while_others_wait = 128;
constexpr std::uint32_t messages_alone = 1024;
constexpr Nanos search_time = nanos(std::chrono::microseconds(20));
/// A stealer stays for this many passes over an idle node, so that steady traffic does not unpark one per message.
constexpr int idle_passes = 20;
constexpr std::uint32_t moves_per_judgement = 64;
constexpr std::size_t largest_global_batch = 32;

Nanos now() { return read_clock(CLOCK_MONOTONIC); }

bool has_moves_to_judge(const Scheduler::Worker& worker) {
  return worker.moves.get() - worker.moves_judged.get() >= moves_per_judgement;
}

/// After a slice that has left it unfinished. One slice of few messages proves nothing: the thread may have been away.
/// Nor does a yield, whose purpose is to wait behind this worker's queue.
bool has_long_handlers(Scheduler::Worker& worker, const Runnable& runnable) {
  if (worker.budget.has_yielded() || worker.budget.used() > Budget::slice_time / StealLimit::move_cost) {
    if (worker.suspect == &runnable) worker.suspect = nullptr;
    return false;
  }
  worker.suspect = worker.suspect == nullptr ? &runnable : nullptr;
  return worker.suspect == nullptr;
}

void unpark(Scheduler::Worker* worker) {
  if (worker != nullptr) worker->parker.unpark();
}

}  // namespace

Scheduler::Scheduler(unsigned workers, void (*on_thread)())
    : workers_(workers), limit_(workers), on_thread_(on_thread) {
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
  worker.dismissed.set(false);
  all_.push_back(&worker);
  give_up_work(*own_worker);
  lock.unlock();
  const bool has_thread = substitutes_.submit([this, &worker] {
    if (on_thread_ != nullptr) on_thread_();
    work(worker);
  });
  if (!has_thread) {
    lock.lock();
    worker.dismissed.set(true);
    leave(worker, lock);
    return nullptr;
  }
  return {&worker, [this](Worker* done) { dismiss(*done); }};
}

void Scheduler::dismiss(Worker& substitute) {
  Lock lock(lock_);
  substitute.dismissed.set(true);
  if (std::erase(parked_, &substitute) == 0) return;
  if (stealer_ == &substitute) stealer_ = nullptr;
  set_searching(substitute, true);
  update_needs();
  lock.unlock();
  unpark(&substitute);
}

void Scheduler::leave(Worker& self, Lock& lock) {
  give_up_work(self);
  set_searching(self, false);
  std::erase(all_, &self);
  if (trader_ == &self) trader_ = nullptr;
  if (self.dismissed.get()) unused_spares_.push_back(&self);
  Worker* parked = searching_ == 0 ? choose_to_unpark() : nullptr;
  update_needs();
  lock.unlock();
  unpark(parked);
}

void Scheduler::work(Worker& self) {
  const Pool pool;
  own_worker = &self;
  Runnable* unfinished = nullptr;
  Runnable* next = nullptr;
  while ((next = take(self, next, unfinished)) != nullptr) {
    self.slices.add(1);
    self.budget.begin_slice(self.queue.empty() && global_.empty() ? messages_alone : messages_while_others_wait);
    do {
      if (next->last_worker_ != &self) [[unlikely]]
        self.moves.add(std::exchange(next->last_worker_, &self) != nullptr ? 1 : 0);
      self.running.store(next, std::memory_order_release);  // to the monitor, which may not have seen it made
      self.turns.add(1);
      unfinished = next->run(self.budget) ? next : nullptr;
      // The exchange decides between this worker and a pass.
      next = self.next.load(std::memory_order_relaxed) != nullptr
                 ? self.next.exchange(nullptr, std::memory_order_relaxed)
                 : nullptr;
    } while (next != nullptr && unfinished == nullptr && !self.budget.spent());
    self.running.store(nullptr, std::memory_order_relaxed);
    self.messages.add(self.budget.used());
    if (unfinished != nullptr && has_long_handlers(self, *unfinished) && !self.queue.empty() && hand_off(*unfinished))
      unfinished = nullptr;
  }
  own_worker = nullptr;
}

Runnable* Scheduler::take(Worker& self, Runnable* first, Runnable* second) {
  const bool is_globals_turn = !self.took_global && !global_.empty();
  const bool needs_lock = is_globals_turn || is_pass_due(self) || has_moves_to_judge(self) || self.dismissed.get();
  Runnable* runnable = nullptr;
  {
    const std::lock_guard guard(self.queue_lock);
    if (first != nullptr) self.queue.push(*first);
    if (second != nullptr) self.queue.push(*second);
    self.queue.prefetch();
    if (!needs_lock) runnable = self.queue.pop();
  }
  if (runnable != nullptr) {
    self.took_global = false;
  } else {
    runnable = take_with_lock(self);
  }
  if (runnable != nullptr && !self.queue.empty()) offer_work();
  return runnable;
}

/// Reading the clock costs as much as a short slice, so while slices are short it is read for one in 16.
bool Scheduler::is_pass_due(Worker& self) {
  if (--self.slices_until_clock != 0) return false;
  const Nanos time = now();
  self.slices_until_clock = time - std::exchange(self.clock_read_at, time) < pass_interval / 16 ? 16 : 1;
  return time - last_pass_.get() > pass_interval;
}

Runnable* Scheduler::take_with_lock(Worker& self) {
  const Nanos time = now();
  Lock lock(lock_);
  if (time - last_pass_.get() > pass_interval) make_pass(self, time);
  if (has_moves_to_judge(self)) end_trading(self, time);

  Runnable* runnable = nullptr;
  for (bool searched = false; self.dismissed.get() || (runnable = find_work(self)) == nullptr;) {
    if (stopping_ || self.dismissed.get()) return leave(self, lock), nullptr;
    set_searching(self, true);
    // Unparking a thread costs the waker microseconds, so one worker spins briefly while another may make work.
    if (!std::exchange(searched, true) && searching_ == 1 && active() > 0) {
      update_needs();
      lock.unlock();
      for (const Nanos until = now() + search_time; global_.empty() && now() < until;) relax_cpu();
      lock.lock();
    } else {
      park(self, lock);
    }
  }

  set_searching(self, false);
  const bool needs_another = !global_.empty() || (stealer_ == nullptr && active() > 1);
  Worker* parked = needs_another && searching_ == 0 ? choose_to_unpark() : nullptr;
  update_needs();
  lock.unlock();
  unpark(parked);
  return runnable;
}

Runnable* Scheduler::find_work(Worker& self) {
  self.took_global = !global_.empty() && (!self.took_global || self.queue.empty());
  if (self.took_global) {
    Runnable* runnable = global_.pop();
    // Some of its share too, or each of a burst of timers or frames would take this lock, and wait for a busy service.
    const std::lock_guard guard(self.queue_lock);
    global_.move_to(self.queue, std::min(global_.size() / (2 * all_.size()), largest_global_batch));
    return runnable;
  }
  if (self.queue.empty()) {
    const Nanos time = now();
    if (trader_ == &self) trader_ = nullptr;
    if (!self.searching) judge_moves(self, time);
    if (!steal(self, time)) return nullptr;
  }
  const std::lock_guard guard(self.queue_lock);
  return self.queue.pop();
}

/// Begins and ends with the worker searching.
void Scheduler::park(Worker& self, Lock& lock) {
  set_searching(self, false);
  parked_.push_back(&self);
  if (stealer_ == nullptr && active() > 0) stealer_ = &self;

  for (int idle = 0; !self.searching;) {
    const bool is_stealer = stealer_ == &self;
    update_needs();
    lock.unlock();
    self.parker.park(is_stealer ? now() + pass_interval : never);
    self.budget.skip_ticks();
    const Nanos time = now();
    lock.lock();
    if (stealer_ != &self) continue;
    make_pass(self, time);
    const bool has_work = !global_.empty() || !self.queue.empty() || steal(self, time);
    idle = active() > 0 ? 0 : idle + 1;
    if (!has_work && idle < idle_passes) continue;
    stealer_ = nullptr;
    if (!has_work) continue;
    std::erase(parked_, &self);
    set_searching(self, true);
  }
}

void Scheduler::push_global(Runnable& runnable) {
  runnable.last_worker_ = nullptr;
  Lock lock(lock_);
  global_.push(runnable);
  const bool all_are_active = active() == all_.size();
  Worker* parked = searching_ == 0 ? choose_to_unpark() : nullptr;
  lock.unlock();
  unpark(parked);
  // A timer or a socket must not wait behind a whole slice of slow handlers.
  if (all_are_active) {
    for (Worker& worker : workers_) worker.budget.interrupt();
  }
}

void Scheduler::push_own(Worker& self, Runnable& runnable) {
  {
    const std::lock_guard guard(self.queue_lock);
    self.queue.push(runnable);
  }
  offer_work();
}

void Scheduler::offer_work() {
  if (needs_searcher_.get()) [[unlikely]] {
    unpark_searcher();
  } else if (needs_stealer_.get()) [[unlikely]] {
    unpark_stealer();
  }
}

void Scheduler::unpark_searcher() {
  const Nanos time = now();
  Lock lock(lock_);
  if (searching_ != 0 || parked_.empty()) return;
  limit_.charge(StealLimit::unpark_cost, time);
  Worker* parked = choose_to_unpark();
  lock.unlock();
  unpark(parked);
}

void Scheduler::unpark_stealer() {
  Lock lock(lock_);
  if (!needs_stealer_.get()) return;
  Worker* parked = stealer_ = parked_.front();
  update_needs();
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
  update_needs();
  return chosen;
}

/// Every send reads their cache line, so they are written only when they change.
void Scheduler::update_needs() {
  const bool has_spare = !parked_.empty() && searching_ == 0;
  const bool needs_stealer = has_spare && stealer_ == nullptr;
  const bool needs_searcher = has_spare && !limit_.is_paused();
  if (needs_stealer != needs_stealer_.get()) needs_stealer_.set(needs_stealer);
  if (needs_searcher != needs_searcher_.get()) needs_searcher_.set(needs_searcher);
}

}  // namespace molt::host
