#include "net/http_format.hpp"

#include <fmt/chrono.h>
#include <fmt/compile.h>

#include <boost/beast/core/string.hpp>
#include <boost/beast/http/status.hpp>

#include "schema/words.hpp"
#include "wire/url.hpp"

namespace molt::host::net {
namespace {

void append_header(std::string& text, std::string_view name, std::string_view value) {
  if (!is_token(name) || value.find_first_of(std::string_view("\r\n\0", 3)) != std::string_view::npos)
    throw detail::make_error(MOLT_BAD_MESSAGE, fmt::format("the header {:?} has a character that it may not", name));
  text.append(name).append(": ").append(value).append("\r\n");
}

/// Those that say where a message ends, which only the node may.
bool is_framing_header(std::string_view name) {
  using boost::beast::iequals;
  return iequals(name, "content-length") || iequals(name, "transfer-encoding") || iequals(name, "connection");
}

std::string_view reason_phrase(int status) {
  namespace http = boost::beast::http;
  const http::status known = http::int_to_status(static_cast<unsigned>(status));
  return known != http::status::unknown ? std::string_view(http::obsolete_reason(known)) : "";
}

/// It is formatted once a second on each thread.
std::string_view date_now() {
  thread_local std::time_t formatted_at = 0;
  thread_local std::array<char, 29> text{};
  if (const std::time_t now = std::time(nullptr); std::exchange(formatted_at, now) != now)
    fmt::format_to_n(text.data(), text.size(), "{:%a, %d %b %Y %H:%M:%S} GMT", fmt::gmtime(now));
  return {text.data(), text.size()};
}

}  // namespace

std::string format_request(const HttpRequest& request, std::string_view host, std::string_view path) {
  if (!is_token(request.method))
    throw detail::make_error(MOLT_BAD_MESSAGE, fmt::format("{:?} is not an HTTP method", request.method));
  std::string text = fmt::format("{} {} HTTP/1.1\r\n", request.method, path);
  std::map<std::string, std::string_view> defaults{{"host", host}, {"user-agent", "molt"}};
  for (const auto& [name, value] : request.headers) {
    if (is_framing_header(name)) continue;
    defaults.erase(lower_case(name));
    append_header(text, name, value);
  }
  for (const auto& [name, value] : defaults) append_header(text, name, value);
  if (!request.body.empty() || (request.method != "GET" && request.method != "HEAD"))
    text += fmt::format("content-length: {}\r\n", request.body.size());
  return text.append("connection: close\r\n\r\n").append(request.body);
}

std::string format_response(const HttpResponse& response, ResponseForm form, std::uint64_t still_to_come) {
  using boost::beast::iequals;
  const int status = response.status != 0 ? response.status : 200;
  if (status < 200 || status > 599)
    throw detail::make_error(MOLT_BAD_MESSAGE, fmt::format("the status {} is not from 200 to 599", status));
  const bool has_body = status != 204 && status != 304;
  std::string text;
  text.reserve(256 + (form.omits_body ? 0 : response.body.size()));
  fmt::format_to(std::back_inserter(text), FMT_COMPILE("HTTP/1.1 {} {}\r\n"), status, reason_phrase(status));
  for (const auto& [name, value] : response.headers) {
    // A response from fetch() has its cookies twice.
    const bool is_repeat = iequals(name, "set-cookie") && value == fmt::to_string(fmt::join(response.cookies, "\n"));
    if (!is_repeat && !is_framing_header(name)) append_header(text, name, value);
  }
  for (const std::string& cookie : response.cookies) append_header(text, "Set-Cookie", cookie);
  const auto add_default = [&](std::string_view name, std::string_view value) {
    if (std::ranges::none_of(response.headers, [&](const auto& header) { return iequals(header.first, name); }))
      text.append(name).append(": ").append(value).append("\r\n");
  };
  add_default("Date", date_now());
  if (has_body) {
    // So that no browser takes a user's text for a page.
    add_default("Content-Type", "text/plain; charset=utf-8");
    add_default("X-Content-Type-Options", "nosniff");
    text.append("Content-Length: ")
        .append(fmt::format_int(response.body.size() + still_to_come).c_str())
        .append("\r\n");
  }
  if (!form.keeps_alive || form.is_old) append_header(text, "Connection", form.keeps_alive ? "keep-alive" : "close");
  text += "\r\n";
  if (has_body && !form.omits_body) text += response.body;
  return text;
}

HttpResponse plain_response(int status, std::string_view cause) {
  HttpResponse response{status, {}, fmt::format("{} {}\n", status, reason_phrase(status))};
  if (!cause.empty()) response.body.append(cause).append("\n");
  if (status == 503) response.headers["Retry-After"] = "1";
  return response;
}

HttpResponse response_for(const Error& error) {
  const auto is = [&](molt_status status) { return error.code() == molt_status_code(status); };
  if (error.code() == "bad_json") return plain_response(400, error.text());
  if (is(MOLT_UNHANDLED)) return plain_response(404);
  if (is(MOLT_TIMEOUT)) return plain_response(504);
  if (is(MOLT_MAILBOX_FULL) || is(MOLT_NO_SERVICE) || is(MOLT_SERVICE_EXITED) || is(MOLT_UNREACHABLE) ||
      is(MOLT_REFUSED))
    return plain_response(503);
  return plain_response(500);
}

}  // namespace molt::host::net
