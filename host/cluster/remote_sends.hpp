// send_when_ready across nodes. The message waits for room on its receiver's node, where it holds up no link, and its
// sender is answered as a caller is.
#pragma once

#include "cluster/global_names.hpp"
#include "cluster/remote_calls.hpp"

namespace molt::host::cluster {

class RemoteSends {
 public:
  /// `most_bytes` may wait on this node.
  RemoteSends(Router& router, Links& links, GlobalNames& names, RemoteCalls& calls, std::uint64_t most_bytes) noexcept
      : router_(router), links_(links), names_(names), calls_(calls), most_bytes_(most_bytes) {}

  /// As Remote::send_when_ready. It takes the links' mutex.
  molt_status send(const molt_target& to, std::uint64_t type, std::string_view payload, const Caller& sender,
                   Nanos timeout);

  // These need it held.

  /// False if the frame makes no sense.
  bool receive(NodeId node, const Frame& frame);
  void lost(NodeId node);

 private:
  /// A message that waits for room in a mailbox of this node.
  struct BlockedSend {
    Caller sender;
    std::uint64_t type = 0;
    std::string payload;
    Nanos deadline = 0;

    [[nodiscard]] std::size_t cost() const noexcept { return sizeof(BlockedSend) + payload.size(); }
  };

  void post_or_block(const Frame& frame);
  /// False if the target has ended.
  bool await_room(ServiceId target, std::size_t size);
  void flush(ServiceId target);
  void expire(const BlockedSend& send);

  Router& router_;
  Links& links_;
  GlobalNames& names_;
  RemoteCalls& calls_;
  const std::uint64_t most_bytes_;
  /// By receiver. One that is here has been asked to tell when it has room.
  std::unordered_map<ServiceId, std::deque<BlockedSend>> blocked_;
  std::uint64_t blocked_bytes_ = 0;
};

}  // namespace molt::host::cluster
