// Sets up each workload, times it, and checks its result.
#include <functional>

#include "messages.hpp"
#include "peers/common.h"

namespace bench {
namespace {

using namespace std::chrono_literals;
using Lines = std::vector<Line>;
using Actors = std::vector<molt::Address>;
using molt::Task;

double real(std::uint64_t number) { return static_cast<double>(number); }

struct Driver : molt::Service {
  struct {
    std::uint64_t awaited = 0;
    std::uint64_t sum = 0;
    molt::Condition finished;
    Actors loaded;
  } transient;

  void on(Done /*message*/) {
    if (--transient.awaited == 0) transient.finished.wake_all();
  }
  void on(Tick tick) {
    transient.sum += tick.value;
    on(Done{});
  }

  Task<Lines> on(Run run) {
    const std::string& name = run.workload;
    if (chain shape{}; chain_for(name.c_str(), &shape) != 0) return run_chain(name, shape, Hop{});
    if (name == "realistic") return run_realistic();
    if (name == "large") return run_chain(name, {1, 2, 50'000}, Blob{0, std::string(65'536, 'x')});
    if (name == "fanin")
      return run_hub(name, PRODUCERS, Produce{},
                     {std::uint64_t{PRODUCERS} * BATCHES * BATCH, triangle(BATCH) * PRODUCERS * BATCHES}, "msg/s");
    if (name == "call" || name == "isolated") {
      const std::uint64_t each = run.size != 0 ? run.size : CALLS_EACH;
      return run_hub(name, CLIENTS, MakeCalls{each, {}}, {CLIENTS * each, CLIENTS * triangle(each)}, "calls/s");
    }
    if (name == "call_by_name") return run_by_name();
    if (name == "spawn") return run_spawn(run.size != 0 ? run.size : SPAWNS);
    if (name == "timers") return run_timers(run.size != 0 ? run.size : TIMERS);
    if (name == "sleep") return run_sleep();
    if (name == "bystander") return load_for_bystander();
    if (name == "blocked") return run_blocked();
    if (name == "jobs") return run_jobs();
    if (name == "rounds") return run_rounds();
    if (name == "upgrade") return load_for_upgrade(run.size != 0 ? run.size : 10'000);
    if (name == "upgraded") return check_after_upgrade();
    throw molt::Error("usage", "there is no workload " + name);
  }

 private:
  Task<Actors> spawn(std::size_t count) {
    Actors actors(count);
    for (molt::Address& actor : actors) actor = co_await launch("actor");
    co_return actors;
  }

  Task<Actors> spawn_rings(std::size_t groups, std::size_t size, std::uint32_t units = 0) {
    Actors actors = co_await spawn(groups * size);
    for (std::size_t i = 0; i < actors.size(); ++i)
      co_await call(actors[i], Link{actors[i - (i % size) + ((i + 1) % size)], units});
    co_return actors;
  }

  Task<Tally> total(const Actors& actors) {
    Tally all;
    for (const molt::Address actor : actors) {
      const Tally own = co_await call(actor, Count{});
      all = {all.count + own.count, all.sum + own.sum};
    }
    co_return all;
  }

  template <class Token>
  Task<Lines> run_chain(std::string name, chain shape, Token token) {
    const auto groups = static_cast<std::size_t>(shape.groups);
    const auto size = static_cast<std::size_t>(shape.size);
    const Actors actors = co_await spawn_rings(groups, size);
    transient.awaited = groups;
    token.value = shape.hops;
    const double start = now_s();
    for (std::size_t group = 0; group < groups; ++group) send(actors[group * size], token);
    co_await wait(transient.finished);
    const double seconds = now_s() - start;
    const Tally tally = co_await total(actors);
    check(tally.count == groups * shape.hops && tally.sum == groups * triangle(shape.hops), "chain count and sum");
    co_return Lines{{name, real(tally.count) / seconds, "msg/s"}};
  }

  template <class Go>
  Task<Lines> run_hub(std::string name, std::size_t spokes, Go go, Tally expected, std::string unit) {
    const molt::Address hub = co_await launch(name == "isolated" ? "guarded" : "actor", Done{}, name);
    const Actors actors = co_await spawn(spokes);
    for (const molt::Address actor : actors) co_await call(actor, Link{hub});
    transient.awaited = spokes;
    const double start = now_s();
    for (const molt::Address actor : actors) send(actor, go);
    co_await wait(transient.finished);
    const double seconds = now_s() - start;
    const Tally tally = co_await call(hub, Count{});
    check(tally.count == expected.count && tally.sum == expected.sum, "hub count and sum");
    co_return Lines{{name, real(tally.count) / seconds, unit}};
  }

  /// A workload's rate, and its ratio to another's. They take turns, since the machine's speed drifts.
  Task<Lines> take_turns(std::string name, auto run, std::string other_name, auto run_other) {
    std::vector<double> rates;
    std::vector<double> ratios;
    Line line;
    for (int round = 0; round < 9; ++round) {
      const Lines other = co_await run_other(fmt::format("other-{}", round));
      line = (co_await run(fmt::format("server-{}", round))).front();
      rates.push_back(line.value);
      ratios.push_back(line.value / other.front().value);
    }
    co_return Lines{{name, percentile(rates, 50), line.unit}, {name, percentile(ratios, 50), "of_" + other_name}};
  }

