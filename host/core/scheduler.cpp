#include "core/scheduler.hpp"

#include <pthread.h>

#include <algorithm>

#include "core/context.hpp"

namespace molt::host {
namespace {

constexpr std::uint32_t messages_while_others_wait = 128;
constexpr std::uint32_t messages_alone = 1024;
constexpr Nanos slice_time = nanos(std::chrono::microseconds(50));
constexpr Nanos search_time = nanos(std::chrono::microseconds(20));
constexpr std::chrono::microseconds look_interval{500};
/// A lookout stays for this many looks at an idle node, so that steady traffic does not wake one per message.
constexpr int idle_looks = 20;
constexpr std::uint32_t takes_per_reading = 16;
/// The time from one take to the next below which a second worker slows the first down.
constexpr Nanos tiny_turn = 700;
constexpr std::chrono::microseconds nap_time{200};

}  // namespace

void Slice::look_at_clock() noexcept {
  const Nanos now = read_clock(CLOCK_MONOTONIC);
  if (began_ == 0) began_ = now;
  if (now - began_ > slice_time) budget_ = used_;
  next_look_ *= 2;
}

void Scheduler::start(void (*on_thread)()) {
  parked_.reserve(workers_.size());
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
    while (Worker* sleeper = pick_sleeper()) ring(sleeper);
  }
  for (Worker& worker : workers_) {
    if (worker.thread.joinable()) worker.thread.join();
  }
}

void Scheduler::work(Worker& self) {
  const Pool pool;
  own_worker = &self;
  Context* unfinished = nullptr;
  Context* next = nullptr;
  while ((next = take(self, next, unfinished)) != nullptr) {
    Slice slice(head_.get() != nullptr ? messages_while_others_wait : messages_alone);
    do {
      self.running.store(next, std::memory_order_release);  // to the monitor, which may not have seen it made
      self.turns.add(1);
      unfinished = next->run(slice) ? next : nullptr;
      // The exchange decides between this worker and a rescuer.
      next = self.next.load(std::memory_order_relaxed) != nullptr
                 ? self.next.exchange(nullptr, std::memory_order_relaxed)
                 : nullptr;
    } while (next != nullptr && !slice.spent());
    self.running.store(nullptr, std::memory_order_relaxed);
  }
  own_worker = nullptr;
}

Context* Scheduler::take(Worker& self, Context* first, Context* second) {
  const Nanos now = ++self.takes % takes_per_reading == 0 ? read_clock(CLOCK_MONOTONIC) : 0;
  const bool turns_are_tiny = now != 0 && now - std::exchange(self.last_reading, now) < takes_per_reading * tiny_turn;
  std::unique_lock lock(lock_);
  if (first != nullptr) push(*first);
  if (second != nullptr) push(*second);
  if (now - last_look_ > nanos(look_interval)) rescue();
  if (turns_are_tiny && active() > 1) nap(self, lock);

  for (bool searched = false; head_.get() == nullptr;) {
    if (stopping_) return nullptr;
    if (!std::exchange(self.searching, true)) ++searching_;
    // Waking a thread costs the waker microseconds, so one worker stays up briefly while another may make work.
    if (!std::exchange(searched, true) && searching_ == 1 && active() > 0) {
      lock.unlock();
      const Nanos until = read_clock(CLOCK_MONOTONIC) + search_time;
      while (head_.get() == nullptr && read_clock(CLOCK_MONOTONIC) < until) relax_cpu();
      lock.lock();
    } else {
      park(self, lock);
    }
  }

  Context* service = head_.get();
  head_.set(service->next_ready);
  if (service->next_ready == nullptr) tail_ = nullptr;
  if (std::exchange(self.searching, false)) --searching_;
  const bool needs_another = head_.get() != nullptr || (lookout_ == nullptr && active() > 1);
  Worker* sleeper = needs_another && searching_ == 0 ? pick_sleeper() : nullptr;
  update_unwatched();
  lock.unlock();
  ring(sleeper);
  return service;
}

