#include "net/connector.hpp"

#include "net/connection.hpp"
#include "net/http_client.hpp"
#include "net/http_format.hpp"
#include "net/tls_files.hpp"
#include "net/websocket.hpp"
#include "wire/url.hpp"

namespace molt::host::net {
namespace {

/// For the socket thread, but for what Socket declares. Once it is over, the steps still under way come to nothing.
class Connector final : public Socket, public std::enable_shared_from_this<Connector> {
 public:
  Connector(Reactor& reactor, const Caller& caller, Url url, NetOptions options)
      : Socket(reactor.network.sockets.new_id()),
        reactor_(reactor),
        caller_(caller),
        url_(std::move(url)),
        options_(std::move(options)),
        timer_(reactor.io) {}

  /// Makes it an HTTP request.
  void carry(std::string request, std::uint64_t max_response) {
    request_ = std::move(request);
    max_response_ = max_response;
  }

  void start(Nanos deadline) {
    reactor_.network.sockets.add(shared_from_this(), caller_.address.id);
    reactor_.post([self = shared_from_this(), deadline] {
      self->deadline_ = deadline;
      self->timer_.set(deadline, [self] { self->fail("timeout", "no answer in time"); });
      self->look_up();
    });
  }

  void close(std::string_view reason) override {
    reactor_.post([self = shared_from_this(), reason = std::string(reason)] { self->fail("closed", reason); });
  }

  [[nodiscard]] Report report() const override {
    return {.scheme = url_.scheme,
            .state = url_.http() ? "fetching" : "connecting",
            .owner = caller_.address.id,
            .peer = url_.authority()};
  }

 private:
  void look_up() {
    ErrorCode not_a_number;
    addresses_ = {asio::ip::make_address(url_.host, not_a_number)};
    if (!not_a_number) return load_tls();
    const auto found = [&reactor = reactor_, weak = weak_from_this()](const auto& addresses,
                                                                      const std::string& failure) {
      reactor.post([weak, addresses, failure] {
        const std::shared_ptr<Connector> self = weak.lock();
        if (!self || self->over_) return;
        if (addresses.empty()) return self->fail("unreachable", failure);
        self->addresses_ = addresses;
        self->load_tls();
      });
    };
    if (!reactor_.network.resolver.look_up(url_.host, deadline_, found))
      fail("refused", "too many names are being looked up");
  }

  void load_tls() {
    if (!url_.secure()) return connect(0);
    const bool queued = reactor_.network.helpers.submit([self = shared_from_this()] {
      if (self->over_) return;
      try {
        self->reactor_.post([self, tls = self->reactor_.network.client_tls.get(tls_files_of(self->options_))] {
          self->tls_ = tls;
          if (!self->over_) self->connect(0);
        });
      } catch (const std::exception& error) {
        self->reactor_.post([self, cause = std::string(error.what())] { self->fail("unreachable", cause); });
      }
    });
    if (!queued) fail("refused", "too many connections are waiting for their TLS files");
  }

  template <class Opened>
  static ErrorCode open_for(Opened& socket, const typename Opened::endpoint_type& to) try {
    open_socket(socket, to.protocol());
    return descriptors_are_short(socket.native_handle()) ? ErrorCode(asio::error::no_descriptors) : ErrorCode();
  } catch (const std::system_error& error) {
    return {error.code().value(), boost::system::system_category()};
  }

  void connect(std::size_t index) {
    if (url_.udp()) return connect_udp();
    owned_stream_ = std::make_unique<Stream>(TcpSocket(reactor_.io.get_executor()));
    stream_ = owned_stream_.get();
    if (const ErrorCode error = open_for(stream_->socket(), {addresses_[index], url_.port}))
      return try_after(index, error);
    // An address that never answers must leave the others some of the time.
    const Nanos share = (deadline_ - time_now()) / static_cast<Nanos>(addresses_.size() - index);
    if (index + 1 < addresses_.size()) {
      attempt_.set(time_now() + share, [self = shared_from_this(), index] {
        if (self->trying_ == index) self->stream_->close();
      });
    }
    trying_ = index;
    stream_->socket().async_connect({addresses_[index], url_.port},
                                    [self = shared_from_this(), index](ErrorCode error) {
                                      self->trying_.reset();
                                      self->attempt_.cancel();
                                      if (self->over_) return;
                                      if (!error) return self->start_tls(self->addresses_[index]);
                                      self->try_after(index, error);
                                    });
  }

  void try_after(std::size_t failed, ErrorCode error) {
    if (failed + 1 < addresses_.size()) return connect(failed + 1);
    fail("unreachable", error.message());
  }