  Task<Lines> run_realistic() {
    const Scene scene{0,
                      "northern-marshes",
                      1'700'000'000'000,
                      12,
                      90'210,
                      -350,
                      1024.5,
                      77.25,
                      1.5F,
                      std::vector<Unit>(16, {70'000, 1.5F, 2.5F, 100})};
    return take_turns(
        "realistic", [this, scene](const std::string& name) { return run_chain(name, {1, 2, 200'000}, scene); },
        "pingpong", [this](const std::string& name) { return run_chain(name, {1, 2, 1'500'000}, Hop{}); });
  }

  Task<Lines> run_by_name() {
    const auto call_server = [this](bool by_name, const std::string& name) {
      constexpr std::uint64_t each = CALLS_EACH / 8;
      return run_hub(name, CLIENTS, MakeCalls{each, by_name ? name : ""}, {CLIENTS * each, CLIENTS * triangle(each)},
                     "calls/s");
    };
    return take_turns("call_by_name", std::bind_front(call_server, true), "by_address",
                      std::bind_front(call_server, false));
  }

  Task<Lines> run_spawn(std::uint64_t count) {
    Actors actors(count);
    const double before = rss_bytes();
    const double start = now_s();
    for (molt::Address& actor : actors) actor = co_await launch("actor");
    const double seconds = now_s() - start;
    const double idle = rss_bytes();
    for (const molt::Address actor : actors) check(co_await call(actor, Ask{1}) == 2, "spawned reply");
    co_return Lines{{"spawn", real(count) / seconds, "actors/s"},
                    {"spawn_rss", (idle - before) / real(count), "B/actor"},
                    {"spawn_rss_used", (rss_bytes() - before) / real(count), "B/actor"}};
  }

  Task<Lines> run_timers(std::uint64_t count) {
    transient.awaited = count;
    const double cpu = cpu_s();
    const double start = now_s();
    for (std::uint64_t i = 1; i <= count; ++i) after(std::chrono::microseconds(timer_delay_us(i)), Tick{i});
    const double seconds = now_s() - start;
    co_await wait(transient.finished);
    check(transient.sum == triangle(count), "timer sum");
    co_return Lines{{"timers_set", real(count) / seconds, "timers/s"},
                    {"timers_cpu", cpu_s() - cpu, "s"},
                    {"timers_wall", now_s() - start, "s"}};
  }

  Task<Lines> run_sleep() {
    std::vector<double> late(SLEEPS);
    for (double& each : late) {
      const double start = now_s();
      co_await sleep(std::chrono::milliseconds(SLEEP_MS));
      each = ((now_s() - start) * 1e6) - (SLEEP_MS * 1000);
      check(each >= 0, "a sleep ended early");
    }
    co_return Lines{{"sleep_p50", percentile(late, 50), "us"}, {"sleep_p99", percentile(late, 99), "us"}};
  }

  /// The program makes the calls, from outside the workers, so that each has to wait in the ready queue.
  Task<Lines> load_for_bystander() {
    const Actors actors = co_await spawn_rings(64, 2);
    for (std::size_t i = 0; i < actors.size(); i += 2) send(actors[i], Hop{UINT32_MAX});
    co_return Lines{};
  }

  Task<Lines> run_blocked() {
    const Actors actors = co_await spawn_rings(1, 2);
    std::vector<double> times(30);
    for (double& each : times) {
      co_await sleep(20ms);
      co_await call(actors[0], Block{});
      each = real((co_await call(actors[1], Count{})).sum) / 1e3;
    }
    co_return Lines{{"blocked_p50", percentile(times, 50), "us"}, {"blocked_max", percentile(times, 100), "us"}};
  }

  Task<> hand_out_jobs(molt::Address actor, int count) {
    for (int i = 0; i < count; ++i) co_await call(actor, Work{});
  }

  Task<Lines> run_jobs() {
    constexpr int each = 250;
    const Actors actors = co_await spawn(64);
    const double start = now_s();
    std::vector<Task<>> streams;
    for (const molt::Address actor : actors) streams.push_back(hand_out_jobs(actor, each));
    co_await molt::all(std::move(streams));
    co_return Lines{{"jobs", real(actors.size()) * each / (now_s() - start), "jobs/s"}};
  }

  Task<Lines> run_rounds() {
    Lines lines;
    for (int round = 1; round <= 10; ++round) {
      const Actors actors = co_await spawn(SPAWNS);
      for (const molt::Address actor : actors) {
        for (int i = 0; i < 20; ++i) send(actor, Item{1});
      }
      check((co_await total(actors)).count == 20 * actors.size(), "flood count");
      for (const molt::Address actor : actors) kill_service(actor);
      co_await sleep(200ms);
      lines.push_back({fmt::format("rounds_rss_{}", round), rss_bytes() / 0x1p20, "MiB"});
    }
    co_return lines;
  }

  /// Sixteen tokens that go round without end keep both workers busy.
  Task<Lines> load_for_upgrade(std::uint64_t count) {
    transient.loaded = co_await spawn_rings(16, count / 16, 1024 / sizeof(Unit));
    for (std::size_t i = 0; i < transient.loaded.size(); i += count / 16) send(transient.loaded[i], Hop{UINT32_MAX});
    co_return Lines{{"services", real(transient.loaded.size()), ""}};
  }

  /// A token that was lost would leave its ring's counts standing still.
  Task<Lines> check_after_upgrade() {
    const std::size_t size = transient.loaded.size() / 16;
    for (std::size_t i = 0; i < transient.loaded.size(); i += size) {
      const std::uint64_t before = (co_await call(transient.loaded[i], Count{})).count;
      const double deadline = now_s() + 10;
      while ((co_await call(transient.loaded[i], Count{})).count == before)
        check(now_s() < deadline, "a token was lost");
    }
    co_return Lines{};
  }
};

}  // namespace

MOLT_MODULE(driver, Driver, Tick, Done, Run)

}  // namespace bench
