// One admin client. A session runs on the server's thread, and its commands on a pool, one at a time. So a command may
// block, needs no worker, and runs to its end even if the client goes.
#pragma once

#include <boost/asio/steady_timer.hpp>
#include <deque>

#include "admin/server.hpp"
#include "admin/sockets.hpp"
#include "base/descriptors.hpp"
#include "base/executor.hpp"

namespace molt::host::admin {

/// What a server's sessions share. It outlives them.
struct SessionConfig {
  const Commands& commands;
  Log& log;
  Executor& command_threads;
  AdminLimits limits;
  /// What a client's first line must give; nothing for the Unix socket.
  std::optional<std::string> token;
  std::optional<ServerTls> tls;
  std::shared_ptr<SpareDescriptors> spares = std::make_shared<SpareDescriptors>();
};

/// It lives for as long as it is reading, writing or running a command.
class Session : public std::enable_shared_from_this<Session> {
 public:
  Session(SessionConfig& config, Socket socket);

  void start();
  /// Takes no further command. A reply that is on its way, such as shutdown's own, still goes out.
  void stop();

  /// How sure it is that nobody is waiting for the command that is running. A client that has only stopped sending
  /// may be, and over TCP one that has gone looks the same.
  enum class Gone : std::uint8_t { no, perhaps, yes };
  [[nodiscard]] Gone gone();
  /// Lets the client go. Its command runs on.
  void close();
  [[nodiscard]] bool is_open() const { return stream_.socket.is_open(); }

 private:
  /// What to do once all output has gone.
  enum class Next : std::uint8_t { await_reply, read, close };

  void read_line(std::size_t limit, void (Session::*then)(const std::string&));
  void authenticate(const std::string& line);
  void read_command();
  void run_command(const std::string& line);
  /// On a command thread. Empty for a blank line.
  std::string respond_to(const std::string& line);
  void send(std::string line, Next next);
  void write_next();
  /// Tells a TLS client that this is the end. The socket closes when the session goes.
  void hang_up();
  void close_after(Nanos timeout);

  SessionConfig& config_;
  std::shared_ptr<void> refill_spares_;
  /// It outlives a renewal for as long as this session uses it.
  TlsContext tls_;
  LineStream stream_;
  const std::string peer_;
  asio::steady_timer deadline_;
  std::deque<std::string> output_;
  std::stop_source client_gone_;
  Next next_ = Next::read;
  bool input_ended_ = false;
  bool stopping_ = false;
};

/// One line of the protocol, without its ending.
std::string failure_line(std::string_view code, std::string_view text);

}  // namespace molt::host::admin
