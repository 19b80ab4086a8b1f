// molt-bench: a node on default settings, in this process, running the modules of this folder.
#include <sys/wait.h>

#include <charconv>
#include <fstream>

#include "messages.hpp"
#include "node/memory_trimmer.hpp"
#include "node/node.hpp"
#include "peers/common.h"

namespace bench {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using molt::host::Node;

constexpr const char* usage =
    "usage: molt-bench WORKLOAD [--workers N] [--size N] [--modules FOLDER]\n"
    "  as the peers have them: pingpong pairs ring fanin call spawn timers sleep idle\n"
    "  molt's own:             realistic large call_by_name bystander blocked jobs rounds upgrade\n"
    "                          rooms crowd mesh call_blocked call_jobs call_sockets\n"
    "                          isolated isolated_latency isolated_commit isolated_crash isolated_idle\n"
    "                          entities entities_stored\n"
    "  --size is the number of services for spawn, upgrade and isolated_crash, of timers for timers, of changes for\n"
    "  entities, of entities and of posts for entities_stored, and of each caller's calls for call and isolated\n";

template <class M>
auto call(Node& node, std::string_view service, const M& message) {
  using namespace molt::detail;
  return decode<ReplyOf<M>>(
      node.core()
          .router.call_and_wait({{}, to_abi(service)}, type_of<M>(), encode(message), molt::host::nanos(100s))
          .value());
}

void time_bystander(Node& node) {
  node.core().launcher.launch_and_wait({.module = "actor", .names = {"bystander"}}).value();
  std::vector<double> times(2000);
  for (double& each : times) {
    std::this_thread::sleep_for(500us);
    const double start = now_s();
    check(call(node, "bystander", Ask{1}) == 2, "bystander's reply");
    each = (now_s() - start) * 1e6;
  }
  report("molt", "bystander_p50", percentile(times, 50), "us");
  report("molt", "bystander_p99", percentile(times, 99), "us");
}

void time_upgrade(Node& node, const fs::path& module, double services) {
  std::ofstream(module, std::ios::app) << "another build";
  const double start = now_s();
  const molt::host::UpgradeReport outcome =
      node.upgrader().upgrade({.modules = {"actor"}, .timeout = molt::host::nanos(60s)});
  const double seconds = now_s() - start;
  check(outcome.succeeded() && static_cast<double>(outcome.modules.front().moved) == services, "every service moved");
  call(node, "driver", Run{"upgraded"});
  report("molt", "upgrade", seconds, "s");
  const std::vector<molt::host::Nanos> pauses = outcome.pauses();
  report("molt", "upgrade_pause_p99", static_cast<double>(pauses[pauses.size() * 99 / 100]) / 1e3, "us");
}

/// In a process of its own, so that each step's memory is its own too.
void in_child(const std::function<void()>& step) {
  const pid_t child = fork();
  if (child == 0) {
    step();
    std::fflush(stdout);
    std::_Exit(0);
  }
  int status = 1;
  check(waitpid(child, &status, 0) == child && status == 0, "a step's process");
}

bool is_mixed(std::string_view workload) {
  return std::ranges::count(std::array{"rooms", "crowd", "mesh", "call_blocked", "call_jobs", "call_sockets"},
                            workload) != 0;
}

/// The mixer's loads have begun.
void time_mixed(Node& node, const std::string& workload, double port) {
  if (workload == "call_sockets") {
    const std::string load = fs::read_symlink("/proc/self/exe").parent_path() / "echo_load";
    in_child([&] {
      execl(load.c_str(), "echo_load", fmt::format("{}", port).c_str(), "64", "64", "2", "molt", nullptr);
      check(false, "echo_load");
    });
  } else {
    std::this_thread::sleep_for(2s);
  }
  for (const Line& line : call(node, "driver", Run{"end"}))
    report("molt", line.name.c_str(), line.value, line.unit.c_str());
}

molt::host::NodeFile entity_node(const fs::path& folder, std::uint64_t workers, const char* idle) {
  molt::host::write_file(folder / "node.toml", fmt::format(R"([node]
workers = {}
[log]
file = '/dev/null'
[[service]]
module = 'store'
name = 'store'
config.path = '{}'
[[service]]
module = 'teller'
name = 'driver'
[[entity]]
module = 'purse'
idle = '{}'
)",
                                                           workers, (folder / "store.db").string(), idle));
  return molt::host::NodeFile(folder / "node.toml");
}

