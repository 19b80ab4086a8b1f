// The gate's watchdog. It checks each client against its account, and hands it to a map, which it launches if need be.
//
// An account has a seat in one map from its first Join until that map has answered every Join with Left. A player who
// comes back sooner goes to the same map, so no map ever loads a score that another has yet to save.
#include <molt/services/gate.hpp>

#include "common.hpp"
#include "names.hpp"
#include "passwords.hpp"
#include "plain_records.hpp"

namespace arena {
namespace {

struct LoginConfig {
  std::uint32_t map_size = 50;
  std::uint32_t max_maps = 80;
  /// How many may be waiting for their password's check.
  std::uint32_t max_logins = 256;
  std::uint32_t drones = 0;
  std::chrono::milliseconds save_every = MapConfig().save_every;
  std::chrono::milliseconds login_timeout{10'000};
  HashCost hash;
};
MOLT_STRUCT(LoginConfig, map_size, max_maps, max_logins, drones, save_every, login_timeout, hash)

struct Visitor {
  Client client;
  std::string peer;
  /// None while their login is being checked.
  molt::TimerId deadline{};
};
MOLT_STRUCT(Visitor, client, peer, deadline)

/// What /scores/NAME gives.
struct Score {
  std::string name;
  std::int64_t points = 0;
};
MOLT_STRUCT(Score, name, points)

/// By account, the Joins that a map has not answered.
using Seats = std::map<std::string, std::uint32_t>;

struct LoginState {
  std::map<molt::ConnectionId, Visitor> visitors;
  std::map<molt::Address, Seats> maps;
  std::uint32_t launched = 0;
};
MOLT_STRUCT(LoginState, visitors, maps, launched)

struct TooSlow {
  Client client;
};
MOLT_MESSAGE(TooSlow, client)

struct Login : molt::NetService {
  using Api = molt::ClientApi<LogIn>;

  LoginConfig config;
  LoginState state;
  struct {
    /// One hash at a time: a crowd of logins must leave memory, cores and offload threads to the maps and the store.
    molt::Lock hashing;
    molt::Lock seating;
    /// Nobody may take a name that a plain record still has.
    molt::Lock importing;
    std::string import_failure;
    std::uint32_t logins = 0;
  } transient;

  molt::Task<> start() {
    if (config.map_size == 0) throw std::invalid_argument("map_size must be at least 1");
    co_await offload([cost = config.hash] { hash_password("a bad cost fails now, and not at each login", cost); });
    fork(import_accounts());
  }

  /// A crash ends the logins that are being checked.
  void resume() {
    std::erase_if(state.visitors, [&](const auto& entry) {
      if (entry.second.deadline != molt::TimerId{}) return false;
      turn_away(*this, entry.second.client, "unavailable");
      return true;
    });
  }

  void on(const molt::GateOpened& opened) {
    const Client client{opened.connection, opened.subprotocol != "molt.1"};
    state.visitors[opened.connection] = {client, opened.peer, after(config.login_timeout, TooSlow{client})};
    fork(take_from(sender(), opened.connection));
  }

  void on(const molt::GateClosed& closed) { forget(closed.connection); }
  void on(TooSlow slow) { turn_away(*this, slow.client, "too_slow"); }

  molt::Task<> on(const molt::NetFrame& frame) {
    const auto visitor = state.visitors.find(frame.connection);
    if (visitor == state.visitors.end()) co_return;
    cancel(std::exchange(visitor->second.deadline, {}));
    pause(frame.connection);  // one attempt for each connection; what follows it is for the map
    co_await (visitor->second.client.speaks_text ? log_in_by_text(frame) : Api::dispatch(*this, frame));
    if (forget(frame.connection)) close(frame.connection, "refused");
  }

  /// What it throws is for the player to read.
  molt::Task<> on(molt::ConnectionId connection, LogIn given) {
    const Visitor visitor = state.visitors.at(connection);
    std::string who = "a visitor";
    std::optional<molt::Error> refusal;
    try {
      if (++transient.logins > config.max_logins) throw molt::Error("busy", "Too many are logging in. Try again soon.");
      const Name name = read_name(given.name);
      who = name.shown;
      check_password(given.password);
      const auto [key, account] = co_await authenticate(name, given.password, visitor.peer);
      co_await seat({visitor.client, key, account.name});
      forget(connection);
      audit(*this, "login", fmt::format("{} logged in from {}", account.name, visitor.peer));
    } catch (const std::exception& error) {
      audit(*this, "login", fmt::format("{} was refused from {}: {}", who, visitor.peer, error.what()));
      refusal = for_client(error);
    }
    --transient.logins;
    if (refusal) throw molt::Error(*refusal);
  }

  /// The gate passes these on.
  molt::Task<molt::HttpResponse> on(const molt::HttpIncoming& request) {
    constexpr std::string_view route = "/scores/";
    if (!request.path.starts_with(route)) co_return {404};
    if (request.method != "GET") co_return {405, {{"Allow", "GET, HEAD"}}};
    try {
      const Account account = (co_await find(read_name(request.path.substr(route.size())))).account;
      if (account.hash.empty()) co_return {404};
      co_return {200, {{"Content-Type", "application/json"}}, molt::to_json(Score{account.name, account.points})};
    } catch (const molt::Error& error) {
      if (error.code() != "bad_name") throw;
      co_return {404};
    }
  }

