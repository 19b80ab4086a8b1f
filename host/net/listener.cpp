#include "net/listener.hpp"

#include <boost/asio/dispatch.hpp>
#include <boost/asio/ip/v6_only.hpp>

#include "base/files.hpp"
#include "net/handshake.hpp"

namespace molt::host::net {
namespace {

/// For the first socket thread, but for what Socket and Admitter declare.
class Acceptor final : public Socket, public Admitter, public std::enable_shared_from_this<Acceptor> {
 public:
  Acceptor(Reactor& reactor, TcpAcceptor acceptor, std::shared_ptr<SocketConfig> config,
           std::unique_ptr<WatchedFiles> files)
      : Socket(config->listener),
        reactor_(reactor),
        acceptor_(std::move(acceptor)),
        config_(std::move(config)),
        files_(std::move(files)),
        retry_(reactor.io),
        reread_(reactor.io) {}

  void start() {
    if (!acceptor_.is_open()) return;
    accept();
    if (const ListenerFiles read = files(); read.tls || read.page) watch_files();
  }

  void close(std::string_view /*reason*/) override {
    reactor_.post([self = shared_from_this()] {
      self->is_closed_ = true;
      ErrorCode ignored;
      self->acceptor_.close(ignored);
      self->retry_.cancel();
      self->reread_.cancel();
      self->reactor_.network.sockets.remove(self->id(), self->config_->listener_owner);
    });
  }

  void stop_accepting() override { close({}); }
  int bound_descriptor() override { return acceptor_.native_handle(); }

  [[nodiscard]] Report report() const override {
    return {.scheme = config_->scheme,
            .state = "listening",
            .owner = config_->listener_owner,
            .local = config_->local,
            .clients = config_->clients,
            .refused = refused_};
  }

 private:
  void accept() {
    acceptor_.async_wait(TcpAcceptor::wait_read, [self = shared_from_this()](ErrorCode /*closed*/) {
      if (self->acceptor_.is_open()) self->accept_waiting();
    });
  }

  void accept_waiting() {
    constexpr int most_at_once = 16;
    for (int i = 0; i < most_at_once; ++i) {
      if (descriptors_are_short(acceptor_.native_handle())) return back_off(EMFILE);
      Descriptor client = accept_client(acceptor_.native_handle());
      if (!client && errno != EAGAIN) return back_off(errno);
      if (!client) break;
      try {
        take(std::move(client));
      } catch (const boost::system::system_error& error) {
        return back_off(error.code().value());
      }
    }
    accept();
  }

  /// With no descriptor left the listener stays readable, so trying again at once would spin. Clients wait in the
  /// kernel's backlog meanwhile.
  void back_off(int cause) {
    warn(next_accept_warning_, "cannot accept clients for now: " + std::generic_category().message(cause));
    retry_.set(time_after(std::chrono::milliseconds(50)), [self = shared_from_this()] { self->accept(); });
  }

  void take(Descriptor client) {
    const NetOptions& options = config_->options;
    // A session keeps its place, and needs a second one while its client is coming back.
    const std::uint64_t spare = options.resume.count() != 0 ? reactor_.sessions.size() : 0;
    if (config_->clients >= options.max_clients + spare) return refuse_as_full();
    const bool is_surplus = config_->clients >= options.max_clients;
    Reactor& reactor = options.resume.count() != 0 ? reactor_ : reactor_.network.next();
    auto begin = [&reactor, socket = adopt_client<TcpSocket>(acceptor_, std::move(client), reactor.io.get_executor()),
                  arrival = Arrival{shared_from_this(),
                                    {.config = config_, .slot = ClientSlot(config_), .is_surplus = is_surplus},
                                    time_after(options.handshake_timeout)}]() mutable {
      begin_handshake(reactor, std::move(socket), std::move(arrival));
    };
    asio::dispatch(reactor.io, std::move(begin));
  }

  [[nodiscard]] ListenerFiles files() const override { return files_->current(); }

  void admit(Reactor& reactor, Connection::Parts client) override {
    if (client.is_surplus) refuse_as_full();
    if (client.is_surplus || is_closed_) return client.transport->close();
    if (!config_->is_http()) ++reactor_.network.totals.accepted;  // one of those was counted before its first request
    std::make_shared<Connection>(reactor, reactor_.network.sockets.new_id(), config_->listener_owner, std::move(client))
        ->start();
  }

  void turn_away(std::string_view peer, std::string_view cause) override {
    if (is_closed_) return;
    count_refusal();
    reactor_.log(Level::debug, "{} turned {} away: {}", config_->local, peer, cause);
  }

  void refuse_as_full() {
    count_refusal();
    warn(next_limit_warning_, fmt::format("turns clients away: it has max_clients, {}", config_->options.max_clients));
  }

  void count_refusal() {
    ++refused_;
    ++reactor_.network.totals.refused;
  }

  void warn(Nanos& not_before, const std::string& text) {
    if (time_now() < not_before) return;
    not_before = time_after(std::chrono::minutes(1));
    log(Level::warn, text + " (said once a minute at most)");
  }

  void log(Level level, const std::string& text) {
    reactor_.log.write(level, config_->listener_owner, fmt::format("the listener on {} {}", config_->local, text));
  }

  /// One check is under way at a time.
  void watch_files() {
    if (!acceptor_.is_open()) return;
    reread_.set(time_after(std::chrono::milliseconds(500)), [self = shared_from_this()] {
      if (!self->reactor_.network.helpers.submit([self] { self->reread(); })) self->watch_files();
    });
  }

