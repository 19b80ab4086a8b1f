// Players for a load test or for company. Each has a WebSocket of its own, logs in as a person would, and steers at
// random. Launch several of these services, with different prefixes, to use more than one core.
#include <charconv>
#include <molt/net.hpp>
#include <random>
#include <unordered_map>

namespace arena {
namespace {

struct BotsConfig {
  std::string server = "ws://127.0.0.1:8080";
  std::uint32_t count = 10;
  std::string prefix = "bot";
  std::string password = "beep boop";
};
MOLT_STRUCT(BotsConfig, server, count, prefix, password)

struct BotsState {
  std::uint32_t playing = 0;
  /// Those who were refused or cut off.
  std::uint32_t closed = 0;
  std::uint64_t ticks = 0;
  /// Ticks whose number did not follow the one before.
  std::uint64_t gaps = 0;
  std::uint64_t bytes = 0;
  std::unordered_map<molt::ConnectionId, std::uint64_t> last_tick;
};
MOLT_STRUCT(BotsState, playing, closed, ticks, gaps, bytes, last_tick)

struct Bots : molt::NetService {
  /// In ticks: about as often as a person changes keys.
  static constexpr std::uint64_t steer_every = 10;
  /// One at a time would crawl on a busy machine, where each waits behind a tick for every bot that already plays.
  static constexpr int connects_at_once = 64;

  BotsConfig config;
  BotsState state;
  struct {
    std::minstd_rand random{std::random_device()()};
    std::uint32_t begun = 0;
  } transient;

  void start() {
    for (int i = 0; i < connects_at_once; ++i) fork(connect_the_rest());
  }

  void on(const molt::NetFrame& frame) {
    constexpr std::string_view tick = R"({"type":"tick","n":)";
    state.bytes += frame.data.size();
    if (frame.data.starts_with(R"({"type":"bye")")) log(molt::Level::warn, "turned away: {}", frame.data.c_str());
    if (!frame.data.starts_with(tick)) return;
    std::uint64_t number = 0;
    std::from_chars(frame.data.data() + tick.size(), frame.data.data() + frame.data.size(), number);
    const auto [last, is_first] = state.last_tick.try_emplace(frame.connection, number - 1);
    state.playing += is_first ? 1 : 0;
    state.gaps += std::exchange(last->second, number) + 1 != number ? 1 : 0;
    ++state.ticks;
    if (transient.random() % steer_every == 0) play(frame.connection);
  }

  void on(const molt::NetClosed& closed) {
    state.playing -= static_cast<std::uint32_t>(state.last_tick.erase(closed.connection));
    ++state.closed;
  }

 private:
  molt::Task<> connect_the_rest() {
    try {
      while (transient.begun < config.count) {
        const std::string login = fmt::format("login\n{} {}\n{}", config.prefix, ++transient.begun, config.password);
        write_text(co_await connect(config.server), login);
      }
    } catch (const molt::Error& error) {
      exit(error.what());
    }
  }

  void play(molt::ConnectionId connection) {
    std::uniform_int_distribution<int> axis(-100, 100);
    write_text(connection, fmt::format("steer {} {}", axis(transient.random), axis(transient.random)));
    if (transient.random() % 8 == 0) write_text(connection, "dash");
  }
};

}  // namespace

MOLT_MODULE(arena_bots, Bots, molt::NetFrame, molt::NetClosed)

}  // namespace arena
