#pragma once

#include <memory>
#include <molt/net_messages.hpp>
#include <mutex>

#include "tls/context.hpp"

namespace molt::host::net {

/// What a listener has read from its files.
struct ListenerFiles {
  TlsContext tls;
  /// Null if there is no page.
  std::shared_ptr<const std::string> page;
};

/// A listener's certificate and page, which can be read again when their files have changed.
class WatchedFiles {
 public:
  /// Reads them, or throws. The options must outlive it.
  WatchedFiles(const NetOptions& options, bool secure);

  /// Any thread.
  [[nodiscard]] ListenerFiles current() const;
  /// Whether they had changed. If the new ones are unusable it keeps the old, and throws, once for each change. It
  /// blocks, and is for one thread at a time.
  bool reread();

 private:
  const NetOptions& options_;
  const bool secure_;
  /// Taken before the files are read, so that a change meanwhile is seen the next time.
  std::string stamp_;
  mutable std::mutex mutex_;
  ListenerFiles files_;
};

}  // namespace molt::host::net
