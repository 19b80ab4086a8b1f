// The messages of `datacenter`, for values that every node shares. They live in JetStream, so any number of these
// services show the same ones. Whichever sets a key tells the others, which read it again if someone waits for it;
// such a notice can be lost, so awaited keys are also read in rotation.
#include <molt/cluster.hpp>
#include <molt/molt.hpp>
#include <molt/services/datacenter.hpp>

#include "../datacenter/waiters.hpp"

namespace molt::datacenter {
namespace {

constexpr std::string_view group = "molt.datacenters";
constexpr std::size_t keys_per_poll = 64;

struct Config {
  std::chrono::nanoseconds timeout = std::chrono::seconds(5);
  std::uint32_t max_waiters = 100'000;
};
MOLT_STRUCT(Config, timeout, max_waiters)

struct State {
  Waiters waiters;
  std::uint64_t last_ticket = 0;
};
MOLT_STRUCT(State, waiters, last_ticket)

struct KeyChanged {
  std::string key;
};
MOLT_MESSAGE(KeyChanged, key)

struct PollKeys {};
MOLT_MESSAGE(PollKeys)

struct ClusterDatacenter : Service {
  Config config;
  State state;
  struct {
    std::size_t waiters = 0;
    std::string last_polled;
    bool polling = false;
  } transient;

  void start() {
    Cluster(*this).join(group);
    every(std::chrono::seconds(1), PollKeys{});
  }

  void resume() {
    transient = {};
    transient.waiters = count_waiters(state.waiters);
  }

  Task<Value> on(Get get) { co_return co_await read(std::move(get.key)); }

  Task<> on(Set set) {
    try {
      co_await Cluster(*this).set(set.key, set.value, config.timeout);
    } catch (const Error& error) {
      throw Error(error.code(), error.text());
    }
    if (set.value.is_null()) co_return;
    wake(set.key, set.value);
    for (const Address other : Cluster(*this).members(group)) {
      if (other != self()) send(other, KeyChanged{set.key});
    }
  }

  void on(const Wait& wait, Reply<Value> reply) {
    if (!reply) return;
    if (wait.key.size() > 4096) return reply.fail("too_large", "a key is longer than 4096 bytes");
    if (transient.waiters >= config.max_waiters)
      return reply.fail("datacenter_full", fmt::format("max_waiters, which is {}, are waiting", config.max_waiters));
    const std::uint64_t ticket = ++state.last_ticket;
    state.waiters[wait.key][ticket].reply = std::move(reply);
    ++transient.waiters;
    fork(first_look(wait, ticket));
  }

  void on(const WaitExpired& expired) {
    if (expire_waiter(state.waiters, expired)) --transient.waiters;
  }

  Task<> on(KeyChanged changed) {
    if (state.waiters.contains(changed.key)) co_await look(std::move(changed.key));
  }

  Task<> on(PollKeys /*poll*/) {
    if (std::exchange(transient.polling, true)) co_return;
    for (std::size_t left = keys_per_poll; (left = std::min(left, state.waiters.size())) > 0; --left) {
      const auto next = state.waiters.upper_bound(transient.last_polled);
      transient.last_polled = (next != state.waiters.end() ? next : state.waiters.begin())->first;
      if (!co_await look(transient.last_polled)) break;
    }
    transient.polling = false;
  }

 private:
  /// Its errors are this service's own, so that callers see their codes.
  Task<Value> read(std::string key) {
    try {
      co_return co_await Cluster(*this).get(key, config.timeout);
    } catch (const Error& error) {
      throw Error(error.code(), error.text());
    }
  }

  /// False if the key could not be read. A wait outlasts that, as NATS may be back in time.
  Task<bool> look(std::string key) {
    try {
      if (const Value value = co_await read(key); !value.is_null()) wake(key, value);
      co_return true;
    } catch (const Error&) {
      co_return false;
    }
  }

  /// The timer starts afterwards, so that even the shortest wait finds a key that is set.
  Task<> first_look(Wait wait, std::uint64_t ticket) {
    const auto began = now();
    co_await look(wait.key);
    const auto waiters = state.waiters.find(wait.key);
    if (waiters == state.waiters.end() || !waiters->second.contains(ticket)) co_return;
    const auto left = std::max<std::chrono::nanoseconds>(wait.timeout, {}) - (now() - began);
    waiters->second[ticket].timer = after(left, WaitExpired{wait.key, ticket});
  }

  void wake(const std::string& key, const Value& value) {
    transient.waiters -= answer_waiters(*this, state.waiters, key, value);
  }
};

}  // namespace

MOLT_MODULE(cluster_datacenter, ClusterDatacenter, Get, Set, Wait, WaitExpired, KeyChanged, PollKeys)

}  // namespace molt::datacenter
