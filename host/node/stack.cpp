#include "node/stack.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <fmt/format.h>
#include <link.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <map>
#include <mutex>
#include <span>
#include <sstream>

#include "base/child.hpp"

namespace molt::host {
namespace {

// A signal's disposition belongs to the process, so this much is shared by its nodes.
std::mutex one_request;
Stack captured;
std::atomic<bool> capture_done{false};

void capture(int /*signal*/) {
  const int saved = errno;
  captured.size = backtrace(captured.frames.data(), static_cast<int>(captured.frames.size()));
  capture_done.store(true, std::memory_order_release);
  errno = saved;
}

/// "function at file:line" for each offset, inlined calls included. It runs addr2line: a library in this process
/// would go on believing in modules that have been unmapped since it first looked.
std::vector<std::string> symbolize(const std::string& file, const std::vector<std::string>& offsets) {
  std::vector<std::string> arguments{"addr2line", "-aCfip", "-e", file};
  arguments.insert(arguments.end(), offsets.begin(), offsets.end());
  std::vector<std::string> places;
  try {
    std::istringstream output(output_of("addr2line", arguments, nanos(std::chrono::seconds(5))));
    for (std::string line; std::getline(output, line);) {
      if (line.starts_with("0x")) places.push_back(line.substr(line.find(' ') + 1, 400));
    }
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the files and offsets are still worth having
  }
  places.resize(offsets.size());
  return places;
}

}  // namespace

Stack stack_of(std::thread& thread) {
  const std::lock_guard guard(one_request);
  backtrace(Stack().frames.data(), 1);  // the first call loads the unwinder, which a signal handler must not
  struct sigaction action{};
  action.sa_handler = capture;
  action.sa_flags = SA_RESTART;
  sigaction(SIGRTMIN, &action, nullptr);
  capture_done = false;
  pthread_kill(thread.native_handle(), SIGRTMIN);
  for (int waited = 0; waited < 200; ++waited) {
    if (capture_done.load(std::memory_order_acquire)) return captured;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return {};
}

std::vector<std::string> describe_stack(const Stack& stack) {
  // The first two frames are the signal handler and the kernel's way back from it.
  const auto frames =
      std::span(stack.frames).first(static_cast<std::size_t>(stack.size)).subspan(stack.size < 2 ? 0 : 2);
  std::vector<std::string> lines(frames.size(), "?");
  std::map<std::string, std::pair<std::vector<std::size_t>, std::vector<std::string>>> by_file;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    Dl_info symbol{};
    link_map* library = nullptr;
    if (dladdr1(frames[i], &symbol, reinterpret_cast<void**>(&library), RTLD_DL_LINKMAP) == 0) continue;
    auto& [indexes, offsets] =
        by_file[*library->l_name != '\0' ? library->l_name : std::filesystem::read_symlink("/proc/self/exe").string()];
    indexes.push_back(i);
    // A return address is that of the instruction after the call.
    offsets.push_back(
        fmt::format("{:#x}", reinterpret_cast<std::uintptr_t>(frames[i]) - library->l_addr - (i > 0 ? 1 : 0)));
  }
  for (const auto& [file, wanted] : by_file) {
    const auto& [indexes, offsets] = wanted;
    const std::vector<std::string> places = symbolize(file, offsets);
    for (std::size_t i = 0; i < indexes.size(); ++i) {
      lines[indexes[i]] = fmt::format("#{} {}+{} {}", indexes[i], std::filesystem::path(file).filename().string(),
                                      offsets[i], places[i]);
    }
  }
  return lines;
}

}  // namespace molt::host