  void connect_udp() try {
    const asio::ip::udp::endpoint to(addresses_.front(), url_.port);
    UdpSocket socket(reactor_.io.get_executor());
    if (const ErrorCode error = open_for(socket, to)) return fail("unreachable", error.message());
    socket.connect(to);
    peer_ = address_text(to.address(), to.port());
    local_ = address_text(socket.local_endpoint().address(), socket.local_endpoint().port());
    transport_ = make_datagram_transport(std::move(socket), true, reactor_.scratch);
    open();
  } catch (const boost::system::system_error& error) {
    fail("unreachable", error.code().message());
  }

  void start_tls(const asio::ip::address& address) {
    ErrorCode ignored;
    const auto local = stream_->socket().local_endpoint(ignored);
    local_ = address_text(local.address(), local.port());
    peer_ = address_text(address, url_.port);
    stream_->tune(options_.keepalive);
    if (!tls_) return start_protocol();
    stream_->connect_tls(tls_, url_.host, [self = shared_from_this()](ErrorCode error, std::size_t /*size*/) {
      if (error) {
        self->fail("handshake_failed", self->stream_->explain(error));
      } else {
        self->start_protocol();
      }
    });
  }

  void start_protocol() {
    if (!request_.empty()) {
      return exchange(*stream_, std::move(request_), max_response_,
                      [self = shared_from_this()](Result<HttpResponse> response) { self->answer(response); });
    }
    if (!url_.websocket()) {
      transport_ = make_stream_transport(std::move(owned_stream_), reactor_.poller, reactor_.scratch);
      return open();
    }
    auto websocket = WebSocket::make(std::move(owned_stream_), options_.max_frame, options_.ping_interval);
    websocket->connect(url_, options_.subprotocols, subprotocol_,
                       [self = shared_from_this()](const std::string& failure) {
                         if (failure.empty()) {
                           self->open();
                         } else {
                           self->fail("handshake_failed", failure);
                         }
                       });
    transport_ = std::move(websocket);
  }

  void open() {
    if (!end()) return;
    const auto config = std::make_shared<SocketConfig>();
    config->options = options_;
    config->scheme = url_.scheme;
    config->local = local_;
    std::make_shared<Connection>(reactor_, reactor_.network.sockets.new_id(), caller_.address.id,
                                 Connection::Parts{config, std::move(transport_), peer_, {}, subprotocol_})
        ->start(caller_);
  }

  void answer(const Result<HttpResponse>& response) {
    if (!response) return fail(response.error().code(), response.error().text());
    if (!end()) return;
    stream_->close();
    reactor_.router.reply(caller_, detail::encode(*response), {});
  }

  void fail(std::string_view code, std::string_view cause) {
    if (!end()) return;
    if (stream_ != nullptr) stream_->close();
    reactor_.router.fail(caller_, Error(code, fmt::format("{}://{}: {}", url_.scheme, url_.authority(), cause)), {});
  }

  /// True the first time.
  bool end() {
    if (over_.exchange(true)) return false;
    timer_.cancel();
    reactor_.network.sockets.remove(id(), caller_.address.id);
    return true;
  }

  Reactor& reactor_;
  const Caller caller_;
  const Url url_;
  const NetOptions options_;
  std::string request_;
  std::uint64_t max_response_ = 0;
  Nanos deadline_ = 0;
  Timer timer_;
  Timer attempt_{reactor_.io};
  std::vector<asio::ip::address> addresses_;
  std::optional<std::size_t> trying_;
  TlsContext tls_;
  /// Until a transport has it.
  std::unique_ptr<Stream> owned_stream_;
  Stream* stream_ = nullptr;
  std::unique_ptr<Transport> transport_;
  std::string local_;
  std::string peer_;
  std::string subprotocol_;
  std::atomic<bool> over_{false};
};

}  // namespace

void begin_connect(Network& network, const Caller& caller, std::string_view address, std::string_view options,
                   Nanos deadline) {
  const Url url = Url::of_address(address);
  NetOptions checked = options_for(url, options);
  if (checked.resume.count() != 0) throw detail::make_error(MOLT_BAD_MESSAGE, "resume is an option of listeners");
  Reactor& reactor = url.udp() ? network.first() : network.next();
  std::make_shared<Connector>(reactor, caller, url, std::move(checked))->start(deadline);
}

void begin_fetch(Network& network, const Caller& caller, std::string_view request, Nanos deadline) {
  const auto asked = detail::decode<HttpRequest>(request);
  const Url url = Url::of_url(asked.url);
  NetOptions tls{.certificate = asked.certificate, .key = asked.key, .ca_file = asked.ca_file, .verify = asked.verify};
  const auto connector = std::make_shared<Connector>(network.next(), caller, url, std::move(tls));
  connector->carry(format_request(asked, url.authority(), url.path), asked.max_response);
  connector->start(deadline);
}

}  // namespace molt::host::net
