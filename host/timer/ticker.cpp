#include "timer/ticker.hpp"

#include <sys/prctl.h>

namespace molt::host {

Ticker::Ticker(TimerQueue& timers)
    : thread_([&timers](const std::stop_token& stop) {
        pthread_setname_np(pthread_self(), "molt-timer");
        prctl(PR_SET_TIMERSLACK, 1000);  // the usual 50 microseconds would be added to every timer's lateness
        const std::stop_callback on_stop(stop, [&] { timers.parker().unpark(); });
        while (!stop.stop_requested()) timers.parker().park(timers.fire_due());
      }) {}

}  // namespace molt::host
