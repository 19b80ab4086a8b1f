#pragma once

#include <map>
#include <molt/net_messages.hpp>
#include <mutex>

#include "net/stream.hpp"

namespace molt::host::net {

/// Changes when one of the files does.
std::string stamp_of(std::initializer_list<std::string> files);

/// Reads the files, so it is not for the socket thread. Throws, with the cause.
TlsContext make_server_tls(const NetOptions& options);

/// Clients' contexts, kept because reading the system's authorities takes far longer than a handshake. Thread-safe.
class ClientTls {
 public:
  /// Like make_server_tls.
  TlsContext get(const NetOptions& options);

 private:
  std::mutex mutex_;
  std::map<std::string, TlsContext> contexts_;
};

}  // namespace molt::host::net
