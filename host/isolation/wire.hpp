// What a node and its child say to each other. Both are the same program, so none of this is a lasting format.
//
// On a lane, the node sends a request, which is a call of the molt_module table. The child's frames are then calls of
// the host's tables, in order. It gathers those that return nothing, and sends them with the next that needs an answer,
// or with `done` and the request's result.
//
// Lanes are handed over on a socket. The child's last words go there too, where it cannot have scribbled.
#pragma once

#include <molt/blobs_abi.h>
#include <molt/cluster_abi.h>
#include <molt/entity_abi.h>
#include <molt/net_abi.h>

#include <array>
#include <cstring>
#include <molt/messages.hpp>

#include "isolation/lane.hpp"

namespace molt::host::wire {

inline constexpr const char* child_marker = "molt-isolated";
/// The child's descriptors.
inline constexpr int socket_to_node = 3;
inline constexpr int module_file = 4;

/// A packet to the child. One that comes with a descriptor opens that lane. One without asks where its thread is stuck.
struct Order {
  std::uint32_t lane = 0;
};

/// A packet from the child.
struct Note {
  enum class Kind : std::uint8_t {
    ready,
    cannot_go_on,  ///< `text` says why
    signal,        ///< with its `number`, and the `address` if it has one
    overflow,
    exit,
    frame,  ///< of the crash's stack: `address` is an offset in the file that `text` names
  };
  static constexpr std::uint32_t no_lane = UINT32_MAX;

  Kind kind = Kind::ready;
  std::uint32_t lane = no_lane;
  std::int32_t number = 0;
  std::uint32_t has_address = 0;
  std::uint64_t address = 0;
  std::array<char, 488> text{};
};

/// Each is followed by the log level, the blobs that are no longer current, the child's handle of the instance, and its
/// own arguments.
enum class Request : std::uint8_t { init, restore, release, dispatch, save, tasks, signal, job };

/// The calls that need more than their arguments copied. Those of the lists below are numbered from `listed`.
enum class Call : std::uint8_t {
  done,
  now,
  log,
  setting,
  offload,
  cancel_wait,
  write,
  acquire_blob,
  recall_blobs,
  listed,
};

template <auto... Function>
struct Functions {
  static constexpr std::size_t size = sizeof...(Function);
};

using Forwarded = Functions<&molt_host::send, &molt_host::keep, &molt_host::reply, &molt_host::fail,
                            &molt_host::forward, &molt_host::fault, &molt_host::set_timer, &molt_host::cancel_timer,
                            &molt_host::stop, &molt_host::kill, &molt_host::register_name, &molt_host::unregister_name,
                            &molt_host::lookup, &molt_host::watch, &molt_host::unwatch, &molt_host::metric,
                            &molt_net::listen, &molt_net::close, &molt_net::set_paused, &molt_net::hand_over,
                            &molt_blobs::publish, &molt_cluster::holds, &molt_cluster::join, &molt_cluster::leave,
                            &molt_cluster::members, &molt_entity::key, &molt_entity::post, &molt_entity::cancel>;
/// These begin a wait: the last argument is its tag, and the result its id. They are numbered after the others.
using Waits =
    Functions<&molt_host::send_when_ready, &molt_host::call, &molt_host::sleep, &molt_host::launch, &molt_net::connect,
              &molt_net::read, &molt_net::fetch, &molt_cluster::claim, &molt_cluster::get, &molt_cluster::set>;

/// Which extensions the node has.
struct Extensions {
  bool net = false;
  bool blobs = false;
  bool cluster = false;
  bool entity = false;
};

// Values, as they are in memory.

template <class T>
void put(std::string& out, const T& value) {
  static_assert(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T>);
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

inline void put(std::string& out, molt_bytes bytes) {
  put(out, bytes.size);
  out.append(detail::view(bytes));
}

inline void put(std::string& out, const molt_target* target) {
  put(out, target->address);
  put(out, target->name);
}

/// What is written to it comes back with the answer.
inline void put(std::string& /*out*/, const molt_sink* /*sink*/) {}

template <class... T>
void put_all(std::string& out, const T&... values) {
  (put(out, values), ...);
}

/// Reads what put() has written. It throws Garbage, and never reads past the end.
class Reader {
 public:
  explicit Reader(std::string_view bytes) noexcept : rest_(bytes) {}

  [[nodiscard]] bool empty() const noexcept { return rest_.empty(); }

  /// Bytes point into the frame.
  template <class T>
  T get() {
    if constexpr (std::same_as<T, molt_bytes>) {
      return detail::to_abi(take(get<std::size_t>()));
    } else if constexpr (std::same_as<T, molt_target>) {
      return {get<molt_address>(), get<molt_bytes>()};
    } else {
      T value;
      std::memcpy(&value, take(sizeof value).data(), sizeof value);
      return value;
    }
  }

 private:
  std::string_view take(std::size_t size) {
    if (size > rest_.size()) throw Garbage("a frame ends too soon");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::string_view rest_;
};

/// A lane keeps the memory of all but the largest frames: faulting it in again would be most of a commit's cost.
inline void trim(std::string& buffer) {
  constexpr std::size_t most_kept = std::size_t{32} << 20U;
  if (buffer.capacity() > most_kept) std::string().swap(buffer);
}

}  // namespace molt::host::wire
