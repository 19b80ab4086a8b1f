// What the tests share: folders, processes, and a node that is driven by admin commands.
#pragma once

#include <boost/test/unit_test.hpp>
#include <chrono>
#include <filesystem>
#include <functional>
#include <source_location>

#include "base/files.hpp"
#include "schema/json.hpp"

namespace molt::host {
class Node;
}

namespace molt::test {

namespace fs = std::filesystem;
using namespace std::literals;
using host::Json;
using Words = std::vector<std::string>;

/// Generous, since it only ever runs out when a test is failing, perhaps on a busy machine under a sanitizer.
inline constexpr std::chrono::seconds patience{60};

#ifdef MOLT_SANITIZED
inline constexpr bool sanitized = true;
#else
inline constexpr bool sanitized = false;
#endif

fs::path build_dir();
fs::path source_dir();
/// A module that tests built, by its folder below the build's fixtures/ and its name.
fs::path fixture(const std::string& folder, const std::string& module);

std::uint64_t from_environment(const char* name, std::uint64_t otherwise);
/// The modules that this run of a suite has isolated.
Words isolated_modules();

/// Fails the test unless the condition comes true in time.
void eventually(const std::function<bool()>& condition, std::source_location where = std::source_location::current());
/// For BOOST_TEST, which then shows both texts.
boost::test_tools::assertion_result contains(std::string_view text, std::string_view part);
/// What a function throws, or "(nothing thrown)".
std::string thrown_by(const std::function<void()>& function);
/// Empty if there is no such file.
std::string read_text(const fs::path& file);
void write_text(const fs::path& file, std::string_view text);
/// A loopback TCP port that nothing listens on, and that no other test or outgoing connection will take.
int free_port();

using TempDir = host::TemporaryFolder;

/// A child process, whose output goes to files. It is killed when this is destroyed, or the test dies.
class Process {
 public:
  struct Options {
    std::string input;
    fs::path folder;
    /// "NAME=value"
    Words environment;
  };

  explicit Process(const Words& command);
  Process(const Words& command, const Options& options);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] int pid() const { return pid_; }
  /// After SIGSTOP or SIGKILL, none of its threads runs any more.
  void signal(int number) const;
  [[nodiscard]] bool running();
  /// Its exit status, or minus the signal that ended it.
  int wait(std::chrono::seconds limit = patience);
  [[nodiscard]] std::size_t resident_bytes() const;
  /// What it has open, besides its standard streams, that a program which it started would have too.
  [[nodiscard]] Words inheritable_files() const;
  [[nodiscard]] std::string out() const { return read_text(files_ / "out"); }
  [[nodiscard]] std::string err() const { return read_text(files_ / "err"); }

 private:
  TempDir files_;
  int pid_ = 0;
  std::optional<int> status_;
};

struct Ran {
  int status = 0;
  std::string out;
  std::string err;
};

Ran run_program(const Words& command, const Process::Options& options = {}, std::chrono::seconds limit = patience);
/// The same for build/bin/molt.
Ran run_molt(Words arguments, const Process::Options& options = {});
/// Starts one of the checkout's scripts that use tests/clients/rig.mjs.
Process run_node_js(const fs::path& script, Words environment);

/// A node's folder, with its node.toml and a modules/ folder of its own, which is searched before the build's modules/
/// and fixtures/common/. It logs to a file.
class NodeFolder {
 public:
  /// `toml` follows the keys of [node] that every test needs, so it may begin with more of those.
  explicit NodeFolder(const std::string& toml = {});
  NodeFolder(const NodeFolder&) = delete;
  NodeFolder& operator=(const NodeFolder&) = delete;
  virtual ~NodeFolder() = default;

  void configure(const std::string& toml);
  /// Puts a copy of a file in its modules/, in one step.
  void install(const fs::path& module, const std::string& as = {});
  [[nodiscard]] fs::path file() const { return dir / "node.toml"; }
  [[nodiscard]] std::string log() const { return read_text(dir / "log"); }
  void await_log(std::string_view text, std::source_location where = std::source_location::current()) const;

  /// An admin command's result. Throws molt::Error if it fails. Any thread may use these three.
  Json operator()(const std::string& command);
  /// "code: cause" of a command that should fail, or "(it succeeded)".
  std::string error(const std::string& command);
  /// The whole outcome, as the protocol has it.
  virtual Json respond(const std::string& command) = 0;

  TempDir dir;
};

/// A node in this process.
class TestNode : public NodeFolder {
 public:
  /// Starts at once, with these modules installed first.
  explicit TestNode(const std::string& toml = {}, const std::vector<fs::path>& modules = {});
  ~TestNode() override;

  Json respond(const std::string& command) override;
  host::Node& node() { return *node_; }

 private:
  std::unique_ptr<host::Node> node_;
};

/// A node that is a `molt run` of its own. A sanitizer's report from it fails the test.
class NodeProcess : public NodeFolder {
 public:
  explicit NodeProcess(const std::string& toml = {}, const std::vector<fs::path>& modules = {},
                       const Words& environment = {});
  ~NodeProcess() override;

  /// Again, after it has ended. Returns when `ping` succeeds.
  void start(const Words& environment = {});
  Json respond(const std::string& command) override;
  /// Runs `molt ctl`.
  Ran ctl(Words arguments);
  Process& process() { return *process_; }

 private:
  std::unique_ptr<Process> process_;
};

}  // namespace molt::test
