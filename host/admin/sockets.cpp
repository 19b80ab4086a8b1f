#include "admin/sockets.hpp"

#include <fmt/format.h>
#include <netinet/tcp.h>
#include <sys/stat.h>

#include <boost/asio/connect.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>

#include "base/descriptors.hpp"
#include "core/log.hpp"

namespace molt::host::admin {
namespace {

namespace fs = std::filesystem;
using asio::ip::tcp;

/// Puts what was being done in front of the cause, in place of Asio's own account.
template <class Action>
auto explained(const std::string& doing, Action action) {
  try {
    return action();
  } catch (const boost::system::system_error& error) {
    throw std::runtime_error(fmt::format("{}: {}", doing, error.code().message()));
  }
}

/// A socket's address holds only 107 bytes of path, so its folder is reached through a descriptor.
struct UnixAddress {
  UnixAddress(const fs::path& path, const std::string& doing)
      : folder(checked(open(fs::absolute(path).parent_path().c_str(), O_PATH | O_CLOEXEC), doing)),
        endpoint(fmt::format("/proc/self/fd/{}/{}", folder.get(), path.filename().string())) {}

  Descriptor folder;
  asio::local::stream_protocol::endpoint endpoint;
};

std::vector<tcp::endpoint> resolve(asio::io_context& io, const std::string& address) {
  const std::string port = address.substr(address.rfind(':') + 1);
  if (port.empty() || port.size() > 5 || port.find_first_not_of("0123456789") != std::string::npos ||
      std::stoi(port) > 65535) {
    throw std::runtime_error(fmt::format("'{}' is not an address: write host:port", address));
  }
  const auto found = explained("cannot resolve " + address, [&] {
    return tcp::resolver(io).resolve(host_of(address), port, tcp::resolver::numeric_service);
  });
  return {found.begin(), found.end()};
}

}  // namespace

Acceptor listen_unix(asio::io_context& io, const fs::path& path) {
  fs::create_directories(path.parent_path());
  const std::string doing = "cannot listen on " + path.string();
  return explained(doing, [&] {
    const UnixAddress address(path, doing);
    if (fs::is_socket(path)) {
      ErrorCode nobody;
      Socket(io).connect(address.endpoint, nobody);
      if (!nobody) throw std::runtime_error(fmt::format("another node is using the admin socket {}", path.string()));
      fs::remove(path);
    }
    Acceptor acceptor(io);
    open_socket(acceptor, Protocol(address.endpoint.protocol()));
    checked(fchmod(acceptor.native_handle(), 0600), doing);  // bind gives the file this mode, so it is never more open
    acceptor.bind(address.endpoint);
    acceptor.listen();
    return acceptor;
  });
}

Socket connect_unix(asio::io_context& io, const fs::path& path) {
  const std::string doing = "cannot reach a node at " + path.string();
  Socket socket(io);
  explained(doing, [&] { socket.connect(UnixAddress(path, doing).endpoint); });
  return socket;
}

Acceptor listen_tcp(asio::io_context& io, const std::string& address, bool loopback_only) {
  const tcp::endpoint endpoint = resolve(io, address).front();
  if (loopback_only && !endpoint.address().is_loopback()) {
    throw std::runtime_error(
        fmt::format("admin on {} is off loopback, and so needs TLS: set [admin] certificate and key", address));
  }
  Acceptor acceptor(io);
  explained("cannot listen on " + address, [&] {
    open_socket(acceptor, Protocol(endpoint.protocol()));
    acceptor.set_option(Acceptor::reuse_address(true));
    // Clients inherit these: one whose machine has vanished is noticed in about a minute.
    acceptor.set_option(Acceptor::keep_alive(true));
    for (const auto [option, value] : {std::pair(TCP_KEEPIDLE, 30), {TCP_KEEPINTVL, 10}, {TCP_KEEPCNT, 3}})
      setsockopt(acceptor.native_handle(), IPPROTO_TCP, option, &value, sizeof value);
    acceptor.bind(endpoint);
    acceptor.listen();
  });
  return acceptor;
}

Socket connect_tcp(asio::io_context& io, const std::string& address) {
  Socket socket(io);
  explained("cannot reach a node at " + address, [&] { asio::connect(socket, resolve(io, address)); });
  return socket;
}

std::string host_of(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  std::string host = colon == std::string::npos ? "" : address.substr(0, colon);
  std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
  return host.empty() ? "127.0.0.1" : host;
}

std::string describe_peer(Socket& socket) {
  ErrorCode gone;
  const Protocol::endpoint peer = socket.remote_endpoint(gone);
  if (peer.protocol().family() == AF_UNIX) {
    ucred user{};
    socklen_t size = sizeof user;
    getsockopt(socket.native_handle(), SOL_SOCKET, SO_PEERCRED, &user, &size);
    return fmt::format("uid {}", user.uid);
  }
  tcp::endpoint address;
  std::memcpy(address.data(), peer.data(), std::min(peer.size(), address.capacity()));
  return address.address().to_string();
}

ServerTls::ServerTls(TlsFiles files)
    : files_(std::move(files)), stamp_(stamp_of({files_.certificate, files_.key})), context_(make_server_tls(files_)) {}

const TlsContext& ServerTls::current(Log& log) {
  const std::string stamp = stamp_of({files_.certificate, files_.key});
  try {
    if (std::exchange(stamp_, stamp) != stamp) context_ = make_server_tls(files_);
  } catch (const std::exception& error) {
    log(Level::warn, "admin keeps the certificate that it has: {}", error.what());
  }
  return context_;
}

std::string LineStream::take_line(std::size_t size) {
  std::string line = input.substr(0, size);
  input.erase(0, size);
  if (line.ends_with('\n')) line.pop_back();
  if (line.ends_with('\r')) line.pop_back();
  return line;
}

}  // namespace molt::host::admin
