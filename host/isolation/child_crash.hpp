// How a child tells its node what it is dying of.
#pragma once

#include <cstdint>
#include <string_view>

namespace molt::host::child {

/// From now on a fatal signal is reported, with the thread's lane and its stack.
void report_crashes();
/// The same for exit(). After the module is loaded, so that the report comes before its static destructors.
void report_exits();
/// For the thread that serves a lane.
void enter_lane(std::uint32_t lane);

void tell_ready();
/// These two end the process. The first blames what the thread was asked to do, and the second nothing.
[[noreturn]] void die_of(std::string_view cause);
[[noreturn]] void die_of_garbage();
/// Ends it in order, after the module's static destructors.
[[noreturn]] void quit();

}  // namespace molt::host::child
