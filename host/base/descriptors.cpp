#include "base/descriptors.hpp"

#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>

namespace molt::host {

Descriptor open_socket(int family, int type) {
  return Descriptor(checked(socket(family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "cannot make a socket"));
}

Descriptor accept_client(int listener) {
  for (;;) {
    Descriptor client(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (client || (errno != ECONNABORTED && errno != EPROTO && errno != EINTR)) return client;
  }
}

// A new descriptor gets the lowest free number, so all below it are in use.
bool descriptors_are_short(int open) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const Descriptor next(fcntl(open, F_DUPFD_CLOEXEC, 0));
  return !next || static_cast<rlim_t>(next.get()) >= limit.rlim_cur - std::min<rlim_t>(limit.rlim_cur / 8, 64);
}

Descriptor SpareDescriptors::accept(int listener) {
  Descriptor client = accept_client(listener);
  if (client || (errno != EMFILE && errno != ENFILE) || spares_.empty()) return client;
  spares_.pop_back();
  client = accept_client(listener);
  const int cause = errno;
  if (!client) refill();
  errno = cause;
  return client;
}

std::shared_ptr<void> SpareDescriptors::refill_when_dropped() {
  return {nullptr, [self = shared_from_this()](void* /*nothing*/) { self->refill(); }};
}

void SpareDescriptors::refill() {
  constexpr std::size_t wanted = 2;
  while (spares_.size() < wanted) {
    Descriptor spare(eventfd(0, EFD_CLOEXEC));
    if (!spare) return;
    spares_.push_back(std::move(spare));
  }
}

}  // namespace molt::host
