#include "testing/manual_stream.hpp"

#include <molt/net_abi.h>

namespace molt::detail {

void ManualStream::receive(std::string_view bytes) {
  if (ended_) return;
  framer_.feed(bytes);
  framer_.keep();
}

bool ManualStream::time_out(const host::Caller& caller) {
  const auto is_it = [&](const Read& read) {
    return read.caller.call == caller.call && read.caller.address.id == caller.address.id;
  };
  if (reads_.remove_if(is_it) == 0) return false;
  router_.fail(caller, make_error(MOLT_TIMEOUT, "the peer did not send it in time"), {});
  return true;
}

std::string_view ManualStream::serve() {
  using Status = host::net::Framer::Status;
  for (; !reads_.empty(); reads_.pop_front()) {
    const Read read = reads_.front();
    const host::net::Framer::Cut cut = read.size == MOLT_NET_LINE ? framer_.line() : framer_.exactly(read.size);
    if (cut.status == Status::incomplete) break;
    if (cut.status != Status::frame) {
      reads_.pop_front();
      router_.fail(read.caller, make_error(MOLT_TOO_LARGE, "the read is longer than max_frame"), {});
      return "frame_too_large";
    }
    router_.reply(read.caller, encode(Bytes(cut.frame)), {});
  }
  return ended_ && (!reads_.empty() || framer_.size() == 0) ? "peer_closed" : "";
}

void ManualStream::fail_reads(std::string_view reason) {
  for (const Read& read : std::exchange(reads_, {}))
    router_.fail(read.caller, Error("closed", fmt::format("the connection has closed: {}", reason)), {});
}

}  // namespace molt::detail
