// One map: it owns its players' connections, ticks while any is connected, and saves their scores.
//
// A guest is kept from its Join until it has left and its score is on disk. So a save that fails loses nothing and is
// tried again, and a player who is back before then carries on from the score in memory.
#include <molt/services/store.hpp>

#include "common.hpp"
#include "messages.hpp"
#include "protocol.hpp"
#include "rules.hpp"

namespace arena {
namespace {

struct Guest {
  std::string name;
  std::uint32_t joins = 0;
  /// None once they have left.
  molt::ConnectionId connection{};
  /// 0 unless they are in the world, which then has their score.
  PlayerId player = 0;
  /// Their score when they left the world.
  std::optional<std::int64_t> score;
};
MOLT_STRUCT(Guest, name, joins, connection, player, score)

struct MapState {
  World world;
  std::map<std::string, Guest> guests;
  std::map<molt::ConnectionId, std::string> accounts;
  molt::TimerId ticker{};
  std::chrono::nanoseconds period{};
  /// When the next tick is due, on the steady clock.
  std::chrono::nanoseconds due{};
  std::map<std::int64_t, std::uint64_t> lateness;
};
MOLT_STRUCT(MapState, world, guests, accounts, ticker, period, due, lateness)

struct Tick {};
MOLT_MESSAGE(Tick)

struct Save {};
MOLT_MESSAGE(Save)

struct Map : molt::NetService {
  MapConfig config;
  MapState state;

  void start() {
    state.world.random = static_cast<std::uint32_t>(wall_now().time_since_epoch().count()) + config.number;
    for (std::uint32_t i = 1; i <= config.drones; ++i)
      spawn(state.world, {.name = fmt::format("drone {}", i), .drone = true});
    every(config.save_every, Save{});
    watch(config.login);
  }

  /// After an upgrade, the rules may be new.
  void resume() {
    if (state.ticker != molt::TimerId{} && state.period != rules::tick) start_ticking();
    broadcast_text(audience(), rules_frame());
  }

  molt::Task<> stop() {
    while (!state.accounts.empty()) dismiss(state.accounts.begin()->first, "closing");
    co_await save_all();
  }

  molt::Task<> on(const Join& join) {
    Guest& guest = state.guests[join.account];
    if (guest.connection != molt::ConnectionId{}) dismiss(guest.connection, "replaced");
    guest.name = join.name;
    guest.connection = join.connection;
    ++guest.joins;
    state.accounts[join.connection] = join.account;
    try {
      const std::int64_t score = guest.score ? *guest.score : co_await load(join.account);
      if (Guest* present = guest_on(join.connection)) enter(*present, score);
      co_return;
    } catch (const molt::Error& error) {
      log(molt::Level::error, "cannot load the score of {}: {}", join.name, error.what());
    }
    co_await leave(join.connection, "unavailable");
  }

  molt::Task<> on(const molt::NetFrame& frame) {
    const Guest* guest = guest_on(frame.connection);
    if (guest == nullptr || guest->player == 0 || obey(state.world.players.at(guest->player), frame.data)) co_return;
    co_await leave(frame.connection, "bad_frame");
  }

  molt::Task<> on(const molt::NetClosed& closed) { return leave(closed.connection, "gone"); }

  void on(Tick /*message*/) {
    note_lateness();
    step(state.world);
    broadcast_text(audience(), tick_frame(state.world));
  }

  molt::Task<> on(Save /*message*/) { return save_all(); }

  /// Another login would know nothing of this map's guests.
  void on(const molt::Exited& /*login*/) { exit(); }

  MapReport on(Report report) {
    return {audience().size(), report.reset ? std::exchange(state.lateness, {}) : state.lateness};
  }

 private:
  Guest* guest_on(molt::ConnectionId connection) {
    const auto account = state.accounts.find(connection);
    return account != state.accounts.end() ? &state.guests.at(account->second) : nullptr;
  }

