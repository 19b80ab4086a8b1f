// What moves from one worker to another, and when. scheduler.hpp has the protocol.
#include "sched/scheduler.hpp"

namespace molt::host {
namespace {

using Worker = Scheduler::Worker;

/// Its victim waits for its own queue meanwhile.
constexpr std::size_t largest_steal = 128;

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
