// One client of an HTTP listener. That of a WebSocket listener is the same, but has one request, which no service sees.
//
// It has one read, one call, one helper's job or one write under way at a time, and goes on with advance() when that
// has ended. All of this is on the socket thread, but for formatting the owner's answer, which the answering thread
// does. Sending it from there too would be slower: the socket thread would keep interrupting the service for single
// requests.
#include "net/http_server.hpp"

#include "net/request_parser.hpp"
#include "net/static_files.hpp"
#include "net/websocket_upgrade.hpp"

namespace molt::host::net {
namespace {

class HttpConnection final : public Socket, private TransportUser, public std::enable_shared_from_this<HttpConnection> {
 public:
  HttpConnection(Reactor& reactor, Arrival arrival)
      : Socket(reactor.network.sockets.new_id()),
        reactor_(reactor),
        config_(arrival.client.config),
        peer_(arrival.client.peer),
        arrival_(std::move(arrival)),
        transport_(std::move(arrival_.client.transport)),
        timer_(reactor.io) {}

  void start() {
    if (config_->is_http()) ++reactor_.network.totals.accepted;
    reactor_.network.sockets.add(shared_from_this(), owner());
    // An owner that ends from now on finds it in the registry, and so does a shutdown.
    if (!reactor_.router.exists(owner()) || !reactor_.network.accepting) return shut();
    enter(Phase::header, arrival_.deadline);
    advance();
  }

  /// A request that has come whole is still answered.
  void close(std::string_view /*reason*/) override {
    is_leaving_ = true;
    advance_soon();
  }
  void stop_accepting() override { close({}); }

  [[nodiscard]] Report report() const override {
    return {.scheme = config_->scheme,
            .state = call_.get() != 0 ? "handling" : "open",
            .owner = owner(),
            .local = config_->local,
            .peer = peer_,
            .received = received_.get(),
            .sent = sent_.get()};
  }

 private:
  enum class Phase : std::uint8_t { idle, header, body, handling, responding, lingering, shut };

  /// How much of a body has body_timeout.
  static constexpr std::size_t portion = 65'536;

  [[nodiscard]] const NetOptions& options() const noexcept { return config_->options; }
  [[nodiscard]] ServiceId owner() const noexcept { return config_->listener_owner; }
  Transport::User user() { return {shared_from_this(), this}; }

  /// Longer than a load balancer's minute, so that the balancer is the one to close.
  [[nodiscard]] Nanos idle_limit() const {
    return detail::to_nanoseconds(options().idle_timeout.count() != 0 ? options().idle_timeout
                                                                      : std::chrono::seconds(75));
  }

  void received(std::string_view bytes, bool /*text*/, std::string_view /*sender*/) override {
    received_.add(bytes.size());
    if (phase_ < Phase::lingering) input_ += bytes;
    received_nothing();
  }
  void received_nothing() override {
    is_reading_ = false;
    advance();
  }
  void input_ended() override {
    is_peer_done_ = true;
    advance();
  }
  void heard() override {}
  void was_shut_down() override { advance(); }
  void failed(const std::string& /*reason*/) override { shut(); }

  void advance_soon() {
    reactor_.post([self = shared_from_this()] { self->advance(); });
  }

  void advance() {
    const bool is_hungry = phase_ <= Phase::body ? take_request() : phase_ == Phase::lingering;
    if (!is_hungry) return;
    if (is_peer_done_) return shut();
    if (!std::exchange(is_reading_, true)) transport_->read(user());
  }

