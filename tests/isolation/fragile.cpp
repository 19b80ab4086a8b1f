#include "fragile.hpp"

#include <unistd.h>

#include <csignal>
#include <fstream>
#include <molt/net.hpp>
#include <random>
#include <thread>

namespace fragile {
namespace {

std::atomic<std::uint64_t> saves{0};

/// A field that counts how often it is written, and that can refuse to be.
struct Probe {
  bool is_spoilt = false;
};

}  // namespace
}  // namespace fragile

template <>
struct molt::Codec<fragile::Probe> {
  static bool encode(const fragile::Probe& probe) {
    ++fragile::saves;
    if (probe.is_spoilt) throw std::runtime_error("it is spoilt");
    return false;
  }
  static fragile::Probe decode(const bool& is_spoilt) { return {is_spoilt}; }
};

namespace fragile {
namespace {

#ifdef IS_grown
enum class Rank : std::uint8_t { plain, adorned };
MOLT_ENUM(Rank, plain, adorned)
#else
enum class Rank : std::uint8_t { plain };
MOLT_ENUM(Rank, plain)
#endif

struct State {
  std::uint64_t count = 0;
  std::uint32_t resumes = 0;
  std::vector<molt::Reply<>> kept;
  std::vector<std::int32_t> numbers;
  Probe probe;
  Rank rank{};
#ifdef IS_grown
  std::string medal;
};
MOLT_STRUCT(State, count, resumes, kept, numbers, probe, rank, medal)
#else
};
MOLT_STRUCT(State, count, resumes, kept, numbers, probe, rank)
#endif

/// Its count is in tenths.
struct LaterState {
  static constexpr int state_version = 2;
  std::uint64_t count = 0;
  std::uint32_t resumes = 0;
  std::vector<molt::Reply<>> kept;
  std::vector<std::int32_t> numbers;
  Probe probe;
  Rank rank{};
};
MOLT_STRUCT(LaterState, count, resumes, kept, numbers, probe, rank)

[[gnu::noinline]] int recurse(int depth) {
  const volatile char frame[1024] = {};
  return depth == INT32_MAX ? 0 : recurse(depth + 1) + frame[0];
}

/// Writes random bytes over the start of each lane. A race detector is not to see it.
__attribute__((no_sanitize("thread"))) void scribble(std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find("molt-lane") == std::string::npos) continue;
    auto* const lane = std::bit_cast<volatile char*>(std::stoull(line, nullptr, 16));
    for (int i = 0; i < 64; ++i) lane[random() % 64] = static_cast<char>(random());
  }
}

struct Fragile : molt::NetService {
  Config config;
#if defined(IS_migrating) || defined(IS_one_way)
  static constexpr std::uint64_t unit = 10;
  LaterState state;
  using Earlier = molt::Versions<State>;
  static void migrate(State& from, LaterState& to) { to.count = from.count * unit; }
#else
  static constexpr std::uint64_t unit = 1;
  State state;
#endif
#ifdef IS_migrating
  static void migrate(LaterState& from, State& to) { to.count = from.count / unit; }
#endif
  struct {
    std::vector<molt::Reply<>> kept;
    bool has_resumed = false;
  } transient;

  ~Fragile() {  // NOLINT(bugprone-exception-escape): a crash is what it is asked for
    if (!state.kept.empty() && unlink(config.fuse.c_str()) == 0) raise(SIGKILL);
    if (transient.has_resumed && BUILD != std::string_view("first")) crash_if_in("release");
  }

  void start() {
    crash_if_in("start");
    if (!config.listen.empty()) listen(config.listen, {.framing = molt::Framing::lines});
  }
  void suspend() { crash_if_in("suspend"); }
  void resume() {
    ++state.resumes;
    transient.has_resumed = true;
    crash_if_in("resume");
  }
  void stop() {
    if (!config.witness.empty()) send(config.witness, Seen{state.count / unit});
    crash_if_in("stop");
  }

