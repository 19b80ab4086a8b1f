// What isolation costs one caller, and the machine. The driver has the rate of many callers.
#include <filesystem>
#include <fstream>

#include "messages.hpp"
#include "peers/common.h"

namespace bench {
namespace {

using namespace std::chrono_literals;
using Lines = std::vector<Line>;
using molt::Task;

double cpu_seconds_of(int pid) {
  double all = 0;
  for (const auto& thread : std::filesystem::directory_iterator(fmt::format("/proc/{}/task", pid))) {
    double nanoseconds = 0;
    std::ifstream(thread.path() / "schedstat") >> nanoseconds;
    all += nanoseconds / 1e9;
  }
  return all;
}

double mebibytes_of(int pid, std::string_view field) {
  std::ifstream figures(fmt::format("/proc/{}/smaps_rollup", pid));
  double kibibytes = 0;
  for (std::string word; figures >> word && word != field;) continue;
  figures >> kibibytes;
  check(kibibytes > 0, "the child's memory");
  return kibibytes / 1024;
}

struct Guard : molt::Service {
  Task<Lines> on(Run run) {
    if (run.workload == "isolated_latency") return time_one_caller();
    if (run.workload == "isolated_commit") return time_commits();
    if (run.workload == "isolated_crash") return time_crashes(run.size != 0 ? run.size : 1000);
    if (run.workload == "isolated_idle") return measure_idle_child();
    throw molt::Error("usage", "there is no workload " + run.workload);
  }

 private:
  /// In microseconds.
  Task<std::vector<double>> time_calls(molt::Address guarded, std::size_t count, std::chrono::milliseconds pause = {}) {
    std::vector<double> times(count);
    for (double& each : times) {
      if (pause.count() != 0) co_await sleep(pause);
      const double start = now_s();
      check(co_await call(guarded, Ask{1}) == 2, "reply");
      each = (now_s() - start) * 1e6;
    }
    co_return times;
  }

  Task<Lines> time_one_caller() {
    const molt::Address guarded = co_await launch("guarded");
    const std::vector<double> times = co_await time_calls(guarded, 100'000);
    const std::vector<double> after_sleep = co_await time_calls(guarded, 500, 1ms);
    co_return Lines{{"isolated_p50", percentile(times, 50), "us"},
                    {"isolated_p99", percentile(times, 99), "us"},
                    {"isolated_asleep_p50", percentile(after_sleep, 50), "us"}};
  }

  Task<Lines> time_commits() {
    const molt::Address guarded = co_await launch("guarded");
    Lines lines;
    for (const auto& [name, bytes] : {std::pair{"1kB", 1'000U}, {"100kB", 100'000U}, {"10MB", 10'000'000U}}) {
      co_await call(guarded, Weigh{bytes});
      const std::vector<double> times = co_await time_calls(guarded, bytes > 1'000'000 ? 50 : 5000);
      lines.push_back({fmt::format("commit_{}", name), percentile(times, 50), "us"});
    }
    co_return lines;
  }

  /// From the call that crashes, until that service answers again, and until every one has.
  Task<Lines> time_crashes(std::size_t count) {
    std::vector<molt::Address> all(count);
    for (molt::Address& each : all) each = co_await launch("guarded");
    std::vector<double> to_first;
    std::vector<double> to_all;
    for (std::uint64_t round = 0; round < 3; ++round) {
      co_await sleep(200ms);
      const double start = now_s();
      const molt::Result<> crashed = co_await try_call(all.front(), Abort{});
      check(!crashed && crashed.error().code() == "crashed", "the crash");
      co_await call(all.front(), Count{});
      to_first.push_back((now_s() - start) * 1e3);
      std::vector<molt::Pending<std::uint64_t>> calls;
      for (const molt::Address each : all) calls.push_back(call(each, Ask{1}));
      co_await molt::all(std::move(calls));
      to_all.push_back((now_s() - start) * 1e3);
      check((co_await call(all.back(), Count{})).count == round + 1, "the count after a crash");
    }
    co_return Lines{{"crash_to_answer", percentile(to_first, 50), "ms"},
                    {"crash_to_all", percentile(to_all, 50), "ms"}};
  }

  Task<Lines> measure_idle_child() {
    const int pid = co_await call(co_await launch("guarded"), Weigh{});
    co_await sleep(100ms);
    const double before = cpu_seconds_of(pid);
    co_await sleep(3s);
    co_return Lines{{"child_idle_cpu", (cpu_seconds_of(pid) - before) / 3 * 100, "%"},
                    {"child_rss", mebibytes_of(pid, "Rss:"), "MiB"},
                    {"child_unshared", mebibytes_of(pid, "Private_Dirty:"), "MiB"}};
  }
};

}  // namespace

MOLT_MODULE(guard, Guard, Run)

}  // namespace bench
