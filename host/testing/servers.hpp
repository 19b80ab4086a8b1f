#pragma once

#include <molt/testing.hpp>

#include "wire/url.hpp"

namespace molt::detail {

/// What a test has put in place of the servers that its services reach. Whatever finds none throws `unreachable`.
class TestServers {
 public:
  struct Server {
    std::function<void(ConnectionId, std::string_view)> on_frame;
    std::function<void(ConnectionId)> on_open;
  };

  void add(std::string_view address, Server server) {
    servers_[key_of(host::net::Url::of_address(address))] = std::move(server);
  }
  [[nodiscard]] const Server& find(const host::net::Url& url) const {
    const auto found = servers_.find(key_of(url));
    if (found == servers_.end()) throw make_error(MOLT_UNREACHABLE, "the test serves nothing at " + key_of(url));
    return found->second;
  }

  [[nodiscard]] HttpResponse fetch(const HttpRequest& request) const {
    static_cast<void>(host::net::Url::of_url(request.url));
    if (!http) throw make_error(MOLT_UNREACHABLE, "the test serves no HTTP");
    HttpResponse response = http(request);
    if (response.body.size() > request.max_response)
      throw make_error(MOLT_TOO_LARGE, "the body is longer than max_response");
    return response;
  }

  std::function<HttpResponse(const HttpRequest&)> http;

 private:
  static std::string key_of(const host::net::Url& url) { return fmt::format("{}://{}", url.scheme, url.authority()); }

  std::map<std::string, Server> servers_;
};

}  // namespace molt::detail
