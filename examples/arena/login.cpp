// The gate's watchdog. It checks each client against the store, and hands it to a map, which it launches if need be.
//
// An account has a seat in one map from its first Join until that map has answered every Join with Left. A player who
// comes back sooner goes to the same map, so no map ever loads a score that another has yet to save.
#include <molt/services/gate.hpp>
#include <molt/services/store.hpp>

#include "common.hpp"
#include "credentials.hpp"
#include "messages.hpp"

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

/// What the store holds under "account/ACCOUNT".
struct Account {
  std::string name;
  std::string hash;
};
MOLT_STRUCT(Account, name, hash)

struct Visitor {
  std::string peer;
  molt::TimerId deadline{};
};
MOLT_STRUCT(Visitor, peer, deadline)

/// By account, the Joins that a map has not answered.
using Seats = std::map<std::string, std::uint32_t>;

struct LoginState {
  std::map<molt::ConnectionId, Visitor> visitors;
  std::map<molt::Address, Seats> maps;
  std::uint32_t launched = 0;
};
MOLT_STRUCT(LoginState, visitors, maps, launched)

struct TooSlow {
  molt::ConnectionId connection{};
};
MOLT_MESSAGE(TooSlow, connection)

struct Login : molt::NetService {
  LoginConfig config;
  LoginState state;
  struct {
    /// One hash at a time: a crowd of logins must leave memory, cores and offload threads to the maps and the store.
    molt::Lock hashing;
    molt::Lock seating;
    std::uint32_t logins = 0;
  } transient;

  molt::Task<> start() {
    if (config.map_size == 0) throw std::invalid_argument("map_size must be at least 1");
    co_await offload([cost = config.hash] { hash_password("a bad cost fails now, and not at each login", cost); });
  }

  void on(const molt::GateOpened& opened) {
    state.visitors[opened.connection] = {opened.peer, after(config.login_timeout, TooSlow{opened.connection})};
    fork(take_from(sender(), opened.connection));
  }

  void on(const molt::GateClosed& closed) { forget(closed.connection); }
  void on(TooSlow slow) { turn_away(*this, slow.connection, "too_slow"); }

  molt::Task<> on(const molt::NetFrame& frame) {
    const auto visitor = state.visitors.find(frame.connection);
    if (visitor == state.visitors.end()) co_return;
    const std::string peer = visitor->second.peer;
    cancel(visitor->second.deadline);
    pause(frame.connection);  // one attempt for each connection; what follows it is for the map
    std::string who = "a visitor";
    try {
      if (++transient.logins > config.max_logins) throw molt::Error("busy", "max_logins are under way");
      const Credentials credentials = read_credentials(frame.data);
      who = credentials.name;
      const Account account = co_await authenticate(credentials, peer);
      co_await seat({frame.connection, credentials.account, account.name});
      audit(*this, "login", fmt::format("{} logged in from {}", account.name, peer));
    } catch (const std::exception& error) {
      audit(*this, "login", fmt::format("{} was refused from {}: {}", who, peer, error.what()));
      turn_away(*this, frame.connection, code_for_client(error));
      unpause(frame.connection);
    }
    --transient.logins;
    forget(frame.connection);
  }

  void on(const Left& left) {
    const auto map = state.maps.find(sender());
    if (map != state.maps.end() && (map->second[left.account] -= left.joins) == 0) map->second.erase(left.account);
  }

  void on(const molt::Exited& exited) { state.maps.erase(exited.service); }

 private:
  /// A call, since the gate fails it if the client has gone already.
  molt::Task<> take_from(molt::Address gate, molt::ConnectionId connection) {
    if (!co_await try_call(gate, molt::GateForward{connection, self()})) close(connection);
  }

  void forget(molt::ConnectionId connection) {
    if (const auto visitor = state.visitors.extract(connection)) cancel(visitor.mapped().deadline);
  }

  std::string_view code_for_client(const std::exception& error) {
    const auto* coded = dynamic_cast<const molt::Error*>(&error);
    for (const std::string_view code :
         {"bad_frame", "bad_name", "bad_password", "wrong_password", "busy", "full", "gone"}) {
      if (coded != nullptr && coded->code() == code) return code;
    }
    log(molt::Level::error, "a login failed: {}", error.what());
    return "unavailable";
  }

  template <class Function>
  molt::Task<std::invoke_result_t<Function>> hash_in_turn(Function function) {
    const auto turn = co_await acquire(transient.hashing);
    co_return co_await offload(std::move(function));
  }

  /// A name that is new makes an account. Of two who race for it, the loser is checked against the winner's password.
  molt::Task<Account> authenticate(Credentials given, std::string peer) {
    const std::string key = "account/" + given.account;
    molt::Value stored = co_await call("store", molt::store::Get{key});
    if (stored.is_null()) {
      const Account made{given.name, co_await hash_in_turn(
                                         [given, cost = config.hash] { return hash_password(given.password, cost); })};
      if (co_await call("store", molt::store::CompareAndSwap{key, {}, molt::Value::of(made)})) {
        audit(*this, "login", fmt::format("{} registered from {}", made.name, peer));
        co_return made;
      }
      stored = co_await call("store", molt::store::Get{key});
    }
    const auto account = stored.as<Account>();
    if (!co_await hash_in_turn([given, account] { return password_matches(given.password, account.hash); }))
      throw molt::Error("wrong_password", "the password does not match");
    co_return account;
  }

  molt::Task<molt::Address> map_for(std::string account) {
    for (const auto& [map, seats] : state.maps) {
      if (seats.contains(account)) co_return map;
    }
    for (const auto& [map, seats] : state.maps) {
      if (seats.size() < config.map_size) co_return map;
    }
    if (state.maps.size() >= config.max_maps) throw molt::Error("full", "every map is full");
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
    if (hand_over(join.connection, map)) co_return;
    co_await send_when_ready(map, molt::NetClosed{join.connection, "gone"});
    throw molt::Error("gone", "the client or the map went during the login");
  }
};

}  // namespace

MOLT_MODULE(arena_login, Login, molt::GateOpened, molt::GateClosed, molt::NetFrame, molt::Exited, Left, TooSlow)

}  // namespace arena