  /// Says whether more bytes are needed.
  bool take_request() {
    if (is_leaving_ && phase_ != Phase::body && input_.empty()) {
      shut();
      return false;
    }
    if (phase_ == Phase::idle) {
      if (input_.empty()) return true;
      if (const std::optional<Nanos> allowed_at = rate_.wait_until(options().max_rate)) {
        enter(Phase::idle, later(*allowed_at, idle_limit()));
        wake_at(*allowed_at);
        return false;
      }
      enter(Phase::header, time_after(options().handshake_timeout));
    }
    if (!parser_) parser_.emplace(options().max_body);
    RequestParser& parser = *parser_;
    std::string_view unread = input_;
    const RequestParser::Step step = parser.parse(unread);
    input_.erase(0, input_.size() - unread.size());
    if (input_.empty() && input_.capacity() > 4096) input_.shrink_to_fit();
    form_ = {};

    if (step == RequestParser::Step::refused) {
      refuse(parser.refusal());
    } else if (step == RequestParser::Step::awaits_continue) {
      send("HTTP/1.1 100 Continue\r\n\r\n");
    } else if (step == RequestParser::Step::done) {
      route(parser);
    } else if (parser.has_header() && (phase_ == Phase::header || parser.request.body.size() >= body_mark_)) {
      body_mark_ = parser.request.body.size() + portion;
      enter(Phase::body, time_after(options().body_timeout));
    }
    return step == RequestParser::Step::needs_more;
  }

  void route(RequestParser& parser) {
    rate_.count(options().max_rate);
    form_ = parser.form();
    form_.keeps_alive &= config_->is_http();
    const bool is_upgrade = parser.asks_for_websocket() && (!config_->is_http() || owner_takes_websockets());
    HttpIncoming request = std::move(parser.request);
    if (is_upgrade) arrival_.client.path = parser.target();
    parser_.reset();
    request.peer = peer_;

    if (is_upgrade) return upgrade(request);
    if (arrival_.client.is_surplus) return refuse(plain_response(503));
    if (!options().page.empty() && request.method == "GET" && (request.path == "/" || request.path == "/index.html")) {
      return respond({200,
                      {{"Content-Type", "text/html; charset=utf-8"}, {"Cache-Control", "no-cache"}},
                      *arrival_.listener->files().page});
    }
    if (!options().files.empty() && request.method == "GET") return look_for_file(std::move(request));
    pass_on(request);
  }

  [[nodiscard]] bool owner_takes_websockets() const {
    const std::optional<Snapshot> seen = reactor_.router.find({reactor_.router.address_of(owner()), {}});
    return seen && (seen->generation->message_name(detail::type_of<NetOpened>()) != nullptr ||
                    seen->generation->message_name(detail::type_of<NetFrame>()) != nullptr);
  }

  void upgrade(const HttpIncoming& request) {
    if (!is_allowed_origin(options(), request)) return refuse(plain_response(403));
    if (!input_.empty()) return refuse(plain_response(400, "a WebSocket's client must wait for the answer"));
    // The first request is within the deadline of the handshakes before it.
    if (has_answered_) arrival_.deadline = time_after(options().handshake_timeout);
    std::unique_ptr<Stream> stream = transport_->release_stream();
    leave();
    upgrade_to_websocket(reactor_, std::move(stream), request, std::move(arrival_));
  }

  // Files

  /// Runs `work` on a helper's thread, and then what it returns on this one.
  template <class Work>
  void offload(Work work) {
    set_unflushed(true);
    enter(Phase::responding, time_after(options().body_timeout));
    const bool queued = reactor_.network.helpers.submit([self = shared_from_this(), work = std::move(work)]() mutable {
      Reactor& reactor = self->reactor_;
      reactor.post([then = work(), self = std::move(self)]() mutable {
        if (self->phase_ != Phase::shut) then();
      });
    });
    if (!queued) shut();
  }

  void look_for_file(HttpIncoming request) {
    offload([this, request = std::move(request), omits_body = form_.omits_body]() mutable {
      std::optional<FileResponse> file = find_file(options().files, request);
      if (file && file->body.left() != 0 && !omits_body) file->response.body = file->body.read_piece();
      return [this, request = std::move(request),
              found = file ? std::make_shared<FileResponse>(std::move(*file)) : nullptr] {
        if (!found) return pass_on(request);
        if (found->body.left() != 0 && !form_.omits_body) file_ = {found, &found->body};
        respond(found->response, found->body.left());
      };
    });
  }

  void send_next_piece() {
    offload([this, file = file_] {
      return [this, piece = file->read_piece()]() mutable {
        if (file_->left() == 0) file_.reset();
        piece.empty() ? shut() : send(std::move(piece));
      };
    });
  }

