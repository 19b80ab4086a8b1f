// Bare single-thread Boost.Beast HTTP server on 127.0.0.1, which answers as the module `hello` does; lives 30 s.
// Usage: beast_http <port>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <cstdio>
#include <cstdlib>
#include <memory>

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using Error = boost::system::error_code;
using Socket = asio::basic_stream_socket<tcp, asio::io_context::executor_type>;

struct Client {
  explicit Client(asio::io_context& io) : socket(io) {}
  Socket socket;
  boost::beast::flat_buffer input;
  http::request<http::string_body> request;
  http::response<http::string_body> response;
};

static void serve(std::unique_ptr<Client> owner) {
  Client& c = *owner;
  c.request = {};
  http::async_read(c.socket, c.input, c.request, [&c, owner = std::move(owner)](Error read_error, size_t) mutable {
    if (read_error) return;
    c.response = {http::status::ok, c.request.version(), "hello " + std::string(c.request.target())};
    c.response.set(http::field::content_type, "text/plain; charset=utf-8");
    c.response.prepare_payload();
    http::async_write(c.socket, c.response, [owner = std::move(owner)](Error write_error, size_t) mutable {
      if (!write_error) serve(std::move(owner));
    });
  });
}

static void accept_next(asio::io_context& io, tcp::acceptor& acceptor) {
  auto owner = std::make_unique<Client>(io);
  Socket& socket = owner->socket;
  acceptor.async_accept(socket, [&, owner = std::move(owner)](Error error) mutable {
    if (error) return;
    owner->socket.set_option(tcp::no_delay(true));
    serve(std::move(owner));
    accept_next(io, acceptor);
  });
}

int main(int argc, char** argv) try {
  if (argc != 2) return std::fputs("usage: beast_http <port>\n", stderr), 2;
  asio::io_context io(BOOST_ASIO_CONCURRENCY_HINT_UNSAFE);
  tcp::acceptor acceptor(io, {asio::ip::address_v4::loopback(), static_cast<unsigned short>(std::atoi(argv[1]))});
  accept_next(io, acceptor);
  asio::steady_timer lifetime(io, std::chrono::seconds(30));
  lifetime.async_wait([&](Error) { io.stop(); });
  io.run();
} catch (const std::exception& error) {
  return std::fprintf(stderr, "beast_http: %s\n", error.what()), 1;
}
