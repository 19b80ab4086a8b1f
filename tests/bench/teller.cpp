// Drives the entities, and beside them the store and a plain service.
#include <molt/services/store.hpp>

#include "peers/common.h"
#include "purse.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;
using Lines = std::vector<Line>;
using molt::Task;

constexpr std::uint64_t keys = 1000;

std::string purse(std::uint64_t number) { return fmt::format("purse/{}", number); }

struct Teller : molt::Service {
  struct {
    bool is_done = false;
  } transient;

  void on(Done /*message*/) { transient.is_done = true; }

  Task<Lines> on(Run run) {
    if (run.workload == "delays") co_return co_await measure_delays(run.size);
    if (run.workload == "changes") {
      const double seconds =
          co_await repeat(run.size, 64, [&](std::uint64_t i) { return call(purse(i % keys), Earn{1}); });
      co_return Lines{{"entity_change", static_cast<double>(run.size) / seconds, "ops/s"}};
    }
    if (run.workload == "entities") co_return co_await compare_rates(run.size != 0 ? run.size : 40'000);
    if (run.workload == "store_entities") {
      co_await repeat(run.size, 2000, [&](std::uint64_t i) { return call(purse(i), Earn{1}); });
    } else if (run.workload == "store_posts") {
      co_await repeat(run.size, 2000, [&](std::uint64_t i) { return call(purse(i % keys), Plan{}); });
    } else {
      check(co_await sum_of(run.size) == static_cast<std::int64_t>(run.size), "the stored gold");
    }
    co_return Lines{};
  }

 private:
  /// Shares out `count` calls among callers that each wait for one answer at a time. Returns the seconds.
  template <class Call>
  Task<double> repeat(std::uint64_t count, std::uint64_t callers, Call one) {
    std::uint64_t next = 0;
    const auto caller = [&]() -> Task<> {
      while (next < count) co_await one(next++);
    };
    const double start = now_s();
    std::vector<Task<>> all;
    while (all.size() < callers) all.push_back(caller());
    co_await molt::all(std::move(all));
    co_return now_s() - start;
  }

  Task<std::int64_t> sum_of(std::uint64_t count) {
    std::int64_t sum = 0;
    const auto add = [&](std::uint64_t i) -> Task<> {
      const std::int64_t gold = co_await call(purse(i), Balance{});
      sum += gold;
    };
    co_await repeat(count, 64, add);
    co_return sum;
  }

  /// Until it is sent Done, calls one of so many entities at a fixed rate, however slow the answers are.
  Task<Lines> measure_delays(std::uint64_t count) {
    constexpr double rate = 2000;
    std::vector<double> delays;
    const auto timed_call = [&](std::uint64_t number, double due) -> Task<> {
      co_await call(purse(number * 7919 % count), Earn{0});
      delays.push_back((now_s() - due) * 1000);
    };
    std::vector<Task<>> calls;
    transient.is_done = false;
    const auto next_due = [&, start = now_s()] { return start + (static_cast<double>(calls.size()) / rate); };
    for (; !transient.is_done || calls.empty(); co_await sleep(1ms)) {
      while (next_due() <= now_s()) calls.push_back(timed_call(calls.size(), next_due()));
    }
    co_await molt::all(std::move(calls));
    co_return Lines{{"p50", percentile(delays, 50), "ms"},
                    {"p99", percentile(delays, 99), "ms"},
                    {"most", percentile(delays, 100), "ms"}};
  }

  /// The workloads take turns, since a disk's speed drifts.
  Task<Lines> compare_rates(std::uint64_t count) {
    constexpr std::uint64_t rounds = 4;
    const std::uint64_t each = count / rounds;
    co_await launch("purse", Done{}, "plain-one");
    double puts = 0;
    double changes = 0;
    double transfers = 0;
    double plain = 0;
    double reads = 0;
    for (std::uint64_t round = 1; round <= rounds; ++round) {
      puts += co_await repeat(each, 64, [&](std::uint64_t i) {
        return call("store",
                    molt::store::Put{purse(i % keys), molt::Value::of(Earn{static_cast<std::int64_t>(i + round)})});
      });
      changes += co_await repeat(each, 64, [&](std::uint64_t i) { return call(purse(i % keys), Earn{1}); });
      // A transfer counts once its gold has arrived, and that is stored.
      const double start = now_s();
      co_await repeat(each, 64,
                      [&](std::uint64_t i) { return call(purse(i % keys), Transfer{purse(((i * 7) + 1) % keys)}); });
      while (co_await sum_of(keys) != static_cast<std::int64_t>(round * each)) check(now_s() < start + 60, "the gold");
      transfers += now_s() - start;
      plain += co_await repeat(10 * each, 1, [&](std::uint64_t) { return call("plain-one", Balance{}); });
      reads += co_await repeat(10 * each, 1, [&](std::uint64_t) { return call("purse/123", Balance{}); });
    }
    const auto all = static_cast<double>(rounds * each);
    co_return Lines{{"store_put", all / puts, "ops/s"},
                    {"entity_change", all / changes, "ops/s"},
                    {"entity_change", puts / changes, "of_put"},
                    {"entity_transfer", all / transfers, "ops/s"},
                    {"entity_transfer", puts / transfers, "of_put"},
                    {"call_by_name", 10 * all / plain, "calls/s"},
                    {"entity_read", 10 * all / reads, "calls/s"},
                    {"entity_read", plain / reads, "of_by_name"}};
  }
};

}  // namespace

MOLT_MODULE(teller, Teller, Run, Done)

}  // namespace bench
