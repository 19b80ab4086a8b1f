#include "net/sessions.hpp"

#include <sodium.h>

namespace molt::host::net {
namespace {

using session_frames::Token;

Token digest_of(const Token& token) {
  Token digest{};
  crypto_generichash(reinterpret_cast<unsigned char*>(digest.data()), digest.size(),
                     reinterpret_cast<const unsigned char*>(token.data()), token.size(), nullptr, 0);
  return digest;
}

/// A socket, until its first frame. Its timer keeps it alive.
class Greeting final : private SessionSocket::Listener, public std::enable_shared_from_this<Greeting> {
 public:
  Greeting(asio::io_context& io, Sessions& sessions, Session::Rules rules, Sessions::OnGreeted done)
      : io_(io), sessions_(sessions), rules_(std::move(rules)), done_(std::move(done)), timer_(io) {}

  void start(std::unique_ptr<Transport> websocket, Nanos deadline) {
    timer_.set(deadline, [self = shared_from_this()] {
      if (!self->socket_) return;
      self->socket_->drop();
      self->finish(nullptr, "its handshake took too long");
    });
    socket_ = std::make_shared<SessionSocket>(io_, std::move(websocket));
    socket_->report_to(*this);
    socket_->read();
  }

 private:
  void on_frame(session_frames::Kind kind, std::string_view body) override {
    const bool is_hello = kind == session_frames::Kind::hello;
    if (is_hello && body.empty()) return finish(std::make_unique<Session>(io_, sessions_, rules_, socket_), {});
    const auto resumption = is_hello ? session_frames::read_resumption(body) : std::nullopt;
    Session* session = resumption ? sessions_.find(resumption->token, rules_.address) : nullptr;
    if (resumption && session != nullptr) return finish(nullptr, std::string(session->resume(socket_, *resumption)));
    socket_->dismiss(resumption ? "expired" : "bad_frame", rules_.close_timeout);
    finish(nullptr, resumption ? "its session has expired" : "its first frame is no hello");
  }
  void on_lost(const std::string& reason, bool /*is_final*/) override { finish(nullptr, "no hello came: " + reason); }
  void on_written() override {}
  void on_heard() override {}

  void finish(std::unique_ptr<Transport> session, const std::string& failure) {
    socket_.reset();
    timer_.cancel();
    std::exchange(done_, nullptr)(std::move(session), failure);
  }

  asio::io_context& io_;
  Sessions& sessions_;
  const Session::Rules rules_;
  Sessions::OnGreeted done_;
  std::shared_ptr<SessionSocket> socket_;
  Timer timer_;
};

}  // namespace

void Sessions::greet(asio::io_context& io, std::unique_ptr<Transport> websocket, Session::Rules rules, Nanos deadline,
                     OnGreeted done) {
  if (sodium_init() < 0) return done(nullptr, "libsodium cannot start");
  std::make_shared<Greeting>(io, *this, std::move(rules), std::move(done))->start(std::move(websocket), deadline);
}

void Sessions::stop_resuming() {
  is_resuming_ = false;
  // Each may remove itself.
  for (auto next = by_digest_.begin(); next != by_digest_.end();) (next++)->second->stop_waiting();
}

bool Sessions::is_any_closing() const {
  return std::ranges::any_of(by_digest_, [](const auto& entry) { return entry.second->is_closing(); });
}

Token Sessions::add(Session& session) {
  Token token{};
  randombytes_buf(token.data(), token.size());
  by_digest_[digest_of(token)] = &session;
  return token;
}

void Sessions::remove(const Token& token) { by_digest_.erase(digest_of(token)); }

Session* Sessions::find(const Token& token, const std::string& address) const {
  const auto found = by_digest_.find(digest_of(token));
  return found != by_digest_.end() && found->second->rules().address == address ? found->second : nullptr;
}

}  // namespace molt::host::net
