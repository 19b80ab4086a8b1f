#include "base/child.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "base/files.hpp"

namespace molt::host {
namespace {

pid_t start_child(const char* program, std::vector<std::string>& arguments, int pipe, int output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, pipe, output);
  for (const int standard : {0, 1, 2}) {
    if (standard != output) posix_spawn_file_actions_addopen(&actions, standard, "/dev/null", O_RDWR, 0);
  }
  posix_spawn_file_actions_addclosefrom_np(&actions, std::max(output, 2) + 1);
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  pid_t child = 0;
  const int error = posix_spawnp(&child, program, &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start " + arguments.front());
  return child;
}

}  // namespace

ChildOutcome run_child(const char* program, std::vector<std::string> arguments, int output, Nanos timeout) {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
  const Descriptor from(ends[0]);
  const pid_t child = start_child(program, arguments, Descriptor(ends[1]).get(), output);

  ChildOutcome outcome{.timed_out = true};
  const Nanos deadline = read_clock(CLOCK_MONOTONIC) + timeout;
  for (Nanos left = timeout; left > 0 && outcome.timed_out; left = deadline - read_clock(CLOCK_MONOTONIC)) {
    pollfd readable{from.get(), POLLIN, 0};
    if (poll(&readable, 1, static_cast<int>(left / 1'000'000) + 1) <= 0) continue;
    std::array<char, 16384> buffer{};
    const ssize_t count = read(from.get(), buffer.data(), buffer.size());
    outcome.timed_out = count > 0;
    if (count > 0) outcome.output.append(buffer.data(), static_cast<std::size_t>(count));
  }
  if (outcome.timed_out) kill(child, SIGKILL);
  while (waitpid(child, &outcome.status, 0) < 0 && errno == EINTR) continue;
  return outcome;
}

}  // namespace molt::host