  // The owner

  void pass_on(const HttpIncoming& request) {
    if (!config_->is_http()) {
      const bool has_site = !options().page.empty() || !options().files.empty();
      return refuse(plain_response(!has_site ? 426 : (request.method == "GET" ? 404 : 405)));
    }
    detail::Writer payload;
    detail::write(payload, request);
    if (payload.bytes().size() > reactor_.router.options().max_message) return respond(plain_response(413));
    const Caller caller =
        reactor_.router.host_calls().begin([weak = weak_from_this(), form = form_](const auto& answer) {
          if (std::shared_ptr<HttpConnection> self = weak.lock()) take_answer(std::move(self), answer, form);
        });
    call_.set(caller.call);
    enter(Phase::handling, later(time_now(), reactor_.router.options().timeout(MOLT_DEFAULT_TIMEOUT)));
    const molt_status status = reactor_.call(owner(), caller.request(detail::type_of<HttpIncoming>()), payload.bytes());
    if (status != MOLT_OK) answer_for_owner(status == MOLT_TOO_LARGE ? 413 : 503);
  }

  void answer_for_owner(int status) {
    if (reactor_.router.host_calls().forget(call_.get())) respond(plain_response(status));
  }

  /// These two are for any thread.
  static void take_answer(std::shared_ptr<HttpConnection> self, const Result<std::string_view>& answer,
                          ResponseForm form) {
    form.keeps_alive &= !self->is_leaving_;
    std::string bytes = self->format_answer(answer, form);
    Reactor& reactor = self->reactor_;
    reactor.post([self = std::move(self), bytes = std::move(bytes), form]() mutable {
      if (self->phase_ == Phase::shut) return;
      self->form_ = form;
      self->send(std::move(bytes));
    });
  }

  std::string format_answer(const Result<std::string_view>& answer, ResponseForm form) {
    const auto report = [&](std::string_view what, const Error& error) {
      reactor_.log.write(Level::error, owner(), fmt::format("{}, so its client gets 500: {}", what, error.what()));
    };
    if (!answer) {
      const HttpResponse response = response_for(answer.error());
      // A handler's own code is an answer like any other to the SDK, which logs the rest itself.
      if (response.status == 500 && answer.error().code() != molt_status_code(MOLT_HANDLER_FAILED))
        report("HttpIncoming failed", answer.error());
      return format_response(response, form);
    }
    try {
      return format_response(detail::decode<HttpResponse>(*answer), form);
    } catch (const Error& error) {
      report("an HttpResponse cannot be sent", error);
      return format_response(plain_response(500), form);
    }
  }

  // Writing

  void refuse(const HttpResponse& response) {
    arrival_.listener->turn_away(peer_, fmt::format("HTTP {}", response.status));
    form_.keeps_alive = false;
    respond(response);
  }

  void respond(const HttpResponse& response, std::uint64_t still_to_come = 0) {
    form_.keeps_alive &= !is_leaving_;
    std::string bytes = format_response(response, form_, still_to_come);
    parser_.reset();  // the response may be its own
    send(std::move(bytes));
  }

  void send(std::string bytes) {
    call_.set(0);
    has_answered_ = true;
    output_sent_ = transport_->send_now({bytes});
    sent_.add(output_sent_);
    output_ = std::move(bytes);
    write_rest();
  }

  void written() override {
    if (phase_ == Phase::shut) return;
    sent_.add(writing_.front().size());
    output_sent_ += writing_.front().size();
    writing_.clear();
    write_rest();
  }

