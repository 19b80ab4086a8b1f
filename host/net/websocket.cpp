#include "net/websocket.hpp"

#include <fmt/format.h>

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "net/liveness.hpp"
#include "net/timer.hpp"

namespace molt::host::net {

namespace {

namespace beast = boost::beast;

/// The stream as Beast's WebSocket sees it. Its client refuses an answer with more than 8 KiB of headers, and that
/// cannot be set. So the answer is read here, and Beast gets only the headers that it looks at.
class WebSocketStream {
 public:
  using executor_type = Executor;

  WebSocketStream(Stream& stream, Liveness::Traffic& traffic) noexcept : stream_(stream), traffic_(traffic) {}

  /// What is read next is a server's answer to a handshake.
  void expect_answer() { answer_ = std::make_unique<Answer>(); }

  executor_type get_executor() noexcept { return stream_.get_executor(); }

  template <class Buffers, class Handler>
  void async_read_some(const Buffers& buffers, Handler handler) {
    if (!answer_) return stream_.async_read_some(buffers, counting(traffic_.read, std::move(handler)));
    const auto copy_out = [buffers](asio::const_buffer bytes) { return asio::buffer_copy(buffers, bytes); };
    read_answer(copy_out, std::move(handler));
  }

  template <class Buffers, class Handler>
  void async_write_some(const Buffers& buffers, Handler handler) {
    stream_.async_write_some(buffers, counting(traffic_.written, std::move(handler)));
  }

  // Beast finds these two by their arguments.
  friend void beast_close_socket(WebSocketStream& own) { own.stream_.close(); }

  template <class Handler>
  friend void async_teardown(beast::role_type /*role*/, WebSocketStream& own, Handler handler) {
    own.stream_.shut_down(
        [handler = std::move(handler)](ErrorCode /*error*/, std::size_t /*size*/) mutable { handler(ErrorCode()); });
  }

 private:
  using CopyOut = std::function<std::size_t(asio::const_buffer)>;
  static constexpr std::uint32_t longest_answer = 64 * 1024;

  struct Answer {
    beast::http::response_parser<beast::http::empty_body> parser;
    beast::flat_buffer input;
    /// The shortened header, and the frames that came with it.
    std::string unread;
  };

  template <class Handler>
  static auto counting(std::uint64_t& total, Handler handler) {
    return [&total, handler = std::move(handler)](ErrorCode error, std::size_t size) mutable {
      total += size;
      handler(error, size);
    };
  }

  void read_answer(const CopyOut& copy_out, Done done) {
    Done give([this, copy_out, done = std::move(done)](ErrorCode error, std::size_t /*size*/) {
      if (error) return done(error);
      if (answer_->unread.empty()) answer_->unread = shorten(*answer_);
      const std::size_t size = copy_out(asio::buffer(answer_->unread));
      if (answer_->unread.erase(0, size).empty()) answer_.reset();
      done({}, size);
    });
    if (!answer_->unread.empty()) return asio::post(get_executor(), [give = std::move(give)] { give({}); });
    answer_->parser.header_limit(longest_answer);
    answer_->parser.skip(true);
    beast::http::async_read_header(stream_, answer_->input, answer_->parser, std::move(give));
  }

  static std::string shorten(const Answer& answer) {
    using beast::http::field;
    const auto& header = answer.parser.get();
    std::string text =
        fmt::format("HTTP/1.{} {} -\r\nContent-Length: 0\r\n", header.version() % 10, header.result_int());
    for (const field name :
         {field::connection, field::upgrade, field::sec_websocket_accept, field::sec_websocket_protocol}) {
      std::vector<std::string_view> values;
      for (auto [each, end] = header.equal_range(name); each != end; ++each) values.emplace_back(each->value());
      text += fmt::format("{}: {}\r\n", std::string_view(to_string(name)), fmt::join(values, ", "));
    }
    return text.append("\r\n").append(static_cast<const char*>(answer.input.data().data()), answer.input.size());
  }

  Stream& stream_;
  Liveness::Traffic& traffic_;
  std::unique_ptr<Answer> answer_;
};

class BeastWebSocket final : public WebSocket {
 public:
  BeastWebSocket(std::unique_ptr<Stream> stream, std::size_t max_frame, std::chrono::milliseconds ping_interval)
      : stream_(std::move(stream)),
        websocket_(*stream_, traffic_),
        ping_interval_(ping_interval),
        ping_timer_(stream_->get_executor().context()) {
    websocket_.read_message_max(max_frame);
    websocket_.auto_fragment(false);
  }

  void accept(const HttpIncoming& request, const std::string& subprotocol, OnHandshake done) override {
    beast::http::request<beast::http::empty_body> upgrade(beast::http::verb::get, "/", 11);
    for (const auto& [name, value] : request.headers) upgrade.set(name, value);
    name_subprotocols<beast::websocket::response_type>(subprotocol);
    websocket_.async_accept(
        upgrade, Done([this, done = std::move(done)](ErrorCode error, std::size_t /*size*/) { done(explain(error)); }));
  }

  void connect(const Url& url, const std::vector<std::string>& offered, std::string& chosen,
               OnHandshake done) override {
    name_subprotocols<beast::websocket::request_type>(fmt::format("{}", fmt::join(offered, ", ")));
    websocket_.next_layer().expect_answer();
    const auto answer = std::make_shared<beast::websocket::response_type>();
    websocket_.async_handshake(*answer, url.authority(), url.path,
                               Done([this, answer, &offered, &chosen, done](ErrorCode error, std::size_t /*size*/) {
                                 // With nothing offered, whatever the server says of it is ignored.
                                 if (!offered.empty()) chosen = (*answer)[beast::http::field::sec_websocket_protocol];
                                 if (error || chosen.empty() || std::ranges::count(offered, chosen) != 0)
                                   return done(explain(error));
                                 done("the server chose a subprotocol that was not offered");
                               }));
  }

