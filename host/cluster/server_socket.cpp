#include "cluster/server_socket.hpp"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/descriptors.hpp"
#include "cluster/wire.hpp"

namespace molt::host::cluster {
namespace {

[[noreturn]] void throw_errno(int cause) { throw std::runtime_error(std::generic_category().message(cause)); }

}  // namespace

ServerSocket::ServerSocket(const std::string& host, const std::string& port, Nanos patience) {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), port.c_str(), &wanted, &found))
    throw std::runtime_error(gai_strerror(error));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(found, freeaddrinfo);
  const Nanos deadline = steady_now() + patience;
  for (const addrinfo* address = found;; address = address->ai_next) {
    try {
      socket_ = open_socket(address->ai_family, SOCK_STREAM);
      if (connect(socket_.get(), address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS)
        throw_errno(errno);
      // An address that never answers must leave the others some of the time.
      wait_for(POLLOUT, address->ai_next != nullptr ? steady_now() + ((deadline - steady_now()) / 2) : deadline);
      int error = 0;
      socklen_t size = sizeof error;
      getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &error, &size);
      if (error != 0) throw_errno(error);
      break;
    } catch (const std::runtime_error&) {
      if (address->ai_next == nullptr) throw;
    }
  }
  const int on = 1;
  setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

void ServerSocket::wait_for(short event, Nanos deadline) const {
  for (pollfd ready{socket_.get(), event, 0};;) {
    const Nanos left = deadline - steady_now();
    if (left <= 0) throw std::runtime_error("no answer in time");
    if (poll(&ready, 1, deadline == never ? -1 : static_cast<int>((left / 1'000'000) + 1)) > 0) return;
  }
}

template <class Step>
std::size_t ServerSocket::run_tls(Step step, Nanos deadline) {
  for (;;) {
    std::unique_lock lock(tls_mutex_);
    const TlsSession::Step taken = step(*tls_);
    if (taken.error) throw std::runtime_error(tls_->explain(taken.error));
    if (taken.wait == TlsSession::Wait::no) return taken.size;
    lock.unlock();
    wait_for(taken.wait == TlsSession::Wait::to_read ? POLLIN : POLLOUT, deadline);
  }
}

void ServerSocket::start_tls(TlsContext context, const std::string& host, Nanos deadline) {
  // It would pass for a part of what TLS protects.
  if (!input_.empty()) throw std::runtime_error("the server has sent more than its greeting before TLS");
  tls_ = std::make_unique<TlsSession>(std::move(context), socket_.get(), host);
  run_tls(std::mem_fn(&TlsSession::handshake), deadline);
}

void ServerSocket::read_more(std::size_t wanted, Nanos deadline) {
  const std::size_t have = input_.size();
  if (have != 0 && input_.data() != buffer_.data()) std::memmove(buffer_.data(), input_.data(), have);
  if (buffer_.size() < wanted) buffer_.resize(wanted);
  input_ = {buffer_.data(), have};
  const std::span<char> room = std::span(buffer_).subspan(have);
  if (tls_) {
    input_ = {buffer_.data(), have + run_tls([&](TlsSession& tls) { return tls.read(room); }, deadline)};
    return;
  }
  wait_for(POLLIN, deadline);
  const ssize_t size = recv(socket_.get(), room.data(), room.size(), 0);
  if (size == 0) throw std::runtime_error("the server has hung up");
  if (size < 0 && errno != EAGAIN) throw_errno(errno);
  if (size > 0) input_ = {buffer_.data(), have + static_cast<std::size_t>(size)};
}

std::string_view ServerSocket::read_exactly(std::size_t size, Nanos deadline) {
  while (input_.size() < size) read_more(size, deadline);
  const std::string_view bytes = input_.substr(0, size);
  input_.remove_prefix(size);
  return bytes;
}

std::string_view ServerSocket::read_line(Nanos deadline) {
  constexpr std::size_t longest_line = 65'536;
  std::size_t end = 0;
  while ((end = input_.find("\r\n")) == std::string_view::npos) {
    if (input_.size() >= longest_line) throw std::runtime_error("the server has sent a line of over 64 KiB");
    read_more(longest_line, deadline);
  }
  return read_exactly(end + 2, deadline).substr(0, end);
}

void ServerSocket::write(std::string_view bytes, Nanos deadline) {
  while (!bytes.empty()) {
    if (tls_) {
      bytes.remove_prefix(run_tls([&](TlsSession& tls) { return tls.write(bytes); }, deadline));
    } else if (const ssize_t size = send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL); size >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(size));
    } else if (errno == EAGAIN) {
      wait_for(POLLOUT, deadline);
    } else {
      throw_errno(errno);
    }
  }
}

void ServerSocket::shut_down() noexcept { shutdown(socket_.get(), SHUT_RDWR); }

}  // namespace molt::host::cluster
