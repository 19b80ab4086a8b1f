#pragma once

#include <atomic>
#include <cstring>
#include <new>
#include <utility>
#include <vector>

#include "base/pool.hpp"
#include "core/service/message.hpp"

namespace molt::host {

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
    const bool fits = tail_ != nullptr && tail_->capacity - tail_->end >= size;
    fill(fits ? tail_->at(std::exchange(tail_->end, tail_->end + size)) : add_chunk(size), message, payload);
  }

  /// The same, for a queue that is known to be empty.
  [[gnu::always_inline]] void push_first(const Envelope& message, std::string_view payload) {
    Chunk* chunk = make_chunk(footprint(payload.size()), first_chunk);
    head_ = tail_ = chunk;
    fill(chunk->at(sizeof(Chunk)), message, payload);
  }

  void pop() noexcept {
    head_->begin += footprint(front().size);
    if (head_->begin == head_->end) drop_chunk();
  }

  // For a reader that lets another thread call add_callers() meanwhile: it passes messages with skip(), which frees
  // nothing, and calls drop_chunk() under a lock that the two share.

  /// The front message, or null if skip() has passed all of the front chunk.
  [[nodiscard]] const Envelope* peek() const noexcept {
    return head_ != nullptr && head_->begin != head_->end ? &front() : nullptr;
  }
  /// Passes the front message. Returns the next in its chunk, or null.
  const Envelope* skip(const Envelope& front) noexcept {
    Chunk& chunk = *head_;
    const std::uint32_t next = chunk.begin + footprint(front.size);
    std::atomic_ref(chunk.begin).store(next, std::memory_order_release);
    return next != chunk.end ? chunk.at(next) : nullptr;
  }
  [[nodiscard]] bool has_more_chunks() const noexcept { return head_->next != nullptr; }
  void drop_chunk() noexcept {
    Chunk* chunk = std::exchange(head_, head_->next);
    if (head_ == nullptr) tail_ = nullptr;
    if (chunk->capacity == first_chunk) [[likely]]
      return Pool::deallocate(chunk, first_chunk);  // a constant size finds its bin at compile time
    free_large(chunk);
  }

  /// Lists whoever waits for an answer to one of these messages.
  void add_callers(std::vector<Caller>& callers) {
    each([&](Envelope& message) {
      const Kind kind = std::atomic_ref(message.kind).load(std::memory_order_acquire);
      if (kind == Kind::call || kind == Kind::start) callers.push_back(Caller::of(message));
      return true;
    });
  }

  /// Has add_callers() skip a message that is being handled. Release: whoever skips it sees where its call went.
  static void unlist(const Envelope& message) noexcept {
    std::atomic_ref(const_cast<Kind&>(message.kind)).store(Kind::gone, std::memory_order_release);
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
      const std::uint32_t begin = std::atomic_ref(chunk->begin).load(std::memory_order_acquire);
      for (std::uint32_t at = begin; at != chunk->end; at += footprint(chunk->at(at)->size)) {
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

  /// It is small, since most mailboxes hold one message at a time, and there may be a million.
  static constexpr std::uint32_t first_chunk = 192;
  static constexpr std::uint32_t later_chunk = 4096;

  [[gnu::always_inline]] static void fill(Envelope* place, const Envelope& message, std::string_view payload) noexcept {
    new (place) Envelope{message.type, {message.from.node, message.from.id},
                         message.id,   static_cast<std::uint32_t>(payload.size()),
                         message.kind, message.extension,
                         message.trace};
    copy(payload, reinterpret_cast<char*>(place + 1));
  }

  static std::uint32_t footprint(std::size_t payload) noexcept {
    return static_cast<std::uint32_t>((sizeof(Envelope) + payload + 7) & ~std::size_t{7});
  }

  /// A message with one or two small fields is copied by two moves, which may overlap, and without a call.
  [[gnu::always_inline]] static void copy(std::string_view from, char* to) noexcept {
    constexpr std::size_t word = 8;
    if (from.size() >= word && from.size() <= 2 * word) [[likely]] {
      std::memcpy(to, from.data(), word);
      std::memcpy(to + from.size() - word, from.data() + from.size() - word, word);
    } else if (!from.empty()) {
      std::memcpy(to, from.data(), from.size());
    }
  }

  /// Its first message, which takes `needed`, counts as filled.
  [[gnu::always_inline]] static Chunk* make_chunk(std::uint32_t needed, std::uint32_t usual) {
    constexpr std::uint32_t header = sizeof(Chunk);
    const std::uint32_t end = header + needed;
    if (end <= usual) [[likely]]
      return new (allocate(usual)) Chunk{nullptr, header, end, usual};
    return new (allocate(end)) Chunk{nullptr, header, end, end};
  }
  [[gnu::always_inline]] static void* allocate(std::uint32_t size) {
    void* block = Pool::allocate(size);
    if (block == nullptr) [[unlikely]]
      throw std::bad_alloc();
    return block;
  }

  [[gnu::noinline]] static void free_large(Chunk* chunk) noexcept { Pool::deallocate(chunk, chunk->capacity); }

  /// Returns the place for its first message.
  [[gnu::always_inline]] Envelope* add_chunk(std::uint32_t needed) {
    Chunk* chunk = make_chunk(needed, tail_ == nullptr ? first_chunk : later_chunk);
    (tail_ != nullptr ? tail_->next : head_) = chunk;
    tail_ = chunk;
    return chunk->at(sizeof(Chunk));
  }

  Chunk* head_ = nullptr;
  Chunk* tail_ = nullptr;
};

}  // namespace molt::host