/// Start-up, and the memory with 10,000 entities live: when those are all that is stored, and with many more.
void measure_stored(std::uint64_t size, std::uint64_t workers, const fs::path& folder) {
  const std::uint64_t live = std::min<std::uint64_t>(10'000, size / 2);
  const auto store = [&](const Run& what) {
    in_child([&] {
      Node node{entity_node(folder, workers, "100ms")};
      node.start();
      call(node, "driver", what);
      check(node.shut_down().failure().empty(), "the shutdown");
    });
  };
  const auto measure = [&](const std::string& name) {
    in_child([&] {
      const double start = now_s();
      Node node{entity_node(folder, workers, "never")};
      node.start();
      call(node, "driver", Run{"read_entities", 1});
      report("molt", (name + "_start").c_str(), (now_s() - start) * 1e3, "ms");
      call(node, "driver", Run{"read_entities", live});
      report("molt", (name + "_rss").c_str(), rss_bytes() / (1U << 20U), "MiB");
    });
  };
  store({"store_entities", live});
  measure("few_stored");
  fs::remove(folder / "store.db");
  store({"store_entities", size});
  measure("many_stored");
  store({"store_posts", size});
  measure("many_posts");
}

void run(const Run& wanted, std::uint64_t workers, const fs::path& modules, const fs::path& folder) {
  fs::copy(modules, folder / "modules");
  if (wanted.workload == "entities_stored")
    return measure_stored(wanted.size != 0 ? wanted.size : 1'000'000, workers, folder);
  const char* module = wanted.workload.starts_with("isolated") ? "[[module]]\nname = 'guarded'\nisolate = true\n" : "";
  const char* driver = is_mixed(wanted.workload) ? "mixer" : "driver";
  molt::host::write_file(
      folder / "node.toml",
      fmt::format("[node]\nworkers = {}\n[log]\nfile = '/dev/null'\n{}[[service]]\nmodule = '{}'\nname = 'driver'\n",
                  workers, module, wanted.workload.starts_with("isolated_") ? "guard" : driver));
  Node node{wanted.workload == "entities" ? entity_node(folder, workers, "5min")
                                          : molt::host::NodeFile(folder / "node.toml")};
  const molt::host::MemoryTrimmer trimmer(node.core().services);  // as `molt run` has
  node.start();
  node.loader().ensure_loaded("actor");
  if (wanted.workload == "idle") return measure_idle("molt");
  const std::vector<Line> lines = call(node, "driver", wanted);
  if (is_mixed(wanted.workload)) return time_mixed(node, wanted.workload, lines.front().value);
  if (wanted.workload == "bystander") return time_bystander(node);
  if (wanted.workload == "upgrade") return time_upgrade(node, folder / "modules/actor.so", lines.front().value);
  for (const Line& line : lines) report("molt", line.name.c_str(), line.value, line.unit.c_str());
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  bench::Run wanted{argc > 1 ? argv[1] : ""};
  std::uint64_t workers = WORKERS;
  std::filesystem::path modules = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../fixtures/bench";
  bool understood = argc % 2 == 0 && !wanted.workload.starts_with('-');
  for (int i = 2; understood && i < argc; i += 2) {
    const std::string_view option = argv[i];
    const std::string_view value = argv[i + 1];
    if (option == "--modules") {
      modules = value;
    } else {
      understood =
          (option == "--workers" || option == "--size") &&
          std::from_chars(value.begin(), value.end(), option == "--size" ? wanted.size : workers).ptr == value.end();
    }
  }
  if (!understood || (wanted.size != 0 && wanted.size < 16)) return std::fputs(bench::usage, stderr), 2;

  try {
    bench::run(wanted, workers, modules, molt::host::TemporaryFolder().path());
    return 0;
  } catch (const std::exception& error) {
    const bool misused = std::string_view(error.what()).starts_with("usage");
    std::fprintf(stderr, "molt-bench: %s\n%s", error.what(), misused ? bench::usage : "");
    return misused ? 2 : 1;
  }
}
