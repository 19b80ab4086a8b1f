#include "net/poller.hpp"

#include <sys/epoll.h>

#include <boost/asio/post.hpp>

namespace molt::host::net {

Poller::Poller(asio::io_context& io)
    : epoll_(io.get_executor(), checked(epoll_create1(EPOLL_CLOEXEC), "cannot make an epoll")) {
  watch();
}

bool Poller::add(int socket) {
  entries_.resize(std::max(entries_.size(), static_cast<std::size_t>(socket) + 1));
  entry_of(socket) = {};
  epoll_event event{EPOLLIN | EPOLLPRI | EPOLLRDHUP | EPOLLET, {.fd = socket}};
  return epoll_ctl(epoll_.native_handle(), EPOLL_CTL_ADD, socket, &event) == 0;
}

Transport::User Poller::remove(int socket) {
  epoll_ctl(epoll_.native_handle(), EPOLL_CTL_DEL, socket, nullptr);
  return std::exchange(entry_of(socket), {}).user;
}

void Poller::wait(int socket, Reader& reader, Transport::User user) {
  Entry& entry = entry_of(socket);
  entry.reader = &reader;
  entry.user = std::move(user);
  if (entry.is_readable) serve_soon(socket);
}

void Poller::note_drained(int socket, bool is_sure) noexcept {
  if (Entry& entry = entry_of(socket); is_sure || !entry.reads_stop_short) entry.is_readable = false;
}

void Poller::watch() {
  epoll_.async_wait(asio::posix::descriptor_base::wait_read, [this](ErrorCode closed) {
    if (closed) return;
    std::array<epoll_event, 256> events;  // NOLINT(cppcoreguidelines-pro-type-member-init): the kernel fills it
    const int count = epoll_wait(epoll_.native_handle(), events.data(), static_cast<int>(events.size()), 0);
    watch();
    for (const epoll_event& event : std::span(events).first(static_cast<std::size_t>(std::max(count, 0)))) {
      Entry& entry = entry_of(event.data.fd);
      entry.reads_stop_short |= event.events != EPOLLIN;
      if (!std::exchange(entry.is_readable, true) && entry.user) serve_soon(event.data.fd);
    }
  });
}

void Poller::serve_soon(int socket) {
  asio::post(epoll_.get_executor(), [this, socket] {
    Entry& entry = entry_of(socket);
    if (const Transport::User user = std::move(entry.user)) entry.reader->receive(user);
  });
}

}  // namespace molt::host::net