  /// On a helper's thread.
  void reread() {
    try {
      if (files_->reread()) log(Level::info, "has read its changed files");
    } catch (const std::exception& error) {
      log(Level::warn, fmt::format("keeps the files that it has: {}", error.what()));
    }
    reactor_.post([self = shared_from_this()] { self->watch_files(); });
  }

  Reactor& reactor_;
  TcpAcceptor acceptor_;
  const std::shared_ptr<SocketConfig> config_;
  const std::unique_ptr<WatchedFiles> files_;
  std::atomic<bool> is_closed_{false};
  Timer retry_;
  Timer reread_;
  std::atomic<std::uint64_t> refused_{0};
  Nanos next_accept_warning_ = 0;
  /// admit() uses it too, but only for a listener with sessions, whose clients all stay on the first thread.
  Nanos next_limit_warning_ = 0;
};

/// While it lives, a new socket may take the port of one whose close a commit is holding. That lets resume() close a
/// listener and open it again. For the socket thread.
class SharedPorts {
 public:
  explicit SharedPorts(const Registry::Sockets& sockets) {
    for (const std::shared_ptr<Socket>& socket : sockets) {
      if (socket->close_is_held && socket->bound_descriptor() >= 0) share(socket->bound_descriptor());
    }
  }
  SharedPorts(const SharedPorts&) = delete;
  SharedPorts& operator=(const SharedPorts&) = delete;
  ~SharedPorts() {
    for (const int descriptor : descriptors_) set_reuse_port(descriptor, 0);
  }

  /// The socket must outlive this.
  void admit(int descriptor) {
    if (!descriptors_.empty()) share(descriptor);
  }

 private:
  static void set_reuse_port(int descriptor, int on) {
    setsockopt(descriptor, SOL_SOCKET, SO_REUSEPORT, &on, sizeof on);
  }

  void share(int descriptor) { set_reuse_port(descriptors_.emplace_back(descriptor), 1); }

  std::vector<int> descriptors_;
};

template <class Bound>
Bound bind_socket(Reactor& reactor, const asio::ip::address& address, const Url& url, const Service& owner,
                  SocketConfig& config) try {
  const typename Bound::endpoint_type endpoint(address, url.port);
  Bound socket(reactor.io.get_executor());
  open_socket(socket, endpoint.protocol());
  // For UDP this would let two sockets share the port.
  if (!url.udp()) socket.set_option(asio::socket_base::reuse_address(true));
  if (address.is_v6()) socket.set_option(asio::ip::v6_only(false));
  SharedPorts shared(owner.held_effects() != nullptr ? reactor.network.sockets.all() : Registry::Sockets());
  shared.admit(socket.native_handle());
  socket.bind(endpoint);
  if constexpr (std::same_as<Bound, TcpAcceptor>) socket.listen();
  config.local = address_text(address, socket.local_endpoint().port());
  return socket;
} catch (const boost::system::system_error& error) {
  throw std::runtime_error(error.code().message());
}

}  // namespace

Listener open_listener(Reactor& reactor, Service& owner, const Url& url, NetOptions options) {
  if (url.path != "/") throw std::runtime_error("a listener has no path");
  if (!options.files.empty() && !std::filesystem::is_directory(options.files))
    throw std::runtime_error(fmt::format("files: {} is not a folder", options.files));
  if (options.max_body > reactor.router.options().max_message && url.http())
    throw std::runtime_error("max_body is more than the node's max_message");
  if (std::ranges::count(options.subprotocols, Sessions::subprotocol) != 0)
    throw std::runtime_error("to accept the subprotocol molt.1, set resume, and leave it out of subprotocols");
  const asio::ip::address address = resolve(reactor.io, url.host).front();
  const SocketId id = reactor.network.sockets.new_id();
  const auto config = std::make_shared<SocketConfig>();
  config->options = std::move(options);
  config->scheme = url.scheme;
  auto files = std::make_unique<WatchedFiles>(config->options, url.secure());

  std::shared_ptr<Acceptor> acceptor;
  // In order with the closes that were asked for earlier, so that their ports are free.
  reactor.run([&] {
    if (!reactor.network.accepting) throw std::runtime_error("the node is stopping");
    if (url.udp()) {
      auto transport = make_datagram_transport(bind_socket<UdpSocket>(reactor, address, url, owner, *config), false,
                                               reactor.scratch);
      return std::make_shared<Connection>(reactor, id, owner.id(), Connection::Parts{config, std::move(transport)})
          ->start();
    }
    config->listener = id;
    config->listener_owner = owner.id();
    acceptor = std::make_shared<Acceptor>(reactor, bind_socket<TcpAcceptor>(reactor, address, url, owner, *config),
                                          config, std::move(files));
    reactor.network.sockets.add(acceptor, owner.id());
  });
  // Clients wait in the kernel's backlog until a commit is confirmed, so that a failed one has let none in.
  if (acceptor)
    owner.emit([&reactor, acceptor = std::move(acceptor)]() mutable {
      reactor.post([acceptor = std::move(acceptor)] { acceptor->start(); });
    });
  owner.on_rollback([&reactor, id] {
    if (const std::shared_ptr<Socket> socket = reactor.network.sockets.find(id)) socket->close("closed");
  });
  return {ConnectionId{id}, config->local};
}

}  // namespace molt::host::net
