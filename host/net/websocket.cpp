#include "net/websocket.hpp"

#include <fmt/format.h>

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/websocket/stream.hpp>

namespace molt::host::net {

// Beast finds these two by their arguments.
void beast_close_socket(Stream& stream) { stream.close(); }

template <class Handler>
void async_teardown(boost::beast::role_type /*role*/, Stream& stream, Handler handler) {
  stream.shut_down(
      [handler = std::move(handler)](ErrorCode /*error*/, std::size_t /*size*/) mutable { handler(ErrorCode()); });
}

namespace {

namespace beast = boost::beast;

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
  beast::websocket::stream<Stream&, false> websocket_;
  beast::flat_buffer input_;
};

}  // namespace

bool is_utf8(std::string_view text) { return beast::websocket::detail::check_utf8(text.data(), text.size()); }

std::unique_ptr<WebSocket> WebSocket::make(std::unique_ptr<Stream> stream, std::size_t max_frame) {
  return std::make_unique<BeastWebSocket>(std::move(stream), max_frame);
}

}  // namespace molt::host::net
