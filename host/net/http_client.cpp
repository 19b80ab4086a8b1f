#include "net/http_client.hpp"

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>

#include "schema/words.hpp"

namespace molt::host::net {
namespace {

namespace http = boost::beast::http;

class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(Stream& stream, std::string request, std::uint64_t limit, std::function<void(Result<HttpResponse>)> done)
      : stream_(stream), request_(std::move(request)), limit_(limit), done_(std::move(done)) {}

  void start() {
    // A server may refuse a long body before it has read it all, so its answer is read even if the write fails.
    stream_.write_all({asio::buffer(request_)},
                      [self = shared_from_this()](ErrorCode /*error*/, std::size_t /*size*/) { self->read_header(); });
  }

 private:
  static constexpr std::uint32_t longest_header = 64 * 1024;

  /// On its own, because Beast overlooks a Content-Length past the limit when some of the body comes with it.
  void read_header() {
    parser_ = std::make_unique<http::response_parser<http::string_body>>();
    parser_->header_limit(longest_header);
    parser_->body_limit(limit_);
    parser_->skip(request_.starts_with("HEAD "));
    http::async_read_header(stream_, input_, *parser_,
                            Done([self = shared_from_this()](ErrorCode error, std::size_t /*size*/) {
                              if (!error) self->take_header();
                              if (error || self->parser_->is_done()) return self->finish(error);
                              self->read_body();
                            }));
  }

  /// Before the body is read, since Beast adds a trailer's fields to the header's.
  void take_header() {
    response_ = {static_cast<int>(parser_->get().result_int())};
    for (const auto& field : parser_->get()) {
      const bool is_cookie = field.name() == http::field::set_cookie;  // whose dates have commas
      if (is_cookie) response_.cookies.emplace_back(field.value());
      std::string& value = response_.headers[lower_case(std::string(field.name_string()))];
      if (!value.empty()) value += is_cookie ? "\n" : ", ";
      value.append(field.value().data(), field.value().size());
    }
  }

  void read_body() {
    input_.reserve(longest_header);  // Beast reads no more at a time than there is room for
    http::async_read(stream_, input_, *parser_,
                     Done([self = shared_from_this()](ErrorCode error, std::size_t /*size*/) { self->finish(error); }));
  }

  void finish(ErrorCode error) {
    if (error == http::error::body_limit)
      return done_(detail::make_error(MOLT_TOO_LARGE, fmt::format("the response is longer than {} bytes", limit_)));
    if (error == http::error::header_limit || error == http::error::buffer_overflow)
      return done_(detail::make_error(MOLT_TOO_LARGE, "the response's header or trailer is longer than 64 KiB"));
    if (error) return done_(Error("bad_response", "no whole HTTP response came: " + stream_.explain(error)));
    if (response_.status / 100 == 1) return read_header();  // the real one follows
    response_.body = std::move(parser_->get().body());
    done_(std::move(response_));
  }

  Stream& stream_;
  std::string request_;
  std::uint64_t limit_;
  std::function<void(Result<HttpResponse>)> done_;
  /// Its limit is also that of a trailer, for which Beast has none, and whose longer fields it would throw at.
  boost::beast::flat_buffer input_{longest_header};
  std::unique_ptr<http::response_parser<http::string_body>> parser_;
  HttpResponse response_;
};

}  // namespace

void exchange(Stream& stream, std::string request, std::uint64_t max_response,
              std::function<void(Result<HttpResponse>)> done) {
  std::make_shared<Exchange>(stream, std::move(request), max_response, std::move(done))->start();
}

}  // namespace molt::host::net
