// From a client's bytes to an HttpIncoming. Heavy: for source files only.
#pragma once

#include <boost/beast/http/basic_parser.hpp>

#include "net/http_format.hpp"

namespace molt::host::net {

/// For one request. It takes memory as the bytes come, whatever length they claim.
class RequestParser final : private boost::beast::http::basic_parser<true> {
 public:
  /// Browsers send every cookie of the host.
  static constexpr std::uint32_t longest_header = 32 * 1024;

  enum class Step : std::uint8_t { needs_more, awaits_continue, done, refused };

  explicit RequestParser(std::uint32_t max_body);

  /// Takes what it can off the front of `input`. It says `awaits_continue` at most once.
  Step parse(std::string_view& input);

  [[nodiscard]] bool has_header() const { return is_header_done(); }
  /// After `refused`: what to tell the client.
  [[nodiscard]] const HttpResponse& refusal() const noexcept { return refusal_; }
  /// These three are for after `done`.
  [[nodiscard]] ResponseForm form() const { return {is_head_, is_header_done() && keep_alive(), is_old_}; }
  [[nodiscard]] bool asks_for_websocket() const;
  /// The path and the query, as they were sent.
  [[nodiscard]] const std::string& target() const noexcept { return target_; }

  HttpIncoming request;

 private:
  using Code = boost::beast::error_code;
  using Text = boost::beast::string_view;

  Step parse_header(std::string_view& input);
  Step check_header();
  Step parse_body(std::string_view& input);
  Step refuse(int status, std::string_view cause);
  Step refuse(Code error);

  void on_request_impl(boost::beast::http::verb verb, Text method, Text target, int version, Code& error) override;
  void on_field_impl(boost::beast::http::field known, Text name, Text value, Code& error) override;
  std::size_t on_body_impl(Text body, Code& error) override;
  std::size_t on_chunk_body_impl(std::uint64_t /*left*/, Text body, Code& error) override {
    return on_body_impl(body, error);
  }
  void on_response_impl(int /*status*/, Text /*reason*/, int /*version*/, Code& /*error*/) override {}
  void on_header_impl(Code& /*error*/) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/, Code& /*error*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, Text /*extensions*/, Code& /*error*/) override {}
  void on_finish_impl(Code& /*error*/) override {}

  const std::uint32_t max_body_;
  std::string target_;
  HttpResponse refusal_;
  /// How much of the input has no end of a header, so that one which trickles in is searched once.
  std::size_t searched_ = 0;
  bool is_head_ = false;
  bool is_old_ = false;
};

}  // namespace molt::host::net
