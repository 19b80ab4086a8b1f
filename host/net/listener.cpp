#include "net/listener.hpp"

#include <boost/asio/ip/v6_only.hpp>

#include "core/files.hpp"
#include "net/arrival.hpp"

namespace molt::host::net {
namespace {

using TcpAcceptor = asio::basic_socket_acceptor<asio::ip::tcp, Executor>;

std::string stamp_of_papers(const NetOptions& options) {
  return stamp_of({options.certificate, options.key, options.ca_file, options.page});
}

Papers read_papers(const NetOptions& options, bool secure) {
  Papers papers{secure ? make_server_tls(options) : nullptr, {nullptr, options.origins}};
  if (!options.page.empty())
    papers.site.page = std::make_shared<const std::string>(read_file(options.page, std::size_t{16} << 20U));
  return papers;
}

/// For the socket thread, but for what Socket declares.
class Acceptor final : public Socket, public std::enable_shared_from_this<Acceptor> {
 public:
  Acceptor(Hub& hub, TcpAcceptor acceptor, std::shared_ptr<Terms> terms, Papers papers, std::string stamp)
      : Socket(terms->listener),
        hub_(hub),
        acceptor_(std::move(acceptor)),
        terms_(std::move(terms)),
        papers_(std::move(papers)),
        stamp_(std::move(stamp)),
        retry_(hub.io),
        reread_(hub.io) {}

  void start() {
    hub_.sockets.add(shared_from_this(), terms_->listener_owner);
    accept();
    if (papers_.tls || papers_.site.page) watch_files();
  }

  void close(std::string_view /*reason*/) override {
    hub_.post([self = shared_from_this()] {
      ErrorCode ignored;
      self->acceptor_.close(ignored);
      self->retry_.cancel();
      self->reread_.cancel();
      self->hub_.sockets.remove(self->id(), self->terms_->listener_owner);
    });
  }

  void stop_accepting() override { close({}); }

  [[nodiscard]] Report report() const override {
    return {.scheme = terms_->scheme,
            .state = "listening",
            .owner = terms_->listener_owner,
            .local = terms_->local,
            .clients = terms_->clients,
            .refused = refused_.get()};
  }

 private:
  void accept() {
    acceptor_.async_accept([self = shared_from_this()](ErrorCode error, TcpSocket socket) {
      if (!self->acceptor_.is_open()) return;
      if (error) return self->back_off(error);
      self->accept();
      self->take(std::move(socket));
    });
  }

  /// With no descriptor left the listener stays readable, so trying again at once would spin. Clients wait in the
  /// kernel's backlog meanwhile.
  void back_off(ErrorCode error) {
    warn(next_accept_warning_, fmt::format("cannot accept clients for now: {}", error.message()));
    retry_.set(time_after(std::chrono::milliseconds(50)), [self = shared_from_this()] { self->accept(); });
  }

  void take(TcpSocket socket) {
    if (terms_->clients >= terms_->options.max_clients) {
      count_refusal();
      return warn(next_limit_warning_,
                  fmt::format("turns clients away: it has max_clients, {}", terms_->clients.load()));
    }
    greet(hub_, std::move(socket), terms_, papers_,
          [self = shared_from_this()](Connection::Parts client, const std::string& failure) {
            self->admit(std::move(client), failure);
          });
  }

  void admit(Connection::Parts client, const std::string& failure) {
    if (failure == WebSocket::page_served || !acceptor_.is_open()) return;
    if (!failure.empty()) {
      count_refusal();
      return hub_.core.log()(Level::debug, "{} turned {} away: {}", terms_->local, client.peer, failure);
    }
    ++hub_.totals.accepted;
    std::make_shared<Connection>(hub_, hub_.sockets.new_id(), terms_->listener_owner, std::move(client))->start();
  }

  void count_refusal() {
    refused_.add(1);
    ++hub_.totals.refused;
  }

  void warn(Nanos& not_before, const std::string& text) {
    if (time_now() < not_before) return;
    not_before = time_after(std::chrono::minutes(1));
    log(Level::warn, text + " (said once a minute at most)");
  }

  void log(Level level, const std::string& text) {
    hub_.core.log().write(level, terms_->listener_owner, fmt::format("the listener on {} {}", terms_->local, text));
  }

  /// One look is under way at a time, and `stamp_` is that one's.
  void watch_files() {
    if (!acceptor_.is_open()) return;
    reread_.set(time_after(std::chrono::milliseconds(500)), [self = shared_from_this()] {
      if (!self->hub_.helpers.submit([self] { self->reread(); })) self->watch_files();
    });
  }

  /// On a helper's thread.
  void reread() {
    std::optional<Papers> papers;
    if (std::string stamp = stamp_of_papers(terms_->options); stamp != stamp_) {
      stamp_ = std::move(stamp);
      try {
        papers = read_papers(terms_->options, !terms_->options.certificate.empty());
      } catch (const std::exception& error) {
        log(Level::warn, fmt::format("keeps the files that it has: {}", error.what()));
      }
    }
    hub_.post([self = shared_from_this(), papers = std::move(papers)] {
      if (papers) self->papers_ = *papers;
      if (papers) self->log(Level::info, "has read its changed files");
      self->watch_files();
    });
  }

  Hub& hub_;
  TcpAcceptor acceptor_;
  const std::shared_ptr<Terms> terms_;
  Papers papers_;
  std::string stamp_;
  Timer retry_;
  Timer reread_;
  Published<std::uint64_t> refused_;
  Nanos next_accept_warning_ = 0;
  Nanos next_limit_warning_ = 0;
};

template <class Bound>
Bound bind_socket(Hub& hub, const asio::ip::address& address, const Place& place, Terms& terms) try {
  const typename Bound::endpoint_type endpoint(address, place.port);
  Bound socket(hub.io.get_executor(), endpoint.protocol());
  // For UDP this would let two sockets share the port.
  if (!place.udp()) socket.set_option(asio::socket_base::reuse_address(true));
  if (address.is_v6()) socket.set_option(asio::ip::v6_only(false));
  socket.bind(endpoint);
  if constexpr (std::same_as<Bound, TcpAcceptor>) socket.listen();
  terms.local = address_text(address, socket.local_endpoint().port());
  return socket;
} catch (const boost::system::system_error& error) {
  throw std::runtime_error(error.code().message());
}

}  // namespace

Listener open_listener(Hub& hub, ServiceId owner, const Place& place, NetOptions options) {
  if (place.path != "/") throw std::runtime_error("a listener has no path");
  const asio::ip::address address = resolve(hub.io, place.host).front();
  const SocketId id = hub.sockets.new_id();
  const auto terms = std::make_shared<Terms>();
  terms->options = std::move(options);
  terms->scheme = place.scheme;
  const std::string stamp = stamp_of_papers(terms->options);
  const Papers papers = read_papers(terms->options, place.secure());

  // In order with the closes that were asked for earlier, so that their ports are free.
  hub.run([&] {
    if (!hub.accepting) throw std::runtime_error("the node is stopping");
    if (place.udp()) {
      auto transport = make_datagram_transport(bind_socket<UdpSocket>(hub, address, place, *terms), false, hub.scratch);
      return std::make_shared<Connection>(hub, id, owner, Connection::Parts{terms, std::move(transport)})->start();
    }
    terms->listener = id;
    terms->listener_owner = owner;
    std::make_shared<Acceptor>(hub, bind_socket<TcpAcceptor>(hub, address, place, *terms), terms, papers, stamp)
        ->start();
  });
  return {ConnectionId{id}, terms->local};
}

}  // namespace molt::host::net
