#pragma once

#include "sched/budget.hpp"

namespace molt::host {

/// All that the scheduler knows of a service.
class Runnable {
 public:
  /// Takes one turn: works until there is nothing to do, or the budget is spent. Returns true to be run again. After
  /// false, whoever next gives it work must pass it to Scheduler::ready().
  virtual bool run(Budget& budget) = 0;

 protected:
  Runnable() = default;
  ~Runnable() = default;

 private:
  friend class ReadyQueue;

  Runnable* next_ready_ = nullptr;
};

}  // namespace molt::host
