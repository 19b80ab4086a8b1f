// The released molt, and nodes that it and today's take turns to run.
#pragma once

#include <csignal>

#include "admin/client.hpp"
#include "cluster/rig.hpp"

namespace molt::test {

/// Its sources, with its build in build/.
inline const fs::path release_dir = MOLT_RELEASE_DIR;
inline const fs::path released_molt = release_dir / "build/bin/molt";
inline const fs::path todays_molt = build_dir() / "bin/molt";

inline fs::path released_module(const std::string& name) { return release_dir / "build/modules" / (name + ".so"); }

/// A user's folder from the time of the release: a file in conf/, and in build/modules/ the modules built then. The
/// standard ones are those of the program that runs it.
class Deployment {
 public:
  explicit Deployment(const std::string& toml, Words environment = {}) : environment_(std::move(environment)) {
    write_text(file, toml);
    for (const char* name : {"arena_bots", "arena_login", "arena_map", "auction", "counter", "echo", "kv_agent",
                             "kv_table", "kv_watchdog", "redis", "tally"})
      install(released_module(name));
    install(release_dir / "build/fixtures/common/envoy.so");
    fs::copy_file(release_dir / "build/arena.html", dir / "build/arena.html");
  }

  void install(const fs::path& module) {
    const fs::path copy = dir / "build/modules" / module.filename();
    fs::remove(copy);
    write_text(copy, read_text(module));
  }

  void start(const fs::path& program) {
    process_ = std::make_unique<Process>(Words{program, "run", file}, Process::Options{.environment = environment_});
    eventually([&] {
      if (!process_->running()) throw std::runtime_error("the node did not start: " + process_->err());
      return ctl(released_molt, {"ping"}).status == 0;
    });
    for (const fs::path& each : fs::recursive_directory_iterator(dir / "conf")) {
      if (each.filename() == "admin.sock") socket_ = each;
    }
  }

  void end(int signal) {
    process_->signal(signal);
    BOOST_TEST(process_->wait() == (signal == SIGKILL ? -SIGKILL : 0), process_->err());
  }

  [[nodiscard]] Ran ctl(const fs::path& program, Words words) const {
    words.insert(words.begin(), {program, "ctl", "--config", file});
    return run_program(words, {.environment = environment_});
  }

  [[nodiscard]] Json respond(const std::string& command) const {
    return host::AdminClient(socket_).ask(host::split_words(command));
  }

  Json operator()(const std::string& command) const {
    Json outcome = respond(command);
    BOOST_TEST_REQUIRE(outcome["ok"] == true, command << ": " << outcome);
    return outcome["result"];
  }

  const TempDir dir;
  const fs::path file = dir / "conf/node.toml";

 private:
  Words environment_;
  fs::path socket_;
  std::unique_ptr<Process> process_;
};

inline const std::string bare_node = "[node]\nmodules = ['../build/modules']\n";

inline std::string service_entry(const std::string& module, const std::string& name, const std::string& more = {}) {
  return fmt::format("[[service]]\nmodule = '{}'\nname = '{}'\n{}\n", module, name, more);
}

}  // namespace molt::test
