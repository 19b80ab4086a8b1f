#include "net/request_parser.hpp"

#include <boost/beast/http/rfc7230.hpp>
#include <molt/detail/percent.hpp>

#include "schema/words.hpp"

namespace molt::host::net {

RequestParser::RequestParser(std::uint32_t max_body) : max_body_(max_body) {
  header_limit(longest_header);
  body_limit(max_body);
}

RequestParser::Step RequestParser::parse(std::string_view& input) {
  if (!is_header_done()) {
    const Step step = parse_header(input);
    if (step != Step::done) return step;
  }
  return parse_body(input);
}

/// Beast gets the header in one piece, since it counts its limit anew for each.
RequestParser::Step RequestParser::parse_header(std::string_view& input) {
  if (searched_ == 0) input.remove_prefix(std::min(input.size(), input.find_first_not_of("\r\n")));
  const std::string_view allowed = input.substr(0, longest_header);
  // A bare LF ends it too, and anything that begins with no letter, so that what is no HTTP is refused at once.
  const bool is_whole = allowed.find("\n\r\n", searched_) != std::string_view::npos ||
                        allowed.find("\n\n", searched_) != std::string_view::npos ||
                        (!allowed.empty() && std::isalpha(static_cast<unsigned char>(allowed.front())) == 0);
  if (!is_whole && allowed.size() == longest_header) return refuse(431, "a request's header may have 32 KiB");
  if (!is_whole) {
    searched_ = allowed.size() - std::min<std::size_t>(allowed.size(), 2);
    return Step::needs_more;
  }
  Code error;
  input.remove_prefix(put(boost::asio::const_buffer(allowed.data(), allowed.size()), error));
  return error ? refuse(error) : check_header();
}

RequestParser::Step RequestParser::check_header() {
  using boost::beast::iequals;
  // Beast takes any other coding for no body at all, and the body would then pass for the next request.
  const auto coding = request.headers.find("transfer-encoding");
  if (coding != request.headers.end() && (!iequals(coding->second, "chunked") || !chunked() || is_old_))
    return refuse(501, "the only transfer coding is chunked, in HTTP/1.1");

  // One that has come through a proxy may have a scheme and a host.
  if (const std::size_t host = target_.find("://"); !target_.starts_with('/') && host != std::string::npos) {
    target_.erase(0, target_.find_first_of("/?", host + 3));
    if (!target_.starts_with('/')) target_.insert(0, "/");
  }
  const std::size_t mark = target_.find('?');
  request.path = detail::percent_decode(std::string_view(target_).substr(0, mark));
  if (mark != std::string::npos) request.query = target_.substr(mark + 1);
  if (!target_.starts_with('/') || request.path.find('\0') != std::string::npos)
    return refuse(400, "a path begins with /, and has no NUL");

  const auto expectation = request.headers.find("expect");
  if (expectation == request.headers.end() || is_old_) return Step::done;
  if (!iequals(expectation->second, "100-continue")) return refuse(417, "the only expectation is 100-continue");
  return is_done() ? Step::done : Step::awaits_continue;
}

RequestParser::Step RequestParser::parse_body(std::string_view& input) {
  while (!is_done()) {
    if (input.empty()) return Step::needs_more;
    Code error;
    input.remove_prefix(put(boost::asio::const_buffer(input.data(), input.size()), error));
    if (error == boost::beast::http::error::need_more)
      return input.size() < longest_header ? Step::needs_more
                                           : refuse(431, "a trailer or a chunk's line may have 32 KiB");
    if (error) return refuse(error);
  }
  return Step::done;
}

RequestParser::Step RequestParser::refuse(int status, std::string_view cause) {
  refusal_ = plain_response(status, cause);
  return Step::refused;
}

RequestParser::Step RequestParser::refuse(Code error) {
  using Known = boost::beast::http::error;
  if (error == Known::body_limit) return refuse(413, fmt::format("a request's body may have {} bytes", max_body_));
  if (error == Known::need_more || error == Known::header_limit) return refuse(400, "this is not an HTTP request");
  return refuse(400, "this is not an HTTP/1 request with lines that end in CRLF: " + error.message());
}

bool RequestParser::asks_for_websocket() const {
  const auto protocols = request.headers.find("upgrade");
  return upgrade() && !is_old_ && !is_head_ && request.method == "GET" && protocols != request.headers.end() &&
         boost::beast::http::token_list(protocols->second).exists("websocket");
}

void RequestParser::on_request_impl(boost::beast::http::verb verb, Text method, Text target, int version,
                                    Code& /*error*/) {
  is_head_ = verb == boost::beast::http::verb::head;
  is_old_ = version < 11;
  request.method = is_head_ ? "GET" : std::string_view(method);
  target_ = target;
}

void RequestParser::on_field_impl(boost::beast::http::field known, Text name, Text value, Code& /*error*/) {
  if (is_header_done()) return;  // a trailer's, which no proxy in front has checked
  const auto [header, is_new] = request.headers.try_emplace(lower_case(name));
  if (!is_new) header->second += known == boost::beast::http::field::cookie ? "; " : ", ";
  header->second += std::string_view(value);
}

std::size_t RequestParser::on_body_impl(Text body, Code& /*error*/) {
  request.body += std::string_view(body);
  return body.size();
}

}  // namespace molt::host::net
