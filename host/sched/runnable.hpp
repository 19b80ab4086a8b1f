#pragma once

#include "sched/budget.hpp"

namespace molt::host {

/// All that the scheduler knows of a service.
class Runnable {
 public:
  /// Takes one turn: works until there is nothing to do, or the budget is spent. Returns true to be run again. After
  /// false, whoever next gives it work must pass it to Scheduler::ready().
  virtual bool run(Budget& budget) = 0;
  /// Its turn is a few ahead: begins to fetch what it points to.
  virtual void prefetch() const noexcept {}

 protected:
  Runnable() = default;
  ~Runnable() = default;

 private:
  friend class Scheduler;

  /// Where its last turn was. Null if it comes from another thread, and so has had to move anyway.
  const void* last_worker_ = nullptr;
};

}  // namespace molt::host
