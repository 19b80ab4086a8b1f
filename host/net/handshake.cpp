#include "net/handshake.hpp"

#include "net/http_server.hpp"
#include "net/proxy.hpp"

namespace molt::host::net {
namespace {

class Handshake : public std::enable_shared_from_this<Handshake> {
 public:
  Handshake(Reactor& reactor, TcpSocket socket, Arrival arrival)
      : reactor_(reactor),
        arrival_(std::move(arrival)),
        stream_(std::make_unique<Stream>(std::move(socket))),
        timer_(reactor.io) {}

  void start() {
    ErrorCode gone;
    const auto peer = stream_->socket().remote_endpoint(gone);
    if (gone) return;
    arrival_.client.peer = address_text(peer.address(), peer.port());
    stream_->tune(options().keepalive);
    if (arrival_.client.config->scheme == "tcp" && !options().proxy_protocol) return finish();
    timer_.set(arrival_.deadline, [weak = weak_from_this()] {
      const std::shared_ptr<Handshake> self = weak.lock();
      if (!self || !self->stream_) return;
      self->late_ = true;
      self->stream_->close();
    });
    if (options().proxy_protocol) {
      read_proxy_header();
    } else {
      start_tls();
    }
  }

 private:
  [[nodiscard]] const NetOptions& options() const { return arrival_.options(); }

  void read_proxy_header() {
    const std::optional<ProxyHeader> header = parse_proxy_header(proxy_header_);
    if (!header) return fail("it did not begin with a PROXY header");
    if (header->missing == 0) {
      if (!header->peer.empty()) arrival_.client.peer = header->peer;
      return start_tls();
    }
    const std::size_t have = proxy_header_.size();
    proxy_header_.resize(have + header->missing);
    stream_->read_some(asio::buffer(proxy_header_) + have,
                       [self = shared_from_this(), have](ErrorCode error, std::size_t size) {
                         self->proxy_header_.resize(have + size);
                         if (error) {
                           self->fail("no PROXY header came: " + error.message());
                         } else {
                           self->read_proxy_header();
                         }
                       });
  }

  void start_tls() {
    const TlsContext tls = arrival_.listener->files().tls;
    if (!tls) return finish();
    stream_->accept_tls(tls, [self = shared_from_this()](ErrorCode error, std::size_t /*size*/) {
      if (error) {
        self->fail("the TLS handshake failed: " + self->stream_->explain(error));
      } else {
        self->finish();
      }
    });
  }

  void finish() {
    if (late_) return fail({});
    const std::string& scheme = arrival_.client.config->scheme;
    arrival_.client.transport = make_stream_transport(std::move(stream_), reactor_.poller, reactor_.scratch);
    if (scheme != "tcp" && scheme != "tls") return serve_http(reactor_, std::move(arrival_));
    arrival_.listener->admit(reactor_, std::move(arrival_.client));
  }

  void fail(const std::string& cause) {
    arrival_.listener->turn_away(arrival_.client.peer, late_ ? "its handshake took too long" : cause);
  }

  Reactor& reactor_;
  Arrival arrival_;
  /// Until a transport has it.
  std::unique_ptr<Stream> stream_;
  std::string proxy_header_;
  Timer timer_;
  bool late_ = false;
};

}  // namespace

void begin_handshake(Reactor& reactor, TcpSocket socket, Arrival arrival) {
  std::make_shared<Handshake>(reactor, std::move(socket), std::move(arrival))->start();
}

}  // namespace molt::host::net
