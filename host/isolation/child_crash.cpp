// Nothing here takes a lock or allocates once the child is dying. The node looks up the names of the frames.
#include "isolation/child_crash.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <pthread.h>
#include <sys/socket.h>
#include <ucontext.h>

#include "base/signals.hpp"
#include "base/symbols.hpp"
#include "isolation/wire.hpp"

namespace molt::host::child {
namespace {

using wire::Note;

constinit thread_local std::uint32_t own_lane = Note::no_lane;
constinit thread_local std::uintptr_t stack_end = 0;
std::atomic<bool> is_quitting{false};

void tell(Note note, std::string_view text = {}) {
  text.copy(note.text.data(), note.text.size());
  ::send(wire::socket_to_node, &note, sizeof note, MSG_NOSIGNAL);
}

/// Where a signal has interrupted a thread.
void* instruction_in(void* context) {
  const mcontext_t& registers = static_cast<ucontext_t*>(context)->uc_mcontext;
#if defined(__x86_64__)
  return std::bit_cast<void*>(registers.gregs[REG_RIP]);
#else
  return std::bit_cast<void*>(registers.pc);
#endif
}

/// The stack is told from `innermost` on, and not at all if that is not on it.
[[noreturn]] void die(const Note& note, std::string_view text, void* innermost, bool is_exact = false) {
  static constinit thread_local bool is_dying = false;
  static std::atomic_flag has_reporter;
  if (std::exchange(is_dying, true)) _exit(1);  // the stack could not be read
  while (has_reporter.test_and_set()) pause();
  tell(note, text);

  std::array<void*, most_frames> frames{};
  void** const end = frames.data() + backtrace(frames.data(), static_cast<int>(frames.size()));
  for (void** frame = std::find(frames.data(), end, innermost); frame != end; ++frame) {
    dl_find_object found{};
    if (_dl_find_object(*frame, &found) != 0) continue;
    // A return address is that of the instruction after the call.
    const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(*frame) - (std::exchange(is_exact, false) ? 0 : 1);
    tell({.kind = Note::Kind::frame, .address = address - found.dlfo_link_map->l_addr}, found.dlfo_link_map->l_name);
  }
  _exit(1);
}

void report_signal(int number, siginfo_t* info, void* context) {
  constexpr std::uintptr_t largest_stack_frame = std::uintptr_t{1} << 20U;
  const bool is_fault = info->si_code > 0;
  const auto address = is_fault ? reinterpret_cast<std::uintptr_t>(info->si_addr) : 0;
  const bool is_overflow =
      is_fault && stack_end != 0 && address < stack_end + 4096 && stack_end - address + 4096 < largest_stack_frame;
  // One that another process has sent lands on any thread.
  const bool is_own = is_fault || info->si_pid == getpid();
  die({is_overflow ? Note::Kind::overflow : Note::Kind::signal, is_own ? own_lane : Note::no_lane, number,
       is_fault ? 1U : 0U, address},
      {}, instruction_in(context), true);
}

void report_exit() {
  if (!is_quitting) die({Note::Kind::exit, own_lane}, {}, __builtin_return_address(0));
}

}  // namespace

void report_crashes() {
  std::array<void*, 1> frame{};
  backtrace(frame.data(), 1);  // the first call loads the unwinder, which a signal handler must not
  prepare_thread_for_crash();
  handle_fatal_signals(report_signal);
  // This runs after the module's static destructors. Those of the host are for objects that were never made.
  std::atexit([] {
    std::fflush(nullptr);
    _exit(0);
  });
}

void report_exits() { std::atexit(report_exit); }

void enter_lane(std::uint32_t lane) {
  own_lane = lane;
  prepare_thread_for_crash();
  pthread_attr_t attributes;
  pthread_getattr_np(pthread_self(), &attributes);
  void* lowest = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  stack_end = reinterpret_cast<std::uintptr_t>(lowest);

  // exit() destroys its own thread's objects first, and so this gets in before any static that others still use.
  struct ExitGuard {
    ExitGuard() = default;
    ExitGuard(const ExitGuard&) = delete;
    ExitGuard& operator=(const ExitGuard&) = delete;
    ~ExitGuard() { report_exit(); }
  };
  static thread_local const ExitGuard guard;
}

void tell_ready() { tell({Note::Kind::ready}); }

void die_of(std::string_view cause) { die({Note::Kind::cannot_go_on, own_lane}, cause, __builtin_return_address(0)); }

void die_of_garbage() { die({Note::Kind::cannot_go_on}, "garbage in its shared memory", nullptr); }

void quit() {
  is_quitting = true;
  std::exit(0);  // NOLINT(concurrency-mt-unsafe): the lanes' threads are idle
}

}  // namespace molt::host::child