  molt::Task<std::uint64_t> on(Add add) {
    const How how = add.build.empty() || add.build == BUILD ? add.crash : How::none;
    if (add.where == Where::at_once) crash(how, add.serial);
    if (add.where == Where::after_sleep) co_await sleep(std::chrono::milliseconds(1));
    if (add.where == Where::in_job) co_await offload([this, how] { crash(how); });
    if (add.where == Where::in_thread) std::thread([&] { crash(how); }).join();
    state.count += unit;
    if (add.where == Where::after_change) crash(how, add.serial);
    if (!config.witness.empty()) send(config.witness, Seen{add.serial});
    if (add.where == Where::after_effects || add.where == Where::after_sleep) crash(how, add.serial);
    co_return state.count / unit;
  }

  void on(const molt::NetFrame& line) {
    state.count += unit;
    write(line.connection, std::to_string(state.count / unit));
    if (line.data == "crash") crash(How::segfault);
  }

  [[nodiscard]] Status on(Get /*message*/) const { return {state.count / unit, BUILD, getpid(), state.resumes}; }
  [[nodiscard]] std::uint64_t on(CountSaves /*message*/) const { return saves; }
  void on(Spoil /*message*/) {
    state.count += unit;
    state.probe.is_spoilt = true;
  }

  void on(const Settle& settle) {
    if (!settle.name.empty()) register_name(settle.name);
    if (settle.period.count() != 0) every(settle.period, settle.tick);
    log("settled");
    crash(settle.crash);
  }

  void on(Keep keep, molt::Reply<> reply) { (keep.in_state ? state.kept : transient.kept).push_back(std::move(reply)); }
  void on(Mention /*message*/) { std::ignore = send_when_ready(config.witness, Seen{}); }
  void on(Release /*message*/) {
    for (molt::Reply<>& reply : std::exchange(state.kept, {})) reply.send();
  }
  molt::Task<> on(Nap nap) { co_await sleep(nap.time); }

#ifdef IS_grown
  void on(Adorn adorn) {
    if (std::exchange(state.rank, Rank::adorned) == Rank::plain) every(std::chrono::hours(1), adorn);
    state.medal = "gold";
  }
#endif

 private:
  void crash_if_in(std::string_view step) {
    if (config.crashes_in == step) crash(config.how);
  }

  [[gnu::noinline]] void crash(How how, std::uint64_t seed = 0) {
    volatile bool is_endless = true;
    switch (how) {
      case How::none: return;
      case How::segfault: {
        volatile int* volatile nowhere = nullptr;
        *nowhere = 1;  // NOLINT(clang-analyzer-core.NullDereference): that is the fault
        return;
      }
      case How::abort: std::abort();
      case How::exit: std::exit(3);  // NOLINT(concurrency-mt-unsafe): likewise
      case How::quiet_exit: _exit(4);
      case How::overflow: recurse(0); return;
      case How::kill: raise(SIGKILL); return;
      case How::hang:
        while (is_endless) std::this_thread::sleep_for(std::chrono::milliseconds(1));
        return;
      case How::chatter:
        while (is_endless) std::ignore = now();
        return;
      case How::bad_state: {
        // A vector whose items are where no memory is.
        const std::array<std::uintptr_t, 3> pointers{8, 16, 16};
        std::memcpy(static_cast<void*>(&state.numbers), pointers.data(), sizeof pointers);
        return;
      }
      case How::scribble: return scribble(seed);
    }
  }
};

}  // namespace

#ifdef IS_partner
MOLT_MODULE(partner, Fragile, Add, molt::NetFrame, Get, CountSaves, Spoil, Settle, Keep, Mention, Release, Nap)
#elif defined(IS_grown)
MOLT_MODULE(fragile, Fragile, Add, molt::NetFrame, Get, CountSaves, Spoil, Settle, Keep, Mention, Release, Nap, Adorn)
#else
MOLT_MODULE(fragile, Fragile, Add, molt::NetFrame, Get, CountSaves, Spoil, Settle, Keep, Mention, Release, Nap)
#endif

}  // namespace fragile
