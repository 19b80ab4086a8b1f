// Loads that go on without end, alone or side by side, so that what suits one shape cannot hide a collapse in another.
#include <molt/net.hpp>
#include <random>

#include "messages.hpp"
#include "peers/common.h"

namespace bench {
namespace {

using Lines = std::vector<Line>;
using Actors = std::vector<molt::Address>;
using molt::Task;

struct Mixer : molt::NetService {
  /// Actors whose counts add up to one figure.
  struct Load {
    std::string unit;
    Actors counters;
    std::uint64_t count = 0;
  };

  struct {
    std::string workload;
    std::vector<Load> loads;
    double start = 0;
  } transient;

  void on(const molt::NetFrame& frame) { write(frame.connection, frame.data); }

  /// Begins a workload, and answers with the port that it echoes on. "end" then gives the rates since.
  Task<Lines> on(Run run) {
    if (run.workload == "end") co_return co_await rates();
    const std::string& name = transient.workload = run.workload;
    if (name == "mesh") {
      co_await begin_mesh();
    } else if (name == "rooms") {
      co_await begin_calls(64, 16);
    } else {
      co_await begin_calls(1, name == "crowd" ? 10'000 : CLIENTS);
    }
    if (name == "call_blocked") send(co_await launch("actor"), Doze{});
    if (name == "call_jobs") co_await begin_jobs();
    co_await rates();
    const std::string address = listen("127.0.0.1:0").address;
    co_return Lines{{"port", std::stod(address.substr(address.find(':') + 1)), ""}};
  }

 private:
  Task<Actors> spawn(std::size_t count, const char* module = "actor") {
    Actors actors(count);
    for (molt::Address& actor : actors) actor = co_await launch(module);
    co_return actors;
  }

  Task<> begin_calls(std::size_t servers, std::size_t callers_each) {
    const Actors hubs = co_await spawn(servers);
    Actors callers = co_await spawn(servers * callers_each);
    // As players come and go: in the order of their memory they would be prefetched.
    std::ranges::shuffle(callers, std::minstd_rand(callers.size()));
    for (std::size_t i = 0; i < callers.size(); ++i) co_await call(callers[i], Link{hubs[i % servers]});
    for (const molt::Address caller : callers) send(caller, MakeCalls{UINT64_MAX, {}});
    transient.loads.push_back({"calls/s", hubs});
  }

  Task<> begin_mesh() {
    const Actors actors = co_await spawn(256, "wanderer");
    for (const molt::Address actor : actors) co_await call(actor, Meet{actors});
    for (std::size_t i = 0; i < 64; ++i) send(actors[i], Hop{UINT32_MAX - (i << 24U)});
    transient.loads.push_back({"msg/s", actors});
  }

  Task<> hand_out_jobs(molt::Address actor) {
    for (;;) co_await call(actor, Work{});
  }

  Task<> begin_jobs() {
    const Actors actors = co_await spawn(4);
    for (const molt::Address actor : actors) fork([this, actor] { return hand_out_jobs(actor); });
    transient.loads.push_back({"jobs/s", actors});
  }

  /// Since it was last asked.
  Task<Lines> rates() {
    Lines lines;
    const double now = now_s();
    for (Load& load : transient.loads) {
      std::vector<molt::Pending<Tally>> tallies;
      for (const molt::Address counter : load.counters) tallies.push_back(call(counter, Count{}));
      std::uint64_t count = 0;
      for (molt::Pending<Tally>& tally : tallies) count += (co_await tally).count;
      check(transient.start == 0 || count > load.count, "a load has starved");
      const auto done = static_cast<double>(count - std::exchange(load.count, count));
      lines.push_back({transient.workload, done / (now - transient.start), load.unit});
    }
    transient.start = now;
    co_return lines;
  }
};

}  // namespace

MOLT_MODULE(mixer, Mixer, molt::NetFrame, Run)

}  // namespace bench
