#include "node/stack.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <mutex>
#include <span>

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
  std::vector<Frame> found;
  for (void* const frame : frames) {
    Dl_info symbol{};
    link_map* library = nullptr;
    if (dladdr1(frame, &symbol, reinterpret_cast<void**>(&library), RTLD_DL_LINKMAP) == 0) continue;
    const std::filesystem::path file =
        *library->l_name != '\0' ? library->l_name : std::filesystem::read_symlink("/proc/self/exe");
    // A return address is that of the instruction after the call.
    found.push_back(
        {file, file.filename(), reinterpret_cast<std::uintptr_t>(frame) - library->l_addr - (found.empty() ? 0 : 1)});
  }
  return Symbols().describe(found);
}

}  // namespace molt::host
