#include "net/arrival.hpp"

#include "net/proxy.hpp"

namespace molt::host::net {
namespace {

class Arrival : public std::enable_shared_from_this<Arrival> {
 public:
  Arrival(Hub& hub, TcpSocket socket, const std::shared_ptr<Terms>& terms, Papers papers, Admit admit)
      : hub_(hub),
        papers_(std::move(papers)),
        admit_(std::move(admit)),
        owned_wire_(std::make_unique<Wire>(std::move(socket))),
        wire_(*owned_wire_),
        client_{.terms = terms, .seat = Seat(terms)},
        timer_(hub.io) {}

  void start() {
    ErrorCode gone;
    const auto peer = wire_.socket().remote_endpoint(gone);
    if (gone) return;
    client_.peer = address_text(peer.address(), peer.port());
    wire_.tune();
    if (client_.terms->scheme == "tcp" && !options().proxy_protocol) return finish({});
    timer_.set(time_after(options().handshake_timeout), [weak = weak_from_this()] {
      const std::shared_ptr<Arrival> self = weak.lock();
      if (!self || self->finished_) return;
      self->late_ = true;
      self->wire_.close();
    });
    options().proxy_protocol ? read_proxy_header() : shake_tls();
  }

 private:
  [[nodiscard]] const NetOptions& options() const { return client_.terms->options; }

  void read_proxy_header() {
    const std::optional<ProxyHeader> header = parse_proxy_header(proxy_header_);
    if (!header) return finish("it did not begin with a PROXY header");
    if (header->missing == 0) {
      if (!header->peer.empty()) client_.peer = header->peer;
      return shake_tls();
    }
    const std::size_t have = proxy_header_.size();
    proxy_header_.resize(have + header->missing);
    wire_.read_some(asio::buffer(proxy_header_) + have,
                    [self = shared_from_this(), have](ErrorCode error, std::size_t size) {
                      self->proxy_header_.resize(have + size);
                      error ? self->finish("no PROXY header came: " + error.message()) : self->read_proxy_header();
                    });
  }

  void shake_tls() {
    if (!papers_.tls) return shake_websocket();
    wire_.accept_tls(papers_.tls, [self = shared_from_this()](ErrorCode error, std::size_t /*size*/) {
      error ? self->finish("the TLS handshake failed: " + self->wire_.explain(error)) : self->shake_websocket();
    });
  }

  void shake_websocket() {
    if (!client_.terms->scheme.starts_with("ws")) return finish({});
    auto websocket = WebSocket::make(std::move(owned_wire_), options().max_frame);
    websocket->accept(std::move(papers_.site), client_.path,
                      [self = shared_from_this()](const std::string& failure) { self->finish(failure); });
    client_.transport = std::move(websocket);
  }

  void finish(const std::string& failure) {
    finished_ = true;
    if (owned_wire_) client_.transport = make_stream_transport(std::move(owned_wire_), hub_.scratch);
    admit_(std::move(client_), late_ ? "its handshake took too long" : failure);
  }

  Hub& hub_;
  Papers papers_;
  Admit admit_;
  /// Until a transport has it.
  std::unique_ptr<Wire> owned_wire_;
  Wire& wire_;
  Connection::Parts client_;
  std::string proxy_header_;
  Timer timer_;
  bool late_ = false;
  bool finished_ = false;
};

}  // namespace

void greet(Hub& hub, TcpSocket socket, const std::shared_ptr<Terms>& terms, Papers papers, Admit admit) {
  std::make_shared<Arrival>(hub, std::move(socket), terms, std::move(papers), std::move(admit))->start();
}

}  // namespace molt::host::net