  void on(const Left& left) {
    const auto map = state.maps.find(sender());
    if (map != state.maps.end() && (map->second[left.account] -= left.joins) == 0) map->second.erase(left.account);
  }

  void on(const molt::Exited& exited) { state.maps.erase(exited.service); }

 private:
  struct Found {
    std::string key;
    Account account;
  };

  molt::Task<> import_accounts() {
    const auto turn = co_await acquire(transient.importing);
    try {
      if (const std::size_t count = co_await import_plain_records(*this))
        log("{} accounts have become entities", count);
    } catch (const molt::Error& error) {
      transient.import_failure = fmt::format("cannot turn the stored accounts into entities: {}", error.what());
      exit(transient.import_failure);
    }
  }

  molt::Task<> log_in_by_text(const molt::NetFrame& frame) {
    const Client client{frame.connection, true};
    const auto request = read_text_frame(frame.data);
    if (!request || !std::holds_alternative<LogIn>(*request)) co_return turn_away(*this, client, "bad_frame");
    try {
      co_await on(frame.connection, std::get<LogIn>(*request));
    } catch (const molt::Error& refusal) {
      turn_away(*this, client, refusal.code());
    }
  }

  /// A call, since the gate fails it if the client has gone already.
  molt::Task<> take_from(molt::Address gate, molt::ConnectionId connection) {
    if (!co_await try_call(gate, molt::GateForward{connection, self()})) close(connection);
  }

  /// False if it was no visitor.
  bool forget(molt::ConnectionId connection) {
    const auto visitor = state.visitors.extract(connection);
    if (visitor) cancel(visitor.mapped().deadline);
    return !visitor.empty();
  }

  molt::Error for_client(const std::exception& error) {
    const auto* coded = dynamic_cast<const molt::Error*>(&error);
    for (const std::string_view code : {"bad_name", "bad_password", "wrong_password", "busy", "full", "gone"}) {
      if (coded != nullptr && coded->code() == code) return *coded;
    }
    log(molt::Level::error, "a login failed: {}", error.what());
    return {"unavailable", "The server cannot reach its records. Try again soon."};
  }

  template <class Function>
  molt::Task<std::invoke_result_t<Function>> hash_in_turn(Function function) {
    const auto turn = co_await acquire(transient.hashing);
    co_return co_await offload(std::move(function));
  }

  /// The account that a name stands for, whether or not somebody has it.
  molt::Task<Found> find(Name name) {
    static_cast<void>(co_await acquire(transient.importing));
    if (!transient.import_failure.empty()) throw std::runtime_error(transient.import_failure);
    const Account namesake = co_await call(account_named(name.exact_key), GetAccount{});
    if (!namesake.hash.empty()) co_return {name.exact_key, namesake};
    const std::string& key = name.key.value();
    co_return {key, co_await call(account_named(key), GetAccount{})};
  }

  /// A name that is new makes an account. Of two who race for it, the loser is checked against the winner's password.
  molt::Task<Found> authenticate(Name name, std::string password, std::string peer) {
    Found found = co_await find(name);
    if (found.account.hash.empty()) {
      const std::string hash =
          co_await hash_in_turn([password, cost = config.hash] { return hash_password(password, cost); });
      found.account = co_await call(account_named(found.key), Register{{name.shown, hash}});
      if (found.account.hash == hash) {
        audit(*this, "login", fmt::format("{} registered from {}", name.shown, peer));
        co_return found;
      }
    }
    if (!co_await hash_in_turn([password, hash = found.account.hash] { return password_matches(password, hash); }))
      throw molt::Error("wrong_password", "That name is taken, and this is not its password.");
    co_return found;
  }

  molt::Task<molt::Address> map_for(std::string account) {
    for (const auto& [map, seats] : state.maps) {
      if (seats.contains(account)) co_return map;
    }
    for (const auto& [map, seats] : state.maps) {
      if (seats.size() < config.map_size) co_return map;
    }
    if (state.maps.size() >= config.max_maps) throw molt::Error("full", "Every map is full. Try again soon.");
    const MapConfig wanted{++state.launched, config.drones, self(), config.save_every};
    const molt::Address map = co_await launch("arena_map", wanted, fmt::format("map-{}", wanted.number));
    watch(map);
    state.maps.try_emplace(map);
    co_return map;
  }

  molt::Task<> seat(Join join) {
    const auto turn = co_await acquire(transient.seating);
    const molt::Address map = co_await map_for(join.account);
    send(map, join).value();
    ++state.maps[map][join.account];
    if (hand_over(join.client.connection, map)) co_return;
    co_await send_when_ready(map, molt::NetClosed{join.client.connection, "gone"});
    throw molt::Error("gone", "The connection or the map went during the login.");
  }
};

}  // namespace

MOLT_MODULE(arena_login, Login, molt::GateOpened, molt::GateClosed, molt::NetFrame, molt::HttpIncoming, molt::Exited,
            Left, TooSlow)

}  // namespace arena
