#pragma once

#include <molt/abi.h>

#include <cstring>
#include <new>
#include <string_view>
#include <utility>

#include "core/pool.hpp"

namespace molt::host {

/// The part of an address that picks a service within its node.
using ServiceId = std::uint64_t;

enum class Kind : std::uint8_t {
  // Requests: they can be refused, and they wait while the service holds.
  send = MOLT_SEND,
  call = MOLT_CALL,
  // These wait like requests, but are never refused.
  timer,  ///< `call` is the timer, and `type` one that may follow soon
  event,  ///< for the extension numbered `extension` to deliver; `type` and `call` are its own
  drain,  ///< the last request of a service that is stopping
  // These pass a hold, after whatever is held from the same sender.
  notice,   ///< a message from the node, about `from`
  reply,    ///< `call` is the wait that it ends
  failure,  ///< the same; the payload is `type` bytes of code, and then the cause
  // The host's own.
  start,  ///< `from` and `call` are the launcher's
  alarm,  ///< waits that are due by the time `type` have run out
  room,   ///< the mailbox of `from` has room again
  gone,   ///< a gap in a queue, where a message was taken out of turn
};

constexpr bool is_request(Kind kind) { return kind <= Kind::call; }

/// A queued message. Its payload follows it in memory.
struct Envelope {
  std::uint64_t type = 0;
  molt_address from{};
  std::uint64_t call = 0;
  std::uint32_t size = 0;
  Kind kind = Kind::send;
  std::uint8_t extension = 0;
  /// Shared by a traced request and the calls that it causes; otherwise 0.
  std::uint16_t trace = 0;

  /// Only for an envelope that is in a queue.
  [[nodiscard]] std::string_view payload() const noexcept { return {reinterpret_cast<const char*>(this + 1), size}; }
};

/// Where an answer goes.
struct Caller {
  molt_address address{};
  std::uint64_t call = 0;
  std::uint16_t trace = 0;

  static Caller of(const Envelope& message) noexcept { return {message.from, message.call, message.trace}; }
};

/// Messages in order, packed into chunks, so that a burst costs few allocations and is read in sequence. An empty
/// queue holds no memory. Not thread-safe.
class MessageQueue {
 public:
  static constexpr std::size_t large_payload = 2048;

  MessageQueue() = default;
  MessageQueue(MessageQueue&& other) noexcept { append(other); }
  MessageQueue& operator=(MessageQueue&&) = delete;
  ~MessageQueue() {
    while (head_ != nullptr) drop_chunk();
  }

  [[nodiscard]] bool empty() const noexcept { return head_ == nullptr; }
  /// Stays where it is until it is popped, whatever is pushed meanwhile.
  [[nodiscard]] Envelope& front() const noexcept { return *head_->at(head_->begin); }

  [[gnu::always_inline]] void push(const Envelope& message, std::string_view payload) {
    const std::uint32_t size = footprint(payload.size());
    if (tail_ == nullptr || tail_->capacity - tail_->end < size) add_chunk(size);
    Envelope* place = tail_->at(std::exchange(tail_->end, tail_->end + size));
    new (place) Envelope{message.type, {message.from.node, message.from.id},
                         message.call, static_cast<std::uint32_t>(payload.size()),
                         message.kind, message.extension,
                         message.trace};
    if (!payload.empty()) std::memcpy(static_cast<void*>(place + 1), payload.data(), payload.size());
  }

  void pop() noexcept {
    head_->begin += footprint(front().size);
    if (head_->begin == head_->end) drop_chunk();
  }

  /// Moves all of `other` to the back.
  void append(MessageQueue& other) noexcept {
    if (other.empty()) return;
    (tail_ != nullptr ? tail_->next : head_) = std::exchange(other.head_, nullptr);
    tail_ = std::exchange(other.tail_, nullptr);
  }

  /// Visits the messages in order, for as long as `visit` returns true.
  template <class Visit>
  void each(Visit visit) {
    for (Chunk* chunk = head_; chunk != nullptr; chunk = chunk->next) {
      for (std::uint32_t at = chunk->begin; at != chunk->end; at += footprint(chunk->at(at)->size)) {
        if (!visit(*chunk->at(at))) return;
      }
    }
  }

 private:
  /// Offsets count from the chunk's own start.
  struct Chunk {
    Chunk* next;
    std::uint32_t begin;
    std::uint32_t end;
    std::uint32_t capacity;

    Envelope* at(std::uint32_t offset) noexcept {
      return reinterpret_cast<Envelope*>(reinterpret_cast<char*>(this) + offset);
    }
  };

  static std::uint32_t footprint(std::size_t payload) noexcept {
    return static_cast<std::uint32_t>((sizeof(Envelope) + payload + 7) & ~std::size_t{7});
  }

  /// The first chunk is small, since most mailboxes hold one message at a time, and there may be a million.
  [[gnu::always_inline]] void add_chunk(std::uint32_t needed) {
    constexpr std::uint32_t header = sizeof(Chunk);
    const std::uint32_t usual = tail_ == nullptr ? 192 : 4096;
    const std::uint32_t capacity = header + needed > usual ? header + needed : usual;
    void* block = Pool::allocate(capacity);
    if (block == nullptr) throw std::bad_alloc();
    auto* chunk = new (block) Chunk{nullptr, header, header, capacity};
    (tail_ != nullptr ? tail_->next : head_) = chunk;
    tail_ = chunk;
  }

  void drop_chunk() noexcept {
    Chunk* chunk = std::exchange(head_, head_->next);
    if (head_ == nullptr) tail_ = nullptr;
    Pool::deallocate(chunk, chunk->capacity);
  }

  Chunk* head_ = nullptr;
  Chunk* tail_ = nullptr;
};

}  // namespace molt::host
