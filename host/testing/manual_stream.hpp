#pragma once

#include <list>

#include "core/router.hpp"
#include "wire/framing.hpp"

namespace molt::detail {

/// What the peer of a connection with manual framing has sent, and the reads that wait for it.
class ManualStream {
 public:
  ManualStream(host::Router& router, const NetOptions& options) : router_(router), framer_(options) {}

  void receive(std::string_view bytes);
  void add_read(const host::Caller& caller, std::uint64_t size) { reads_.push_back({caller, size}); }
  /// Fails that read as late. False if it has ended.
  bool time_out(const host::Caller& caller);
  /// The peer sends no more.
  void end() { ended_ = true; }

  /// Answers the reads that it can. Returns why the connection must close, or nothing.
  std::string_view serve();
  void fail_reads(std::string_view reason);

 private:
  struct Read {
    host::Caller caller;
    std::uint64_t size = 0;
  };

  host::Router& router_;
  host::net::Framer framer_;
  std::list<Read> reads_;
  bool ended_ = false;
};

}  // namespace molt::detail
