// What nodes say to one another. docs/cluster.md specifies it for other clients.
#pragma once

#include <atomic>
#include <boost/endian/arithmetic.hpp>
#include <molt/value.hpp>

#include "base/clock.hpp"
#include "core/service/message.hpp"

namespace molt::host::cluster {

/// The part of an address that picks one run of one node.
using NodeId = std::uint64_t;

inline constexpr std::uint32_t wire_magic = 0x4d4f4c54;  // "MOLT"
inline constexpr std::uint32_t wire_version = 1;
inline constexpr std::size_t most_peers = 4096;

inline Nanos steady_now() noexcept { return read_clock(CLOCK_MONOTONIC); }

inline std::string hello_subject(std::string_view cluster) { return fmt::format("molt.{}.hello", cluster); }
inline std::string inbox_subject(std::string_view cluster, NodeId node, std::string_view rest) {
  return fmt::format("molt.{}.to.{:x}.{}", cluster, node, rest);
}

/// Broadcast at each heartbeat.
struct Hello {
  std::uint32_t version = 0;
  NodeId node = 0;
  std::string name;
  /// When it became a member, on its wall clock; 0 while it is not one.
  Nanos since = 0;
  /// Of two that want to join under one name, the lower goes first.
  std::uint32_t rank = 0;
  /// On its steady clock, for its own use when the hello comes back.
  Nanos sent = 0;
  /// Whoever hears this says hello at once.
  bool asks = false;
};
MOLT_STRUCT(Hello, version, node, name, since, rank, sent, asks)

/// The start of a NATS message from one node to another. Frames follow. links.hpp explains the fields.
struct PacketHeader {
  boost::endian::big_uint32_t magic;
  boost::endian::big_uint32_t version;
  boost::endian::big_uint64_t from;
  boost::endian::big_uint64_t from_link;
  boost::endian::big_uint64_t to_link;
  boost::endian::big_uint64_t offset;
  boost::endian::big_uint64_t ack;
};

enum class FrameKind : std::uint8_t {
  send,
  call,
  send_when_ready,  ///< a send that may wait for room, for the nanoseconds in its payload's first 8 bytes; it is
                    ///< answered
  reply,
  failure,   ///< the payload is `type` bytes of code, and then the cause
  moved,     ///< the call `call` of `to` was forwarded to the node `type`
  watch,     ///< `call` is the watcher's token
  unwatch,   ///< likewise
  exited,    ///< `from` has ended, for the watch `call`; the payload is the failure
  offer,     ///< `from` answers to `name` cluster-wide: in a group if `type` is 0, or else as its holder
  withdraw,  ///< it no longer does
  name,      ///< the sending node's; `from` is the service that it introduces, if any
  bye,       ///< the sending node is stopping
};

struct Frame {
  FrameKind kind = FrameKind::send;
  ServiceId to = 0;
  molt_address from{};
  std::uint64_t type = 0;
  std::uint64_t call = 0;
  /// Of the receiver, in place of `to`.
  std::string_view name;
  std::string_view payload;

  /// For a send, a call, a reply or a failure.
  static Frame of(const Envelope& message, std::string_view payload, ServiceId to, std::string_view name = {}) {
    Frame frame{FrameKind::send, to, message.from, message.type, message.id, name, payload};
    if (message.kind == Kind::call) frame.kind = FrameKind::call;
    if (message.kind == Kind::reply) frame.kind = FrameKind::reply;
    if (message.kind == Kind::failure) {
      frame.kind = FrameKind::failure;
      frame.type = Failure::decode(payload).code.size();
      frame.payload.remove_prefix(1);
    }
    return frame;
  }

  [[nodiscard]] std::size_t size() const noexcept { return sizeof(Header) + name.size() + payload.size(); }

  void append_to(std::string& packet) const {
    const Header header{static_cast<std::uint8_t>(kind),
                        static_cast<std::uint8_t>(name.size()),
                        static_cast<std::uint32_t>(payload.size()),
                        to,
                        from.node,
                        from.id,
                        type,
                        call};
    packet.append(reinterpret_cast<const char*>(&header), sizeof header).append(name).append(payload);
  }

  /// Takes one from the front of untrusted bytes, unless they are too few for it.
  static std::optional<Frame> take(std::string_view& bytes) noexcept {
    Header header{};
    if (bytes.size() < sizeof header) return std::nullopt;
    std::memcpy(&header, bytes.data(), sizeof header);
    const std::string_view body = bytes.substr(sizeof header);
    const std::size_t name_size = header.name_size;
    if (body.size() < name_size + header.payload_size) return std::nullopt;
    bytes = body.substr(name_size + header.payload_size);
    return Frame{static_cast<FrameKind>(header.kind.value()),
                 header.to,
                 {header.from_node, header.from_id},
                 header.type,
                 header.call,
                 body.substr(0, name_size),
                 body.substr(name_size, header.payload_size)};
  }

 private:
  struct Header {
    boost::endian::big_uint8_t kind;
    boost::endian::big_uint8_t name_size;
    boost::endian::big_uint32_t payload_size;
    boost::endian::big_uint64_t to;
    boost::endian::big_uint64_t from_node;
    boost::endian::big_uint64_t from_id;
    boost::endian::big_uint64_t type;
    boost::endian::big_uint64_t call;
  };
  static_assert(sizeof(Header) == 46 && sizeof(PacketHeader) == 48);
};

/// What has crossed the wire, and what has not.
struct Traffic {
  std::atomic<std::uint64_t> packets_sent{0};
  std::atomic<std::uint64_t> packets_received{0};
  std::atomic<std::uint64_t> malformed{0};
  std::atomic<std::uint64_t> stale{0};
  std::atomic<std::uint64_t> gaps{0};
  std::atomic<std::uint64_t> unsent_bytes{0};
  std::atomic<std::uint64_t> undelivered{0};
  std::atomic<std::uint64_t> links_lost{0};
  std::atomic<std::uint64_t> connections{0};
};

}  // namespace molt::host::cluster
