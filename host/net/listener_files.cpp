#include "net/listener_files.hpp"

#include "base/files.hpp"
#include "net/tls_files.hpp"

namespace molt::host::net {
namespace {

std::string stamp_of_files(const NetOptions& options) {
  return stamp_of({options.certificate, options.key, options.ca_file, options.page});
}

ListenerFiles read_files(const NetOptions& options, bool secure) {
  ListenerFiles files{secure ? make_server_tls(tls_files_of(options)) : nullptr};
  if (!options.page.empty())
    files.page = std::make_shared<const std::string>(read_file(options.page, std::size_t{16} << 20U));
  return files;
}

}  // namespace

WatchedFiles::WatchedFiles(const NetOptions& options, bool secure)
    : options_(options), secure_(secure), stamp_(stamp_of_files(options)), files_(read_files(options, secure)) {}

ListenerFiles WatchedFiles::current() const {
  const std::lock_guard guard(mutex_);
  return files_;
}

bool WatchedFiles::reread() {
  const std::string stamp = stamp_of_files(options_);
  if (std::exchange(stamp_, stamp) == stamp) return false;
  ListenerFiles files = read_files(options_, secure_);
  const std::lock_guard guard(mutex_);
  std::swap(files_, files);
  return true;
}

}  // namespace molt::host::net
