// One map: it owns its players' connections, ticks while any is connected, and saves their scores.
//
// A guest is kept from its Join until it has left and its score is on disk. So a save that fails loses nothing and is
// tried again, and a player who is back before then carries on from the score in memory.
#include "common.hpp"
#include "rules.hpp"
#include "world.hpp"

namespace arena {
namespace {

struct Guest {
  std::string name;
  std::uint32_t joins = 0;
  /// None once they have left.
  std::optional<Client> client;
  /// 0 unless they are in the world, which then has their score.
  PlayerId player = 0;
  /// Their score when they left the world.
  std::optional<std::int64_t> score;
  /// What their account is known to have.
  std::optional<std::int64_t> saved;
};
MOLT_STRUCT(Guest, name, joins, client, player, score, saved)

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

struct Step {};
MOLT_MESSAGE(Step)

struct Save {};
MOLT_MESSAGE(Save)

struct Map : molt::NetService {
  using Api = molt::ClientApi<Steer, Dash>;

  MapConfig config;
  MapState state;

  void start() {
    state.world.random = static_cast<std::uint32_t>(wall_now().time_since_epoch().count()) + config.number;
    for (std::uint32_t i = 1; i <= config.drones; ++i)
      spawn(state.world, {.name = fmt::format("drone {}", i), .drone = true});
    every(config.save_every, Save{});
    watch(config.login);
  }

  /// After an upgrade or a rollback, the rules may be new.
  void resume() {
    if (state.ticker != molt::TimerId{} && state.period != rules::tick) start_ticking();
    tell(*this, audience(), rules_of(build_number()));
    for (const auto& [connection, account] : state.accounts) {
      if (player_on(connection) == nullptr) fork(admit(connection));  // a crash has ended the first try
    }
  }

  molt::Task<> stop() {
    while (!state.accounts.empty()) dismiss(state.accounts.begin()->first, "closing");
    co_await save_all();
  }

  molt::Task<> on(const Join& join) {
    const molt::ConnectionId connection = join.client.connection;
    Guest& guest = state.guests[join.account];
    if (guest.client) dismiss(guest.client->connection, "replaced");
    guest.name = join.name;
    guest.client = join.client;
    ++guest.joins;
    state.accounts[connection] = join.account;
    return admit(connection);
  }

  molt::Task<> on(const molt::NetFrame& frame) {
    const Guest* guest = guest_on(frame.connection);
    if (guest == nullptr || !guest->client) co_return;
    if (!guest->client->speaks_text) co_return co_await Api::dispatch(*this, frame);
    const auto request = read_text_frame(frame.data);
    if (!request || std::holds_alternative<LogIn>(*request)) co_return co_await leave(frame.connection, "bad_frame");
    if (const Steer* way = std::get_if<Steer>(&*request)) co_return on(frame.connection, *way);
    on(frame.connection, Dash{});
  }

  void on(molt::ConnectionId connection, Steer way) {
    if (Player* player = player_on(connection))
      steer(*player, {static_cast<float>(way.x) / 100, static_cast<float>(way.y) / 100});
  }

  void on(molt::ConnectionId connection, Dash /*message*/) {
    if (Player* player = player_on(connection)) dash(*player);
  }

  molt::Task<> on(const molt::NetClosed& closed) { return leave(closed.connection, "gone"); }

  void on(Step /*message*/) {
    note_lateness();
    step(state.world);
    tell(*this, audience(), tick_of(state.world));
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

  /// Null while their score is being loaded.
  Player* player_on(molt::ConnectionId connection) {
    const Guest* guest = guest_on(connection);
    return guest != nullptr && guest->player != 0 ? &state.world.players.at(guest->player) : nullptr;
  }

  [[nodiscard]] std::vector<Client> audience() const {
    std::vector<Client> clients;
    for (const auto& [account, guest] : state.guests) {
      if (guest.client && guest.player != 0) clients.push_back(*guest.client);
    }
    return clients;
  }

  void note(std::string text) { audit(*this, fmt::format("map-{}", config.number), std::move(text)); }

  void start_ticking() {
    cancel(state.ticker);
    state.period = rules::tick;
    state.due = now().time_since_epoch() + state.period;
    state.ticker = every(state.period, Step{});
  }

  void note_lateness() {
    using Bucket = std::chrono::duration<std::int64_t, std::ratio<1, 10'000>>;
    constexpr Bucket last = std::chrono::seconds(1);
    const std::chrono::nanoseconds late = now().time_since_epoch() - state.due;
    ++state.lateness[std::chrono::microseconds(std::clamp(std::chrono::ceil<Bucket>(late), Bucket(), last)).count()];
    if (late.count() >= 0) state.due += state.period * (1 + (late / state.period));  // as the timer skips beats
  }

  /// Loads a guest's score, and puts them into the world.
  molt::Task<> admit(molt::ConnectionId connection) {
    if (guest_on(connection) == nullptr) co_return;
    const Guest guest = *guest_on(connection);
    try {
      const std::string account = account_named(state.accounts.at(connection));
      const std::int64_t score = guest.score ? *guest.score : (co_await call(account, GetAccount{})).points;
      if (Guest* present = guest_on(connection)) enter(*present, guest.client.value_or(Client()), score);
      co_return;
    } catch (const molt::Error& error) {
      log(molt::Level::error, "cannot load the score of {}: {}", guest.name, error.what());
    }
    co_await leave(connection, "unavailable");
  }

  void enter(Guest& guest, Client client, std::int64_t score) {
    const PlayerId id = spawn(state.world, {.name = guest.name, .score = score});
    tell(*this, audience(), Joined{{{id, guest.name, false}}});
    guest.player = id;
    tell(*this, {client}, Welcome{id, config.number});
    tell(*this, {client}, rules_of(build_number()));
    tell(*this, {client}, roster_of(state.world));
    if (state.ticker == molt::TimerId{}) start_ticking();
    note(fmt::format("{} joined with {} points", guest.name, score));
  }

  /// Takes a player out of the world, and keeps their score.
  void dismiss(molt::ConnectionId connection, std::string_view why) {
    Guest& guest = *guest_on(connection);
    if (const std::optional<Client> client = std::exchange(guest.client, {})) turn_away(*this, *client, why);
    state.accounts.erase(connection);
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
    co_await save(account);  // or else the next Save does, which also logs a failure
  }

  molt::Task<> save_all() {
    std::vector<std::string> accounts;
    for (const auto& [account, guest] : state.guests) accounts.push_back(account);
    std::vector<molt::Task<molt::Result<>>> saves;
    for (const std::string& account : accounts) saves.push_back(save(account));
    // One failure is enough to throw, which the node logs.
    for (const molt::Result<>& outcome : co_await molt::all(std::move(saves))) outcome.value();
  }

  /// It then forgets a guest who has left.
  molt::Task<molt::Result<>> save(std::string account) {
    const Guest before = state.guests.at(account);
    const auto score = before.player != 0 ? state.world.players.at(before.player).score : before.score;
    if (score && score != before.saved) {
      if (auto outcome = co_await try_call(account_named(account), SetScore{*score}); !outcome) co_return outcome;
    }
    const auto guest = state.guests.find(account);
    if (guest == state.guests.end()) co_return {};
    guest->second.saved = score;
    const bool has_stayed_away = !before.client && !guest->second.client && guest->second.joins == before.joins;
    if (has_stayed_away && send(config.login, Left{account, before.joins})) state.guests.erase(guest);
    co_return {};
  }
};

}  // namespace

MOLT_MODULE(arena_map, Map, molt::NetFrame, Step, Join, molt::NetClosed, Save, molt::Exited, Report)

}  // namespace arena