void Scheduler::nap(Worker& self, std::unique_lock<SpinLock>& lock) {
  self.searching = true;
  ++searching_;
  lock.unlock();
  std::this_thread::sleep_for(nap_time);
  lock.lock();
}

/// Begins and ends with the worker searching, and the lock held.
void Scheduler::park(Worker& self, std::unique_lock<SpinLock>& lock) {
  self.searching = false;
  --searching_;
  parked_.push_back(&self);
  if (lookout_ == nullptr && active() > 0) lookout_ = &self;

  for (int idle = 0; !self.searching;) {
    const bool looking = lookout_ == &self;
    update_unwatched();
    lock.unlock();
    {
      std::unique_lock bed(self.bed);
      const auto rung = [&] { return std::exchange(self.rung, false); };
      looking ? static_cast<void>(self.bell.wait_for(bed, look_interval, rung)) : self.bell.wait(bed, rung);
    }
    lock.lock();
    if (lookout_ != &self) continue;
    rescue();
    idle = active() > 0 ? 0 : idle + 1;
    if (head_.get() == nullptr && idle < idle_looks) continue;
    lookout_ = nullptr;
    if (head_.get() == nullptr) continue;
    std::erase(parked_, &self);
    self.searching = true;
    ++searching_;
  }
}

void Scheduler::enqueue(Context& service) {
  std::unique_lock lock(lock_);
  push(service);
  Worker* sleeper = searching_ == 0 ? pick_sleeper() : nullptr;
  lock.unlock();
  ring(sleeper);
}

void Scheduler::wake_lookout() {
  std::unique_lock lock(lock_);
  if (!unwatched_.get()) return;
  Worker* sleeper = lookout_ = parked_.front();
  update_unwatched();
  lock.unlock();
  ring(sleeper);
}

void Scheduler::ring(Worker* worker) {
  if (worker == nullptr) return;
  {
    const std::lock_guard bed(worker->bed);
    worker->rung = true;
  }
  worker->bell.notify_one();
}

void Scheduler::push(Context& service) {
  service.next_ready = nullptr;
  tail_ != nullptr ? static_cast<void>(tail_->next_ready = &service) : head_.set(&service);
  tail_ = &service;
}

/// Makes a parked worker a searcher, for the caller to ring. The lookout goes last.
Scheduler::Worker* Scheduler::pick_sleeper() {
  if (parked_.empty()) return nullptr;
  if (parked_.back() == lookout_) std::swap(parked_.back(), parked_.front());
  Worker* sleeper = parked_.back();
  parked_.pop_back();
  if (sleeper == lookout_) lookout_ = nullptr;
  sleeper->searching = true;
  ++searching_;
  update_unwatched();
  return sleeper;
}

void Scheduler::rescue() {
  const Nanos now = read_clock(CLOCK_MONOTONIC);
  if (now - last_look_ < nanos(look_interval) / 2) return;
  last_look_ = now;
  for (Worker& worker : workers_) {
    const std::uint64_t turns = worker.turns.get();
    if (std::exchange(worker.turns_at_last_look, turns) != turns) continue;
    if (Context* stranded = worker.next.exchange(nullptr, std::memory_order_acquire)) push(*stranded);
  }
}

void Scheduler::update_unwatched() {
  const bool unwatched = !parked_.empty() && lookout_ == nullptr && searching_ == 0;
  if (unwatched != unwatched_.get()) unwatched_.set(unwatched);  // every send reads this cache line
}

bool Scheduler::step(std::uint64_t choice) {
  std::unique_lock lock(lock_);
  std::vector<Context*> services;
  for (Context* service = head_.get(); service != nullptr; service = service->next_ready) services.push_back(service);
  if (services.empty()) return false;
  Context* chosen = services[choice % services.size()];
  head_.set(tail_ = nullptr);
  for (Context* service : services) {
    if (service != chosen) push(*service);
  }
  lock.unlock();
  Slice one_message(1);
  if (chosen->run(one_message)) enqueue(*chosen);
  return true;
}

}  // namespace molt::host
