#pragma once

#include <filesystem>

namespace molt::host {

/// From now on a fatal signal writes a report to stderr and to this file, and then ends the process as it would have.
void report_crashes_to(const std::filesystem::path& file);

/// Gives this thread a stack for the report, since its own may be what has overflowed.
void prepare_thread_for_crash();

}  // namespace molt::host
