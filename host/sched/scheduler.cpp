#include "sched/scheduler.hpp"

#include <pthread.h>

#include <algorithm>

#include "base/pool.hpp"

namespace molt::host {
namespace {

using Worker = Scheduler::Worker;

constexpr std::uint32_t messages_while_others_wait = 128;
constexpr std::uint32_t messages_alone = 1024;
constexpr Nanos search_time = nanos(std::chrono::microseconds(20));
/// A stealer stays for this many passes over an idle node, so that steady traffic does not unpark one per message.
constexpr int idle_passes = 20;
constexpr std::uint32_t moves_per_judgement = 64;
constexpr std::size_t largest_global_batch = 32;
/// Its victim waits for its own queue meanwhile.
constexpr std::size_t largest_steal = 128;

Nanos now() { return read_clock(CLOCK_MONOTONIC); }

bool has_moves_to_judge(const Worker& worker) {
  return worker.moves.get() - worker.moves_judged.get() >= moves_per_judgement;
}

/// After a slice that has left it unfinished. One slice of few messages proves nothing: the thread may have been away.
/// Nor does a yield, whose purpose is to wait behind this worker's queue.
bool has_long_handlers(Worker& worker, const Runnable& runnable) {
  if (worker.budget.has_yielded() || worker.budget.used() > Budget::slice_time / StealLimit::move_cost) {
    if (worker.suspect == &runnable) worker.suspect = nullptr;
    return false;
  }
  worker.suspect = worker.suspect == nullptr ? &runnable : nullptr;
  return worker.suspect == nullptr;
}

void unpark(Worker* worker) {
  if (worker != nullptr) worker->parker.unpark();
}

void move_queued(Worker& from, Worker& to, std::size_t most) {
  const std::lock_guard giver(from.queue_lock);
  to.queue_lock.lock();  // no deadlock: only the holder of the scheduler's lock takes two
  from.queue.move_to(to.queue, most);
  to.queue_lock.unlock();
}

/// Since it was last asked.
template <class Count>
Count growth(const RelaxedAtomic<Count>& counter, Count& last) {
  const Count before = std::exchange(last, counter.get());
  return last - before;
}

Nanos cost_of_moves(const Worker& worker) {
  return (worker.moves.get() - worker.moves_judged.get()) * StealLimit::move_cost;
}

/// Its moves are judged from now on.
void begin_count(Worker& worker, Nanos now, bool has_stolen) {
  worker.moves_judged.set(worker.moves.get());
  worker.judged_at = now;
  worker.has_stolen = has_stolen;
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

// Stealing

bool Scheduler::steal(Worker& self, Nanos now) {
  limit_.refresh(now);
  if (limit_.is_paused()) return false;
  Worker* fullest = *std::ranges::max_element(all_, {}, [](const Worker* worker) { return worker->queue.size(); });
  return steal_from(*fullest, self, now);
}

/// Half of what the victim has more.
bool Scheduler::steal_from(Worker& victim, Worker& self, Nanos now) {
  const std::size_t own = self.queue.size();
  const std::size_t others = victim.queue.size();
  if (others <= own) return false;
  move_queued(victim, self, std::min((others - own + 1) / 2, largest_steal));
  // The victim too, since it is the one to run out of work if the rest follows what was taken.
  begin_count(victim, now, false);
  begin_count(self, now, true);
  return !self.queue.empty();
}

void Scheduler::make_pass(Worker& self, Nanos now) {
  if (now - last_pass_.get() < pass_interval / 2) return;
  last_pass_.set(now);
  limit_.refresh(now);
  for (Worker* worker : all_) {
    const std::uint64_t turns = growth(worker->turns, worker->turns_at_last_pass);
    const std::uint32_t slices = growth(worker->slices, worker->slices_at_last_pass);
    const std::uint32_t messages = growth(worker->messages, worker->messages_at_last_pass);
    // Twice in a row, since its thread may only have been off its core.
    const bool is_slow = messages < pass_interval / StealLimit::move_cost;
    const bool has_long_handlers = std::exchange(worker->was_slow_at_last_pass, is_slow) && is_slow;
    if (worker == &self) continue;
    if (turns == 0) give_up_work(*worker);
    // Busy workers never search, so this is what evens out their queues. Long handlers pay for their move in any case.
    const bool lags = slices < worker->queue.size() && !limit_.is_paused();
    if ((has_long_handlers || lags) && worker->queue.size() > 2 * self.queue.size()) steal_from(*worker, self, now);
  }
}

bool Scheduler::hand_off(Runnable& runnable) {
  Lock lock(lock_);
  if (active() == all_.size()) return false;
  Worker* idle = choose_to_unpark();
  if (idle == nullptr) return global_.push(runnable), true;  // which a searcher is watching
  idle->queue_lock.lock();
  idle->queue.push(runnable);
  idle->queue_lock.unlock();
  lock.unlock();
  idle->parker.unpark();
  return true;
}

void Scheduler::give_up_work(Worker& worker) {
  if (Runnable* next = worker.next.exchange(nullptr, std::memory_order_acquire)) global_.push(*next);
  const std::lock_guard guard(worker.queue_lock);
  worker.queue.move_to(global_, SIZE_MAX);
}

/// The time that it has been kept busy is a gain only if stealing brought that about, and it did not take all the work.
void Scheduler::judge_moves(Worker& self, Nanos now) {
  const Nanos loss = cost_of_moves(self) + (self.has_stolen ? StealLimit::steal_cost : 0) - (now - self.judged_at);
  if (loss > 0 || (self.has_stolen && active() > 1)) limit_.charge(loss, now);
  begin_count(self, now, false);
}

/// For a worker that has made many moves without running out of work. The more workers share the work, the less of
/// its time each needs to spend well for all of them to beat one.
void Scheduler::end_trading(Worker& self, Nanos now) {
  const Nanos cost = cost_of_moves(self);
  const bool is_trading = (now - self.judged_at) * static_cast<Nanos>(workers_.size() - 1) < cost;
  judge_moves(self, now);
  if (!is_trading) {
    if (trader_ == &self) trader_ = nullptr;
  } else if (trader_ == nullptr || trader_ == &self || now - trader_->judged_at > cost) {
    trader_ = &self;
  } else {
    move_queued(self, *std::exchange(trader_, nullptr), SIZE_MAX);
    limit_.pause(now);
  }
}

}  // namespace molt::host
