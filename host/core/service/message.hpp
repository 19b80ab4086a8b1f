#pragma once

#include <molt/abi.h>

#include <cstring>
#include <string>
#include <string_view>

namespace molt::host {

/// The part of an address that picks a service within its node.
using ServiceId = std::uint64_t;

enum class Kind : std::uint8_t {
  // Requests: they can be refused, and they wait while the service holds.
  send = MOLT_SEND,
  call = MOLT_CALL,
  // These wait like requests, but are never refused.
  timer,  ///< the payload is the id of a timer that may follow soon, for prefetching
  event,  ///< for an extension to deliver; the payload is the extension's own
  drain,  ///< the last request of a service that is stopping
  // These pass a hold, after whatever is held from the same sender.
  notice,   ///< a message from the node, about `from`
  reply,    ///< the payload is the value
  failure,  ///< the payload is a Failure
  // The host's own.
  start,  ///< a call from the launcher; the payload is the time by which the start must finish
  alarm,  ///< the payload is a time; waits that were due by then have run out
  room,   ///< the mailbox of `from` has room again
  gone,   ///< a gap in a queue, where a message was taken out of turn
};

constexpr bool is_request(Kind kind) { return kind <= Kind::call; }

/// A queued message. Its payload follows it in memory.
struct Envelope {
  /// The hash of the message's name.
  std::uint64_t type = 0;
  molt_address from{};
  /// What it belongs to: the caller's wait for a call and its answer, or else a timer or a socket.
  std::uint64_t id = 0;
  std::uint32_t size = 0;
  Kind kind = Kind::send;
  /// Which extension an event is for.
  std::uint8_t extension = 0;
  /// Shared by a traced request and the calls that it causes; otherwise 0.
  std::uint16_t trace = 0;

  /// These two are only for an envelope that is in a queue.
  [[nodiscard]] std::string_view payload() const noexcept { return {reinterpret_cast<const char*>(this + 1), size}; }
  template <class Number>
  [[nodiscard]] Number payload_as() const noexcept {
    Number number{};
    std::memcpy(&number, payload().data(), sizeof number);
    return number;
  }
};

/// What Envelope::payload_as() reads back. It points into `number`.
template <class Number>
std::string_view as_payload(const Number& number) noexcept {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

/// Why a call failed. As a payload it is the code's length in one byte, the code, and the text.
struct Failure {
  static constexpr std::size_t longest_code = 128;

  std::string_view code;
  std::string_view text;

  static Failure decode(std::string_view payload) {
    const std::size_t size = static_cast<std::uint8_t>(payload.front());
    return {payload.substr(1, size), payload.substr(1 + size)};
  }
  [[nodiscard]] std::string encode() const {
    const std::string_view cut = code.substr(0, longest_code);
    return std::string(1, static_cast<char>(cut.size())).append(cut).append(text);
  }
};

/// Where an answer goes.
struct Caller {
  molt_address address{};
  std::uint64_t call = 0;
  std::uint16_t trace = 0;

  static Caller of(const Envelope& message) noexcept { return {message.from, message.id, message.trace}; }

  [[nodiscard]] Envelope request(std::uint64_t type) const noexcept {
    return {.type = type, .from = address, .id = call, .kind = Kind::call, .trace = trace};
  }
  [[nodiscard]] Envelope answer(Kind kind, molt_address from) const noexcept {
    return {.from = from, .id = call, .kind = kind, .trace = trace};
  }
};

/// An amount of messages, to compare with a mailbox's limits.
struct Backlog {
  std::uint64_t messages = 0;
  std::uint64_t bytes = 0;

  [[nodiscard]] Backlog plus(std::size_t size) const noexcept { return {messages + 1, bytes + size}; }
};

/// A molt_target that outlives the ABI call that it came from.
class OwnedTarget {
 public:
  explicit OwnedTarget(const molt_target& target) : address_(target.address) {
    if (target.name.size != 0) name_.assign(target.name.data, target.name.size);
  }

  [[nodiscard]] molt_target get() const noexcept { return {address_, {name_.data(), name_.size()}}; }

 private:
  molt_address address_;
  std::string name_;
};

}  // namespace molt::host
