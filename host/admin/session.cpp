#include "admin/session.hpp"

#include <poll.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/write.hpp>

#include "core/log.hpp"
#include "schema/json.hpp"

namespace molt::host::admin {
namespace {

constexpr Nanos time_for_last_reply = nanos(std::chrono::seconds(1));

}  // namespace

std::string failure_line(std::string_view code, std::string_view text) {
  return dump_json({{"ok", false}, {"code", code}, {"error", text}});
}

Session::Session(SessionConfig& config, Socket socket)
    : config_(config),
      refill_spares_(config.spares->refill_when_dropped()),
      stream_(std::move(socket)),
      peer_(describe_peer(stream_.socket)),
      deadline_(stream_.socket.get_executor()) {}

void Session::start() {
  if (!config_.token) return read_command();
  close_after(config_.limits.to_authenticate);
  const auto read_token = [self = shared_from_this(), limit = config_.token->size() + 1024](ErrorCode error) {
    if (!error) self->read_line(limit, &Session::authenticate);
  };
  if (!config_.tls) return read_token({});
  tls_ = config_.tls->current(config_.log);
  stream_.tls.emplace(stream_.socket, *tls_).async_handshake(asio::ssl::stream_base::server, read_token);
}

void Session::stop() {
  stopping_ = true;
  if (!output_.empty()) return close_after(time_for_last_reply);
  if (next_ != Next::await_reply) close();
}

Session::Gone Session::gone() {
  pollfd state{stream_.socket.native_handle(), POLLRDHUP, 0};
  if (next_ != Next::await_reply || poll(&state, 1, 0) <= 0) return Gone::no;
  return (state.revents & (POLLHUP | POLLERR)) != 0 ? Gone::yes : Gone::perhaps;
}

void Session::read_line(std::size_t limit, void (Session::*then)(const std::string&)) {
  const auto done = [this, self = shared_from_this(), limit, then](ErrorCode error, std::size_t size) {
    if (!stream_.socket.is_open()) return;  // half a command that was cut off is not to be run
    deadline_.expires_at(asio::steady_timer::time_point::max());
    input_ended_ = error == asio::error::eof || error == asio::ssl::error::stream_truncated;
    if (!error || (input_ended_ && !stream_.input.empty()))
      return (this->*then)(stream_.take_line(input_ended_ ? stream_.input.size() : size));
    if (input_ended_) return hang_up();
    if (error == asio::error::not_found) {
      const std::string text = fmt::format("a line is longer than {} bytes", limit);
      send(failure_line(molt_status_code(MOLT_TOO_LARGE), text), Next::close);
    }
  };
  stream_.visit(
      [&](auto& in) { asio::async_read_until(in, asio::dynamic_buffer(stream_.input, limit + 1), '\n', done); });
}

void Session::authenticate(const std::string& line) {
  const std::string expected = "auth " + config_.token.value_or("");
  if (line.size() == expected.size() && CRYPTO_memcmp(line.data(), expected.data(), expected.size()) == 0)
    return send(dump_json({{"ok", true}, {"result", "authenticated"}}), Next::read);
  config_.log(Level::warn, "admin ({}): wrong or missing token", peer_);
  send(failure_line(molt_status_code(MOLT_REFUSED), "wrong or missing token; the first line is: auth TOKEN"),
       Next::close);
}

void Session::read_command() {
  close_after(config_.limits.idle);
  read_line(config_.limits.line, &Session::run_command);
}

void Session::run_command(const std::string& line) {
  next_ = Next::await_reply;
  config_.command_threads.submit(
      [self = shared_from_this(), line, work = asio::make_work_guard(stream_.socket.get_executor())]() mutable {
        std::string reply = self->respond_to(line);
        // The session goes along, so that it ends on the server's thread.
        asio::post(work.get_executor(), [self = std::move(self), reply = std::move(reply)]() mutable {
          self->send(std::move(reply), Next::read);
        });
      });
}

std::string Session::respond_to(const std::string& line) try {
  const auto progress = [this](const std::string& text) {
    asio::post(stream_.socket.get_executor(), [self = shared_from_this(), report = dump_json({{"progress", text}})] {
      self->send(report, Next::await_reply);
    });
  };
  const Words words = split_words(line);
  return words.empty() ? "" : dump_json(config_.commands.respond(words, peer_, progress, client_gone_.get_token()));
} catch (const Error& error) {
  return failure_line(error.code(), error.text());
} catch (const std::exception& error) {
  return failure_line(molt_status_code(MOLT_REFUSED), error.what());
}

void Session::send(std::string line, Next next) {
  next_ = next;
  const bool is_writing = !output_.empty();
  if (!line.empty()) output_.push_back(std::move(line += '\n'));
  if (!is_writing) write_next();
}

void Session::write_next() {
  if (output_.empty()) {
    deadline_.expires_at(asio::steady_timer::time_point::max());
    if (next_ == Next::await_reply) return;
    if (next_ == Next::read && !stopping_ && !input_ended_) return read_command();
    return hang_up();
  }
  close_after(stopping_ ? time_for_last_reply : config_.limits.to_read_reply);
  const auto done = [self = shared_from_this()](ErrorCode error, std::size_t /*size*/) {
    if (error) self->close();
    self->output_.pop_front();
    self->write_next();
  };
  stream_.visit([&](auto& out) { asio::async_write(out, asio::buffer(output_.front()), done); });
}

void Session::hang_up() {
  if (!stream_.tls) return;
  close_after(time_for_last_reply);
  stream_.tls->async_shutdown([self = shared_from_this()](ErrorCode /*error*/) {});
}

void Session::close_after(Nanos timeout) {
  deadline_.expires_after(std::chrono::nanoseconds(timeout));
  deadline_.async_wait([weak = weak_from_this()](ErrorCode /*cancelled*/) {
    // By the time, since a wait that has just run out can no longer be cancelled.
    const std::shared_ptr<Session> self = weak.lock();
    if (self && self->deadline_.expiry() <= std::chrono::steady_clock::now()) self->close();
  });
}

void Session::close() {
  ErrorCode ignored;
  stream_.socket.close(ignored);
  refill_spares_.reset();
  client_gone_.request_stop();
}

}  // namespace molt::host::admin
