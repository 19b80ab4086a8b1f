#include "net/handshake.hpp"

#include "net/proxy.hpp"

namespace molt::host::net {
namespace {

class Handshake : public std::enable_shared_from_this<Handshake> {
 public:
  Handshake(Reactor& reactor, TcpSocket socket, const std::shared_ptr<SocketConfig>& config, ListenerFiles files,
            Admit admit)
      : reactor_(reactor),
        files_(std::move(files)),
        admit_(std::move(admit)),
        owned_stream_(std::make_unique<Stream>(std::move(socket))),
        stream_(*owned_stream_),
        client_{.config = config, .slot = ClientSlot(config)},
        timer_(reactor.io) {}

  void start() {
    ErrorCode gone;
    const auto peer = stream_.socket().remote_endpoint(gone);
    if (gone) return;
    client_.peer = address_text(peer.address(), peer.port());
    stream_.tune();
    if (client_.config->scheme == "tcp" && !options().proxy_protocol) return finish({});
    timer_.set(time_after(options().handshake_timeout), [weak = weak_from_this()] {
      const std::shared_ptr<Handshake> self = weak.lock();
      if (!self || self->finished_) return;
      self->late_ = true;
      self->stream_.close();
    });
    if (options().proxy_protocol) {
      read_proxy_header();
    } else {
      start_tls();
    }
  }

 private:
  [[nodiscard]] const NetOptions& options() const { return client_.config->options; }

  void read_proxy_header() {
    const std::optional<ProxyHeader> header = parse_proxy_header(proxy_header_);
    if (!header) return finish("it did not begin with a PROXY header");
    if (header->missing == 0) {
      if (!header->peer.empty()) client_.peer = header->peer;
      return start_tls();
    }
    const std::size_t have = proxy_header_.size();
    proxy_header_.resize(have + header->missing);
    stream_.read_some(asio::buffer(proxy_header_) + have,
                      [self = shared_from_this(), have](ErrorCode error, std::size_t size) {
                        self->proxy_header_.resize(have + size);
                        if (error) {
                          self->finish("no PROXY header came: " + error.message());
                        } else {
                          self->read_proxy_header();
                        }
                      });
  }

  void start_tls() {
    if (!files_.tls) return start_websocket();
    stream_.accept_tls(files_.tls, [self = shared_from_this()](ErrorCode error, std::size_t /*size*/) {
      if (error) {
        self->finish("the TLS handshake failed: " + self->stream_.explain(error));
      } else {
        self->start_websocket();
      }
    });
  }

  void start_websocket() {
    if (!client_.config->scheme.starts_with("ws")) return finish({});
    auto websocket = WebSocket::make(std::move(owned_stream_), options().max_frame);
    websocket->accept(std::move(files_.site), client_.path,
                      [self = shared_from_this()](const std::string& failure) { self->finish(failure); });
    client_.transport = std::move(websocket);
  }

  void finish(const std::string& failure) {
    finished_ = true;
    if (owned_stream_) client_.transport = make_stream_transport(std::move(owned_stream_), reactor_.scratch);
    admit_(std::move(client_), late_ ? "its handshake took too long" : failure);
  }

  Reactor& reactor_;
  ListenerFiles files_;
  Admit admit_;
  /// Until a transport has it.
  std::unique_ptr<Stream> owned_stream_;
  Stream& stream_;
  Connection::Parts client_;
  std::string proxy_header_;
  Timer timer_;
  bool late_ = false;
  bool finished_ = false;
};

}  // namespace

void begin_handshake(Reactor& reactor, TcpSocket socket, const std::shared_ptr<SocketConfig>& config,
                     ListenerFiles files, Admit admit) {
  std::make_shared<Handshake>(reactor, std::move(socket), config, std::move(files), std::move(admit))->start();
}

}  // namespace molt::host::net
