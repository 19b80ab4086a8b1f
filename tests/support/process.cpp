#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "support/support.hpp"

namespace molt::test {

Process::Process(const Words& command) : Process(command, Options()) {}

Process::Process(const Words& command, const Options& options) {
  write_text(files_ / "in", options.input);
  // Both of these replace themselves with the command, so the pid is its own.
  Words words{"setpriv", "--pdeathsig", "KILL", "env"};
  words.insert(words.end(), options.environment.begin(), options.environment.end());
  words.insert(words.end(), command.begin(), command.end());
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, 0, (files_ / "in").c_str(), O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, 1, (files_ / "out").c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);
  posix_spawn_file_actions_addopen(&actions, 2, (files_ / "err").c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);
  posix_spawn_file_actions_addclosefrom_np(&actions, 3);
  if (!options.folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, options.folder.c_str());
  const int error = posix_spawnp(&pid_, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start " + command.front());
}

Process::~Process() {
  if (status_) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Process::signal(int number) const {
  if (status_) return;
  kill(pid_, number);
  if (number != SIGSTOP && number != SIGKILL) return;
  // kill() only queues the signal. Until the thread that takes it gets a core, the others go on serving.
  eventually([&] {
    siginfo_t child{};
    waitid(P_PID, static_cast<id_t>(pid_), &child, WEXITED | WNOHANG | WNOWAIT | (number == SIGSTOP ? WSTOPPED : 0));
    return child.si_pid == pid_;
  });
}

bool Process::running() {
  int status = 0;
  if (!status_ && waitpid(pid_, &status, WNOHANG) == pid_)
    status_ = WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
  return !status_;
}

int Process::wait(std::chrono::seconds limit) {
  for (const auto deadline = std::chrono::steady_clock::now() + limit; running(); std::this_thread::sleep_for(1ms)) {
    if (std::chrono::steady_clock::now() > deadline)
      throw std::runtime_error("a process did not end in time; its stderr: " + err());
  }
  return status_.value_or(0);
}

std::size_t Process::resident_bytes() const {
  const std::string pages = read_text("/proc/" + std::to_string(pid_) + "/statm");
  return std::stoul(pages.substr(pages.find(' '))) * sysconf(_SC_PAGESIZE);
}

Words Process::inheritable_files() const {
  const fs::path own = "/proc/" + std::to_string(pid_);
  Words files;
  for (const fs::path& link : fs::directory_iterator(own / "fd")) {
    const std::string info = read_text(own / "fdinfo" / link.filename());  // empty if it has closed meanwhile
    const std::size_t flags = info.find("flags:");
    if (std::stoi(link.filename()) > 2 && flags != std::string::npos &&
        (std::stoi(info.substr(flags + 6), nullptr, 8) & O_CLOEXEC) == 0)
      files.push_back(fs::read_symlink(link));
  }
  return files;
}

Ran run_program(const Words& command, const Process::Options& options, std::chrono::seconds limit) {
  Process process(command, options);
  const int status = process.wait(limit);
  return {status, process.out(), process.err()};
}

Ran run_molt(Words arguments, const Process::Options& options) {
  arguments.insert(arguments.begin(), build_dir() / "bin/molt");
  return run_program(arguments, options);
}

Process run_node_js(const fs::path& script, Words environment) {
  environment.insert(environment.end(), {"MOLT_BUILD_DIR=" + build_dir().string(), "NODE_PATH=/usr/share/nodejs"});
  return {{"node", source_dir() / script}, {.environment = environment}};
}

}  // namespace molt::test