  void write_rest() {
    if (output_sent_ < output_.size()) {
      set_unflushed(true);
      enter(Phase::responding, time_after(options().body_timeout));
      writing_ = {{.body = std::make_shared<const std::string>(output_, output_sent_, portion)}};
      unacknowledged_ = transport_->unacknowledged() + writing_.front().size();
      return transport_->write(user(), writing_);
    }
    std::string().swap(output_);
    if (file_) return send_next_piece();
    set_unflushed(false);
    if (parser_) {  // it was 100 Continue
      body_mark_ = portion;
      enter(Phase::body, time_after(options().body_timeout));
    } else if (form_.keeps_alive) {
      enter(Phase::idle, later(time_now(), idle_limit()));
    } else {
      // Closing a socket with unread input resets it, and would destroy the response.
      enter(Phase::lingering, time_after(options().close_timeout));
      return transport_->shut_down(user(), {});
    }
    // Not at once if more has come, so that a pipeline of requests neither fills the stack nor keeps the thread.
    input_.empty() ? advance() : advance_soon();
  }

  void set_unflushed(bool unflushed) {
    if (std::exchange(is_unflushed_, unflushed) != unflushed)
      unflushed ? ++reactor_.network.totals.unflushed : --reactor_.network.totals.unflushed;
  }

  // Deadlines, and the end

  void enter(Phase phase, Nanos deadline) {
    phase_ = phase;
    wake_at(deadline_ = deadline);
  }

  void wake_at(Nanos time) { timer_.wake_at<&HttpConnection::check_deadline>(time, *this); }

  void check_deadline() {
    if (phase_ == Phase::idle) advance();  // max_rate may have held a request back
    if (phase_ == Phase::shut) return;
    if (time_now() < deadline_) return wake_at(deadline_);
    if (phase_ == Phase::handling) return answer_for_owner(504);
    // The kernel takes no more until much of its buffer is free, which may be many portions later.
    if (!writing_.empty() && transport_->unacknowledged() + portion <= unacknowledged_) {
      unacknowledged_ = transport_->unacknowledged();
      return enter(Phase::responding, time_after(options().body_timeout));
    }
    // A browser opens connections ahead of need, and would take a 408 on one for the answer to its next request.
    const bool has_begun = phase_ == Phase::body || (phase_ == Phase::header && !input_.empty());
    if (has_begun && config_->is_http()) return refuse(plain_response(408));
    if (phase_ == Phase::header || phase_ == Phase::body)
      arrival_.listener->turn_away(peer_, "its handshake took too long");
    if (phase_ == Phase::responding) ++reactor_.network.totals.slow_readers;
    shut();
  }

  void shut() {
    if (phase_ == Phase::shut) return;
    if (phase_ == Phase::handling) reactor_.router.host_calls().forget(call_.get());
    transport_->close();
    arrival_ = {};
    leave();
  }

  void leave() {
    phase_ = Phase::shut;
    timer_.cancel();
    set_unflushed(false);
    reactor_.network.sockets.remove(id(), owner());
  }

  Reactor& reactor_;
  const std::shared_ptr<const SocketConfig> config_;
  const std::string peer_;
  Arrival arrival_;
  const std::unique_ptr<Transport> transport_;
  RelaxedAtomic<std::uint64_t> received_;
  RelaxedAtomic<std::uint64_t> sent_;
  /// 0 unless the owner has a request.
  RelaxedAtomic<std::uint64_t> call_;
  std::atomic<bool> is_leaving_{false};

  Phase phase_ = Phase::header;
  Nanos deadline_ = never;
  EarliestTimer timer_;
  RateLimit rate_;
  std::string input_;
  /// From a request's first byte until it is whole.
  std::optional<RequestParser> parser_;
  /// The size at which its body gets more time.
  std::size_t body_mark_ = 0;
  ResponseForm form_;
  std::string output_;
  std::size_t output_sent_ = 0;
  std::list<Outgoing> writing_;
  /// At most this much of the response was on its way to the peer when the deadline was set.
  std::uint64_t unacknowledged_ = 0;
  /// What follows `output_`.
  std::shared_ptr<FileBody> file_;
  bool has_answered_ = false;
  bool is_reading_ = false;
  bool is_peer_done_ = false;
  bool is_unflushed_ = false;
};

}  // namespace

void serve_http(Reactor& reactor, Arrival arrival) {
  std::make_shared<HttpConnection>(reactor, std::move(arrival))->start();
}

}  // namespace molt::host::net
