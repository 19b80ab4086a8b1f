#include "admin/server.hpp"

#include <openssl/crypto.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "core/log.hpp"
#include "schema/json.hpp"

namespace molt::host {
namespace {

Nanos from_now(Nanos duration) { return later(read_clock(CLOCK_MONOTONIC), duration); }
std::string failure_line(std::string_view code, std::string_view text) {
  return dump_json({{"ok", false}, {"code", code}, {"error", text}});
}

}  // namespace

AdminServer::AdminServer(const Commands& commands, Log& log, AdminSettings settings, AdminLimits limits)
    : commands_(commands),
      log_(log),
      settings_(std::move(settings)),
      limits_(limits),
      tls_(settings_.certificate.empty() ? nullptr : tls_server(settings_.certificate, settings_.key)),
      tcp_(settings_.listen.empty() ? Descriptor() : listen_tcp(settings_.listen, !tls_)),
      unix_(listen_unix(settings_.socket)),
      wake_(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an eventfd")),
      acceptor_([this] { accept_clients(); }) {}

AdminServer::~AdminServer() {
  stopping_ = true;
  wake();
  acceptor_.join();
  unlink(settings_.socket.c_str());
}

void AdminServer::wake() { eventfd_write(wake_.get(), 1); }

void AdminServer::accept_clients() {
  pthread_setname_np(pthread_self(), "molt-admin");
  while (!stopping_ || !clients_.empty()) {
    const short accepts = stopping_ ? 0 : POLLIN;
    std::array<pollfd, 3> sources{{{wake_.get(), POLLIN, 0}, {unix_.get(), accepts, 0}, {tcp_.get(), accepts, 0}}};
    poll(sources.data(), sources.size(), clients_.empty() ? -1 : 250);
    eventfd_t ignored = 0;
    eventfd_read(wake_.get(), &ignored);
    clients_.remove_if([](const Client& client) { return client.done.load(); });
    if (sources[1].revents != 0) admit(unix_);
    if (sources[2].revents != 0) admit(tcp_);
    for (const Client& client : clients_) {
      // A reply that is on its way, such as shutdown's own, still goes out.
      if (stopping_) shutdown(client.socket.get(), SHUT_RD);
      if (client.deadline < from_now(stopping_ ? limits_.to_read_reply - nanos(std::chrono::seconds(1)) : 0))
        shutdown(client.socket.get(), SHUT_RDWR);
    }
  }
}

void AdminServer::admit(const Descriptor& listener) {
  Descriptor socket(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
  // Out of descriptors, most likely; the listener stays readable, so pause rather than spin.
  if (socket.get() < 0) return std::this_thread::sleep_for(std::chrono::milliseconds(50));
  const bool over_tcp = &listener == &tcp_;
  if (std::cmp_greater_equal(std::ranges::count(clients_, over_tcp, &Client::over_tcp), limits_.clients)) {
    const std::string line = failure_line(molt_status_code(MOLT_REFUSED),
                                          fmt::format("there are already {} admin clients", limits_.clients)) +
                             "\n";
    send(socket.get(), line.data(), line.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    return;
  }
  Client& client = clients_.emplace_back(std::move(socket), over_tcp);
  client.thread = std::jthread([this, &client] {
    serve(client);
    client.done = true;
    wake();
  });
}

bool AdminServer::authenticate(LineStream& stream, const std::string& peer) {
  const std::string expected = "auth " + settings_.token;
  const std::optional<std::string> given = stream.read_line(expected.size() + 1024);
  if (!given) return false;
  const bool right =
      given->size() == expected.size() && CRYPTO_memcmp(given->data(), expected.data(), expected.size()) == 0;
  if (!right) log_(Level::warn, "admin ({}): wrong or missing token", peer);
  stream.write_line(
      right ? dump_json({{"ok", true}, {"result", "authenticated"}})
            : failure_line(molt_status_code(MOLT_REFUSED), "wrong or missing token; the first line is: auth TOKEN"));
  return right;
}

void AdminServer::serve(Client& client) {
  const std::string peer = peer_of(client.socket);
  LineStream stream(client.socket.get(), client.over_tcp ? tls_ : nullptr);
  const auto write = [&](std::string line) {
    client.deadline = from_now(limits_.to_read_reply);
    const bool written = stream.write_line(std::move(line));
    client.deadline = INT64_MAX;
    return written;
  };
  const auto answer = [&](const std::string& line) {
    try {
      const Words words = split_words(line);
      return words.empty() || write(dump_json(commands_.respond(words, peer, [&](const std::string& text) {
               write(dump_json({{"progress", text}}));
             })));
    } catch (const Error& error) {
      return write(failure_line(error.code(), error.text()));
    }
  };

  try {
    client.deadline = from_now(limits_.to_authenticate);
    if (client.over_tcp && !authenticate(stream, peer)) return;
    for (;;) {
      client.deadline = from_now(limits_.idle);
      const std::optional<std::string> line = stream.read_line(limits_.line);
      // Half a command that was cut off is not to be run.
      if (!line || client.deadline.exchange(INT64_MAX) < from_now(0) || stopping_ || !answer(*line)) return;
    }
  } catch (const Error& error) {
    write(failure_line(error.code(), error.text()));
  } catch (const std::exception& error) {
    log_(Level::warn, "admin ({}): {}", peer, error.what());
  }
}

}  // namespace molt::host
