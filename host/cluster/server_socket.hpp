#pragma once

#include <vector>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "tls/session.hpp"

namespace molt::host::cluster {

/// A connection to a server, with or without TLS. Each function blocks until a deadline at most, and throws
/// std::runtime_error with the cause. One thread may read while another writes.
class ServerSocket {
 public:
  /// `patience` begins when the host has been looked up, which takes as long as the system's resolver does.
  ServerSocket(const std::string& host, const std::string& port, Nanos patience);

  void start_tls(TlsContext context, const std::string& host, Nanos deadline);

  /// These two give bytes that stay until the next read. A line comes without its end.
  std::string_view read_line(Nanos deadline);
  std::string_view read_exactly(std::size_t size, Nanos deadline);
  void write(std::string_view bytes, Nanos deadline);

  /// Any thread: ends the reads and writes that are under way, and all later ones.
  void shut_down() noexcept;

 private:
  void wait_for(short event, Nanos deadline) const;
  /// Adds to the input, which is to hold at least `wanted` bytes in the end.
  void read_more(std::size_t wanted, Nanos deadline);
  template <class Step>
  std::size_t run_tls(Step step, Nanos deadline);

  Descriptor socket_;
  std::mutex tls_mutex_;
  std::unique_ptr<TlsSession> tls_;
  std::vector<char> buffer_ = std::vector<char>(65'536);
  /// What has arrived in the buffer, and has not been read.
  std::string_view input_;
};

}  // namespace molt::host::cluster
