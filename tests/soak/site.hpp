// Three nodes that run the market and the arena, each behind its own proxies to NATS and PostgreSQL.
#pragma once

#include "cluster/rig.hpp"
#include "support/postgres.hpp"
#include "support/tcp_proxy.hpp"

namespace molt::test::soak {

using Counts = std::map<std::string, std::uint64_t>;

inline constexpr int gold_each = 1000;
inline constexpr int swords_each = 2;

inline fs::path script(const std::string& name) { return source_dir() / "tests/soak" / (name + ".lua"); }

struct Member {
  Member(std::string own_name, const NatsServer& nats, const PostgresServer& postgres, std::string module)
      : name(std::move(own_name)),
        isolated(std::move(module)),
        to_nats(nats.port),
        to_postgres(postgres.port),
        node(file(postgres), {script("journal"), script("trader")}) {}

  [[nodiscard]] std::string file(const PostgresServer& postgres) const {
    return fmt::format(R"(name = '{0}'
call_timeout = '4s'
shutdown_timeout = '{8}'
[log]
file = 'log'
level = 'warn'
[cluster]
servers = ['nats://127.0.0.1:{1}']
remote_admin = true
{2}{3}
[[service]]
module = 'logger'
name = 'audit'
config.file = 'audit.log'
[[service]]
module = 'trader'
name = 'trader'
[[service]]
module = 'arena_login'
name = 'login'
restart = 'on_failure'
restart_limit = 100
config = {{ map_size = 4, drones = 2, save_every = '300ms', hash = {{ passes = 1, kibibytes = 8 }} }}
[[service]]
module = 'gate'
name = 'gate'
config = {{ listen = 'http://127.0.0.1:{4}', watchdog = 'login', net = {{ resume = '1min', idle_timeout = 0 }} }}
[[entity]]
module = 'market_player'
name = 'player'
idle = '500ms'
config = {{ gold = {5}, items = {6} }}
[[entity]]
module = 'market_listing'
name = 'listing'
idle = '200ms'
config.last_call = '100ms'
[[entity]]
module = 'arena_account'
name = 'account'
idle = '1s'
[[entity]]
module = 'journal'
[[module]]
name = '{7}'
isolate = true
)",
                       name, to_nats.port, usual_timeout, postgres.service(postgres.url(to_postgres.port)), gate_port,
                       gold_each, Json(Words(swords_each, "sword")).dump(), isolated, sanitized ? "30s" : "9s");
  }

  const std::string name;
  /// The module that runs in a child on this node.
  const std::string isolated;
  const int gate_port = free_port();
  TcpProxy to_nats;
  TcpProxy to_postgres;
  NodeProcess node;
  /// From when it was told to end until it was gone, each time. Only these may cost a player a session.
  std::vector<std::pair<std::chrono::system_clock::time_point, std::chrono::system_clock::time_point>> ends;
};

struct Site {
  Member& member(std::size_t number) { return *members.at(number % members.size()); }

  /// Waits until each node has a share of each kind's shards, and all are owned.
  void await_owners() {
    for (const char* kind : {"player", "listing", "account", "journal"}) {
      eventually([&] {
        std::size_t owned = 0;
        for (Member* each : members) {
          Json outcome = each->node.respond(fmt::format("entities {} --prefix -", kind));
          if (outcome["ok"] != true || outcome["result"]["shards"] < 256) return false;
          owned += outcome["result"]["shards"].get<std::size_t>();
        }
        return owned == 1024;
      });
    }
  }

  NatsServer nats;
  PostgresServer postgres;
  /// It is never ended, so whatever leaks adds up there.
  Member a{"a", nats, postgres, "arena_map"};
  Member b{"b", nats, postgres, "market_player"};
  Member c{"c", nats, postgres, "journal"};
  const std::array<Member*, 3> members{&a, &b, &c};
};

}  // namespace molt::test::soak
