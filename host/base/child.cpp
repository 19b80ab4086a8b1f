#include "base/child.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>

namespace molt::host {
namespace {

/// A packet, with room for one descriptor.
struct Packet {
  Packet(void* bytes, std::size_t size) : data{bytes, size} {}
  Packet(const Packet&) = delete;
  Packet& operator=(const Packet&) = delete;
  ~Packet() = default;

  iovec data;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

}  // namespace

Child::Child(const char* program, std::vector<std::string> arguments, const std::vector<int>& descriptors) {
  // One whose number the child will use is moved out of the way first.
  const int end = static_cast<int>(descriptors.size()) + 1;
  std::vector<Descriptor> moved;
  std::vector<int> sources{-1};
  for (const int given : descriptors) {
    const bool is_in_the_way = given >= 0 && given < end;
    if (is_in_the_way) moved.emplace_back(checked(fcntl(given, F_DUPFD_CLOEXEC, end), "cannot start a process"));
    sources.push_back(is_in_the_way ? moved.back().get() : given);
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int number = 0; const int source : sources) {
    if (source >= 0) {
      posix_spawn_file_actions_adddup2(&actions, source, number++);
    } else {
      posix_spawn_file_actions_addopen(&actions, number++, "/dev/null", O_RDWR, 0);
    }
  }
  posix_spawn_file_actions_addclosefrom_np(&actions, end);
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  const int error = posix_spawnp(&pid_, program, &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start " + arguments.front());
}

int Child::end() {
  if (status_) return *status_;
  kill(pid_, SIGKILL);  // one that is already exiting keeps its own status
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) continue;
  return status_.emplace(status);
}

std::string signal_name(int number) {
  const char* name = sigabbrev_np(number);
  return name != nullptr ? std::string("SIG") + name : "signal " + std::to_string(number);
}

Ends make_pipe() {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Ends make_socket_pair(int type) {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()), "cannot make a socket");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Descriptor make_counter() {
  return Descriptor(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make a counter"));
}

bool send_with(int socket, const void* packet, std::size_t size, int descriptor) {
  Packet whole(const_cast<void*>(packet), size);
  const cmsghdr rights{CMSG_LEN(sizeof descriptor), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(whole.control.data(), &rights, sizeof rights);
  std::memcpy(&whole.control.at(CMSG_LEN(0)), &descriptor, sizeof descriptor);
  if (descriptor < 0) whole.header.msg_controllen = 0;
  return sendmsg(socket, &whole.header, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

bool receive_with(int socket, void* packet, std::size_t size, Descriptor& descriptor) {
  Packet whole(packet, size);
  ssize_t count = 0;
  while ((count = recvmsg(socket, &whole.header, MSG_CMSG_CLOEXEC)) < 0 && errno == EINTR) continue;
  int number = -1;
  if (count > 0 && whole.header.msg_controllen != 0)
    std::memcpy(&number, &whole.control.at(CMSG_LEN(0)), sizeof number);
  descriptor = Descriptor(number);
  return count > 0;
}

bool read_more(int descriptor, std::string& text) {
  std::array<char, 16384> buffer;
  const ssize_t count = read(descriptor, buffer.data(), buffer.size());
  if (count > 0) text.append(buffer.data(), static_cast<std::size_t>(count));
  return count > 0;
}

std::string output_of(const char* program, std::vector<std::string> arguments, Nanos timeout) {
  Ends ends = make_pipe();
  const Descriptor& from = ends.parent;
  const Child child(program, std::move(arguments), {ends.child.get(), -1});
  ends.child = Descriptor();  // or the output would never end

  std::string output;
  const Nanos deadline = read_clock(CLOCK_MONOTONIC) + timeout;
  for (Nanos left = timeout; left > 0; left = deadline - read_clock(CLOCK_MONOTONIC)) {
    pollfd readable{from.get(), POLLIN, 0};
    if (poll(&readable, 1, static_cast<int>(left / 1'000'000) + 1) > 0 && !read_more(from.get(), output)) break;
  }
  return output;
}

}  // namespace molt::host
