// The wheel's thread. It sleeps until `wake_at_`, the next tick with anything to do; whoever arms an earlier alarm
// lowers that under the lock and rings the bell. The bell has its own mutex and remembers a ring, so none is lost
// between the thread's leaving the lock and its falling asleep.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "core/spin_lock.hpp"
#include "timer/wheel.hpp"

namespace molt::host {

class Core;

class Ticker final : public Alarms {
 public:
  /// On a manual clock there is no thread, and fire_due() takes its place.
  Ticker(Core& core, Nanos tick);
  Ticker(const Ticker&) = delete;
  Ticker& operator=(const Ticker&) = delete;
  ~Ticker() override;

  void arm(Alarm& alarm, Nanos due, ServiceId owner) override;
  void disarm(Alarm& alarm) override;

  /// Queues the messages of all that is due. Returns when to do so again, or INT64_MAX.
  Nanos fire_due();

 private:
  void run();
  void ring();

  Core& core_;
  const Nanos tick_;

  SpinLock lock_;
  Wheel wheel_;
  std::uint64_t wake_at_ = UINT64_MAX;

  std::mutex bed_;
  std::condition_variable bell_;
  bool rung_ = false;
  std::atomic<bool> stopping_{false};
  std::thread thread_;
};

}  // namespace molt::host
