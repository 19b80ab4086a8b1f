#include "loader/probe.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "schema/words.hpp"

namespace molt::host {

Probe::Probe(const char* marker, const std::vector<int>& files) {
  Ends sockets = make_socket_pair(SOCK_STREAM);
  socket_ = std::move(sockets.parent);
  Ends errors = make_pipe();
  errors_ = std::move(errors.parent);
  fcntl(errors_.get(), F_SETFL, O_NONBLOCK);
  step_counter_ = make_counter();

  std::vector<int> descriptors{-1, errors.child.get(), sockets.child.get(), step_counter_.get()};
  descriptors.insert(descriptors.end(), files.begin(), files.end());
  child_ = std::make_unique<Child>("/proc/self/exe", std::vector<std::string>{marker, std::to_string(files.size())},
                                   descriptors);
}

ProbeReport Probe::loaded(std::string_view suspect) {
  const Result<std::string> report = answer("while loading");
  if (report) return detail::decode<ProbeReport>(*report);
  return {.error = fmt::format("{}; look at {}", report.error().text(), suspect)};
}

void Probe::ask(std::string_view request) {
  count_steps();
  steps_ = sent_ = 0;
  unsent_ = framed(request);
}

bool Probe::count_steps() {
  eventfd_t more = 0;
  if (eventfd_read(step_counter_.get(), &more) != 0) return false;
  steps_ += more;
  return true;
}

Result<std::string> Probe::answer(std::string_view doing, Nanos timeout) {
  for (Nanos deadline = later(read_clock(CLOCK_MONOTONIC), timeout);;) {
    std::size_t size = 0;
    if (received_.copy(reinterpret_cast<char*>(&size), sizeof size) == sizeof size &&
        received_.size() - sizeof size >= size) {
      std::string whole = received_.substr(sizeof size, size);
      received_.erase(0, sizeof size + size);
      return whole;
    }
    const Nanos now = read_clock(CLOCK_MONOTONIC);
    if (count_steps()) deadline = later(now, timeout);
    if (now >= deadline) return death(doing, timeout);
    if (!exchange()) return death(doing, std::nullopt);
  }
}

bool Probe::exchange() {
  const auto events = static_cast<short>(POLLIN | (sent_ < unsent_.size() ? POLLOUT : 0));
  std::array<pollfd, 2> ready{{{socket_.get(), events, 0}, {errors_.get(), POLLIN, 0}}};
  constexpr int milliseconds = 100;
  if (poll(ready.data(), ready.size(), milliseconds) <= 0) return true;
  if (ready[1].revents != 0 && !read_more(errors_.get(), last_words_)) errors_ = Descriptor();
  constexpr std::size_t kept = 600;
  if (last_words_.size() > kept) last_words_.erase(0, last_words_.size() - kept);
  if ((ready[0].revents & POLLOUT) != 0) {
    const ssize_t count = send(socket_.get(), &unsent_[sent_], unsent_.size() - sent_, MSG_DONTWAIT | MSG_NOSIGNAL);
    sent_ += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
  }
  return (ready[0].revents & ~POLLOUT) == 0 || read_more(socket_.get(), received_);
}

Error Probe::death(std::string_view doing, std::optional<Nanos> waited) {
  const int status = child_->end();
  count_steps();
  std::string text = waited                ? fmt::format("it hangs {} (for over {})", doing, duration_text(*waited))
                     : WIFSIGNALED(status) ? fmt::format("it crashes {} ({})", doing, signal_name(WTERMSIG(status)))
                                           : fmt::format("it exits with status {} {}", WEXITSTATUS(status), doing);
  std::ranges::replace(last_words_, '\n', ' ');
  last_words_.erase(last_words_.find_last_not_of(' ') + 1);
  if (!last_words_.empty()) text += fmt::format(", having written \"{}\"", last_words_);
  return detail::make_error(MOLT_REFUSED, text);
}

}  // namespace molt::host