  [[nodiscard]] std::vector<molt::ConnectionId> audience() const {
    std::vector<molt::ConnectionId> connections;
    for (const auto& [account, guest] : state.guests) {
      if (guest.player != 0) connections.push_back(guest.connection);
    }
    return connections;
  }

  void note(std::string text) { audit(*this, fmt::format("map-{}", config.number), std::move(text)); }

  void start_ticking() {
    cancel(state.ticker);
    state.period = rules::tick;
    state.due = now().time_since_epoch() + state.period;
    state.ticker = every(state.period, Tick{});
  }

  void note_lateness() {
    using Bucket = std::chrono::duration<std::int64_t, std::ratio<1, 10'000>>;
    constexpr Bucket last = std::chrono::seconds(1);
    const std::chrono::nanoseconds late = now().time_since_epoch() - state.due;
    ++state.lateness[std::chrono::microseconds(std::clamp(std::chrono::ceil<Bucket>(late), Bucket(), last)).count()];
    if (late.count() >= 0) state.due += state.period * (1 + (late / state.period));  // as the timer skips beats
  }

  void enter(Guest& guest, std::int64_t score) {
    const PlayerId id = spawn(state.world, {.name = guest.name, .score = score});
    broadcast_text(audience(), joined_frame(state.world, id));
    guest.player = id;
    write_text(guest.connection, welcome_frame(id, config.number));
    write_text(guest.connection, rules_frame());
    write_text(guest.connection, joined_frame(state.world));
    if (state.ticker == molt::TimerId{}) start_ticking();
    note(fmt::format("{} joined with {} points", guest.name, score));
  }

  /// Takes a player out of the world, and keeps their score.
  void dismiss(molt::ConnectionId connection, std::string_view why) {
    Guest& guest = *guest_on(connection);
    turn_away(*this, connection, why);
    state.accounts.erase(connection);
    guest.connection = {};
    if (const auto player = state.world.players.extract(std::exchange(guest.player, 0))) {
      guest.score = player.mapped().score;
      note(fmt::format("{} left with {} points: {}", guest.name, player.mapped().score, why));
    }
    if (state.accounts.empty()) cancel(std::exchange(state.ticker, {}));
  }

  molt::Task<> leave(molt::ConnectionId connection, std::string_view why) {
    if (guest_on(connection) == nullptr) co_return;
    const std::string account = state.accounts.at(connection);
    dismiss(connection, why);
    co_await save({account});
  }

  molt::Task<std::int64_t> load(std::string account) {
    const molt::Value saved = co_await call("store", molt::store::Get{"score/" + account});
    co_return saved.is_null() ? 0 : saved.as<Score>().points;
  }

  molt::Task<> save_all() {
    std::vector<std::string> accounts;
    for (const auto& [account, guest] : state.guests) accounts.push_back(account);
    return save(std::move(accounts));
  }

  /// Throws if the store fails, which the node logs.
  molt::Task<> save(std::vector<std::string> accounts) {
    molt::store::Batch batch;
    std::vector<Left> absent;
    for (const std::string& account : accounts) {
      const Guest& guest = state.guests.at(account);
      const auto score = guest.player != 0 ? state.world.players.at(guest.player).score : guest.score;
      if (score) batch.writes.push_back({"score/" + account, molt::Value::of(Score{*score})});
      if (guest.connection == molt::ConnectionId{}) absent.push_back({account, guest.joins});
    }
    if (!batch.writes.empty()) co_await call("store", batch);
    for (const Left& left : absent) {
      const auto guest = state.guests.find(left.account);
      if (guest == state.guests.end() || guest->second.connection != molt::ConnectionId{}) continue;
      if (guest->second.joins == left.joins && send(config.login, left)) state.guests.erase(guest);
    }
  }
};

}  // namespace

MOLT_MODULE(arena_map, Map, molt::NetFrame, Tick, Join, molt::NetClosed, Save, molt::Exited, Report)

}  // namespace arena
