#include "admin/server.hpp"

#include <list>

#include "admin/session.hpp"
#include "base/thread_pool.hpp"
#include "core/log.hpp"

namespace molt::host {
namespace admin {
namespace {

class Listener {
 public:
  Listener(Acceptor acceptor, SessionConfig config)
      : acceptor_(std::move(acceptor)), config_(std::move(config)), retry_(acceptor_.get_executor()) {
    accept();
  }

  void stop() {
    acceptor_.close();
    retry_.cancel();
    for (const std::weak_ptr<Session>& each : sessions_) {
      if (const std::shared_ptr<Session> session = each.lock()) session->stop();
    }
  }

 private:
  void accept() {
    acceptor_.async_wait(Acceptor::wait_read, [this](ErrorCode /*closed*/) {
      if (!acceptor_.is_open()) return;
      Descriptor client = config_.spares->accept(acceptor_.native_handle());
      if (client || errno == EAGAIN || make_room()) {
        accept();
        if (client) admit(adopt_client<Socket>(acceptor_, std::move(client), acceptor_.get_executor()));
        return;
      }
      // Out of descriptors, most likely. The listener stays readable, so trying again at once would spin.
      retry_.expires_after(std::chrono::milliseconds(50));
      retry_.async_wait([this](ErrorCode /*cancelled*/) { accept(); });
    });
  }

  void admit(Socket socket) {
    std::erase_if(sessions_, [](const std::weak_ptr<Session>& each) {
      const std::shared_ptr<Session> session = each.lock();
      return !session || !session->is_open();
    });
    if (sessions_.size() >= config_.limits.clients && !make_room()) {
      const std::string text = fmt::format("there are already {} admin clients", config_.limits.clients);
      ErrorCode ignored;  // a new socket has room for one line, so this does not block
      socket.write_some(asio::buffer(failure_line(molt_status_code(MOLT_REFUSED), text) + '\n'), ignored);
      return;
    }
    const auto session = std::make_shared<Session>(config_, std::move(socket));
    sessions_.push_back(session);
    session->start();
  }

  /// Closes the oldest session whose client has gone while its command runs, if there is one.
  bool make_room() {
    for (const Session::Gone sign : {Session::Gone::yes, Session::Gone::perhaps}) {
      for (const std::weak_ptr<Session>& each : sessions_) {
        const std::shared_ptr<Session> session = each.lock();
        if (!session || session->gone() != sign) continue;
        session->close();
        return true;
      }
    }
    return false;
  }

  Acceptor acceptor_;
  SessionConfig config_;
  asio::steady_timer retry_;
  std::vector<std::weak_ptr<Session>> sessions_;
};

}  // namespace
}  // namespace admin

class AdminServer::Listeners {
 public:
  Listeners(const Commands& commands, Log& log, const AdminSettings& settings, AdminLimits limits)
      : socket_file_(settings.socket), command_threads_("molt-command", most_commands, SIZE_MAX) {
    std::optional<admin::ServerTls> tls;
    if (!settings.certificate.empty()) tls.emplace(TlsFiles{settings.certificate, settings.key});
    if (!settings.listen.empty()) {
      admin::Acceptor tcp = admin::listen_tcp(io_, settings.listen, !tls);
      listeners_.emplace_back(std::move(tcp), admin::SessionConfig{commands, log, command_threads_, limits,
                                                                   settings.token, std::move(tls)});
    }
    listeners_.emplace_back(admin::listen_unix(io_, socket_file_),
                            admin::SessionConfig{commands, log, command_threads_, limits});
    thread_ = std::thread([this, &log] { serve(log); });
  }
  Listeners(const Listeners&) = delete;
  Listeners& operator=(const Listeners&) = delete;

  ~Listeners() {  // NOLINT(bugprone-exception-escape): only if memory runs out
    unlink(socket_file_.c_str());
    admin::asio::post(io_, [this] { std::ranges::for_each(listeners_, &admin::Listener::stop); });
    thread_.join();
  }

 private:
  /// Far more than there are clients, since a command outlives one that goes.
  static constexpr std::size_t most_commands = 1024;

  /// Until the listeners have stopped and their sessions have ended.
  void serve(Log& log) {
    pthread_setname_np(pthread_self(), "molt-admin");
    while (!io_.stopped()) {
      try {
        io_.run();
      } catch (const std::exception& error) {
        log(Level::warn, "admin: {}", error.what());
      }
    }
  }

  const std::string socket_file_;
  admin::asio::io_context io_{1};
  ThreadPool command_threads_;
  std::list<admin::Listener> listeners_;
  std::thread thread_;
};

AdminServer::AdminServer(const Commands& commands, Log& log, const AdminSettings& settings, AdminLimits limits)
    : listeners_(std::make_unique<Listeners>(commands, log, settings, limits)) {}

AdminServer::~AdminServer() = default;

}  // namespace molt::host
