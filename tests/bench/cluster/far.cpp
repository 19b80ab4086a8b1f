// Both ends of the cross-node benchmark. nats_load.cpp does the same with libnats alone.
#include <molt/molt.hpp>

#include "../messages.hpp"

namespace bench {
namespace {

/// For `ms`, each of `streams` repeats `batch` one-way messages and then a call.
struct Load {
  std::string to;
  std::uint32_t streams = 1;
  std::uint32_t batch = 0;
  std::uint32_t ms = 0;
  using Reply = std::vector<double>;  ///< messages and calls a second, and the calls' p50 and p99 in microseconds
};
MOLT_MESSAGE(Load, to, streams, batch, ms)

struct Far : molt::Service {
  struct {
    std::uint64_t items = 0;
    std::vector<double> times;
  } transient;

  void on(Item item) { transient.items += item.value; }
  [[nodiscard]] std::uint64_t on(Ask ask) const { return ask.value + 1; }
  Tally on(Count /*message*/) { return {std::exchange(transient.items, 0)}; }

  molt::Task<Load::Reply> on(Load load) {
    const auto start = now();
    std::vector<molt::Task<>> streams;
    for (std::uint32_t i = 0; i < load.streams; ++i)
      streams.push_back(stream(load, start + std::chrono::milliseconds(load.ms)));
    co_await molt::all(std::move(streams));
    const double seconds = std::chrono::duration<double>(now() - start).count();
    const std::vector<double> times = std::exchange(transient.times, {});
    if ((co_await call(load.to, Count{})).count != times.size() * load.batch)
      throw std::runtime_error("messages were lost");
    co_return Load::Reply{static_cast<double>(times.size() * (load.batch + 1)) / seconds, percentile(times, 50),
                          percentile(times, 99)};
  }

 private:
  molt::Task<> stream(Load load, std::chrono::steady_clock::time_point end) {
    auto began = now();
    do {  // at least once, so that a late start still gives a rate
      for (std::uint32_t i = 0; i < load.batch; ++i) send(load.to, Item{1});
      const std::uint64_t value = transient.times.size();
      if (co_await call(load.to, Ask{value}) != value + 1) throw std::runtime_error("a reply is wrong");
      const auto ended = now();
      transient.times.push_back(std::chrono::duration<double, std::micro>(ended - std::exchange(began, ended)).count());
    } while (began < end);
  }
};

}  // namespace

MOLT_MODULE(far, Far, Item, Ask, Count, Load)

}  // namespace bench