  [[nodiscard]] Unit unit() const override { return Unit::messages; }

  void read(User user) override {
    if (std::exchange(user_, user).expired()) watch_peer();
    is_reading_ = true;
    websocket_.control_callback([this, listener = user.get()](beast::websocket::frame_type kind, auto payload) {
      has_close_come_ |= kind == beast::websocket::frame_type::close;
      if (std::string_view(payload) != own_ping) listener->heard();
    });
    websocket_.async_read(input_, Done([this, user](ErrorCode error, std::size_t /*size*/) {
                            is_reading_ = false;
                            if (error) return user->failed(reason_for(error));
                            // Swapped out, since the user may begin the next read.
                            const beast::flat_buffer message = std::move(input_);
                            user->received({static_cast<const char*>(message.data().data()), message.size()},
                                           websocket_.got_text(), {});
                          }));
  }

  void write(User user, const std::list<Outgoing>& frames) override { write_from(user, frames.begin(), frames.end()); }

  void shut_down(User user, std::string_view reason) override {
    ping_timer_.cancel();
    // The protocol allows a short reason in UTF-8. Any other is left out.
    const bool fits = reason.size() <= 120 && std::ranges::all_of(reason, [](char c) { return c >= ' ' && c <= '~'; });
    websocket_.async_close({beast::websocket::close_code::normal, fits ? std::string(reason) : std::string()},
                           Done([user](ErrorCode /*error*/, std::size_t /*size*/) { user->failed("closed"); }));
  }

  void close() override {
    ping_timer_.cancel();
    stream_->close();
  }

  [[nodiscard]] bool has_peer_left() const override {
    using beast::websocket::close_code;
    const std::uint16_t code = websocket_.reason().code;
    return has_close_come_ &&
           (code == close_code::none || code == close_code::normal || code == close_code::going_away);
  }

 private:
  using Frames = std::list<Outgoing>::const_iterator;
  /// The payload of a node's pings, and so of their pongs. Neither keeps a connection from being idle.
  static constexpr const char* own_ping = "molt";

  template <class Message>
  void name_subprotocols(std::string names) {
    if (names.empty()) return;
    websocket_.set_option(beast::websocket::stream_base::decorator([names = std::move(names)](Message& message) {
      message.set(beast::http::field::sec_websocket_protocol, names);
    }));
  }

  [[nodiscard]] std::string explain(ErrorCode error) const {
    return error ? "the WebSocket handshake failed: " + stream_->explain(error) : "";
  }

  void watch_peer() {
    if (ping_interval_.count() == 0) return;
    ping_timer_.set(time_after(ping_interval_), [this, weak = user_] {
      if (const User user = weak.lock(); user && stream_->socket().is_open()) check_peer(user);
    });
  }

  void check_peer(const User& user) {
    // Beast stops reading while it cannot write a pong.
    const Liveness::Traffic traffic{traffic_.read + stream_->unread(), traffic_.written};
    const Liveness::Verdict verdict = liveness_.check(traffic, stream_->unacknowledged(), is_reading_);
    if (verdict == Liveness::Verdict::dead) return user->failed("unresponsive");
    if (verdict == Liveness::Verdict::ping && websocket_.is_open() && !std::exchange(is_pinging_, true))
      websocket_.async_ping(own_ping,
                            Done([this, user](ErrorCode /*error*/, std::size_t /*size*/) { is_pinging_ = false; }));
    watch_peer();
  }

  void write_from(const User& user, Frames next, Frames end) {
    websocket_.text(next->text);
    const std::array<asio::const_buffer, 2> parts{asio::buffer(next->header), asio::buffer(*next->body)};
    websocket_.async_write(parts, Done([=, this](ErrorCode error, std::size_t /*size*/) {
                             if (error) return user->failed(reason_for(error));
                             std::next(next) == end ? user->written() : write_from(user, std::next(next), end);
                           }));
  }

  [[nodiscard]] std::string reason_for(ErrorCode error) const {
    if (error == beast::websocket::error::closed || error == asio::error::operation_aborted) return "peer_closed";
    if (error == beast::websocket::error::message_too_big) return "frame_too_large";
    if (error == beast::websocket::condition::protocol_violation) return "bad_frame";
    return stream_->reason_for(error);
  }

  std::unique_ptr<Stream> stream_;
  Liveness::Traffic traffic_;
  beast::websocket::stream<WebSocketStream, false> websocket_;
  beast::flat_buffer input_;
  const std::chrono::milliseconds ping_interval_;
  Timer ping_timer_;
  Liveness liveness_;
  /// From the first read on.
  std::weak_ptr<TransportUser> user_;
  bool is_reading_ = false;
  bool is_pinging_ = false;
  bool has_close_come_ = false;
};

}  // namespace

bool is_utf8(std::string_view text) { return beast::websocket::detail::check_utf8(text.data(), text.size()); }

std::unique_ptr<WebSocket> WebSocket::make(std::unique_ptr<Stream> stream, std::size_t max_frame,
                                           std::chrono::milliseconds ping_interval) {
  return std::make_unique<BeastWebSocket>(std::move(stream), max_frame, ping_interval);
}

}  // namespace molt::host::net
