#include "net/dial.hpp"

#include "net/connection.hpp"
#include "net/http.hpp"
#include "net/place.hpp"
#include "net/websocket.hpp"

namespace molt::host::net {
namespace {

/// For the socket thread, but for what Socket declares. Once it is over, the steps still under way come to nothing.
class Dial final : public Socket, public std::enable_shared_from_this<Dial> {
 public:
  Dial(Hub& hub, const Caller& caller, Place place, NetOptions options)
      : Socket(hub.sockets.new_id()),
        hub_(hub),
        caller_(caller),
        place_(std::move(place)),
        options_(std::move(options)),
        timer_(hub.io) {}

  /// Makes it an HTTP request.
  void carry(std::string request, std::uint64_t max_response) {
    request_ = std::move(request);
    max_response_ = max_response;
  }

  void start(Nanos deadline) {
    hub_.sockets.add(shared_from_this(), caller_.address.id);
    hub_.post([self = shared_from_this(), deadline] {
      self->deadline_ = deadline;
      self->timer_.set(deadline, [self] { self->fail("timeout", "no answer in time"); });
      self->look_up();
    });
  }

  void close(std::string_view reason) override {
    hub_.post([self = shared_from_this(), reason = std::string(reason)] { self->fail("closed", reason); });
  }

  [[nodiscard]] Report report() const override {
    return {.scheme = place_.scheme,
            .state = place_.scheme.starts_with("http") ? "fetching" : "connecting",
            .owner = caller_.address.id,
            .peer = place_.authority()};
  }

 private:
  void look_up() {
    ErrorCode not_a_number;
    addresses_ = {asio::ip::make_address(place_.host, not_a_number)};
    if (!not_a_number && !place_.secure()) return connect(0);
    const bool queued = hub_.helpers.submit([self = shared_from_this()] {
      if (self->over_) return;
      try {
        TlsContext tls = self->place_.secure() ? self->hub_.client_tls.get(self->options_) : nullptr;
        self->hub_.post([self, tls = std::move(tls), addresses = resolve(self->hub_.io, self->place_.host)] {
          self->tls_ = tls;
          self->addresses_ = addresses;
          if (!self->over_) self->connect(0);
        });
      } catch (const std::exception& error) {
        self->hub_.post([self, cause = std::string(error.what())] { self->fail("unreachable", cause); });
      }
    });
    if (!queued) fail("refused", "too many names are being looked up");
  }

  void connect(std::size_t index) {
    if (place_.udp()) return connect_udp();
    owned_wire_ = std::make_unique<Wire>(TcpSocket(hub_.io.get_executor()));
    wire_ = owned_wire_.get();
    // An address that never answers must leave the others some of the time.
    const Nanos share = (deadline_ - time_now()) / static_cast<Nanos>(addresses_.size() - index);
    if (index + 1 < addresses_.size()) {
      attempt_.set(time_now() + share, [self = shared_from_this(), index] {
        if (self->trying_ == index) self->wire_->close();
      });
    }
    trying_ = index;
    wire_->socket().async_connect(
        {addresses_[index], place_.port}, [self = shared_from_this(), index](ErrorCode error) {
          self->trying_.reset();
          self->attempt_.cancel();
          if (self->over_) return;
          if (!error) return self->shake_tls(self->addresses_[index]);
          index + 1 < self->addresses_.size() ? self->connect(index + 1) : self->fail("unreachable", error.message());
        });
  }

  void connect_udp() try {
    const asio::ip::udp::endpoint to(addresses_.front(), place_.port);
    UdpSocket socket(hub_.io.get_executor());
    socket.connect(to);
    peer_ = address_text(to.address(), to.port());
    local_ = address_text(socket.local_endpoint().address(), socket.local_endpoint().port());
    transport_ = make_datagram_transport(std::move(socket), true, hub_.scratch);
    open();
  } catch (const boost::system::system_error& error) {
    fail("unreachable", error.code().message());
  }

  void shake_tls(const asio::ip::address& address) {
    ErrorCode ignored;
    const auto local = wire_->socket().local_endpoint(ignored);
    local_ = address_text(local.address(), local.port());
    peer_ = address_text(address, place_.port);
    wire_->tune();
    if (!tls_) return speak();
    wire_->connect_tls(tls_, place_.host, [self = shared_from_this()](ErrorCode error, std::size_t /*size*/) {
      error ? self->fail("handshake_failed", self->wire_->explain(error)) : self->speak();
    });
  }

  void speak() {
    if (!request_.empty()) {
      return exchange(*wire_, std::move(request_), max_response_,
                      [self = shared_from_this()](Result<HttpResponse> response) { self->answer(response); });
    }
    if (!place_.websocket()) {
      transport_ = make_stream_transport(std::move(owned_wire_), hub_.scratch);
      return open();
    }
    auto websocket = WebSocket::make(std::move(owned_wire_), options_.max_frame);
    websocket->connect(place_.authority(), place_.path, [self = shared_from_this()](const std::string& failure) {
      failure.empty() ? self->open() : self->fail("handshake_failed", failure);
    });
    transport_ = std::move(websocket);
  }

  void open() {
    if (!end()) return;
    const auto terms = std::make_shared<Terms>();
    terms->options = options_;
    terms->scheme = place_.scheme;
    terms->local = local_;
    std::make_shared<Connection>(hub_, hub_.sockets.new_id(), caller_.address.id,
                                 Connection::Parts{terms, std::move(transport_), peer_})
        ->start(caller_);
  }

  void answer(const Result<HttpResponse>& response) {
    if (!response) return fail(response.error().code(), response.error().text());
    if (!end()) return;
    wire_->close();
    hub_.core.reply(caller_, detail::encode(*response), {});
  }

  void fail(std::string_view code, std::string_view cause) {
    if (!end()) return;
    if (wire_ != nullptr) wire_->close();
    hub_.core.fail(caller_, Error(code, fmt::format("{}://{}: {}", place_.scheme, place_.authority(), cause)), {});
  }

  /// True the first time.
  bool end() {
    if (over_.exchange(true)) return false;
    timer_.cancel();
    hub_.sockets.remove(id(), caller_.address.id);
    return true;
  }

  Hub& hub_;
  const Caller caller_;
  const Place place_;
  const NetOptions options_;
  std::string request_;
  std::uint64_t max_response_ = 0;
  Nanos deadline_ = 0;
  Timer timer_;
  Timer attempt_{hub_.io};
  std::vector<asio::ip::address> addresses_;
  std::optional<std::size_t> trying_;
  TlsContext tls_;
  /// Until a transport has it.
  std::unique_ptr<Wire> owned_wire_;
  Wire* wire_ = nullptr;
  std::unique_ptr<Transport> transport_;
  std::string local_;
  std::string peer_;
  std::atomic<bool> over_{false};
};

}  // namespace

void begin_connect(Hub& hub, const Caller& caller, std::string_view address, std::string_view options, Nanos deadline) {
  const Place place = Place::of_address(address);
  std::make_shared<Dial>(hub, caller, place, options_for(place, options))->start(deadline);
}

void begin_fetch(Hub& hub, const Caller& caller, std::string_view request, Nanos deadline) {
  const auto asked = detail::decode<HttpRequest>(request);
  const Place place = Place::of_url(asked.url);
  NetOptions tls{.certificate = asked.certificate, .key = asked.key, .ca_file = asked.ca_file, .verify = asked.verify};
  const auto dial = std::make_shared<Dial>(hub, caller, place, std::move(tls));
  dial->carry(format_request(asked, place.authority(), place.path), asked.max_response);
  dial->start(deadline);
}

}  // namespace molt::host::net
