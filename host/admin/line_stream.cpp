#include "admin/line_stream.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <array>
#include <molt/error.hpp>

namespace molt::host {

namespace fs = std::filesystem;

namespace {

/// A socket's address holds only 107 bytes of path, so the folder is reached through a descriptor.
int with_unix_address(const fs::path& path, int socket, decltype(&connect) use) {
  const Descriptor folder(open(fs::absolute(path).parent_path().c_str(), O_PATH | O_CLOEXEC));
  if (folder.get() < 0) return -1;
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  const std::string short_path = fmt::format("/proc/self/fd/{}/{}", folder.get(), path.filename().string());
  if (short_path.size() >= sizeof address.sun_path) return errno = ENAMETOOLONG, -1;
  short_path.copy(address.sun_path, short_path.size());
  return use(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

Descriptor make_socket(int family) {
  return Descriptor(checked(socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0), "cannot make a socket"));
}

std::shared_ptr<addrinfo> resolve_tcp(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  std::string host = colon == std::string::npos ? "" : address.substr(0, colon);
  std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
  const std::string port = address.substr(colon + 1);
  if (port.empty() || port.size() > 5 || port.find_first_not_of("0123456789") != std::string::npos ||
      std::stoi(port) > 65535) {
    throw std::runtime_error(fmt::format("'{}' is not an address: write host:port", address));
  }
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const int error = getaddrinfo(host.empty() ? "127.0.0.1" : host.c_str(), port.c_str(), &hints, &found);
  if (error != 0) throw std::runtime_error(fmt::format("cannot resolve {}: {}", address, gai_strerror(error)));
  return {found, freeaddrinfo};
}

std::string numeric_host(const sockaddr* address, socklen_t size) {
  std::array<char, NI_MAXHOST> host{};
  getnameinfo(address, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  return host.data();
}

}  // namespace

std::string tls_error() {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return reason != nullptr ? reason : std::generic_category().message(errno);
}

TlsContext tls_server(const std::string& certificate, const std::string& key) {
  TlsContext context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  if (SSL_CTX_use_certificate_chain_file(context.get(), certificate.c_str()) != 1)
    throw std::runtime_error(fmt::format("cannot use the certificate {}: {}", certificate, tls_error()));
  if (SSL_CTX_use_PrivateKey_file(context.get(), key.c_str(), SSL_FILETYPE_PEM) != 1)
    throw std::runtime_error(fmt::format("cannot use the key {}: {}", key, tls_error()));
  return context;
}

TlsContext tls_client() {
  TlsContext context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  SSL_CTX_set_default_verify_paths(context.get());
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  return context;
}

Descriptor listen_unix(const fs::path& path) {
  fs::create_directories(path.parent_path());
  if (fs::is_socket(path)) {
    if (with_unix_address(path, make_socket(AF_UNIX).get(), connect) == 0)
      throw std::runtime_error(fmt::format("another node is using the admin socket {}", path.string()));
    fs::remove(path);
  }
  Descriptor listener = make_socket(AF_UNIX);
  const std::string doing = "cannot listen on " + path.string();
  checked(fchmod(listener.get(), 0600), doing);  // bind gives the file this mode, so it is never more open
  checked(with_unix_address(path, listener.get(), bind), doing);
  checked(listen(listener.get(), SOMAXCONN), doing);
  return listener;
}

Descriptor connect_unix(const fs::path& path) {
  Descriptor connection = make_socket(AF_UNIX);
  checked(with_unix_address(path, connection.get(), connect), "cannot reach a node at " + path.string());
  return connection;
}

Descriptor listen_tcp(const std::string& address, bool loopback_only) {
  const std::shared_ptr<addrinfo> found = resolve_tcp(address);
  const std::string host = numeric_host(found->ai_addr, found->ai_addrlen);
  if (loopback_only && !host.starts_with("127.") && host != "::1") {
    throw std::runtime_error(
        fmt::format("admin on {} is off loopback, and so needs TLS: set [admin] certificate and key", address));
  }
  Descriptor listener = make_socket(found->ai_family);
  const int yes = 1;
  setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  checked(bind(listener.get(), found->ai_addr, found->ai_addrlen), "cannot listen on " + address);
  checked(listen(listener.get(), SOMAXCONN), "cannot listen on " + address);
  return listener;
}

Descriptor connect_tcp(const std::string& address) {
  const std::shared_ptr<addrinfo> found = resolve_tcp(address);
  for (const addrinfo* each = found.get();; each = each->ai_next) {
    Descriptor connection = make_socket(each->ai_family);
    if (connect(connection.get(), each->ai_addr, each->ai_addrlen) == 0) return connection;
    if (each->ai_next == nullptr) checked(-1, "cannot reach a node at " + address);
  }
}

std::string peer_of(const Descriptor& socket) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  getpeername(socket.get(), reinterpret_cast<sockaddr*>(&address), &size);
  if (address.ss_family != AF_UNIX) return numeric_host(reinterpret_cast<sockaddr*>(&address), size);
  ucred user{};
  size = sizeof user;
  getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &user, &size);
  return fmt::format("uid {}", user.uid);
}

LineStream::LineStream(int socket, const TlsContext& tls, const std::string& server_name) {
  BIO* plain = BIO_new_socket(socket, BIO_NOCLOSE);
  stream_.reset(tls ? BIO_push(BIO_new_ssl(tls.get(), server_name.empty() ? 0 : 1), plain) : plain, BIO_free_all);
  if (!tls || server_name.empty()) return;
  SSL* session = nullptr;
  BIO_get_ssl(stream_.get(), &session);
  if (SSL_set1_host(session, server_name.c_str()) != 1 || BIO_do_handshake(stream_.get()) != 1)
    throw std::runtime_error("the TLS handshake failed: " + tls_error());
}

std::optional<std::string> LineStream::read_line(std::size_t limit) {
  std::size_t end = buffered_.find('\n');
  while (end == std::string::npos && buffered_.size() <= limit) {
    std::array<char, 16384> chunk;
    const int count = BIO_read(stream_.get(), chunk.data(), chunk.size());
    if (count <= 0 && BIO_should_retry(stream_.get())) continue;
    if (count <= 0) return buffered_.empty() ? std::nullopt : std::optional(std::exchange(buffered_, {}));
    const std::size_t searched = buffered_.size();
    end = buffered_.append(chunk.data(), static_cast<std::size_t>(count)).find('\n', searched);
  }
  if (end > limit) throw detail::make_error(MOLT_TOO_LARGE, fmt::format("a line is longer than {} bytes", limit));
  std::string line = buffered_.substr(0, end);
  buffered_.erase(0, end + 1);
  if (line.ends_with('\r')) line.pop_back();
  return line;
}

bool LineStream::write_line(std::string line) {
  line += '\n';
  for (std::string_view rest = line; !rest.empty();) {
    std::size_t written = 0;
    if (BIO_write_ex(stream_.get(), rest.data(), rest.size(), &written) != 1 && !BIO_should_retry(stream_.get()))
      return false;
    rest.remove_prefix(written);
  }
  return true;
}

}  // namespace molt::host
