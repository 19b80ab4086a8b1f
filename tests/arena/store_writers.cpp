// The store's benchmark: writers that each wait for one Put's reply before they make the next.
#include <molt/molt.hpp>
#include <molt/services/store.hpp>

namespace {

struct Write {
  std::uint32_t writers = 1;
  std::chrono::milliseconds time{};
  /// Acknowledged writes a second.
  using Reply = double;
};
MOLT_MESSAGE(Write, writers, time)

struct Writers : molt::Service {
  molt::Task<double> on(Write write) {
    const auto began = now();
    std::vector<molt::Task<std::uint64_t>> writers;
    for (std::uint32_t i = 0; i < write.writers; ++i) writers.push_back(write_until(i, began + write.time));
    std::uint64_t total = 0;
    for (const std::uint64_t count : co_await molt::all(std::move(writers))) total += count;
    co_return static_cast<double>(total) / std::chrono::duration<double>(now() - began).count();
  }

 private:
  /// Each writer goes round a hundred keys, with values of 200 bytes.
  molt::Task<std::uint64_t> write_until(std::uint32_t writer, std::chrono::steady_clock::time_point end) {
    std::uint64_t count = 0;
    molt::store::Put put;
    do {
      put = {fmt::format("{}/{}", writer, count % 100), molt::Value::of(fmt::format("{:200}", count))};
      co_await call("store", put);
      ++count;
    } while (now() < end);
    if (co_await call("store", molt::store::Get{put.key}) != put.value) throw std::runtime_error("a write was lost");
    co_return count;
  }
};

}  // namespace

MOLT_MODULE(store_writers, Writers, Write)
