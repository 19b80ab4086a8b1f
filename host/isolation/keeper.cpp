#include "isolation/keeper.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "schema/words.hpp"

namespace molt::host {
namespace {

constexpr Nanos time_for_last_words = nanos(std::chrono::milliseconds(250));
constexpr Nanos time_to_quit = nanos(std::chrono::seconds(2));

std::string text_of(const wire::Note& note) { return {note.text.begin(), std::ranges::find(note.text, '\0')}; }

std::string cause_in(const wire::Note& note) {
  switch (note.kind) {
    case wire::Note::Kind::signal:
      return signal_name(note.number) + (note.has_address != 0 ? fmt::format(" at address {:#x}", note.address) : "");
    case wire::Note::Kind::overflow: return "a stack overflow (SIGSEGV)";
    case wire::Note::Kind::exit: return "it called exit()";
    default: return text_of(note);
  }
}

}  // namespace

Keeper::Verdict Keeper::run(const std::string& module, int module_file, Nanos time_to_load,
                            const std::function<void()>& on_ready) {
  int status = 0;
  try {
    Ends sockets = make_socket_pair(SOCK_SEQPACKET);
    std::unique_lock lock(mutex_);
    socket_ = std::move(sockets.parent);
    wake_ = make_counter();
    lock.unlock();
    Child child("/proc/self/exe", {wire::child_marker, module},
                {STDOUT_FILENO, STDERR_FILENO, sockets.child.get(), module_file});
    sockets.child = Descriptor();
    pid_ = child.pid();
    watch(child, time_to_load, on_ready);
    status = child.end();
    while (read_note([] {})) continue;
  } catch (const std::system_error& error) {
    kill({{error.what()}});
  }
  pid_ = 0;

  const std::lock_guard guard(mutex_);
  socket_ = Descriptor();
  wake_ = Descriptor();
  if (!verdict_ && WIFSIGNALED(status)) verdict_ = Verdict{{"it was killed by " + signal_name(WTERMSIG(status))}};
  if (!verdict_) verdict_ = Verdict{{fmt::format("it exited with status {}", WEXITSTATUS(status))}, {}, true};
  verdict_->death.stack = std::move(stack_);
  return *verdict_;
}

/// Returns when the child has ended, or is to be killed.
void Keeper::watch(const Child& child, Nanos time_to_load, const std::function<void()>& on_ready) {
  const Descriptor ended(static_cast<int>(checked(syscall(SYS_pidfd_open, child.pid(), 0), "cannot watch a process")));
  const Nanos ready_by = later(read_clock(CLOCK_MONOTONIC), time_to_load);
  for (;;) {
    const Nanos now = read_clock(CLOCK_MONOTONIC);
    if (!is_ready_ && now >= ready_by) kill({{"it did not load within " + duration_text(time_to_load)}});
    std::unique_lock lock(mutex_);
    // One that has closed its socket can open no lane, and is most likely on its way out.
    if (has_hung_up_) kill_at_ = std::min(kill_at_, now + time_to_quit);
    if (now >= kill_at_) return;
    const Nanos until = std::min(kill_at_, is_ready_ ? never : ready_by);
    lock.unlock();

    std::array<pollfd, 3> events{
        {{ended.get(), POLLIN, 0}, {has_hung_up_ ? -1 : socket_.get(), POLLIN, 0}, {wake_.get(), POLLIN, 0}}};
    const timespec left{(until - now) / 1'000'000'000, (until - now) % 1'000'000'000};
    ppoll(events.data(), events.size(), until != never ? &left : nullptr, nullptr);
    if (events[0].revents != 0) return;
    if (events[1].revents != 0) read_note(on_ready);
    if (eventfd_t count = 0; events[2].revents != 0) eventfd_read(wake_.get(), &count);
  }
}

bool Keeper::read_note(const std::function<void()>& on_ready) {
  wire::Note note;
  const ssize_t size = recv(socket_.get(), &note, sizeof note, MSG_DONTWAIT);
  has_hung_up_ |= size == 0;
  // A child that has left orders unread makes the first read fail, with its notes still to come.
  if (size <= 0) return size < 0 && errno == ECONNRESET;
  if (size != sizeof note) {
    kill({{"it has written to the node's socket"}});
  } else if (note.kind == wire::Note::Kind::ready) {
    if (!std::exchange(is_ready_, true)) on_ready();
  } else if (note.kind == wire::Note::Kind::frame) {
    if (stack_.size() < most_frames) stack_.push_back({text_of(note), {}, note.address});
  } else {
    end({{cause_in(note)}, note.lane != wire::Note::no_lane ? std::optional(note.lane) : std::nullopt},
        time_for_last_words);
  }
  return true;
}

bool Keeper::order(std::uint32_t lane, int memory) {
  const wire::Order packet{lane};
  const std::lock_guard guard(mutex_);
  return send_with(socket_.get(), &packet, sizeof packet, memory);
}

void Keeper::kill_stuck(std::uint32_t lane, std::string cause) {
  end({{std::move(cause)}, lane}, time_for_last_words);
  order(lane, -1);
}

void Keeper::dismiss() {
  end({{"it was no longer needed", false}}, time_to_quit);
  const std::lock_guard guard(mutex_);
  if (socket_) {
    shutdown(socket_.get(), SHUT_WR);
  } else {
    kill_at_ = 0;
  }
}

void Keeper::end(Verdict verdict, Nanos grace) {
  const std::lock_guard guard(mutex_);
  if (verdict_) return;
  verdict_ = std::move(verdict);
  kill_at_ = read_clock(CLOCK_MONOTONIC) + grace;
  if (wake_) eventfd_write(wake_.get(), 1);
}

}  // namespace molt::host
