#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/files.hpp"

namespace molt::host {

/// A child process. Its standard input is /dev/null, and it has no other descriptors than those that it is given.
class Child {
 public:
  /// It gets `descriptors` as its 1, 2 and so on; /dev/null for one that is -1. Throws if it cannot be started.
  Child(const char* program, std::vector<std::string> arguments, const std::vector<int>& descriptors);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { end(); }

  /// Kills it if it is still running. Returns its status, as waitpid gives it.
  int end();
  [[nodiscard]] pid_t pid() const noexcept { return pid_; }

 private:
  pid_t pid_ = 0;
  std::optional<int> status_;
};

/// Of a pipe or a pair of sockets between a process and its child. Both are closed on exec.
struct Ends {
  Descriptor parent;
  Descriptor child;
};

/// The child writes to it. These three throw if they fail.
Ends make_pipe();
Ends make_socket_pair(int type);
/// An eventfd that does not block.
Descriptor make_counter();

/// "SIGSEGV", or "signal 34" for one that has no name.
std::string signal_name(int number);

/// Runs a program for at most this long, and returns its standard output. Throws if it cannot be started.
std::string output_of(const char* program, std::vector<std::string> arguments, Nanos timeout);

/// Sends a packet on a Unix socket without waiting, and with it a descriptor, unless that is -1. False if it fails.
bool send_with(int socket, const void* packet, std::size_t size, int descriptor);
/// Waits for such a packet. False at the end.
bool receive_with(int socket, void* packet, std::size_t size, Descriptor& descriptor);

/// Adds what can be read at once to `text`. False at the end.
bool read_more(int descriptor, std::string& text);

}  // namespace molt::host
