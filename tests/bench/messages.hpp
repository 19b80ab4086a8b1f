// What the benchmark's program, its driver and its actors say to each other.
#pragma once

#include <molt/molt.hpp>

namespace bench {

inline double percentile(std::vector<double> values, std::size_t percent) {
  std::sort(values.begin(), values.end());
  return values[std::min(values.size() - 1, values.size() * percent / 100)];
}

struct Line {
  std::string name;
  double value = 0;
  std::string unit;
};
MOLT_STRUCT(Line, name, value, unit)

/// To the driver. `size` is the number of services or timers, for the workloads that have one.
struct Run {
  std::string workload;
  std::uint64_t size = 0;
  using Reply = std::vector<Line>;
};
MOLT_MESSAGE(Run, workload, size)

struct Done {};
MOLT_MESSAGE(Done)

struct Tick {
  std::uint64_t value = 0;
};
MOLT_MESSAGE(Tick, value)

struct Unit {
  std::uint32_t id = 0;
  float x = 0;
  float y = 0;
  std::int32_t hp = 0;
};
MOLT_STRUCT(Unit, id, x, y, hp)

/// Tells an actor whom it sends to. The sender hears when it is done.
struct Link {
  molt::Address next;
  std::uint32_t units = 0;
};
MOLT_MESSAGE(Link, next, units)

struct Tally {
  std::uint64_t count = 0;
  std::uint64_t sum = 0;
};
MOLT_STRUCT(Tally, count, sum)

struct Count {
  using Reply = Tally;
};
MOLT_MESSAGE(Count)

/// Tells a wanderer whom it picks from.
struct Meet {
  std::vector<molt::Address> others;
};
MOLT_MESSAGE(Meet, others)

// Three tokens that count down along a chain.

struct Hop {
  std::uint64_t value = 0;
};
MOLT_MESSAGE(Hop, value)

struct Scene {
  std::uint64_t value = 0;
  std::string zone;
  std::int64_t time = 0;
  std::uint32_t map = 0;
  std::uint32_t tick = 0;
  std::int32_t score = 0;
  double x = 0;
  double y = 0;
  float heading = 0;
  std::vector<Unit> units;
};
MOLT_MESSAGE(Scene, value, zone, time, map, tick, score, x, y, heading, units)

struct Blob {
  std::uint64_t value = 0;
  molt::Bytes bytes;
};
MOLT_MESSAGE(Blob, value, bytes)

struct Produce {};
MOLT_MESSAGE(Produce)

struct Item {
  std::uint64_t value = 0;
};
MOLT_MESSAGE(Item, value)

/// To the actor that is linked, or else to this name.
struct MakeCalls {
  std::uint64_t count = 0;
  std::string name;
};
MOLT_MESSAGE(MakeCalls, count, name)

struct Ask {
  std::uint64_t value = 0;
  using Reply = std::uint64_t;
};
MOLT_MESSAGE(Ask, value)

/// Keeps a core busy for 100 microseconds.
struct Work {};
MOLT_MESSAGE(Work)

/// Blocks for 10 ms, and sends itself another.
struct Doze {};
MOLT_MESSAGE(Doze)

/// Sends a Stamp, and then blocks for 100 ms.
struct Block {};
MOLT_MESSAGE(Block)

/// Its receiver adds the time that it took to arrive to its sum.
struct Stamp {
  std::chrono::steady_clock::time_point sent;
};
MOLT_MESSAGE(Stamp, sent)

/// Gives a guarded service a state of this size. The reply is the id of its process.
struct Weigh {
  std::uint64_t bytes = 0;
  using Reply = std::int32_t;
};
MOLT_MESSAGE(Weigh, bytes)

struct Abort {};
MOLT_MESSAGE(Abort)

}  // namespace bench
