#pragma once

#include "core/census.hpp"
#include "core/extension.hpp"
#include "core/jobs.hpp"
#include "core/launcher.hpp"
#include "core/log.hpp"
#include "core/message_names.hpp"
#include "core/series.hpp"
#include "core/tracer.hpp"
#include "core/watches.hpp"
#include "timer/timer_queue.hpp"

namespace molt::host {

/// All that a node's services share. It has no threads, and no behaviour of its own: it builds its parts, and owns
/// them. A Service reaches them through it. Classes outside core/ are given the parts that they use.
struct Core {
  Core(CoreOptions given, const Clock& node_clock, Driver& node_driver);

  const CoreOptions options;
  const Clock& clock;
  Driver& driver;

  ServiceTable services;
  Names names;
  Watches watches;
  Tracer tracer;
  Router router;
  Log log{router, clock};
  Jobs jobs{router, clock, driver};
  Launcher launcher{*this};
  /// Its driver calls fire_due().
  TimerQueue timers;
  Extensions extensions;
  MessageNames message_names;
  Series series;
  Census census{services};
};

}  // namespace molt::host
