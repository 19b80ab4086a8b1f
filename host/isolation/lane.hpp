// Shared memory in which one thread of the node and one of a child take turns.
//
// Protocol. `turn` counts up by two each time that a side passes. Whoever has the turn writes a chunk, and exchanges
// the word for the next number. The other side spins on the word, and then sets its low bit and sleeps on it as a
// futex. The passer finds that bit in what its exchange returns, so no wake-up is lost. A long frame is several chunks,
// each acknowledged by an empty one.
//
// Trust. The other side may have scribbled anywhere. So each side counts the turns for itself, reads each header field
// once, copies a chunk out before it looks at it, and checks the copy against a hash.
#pragma once

#include <atomic>
#include <functional>
#include <stdexcept>

#include "base/clock.hpp"
#include "base/files.hpp"

namespace molt::host {

/// What the other side has written makes no sense.
class Garbage : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// One side's view. Only interrupt() is for other threads.
class Lane {
 public:
  /// Called before each sleep. Returns when to be called again, or throws to give up.
  using Patience = std::function<Nanos()>;

  struct Header {
    std::atomic<std::uint32_t> turn;
    /// Where the passer was running. Spinning on that same core would only keep it from going on.
    std::atomic<std::int32_t> core;
    /// Of the chunk, or'ed with `more` unless it ends its frame.
    std::atomic<std::uint32_t> size;
    std::atomic<std::uint32_t> hash;
  };

  static constexpr std::size_t memory_size = std::size_t{128} * 1024;
  static constexpr std::size_t largest_chunk = memory_size - sizeof(Header);
  static constexpr std::size_t largest_frame = std::size_t{2} << 30U;
  static constexpr std::uint32_t more = 1U << 31U;

  /// It is sealed, since a child that shrank it would crash the node.
  static Descriptor make_memory();

  /// The node has the first turn.
  explicit Lane(const Descriptor& memory);
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  ~Lane();

  /// These two take turns, and throw Garbage.
  void send(std::string_view frame, const Patience& patience);
  void receive(std::string& frame, const Patience& patience);

  /// Once the other side has gone: has those two throw.
  void interrupt() noexcept;

 private:
  void pass(std::string_view chunk, std::uint32_t flags);
  void await_turn(const Patience& patience);
  [[nodiscard]] bool has_come(std::uint32_t word) const;
  [[nodiscard]] char* data() const noexcept { return reinterpret_cast<char*>(header_ + 1); }

  Header* header_;
  std::uint32_t turn_ = 0;
  std::int32_t other_core_ = -1;
  Nanos earned_spin_ = 0;
};

}  // namespace molt::host
