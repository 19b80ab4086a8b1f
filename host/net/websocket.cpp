#include "net/websocket.hpp"

#include <fmt/format.h>

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/websocket/stream.hpp>

namespace molt::host::net {

namespace {

namespace beast = boost::beast;

/// The stream as Beast's WebSocket sees it. Its client refuses an answer with more than 8 KiB of headers, and that
/// cannot be set. So the answer is read here, and Beast gets only the headers that it looks at.
class WebSocketStream {
 public:
  using executor_type = Executor;

  explicit WebSocketStream(Stream& stream) noexcept : stream_(stream) {}

  /// What is read next is a server's answer to a handshake.
  void expect_answer() { answer_ = std::make_unique<Answer>(); }

  executor_type get_executor() noexcept { return stream_.get_executor(); }

  template <class Buffers, class Handler>
  void async_read_some(const Buffers& buffers, Handler handler) {
    if (!answer_) return stream_.async_read_some(buffers, std::move(handler));
    const auto copy_out = [buffers](asio::const_buffer bytes) { return asio::buffer_copy(buffers, bytes); };
    read_answer(copy_out, std::move(handler));
  }

  template <class Buffers, class Handler>
  void async_write_some(const Buffers& buffers, Handler handler) {
    stream_.async_write_some(buffers, std::move(handler));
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
    for (const field name : {field::connection, field::upgrade, field::sec_websocket_accept}) {
      std::vector<std::string_view> values;
      for (auto [each, end] = header.equal_range(name); each != end; ++each) values.emplace_back(each->value());
      text += fmt::format("{}: {}\r\n", std::string_view(to_string(name)), fmt::join(values, ", "));
    }
    return text.append("\r\n").append(static_cast<const char*>(answer.input.data().data()), answer.input.size());
  }

  Stream& stream_;
  std::unique_ptr<Answer> answer_;
};

class BeastWebSocket final : public WebSocket {
 public:
  BeastWebSocket(std::unique_ptr<Stream> stream, std::size_t max_frame)
      : stream_(std::move(stream)), websocket_(*stream_) {
    websocket_.read_message_max(max_frame);
    websocket_.auto_fragment(false);
  }

  void accept(Site site, std::string& path, OnHandshake done) override {
    auto request = std::make_shared<Request>();
    request->header_limit(longest_request);
    beast::http::async_read(*stream_, input_, *request,
                            Done([=, this, &path, site = std::move(site)](ErrorCode error, std::size_t /*size*/) {
                              if (error == beast::http::error::header_limit)
                                return refuse("431 Request Header Fields Too Large", done);
                              if (error) return refuse("400 Bad Request", done);
                              path = request->get().target();
                              answer(request->get(), site, done);
                            }));
  }

  void connect(const std::string& host, const std::string& path, OnHandshake done) override {
    websocket_.next_layer().expect_answer();
    websocket_.async_handshake(host, path, shaken(std::move(done)));
  }

  [[nodiscard]] Unit unit() const override { return Unit::messages; }

  void read(User user) override {
    websocket_.control_callback([listener = user.get()](auto /*kind*/, auto /*payload*/) { listener->heard(); });
    websocket_.async_read(input_, Done([this, user](ErrorCode error, std::size_t /*size*/) {
                            if (error) return user->failed(reason_for(error));
                            // Swapped out, since the user may begin the next read.
                            const beast::flat_buffer message = std::move(input_);
                            user->received({static_cast<const char*>(message.data().data()), message.size()},
                                           websocket_.got_text(), {});
                          }));
  }

  void write(User user, const std::list<Outgoing>& frames) override { write_from(user, frames.begin(), frames.end()); }

  void shut_down(User user, std::string_view reason) override {
    // The protocol allows a short reason in UTF-8. Any other is left out.
    const bool fits = reason.size() <= 120 && std::ranges::all_of(reason, [](char c) { return c >= ' ' && c <= '~'; });
    websocket_.async_close({beast::websocket::close_code::normal, fits ? std::string(reason) : std::string()},
                           Done([user](ErrorCode /*error*/, std::size_t /*size*/) { user->failed("closed"); }));
  }

  void close() override { stream_->close(); }

 private:
  using Request = beast::http::request_parser<beast::http::empty_body>;
  using Frames = std::list<Outgoing>::const_iterator;
  /// Browsers send every cookie of the host.
  static constexpr std::uint32_t longest_request = 32 * 1024;

  Done shaken(OnHandshake done) {
    return [this, done = std::move(done)](ErrorCode error, std::size_t /*size*/) {
      done(error ? "the WebSocket handshake failed: " + stream_->explain(error) : "");
    };
  }

  void answer(const Request::value_type& request, const Site& site, const OnHandshake& done) {
    if (beast::websocket::is_upgrade(request)) {
      const auto origin = request[beast::http::field::origin];
      const auto matches = [&](const std::string& allowed) { return beast::iequals(allowed, origin); };
      if (!origin.empty() && !site.origins.empty() && std::ranges::none_of(site.origins, matches))
        return refuse("403 Forbidden", done);
      if (input_.size() != 0) return refuse("400 Bad Request", done);  // a client must wait for the answer
      input_.shrink_to_fit();
      return websocket_.async_accept(request, shaken(done));
    }
    const auto path = request.target().substr(0, request.target().find('?'));
    const bool head = request.method() == beast::http::verb::head;
    if (!site.page) return refuse("426 Upgrade Required", done);
    if (!head && request.method() != beast::http::verb::get) return refuse("405 Method Not Allowed", done);
    if (path != "/" && path != "/index.html") return refuse("404 Not Found", done);
    respond("200 OK", "text/html", *site.page, head, done);
  }

  void refuse(std::string_view status, const OnHandshake& done) {
    respond(status, "text/plain", fmt::format("{}\n", status), false, done);
  }

  void respond(std::string_view status, std::string_view type, std::string_view body, bool head,
               const OnHandshake& done) {
    const auto response = std::make_shared<const std::string>(fmt::format(
        "HTTP/1.1 {}\r\nContent-Type: {}; charset=utf-8\r\nContent-Length: {}\r\nCache-Control: no-cache\r\n"
        "X-Content-Type-Options: nosniff\r\nConnection: close\r\n\r\n{}",
        status, type, body.size(), head ? "" : body));
    const std::string outcome = status.starts_with("200") ? std::string(page_served) : fmt::format("HTTP {}", status);
    stream_->write_all(
        {asio::buffer(*response)}, [this, response, outcome, done](ErrorCode /*error*/, std::size_t /*size*/) {
          stream_->shut_down([outcome, done](ErrorCode /*error*/, std::size_t /*size*/) { done(outcome); });
        });
  }

  void write_from(const User& user, Frames next, Frames end) {
    websocket_.text(next->text);
    websocket_.async_write(asio::const_buffer(asio::buffer(*next->body)),
                           Done([=, this](ErrorCode error, std::size_t /*size*/) {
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
  beast::websocket::stream<WebSocketStream, false> websocket_;
  beast::flat_buffer input_;
};

}  // namespace

bool is_utf8(std::string_view text) { return beast::websocket::detail::check_utf8(text.data(), text.size()); }

std::unique_ptr<WebSocket> WebSocket::make(std::unique_ptr<Stream> stream, std::size_t max_frame) {
  return std::make_unique<BeastWebSocket>(std::move(stream), max_frame);
}

}  // namespace molt::host::net
