#pragma once

#include <filesystem>

namespace molt::host {

class Loader;

/// From now on a fatal signal writes a report to stderr and to this file, and then ends the process as it would have.
/// While this lives, it also has the loader blame a build.
class CrashReports {
 public:
  CrashReports(const std::filesystem::path& file, const Loader& loader);
  CrashReports(const CrashReports&) = delete;
  CrashReports& operator=(const CrashReports&) = delete;
  ~CrashReports();
};

/// For a process whose node has stopped, and that is about to exit. The static destructors of builds that stayed mapped
/// are still to run, beside any threads of theirs. If they crash or hang, it exits with this status all the same.
void keep_exit_status(int status);

}  // namespace molt::host
