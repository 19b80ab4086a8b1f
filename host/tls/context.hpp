// TLS contexts, from PEM files. Making one reads the files, and throws with the cause.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace boost::asio::ssl {
class context;
}

namespace molt::host {

using TlsContext = std::shared_ptr<boost::asio::ssl::context>;

struct TlsFiles {
  /// The own chain and key.
  std::string certificate;
  std::string key;
  /// The authorities that a client trusts in place of the system's, or that a server requires of its clients.
  std::string ca;
  /// Whether the peer's certificate is checked.
  bool verify = true;
};

/// Changes when one of the files does.
std::string stamp_of(std::initializer_list<std::string> files);

TlsContext make_server_tls(const TlsFiles& files);

/// Clients' contexts, each kept until one of its files changes: reading the system's authorities takes far longer than
/// a handshake. Thread-safe.
class ClientTls {
 public:
  TlsContext get(const TlsFiles& files);

 private:
  std::mutex mutex_;
  std::map<std::string, TlsContext> contexts_;
};

}  // namespace molt::host
