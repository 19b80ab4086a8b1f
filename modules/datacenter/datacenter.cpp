// Values that the services of one node share.
#include <map>
#include <molt/molt.hpp>
#include <molt/services/datacenter.hpp>

#include "waiters.hpp"

namespace molt::datacenter {
namespace {

struct Config {
  std::uint64_t max_bytes = std::uint64_t{256} << 20U;
  std::uint32_t max_waiters = 100'000;
};
MOLT_STRUCT(Config, max_bytes, max_waiters)

struct State {
  std::map<std::string, Value> values;
  Waiters waiters;
  std::uint64_t last_ticket = 0;
};
MOLT_STRUCT(State, values, waiters, last_ticket)

/// About what an entry takes in memory.
std::size_t cost(const std::string& key, const Value& value) {
  return value.is_null() ? 0 : key.size() + value.encoded().size() + 100;
}

void check_key(const std::string& key) {
  if (key.size() > 4096) throw Error("too_large", "a key is longer than 4096 bytes");
}

struct Datacenter : Service {
  Config config;
  State state;
  struct {
    std::size_t bytes = 0;
    std::size_t waiters = 0;
  } transient;

  void resume() {
    transient = {};
    for (const auto& [key, value] : state.values) transient.bytes += cost(key, value);
    transient.waiters = count_waiters(state.waiters);
  }

  Value on(const Get& get) {
    const auto found = state.values.find(get.key);
    return found != state.values.end() ? found->second : Value();
  }

  void on(Set set) {
    check_key(set.key);
    const auto old = state.values.find(set.key);
    const std::size_t freed = old != state.values.end() ? cost(set.key, old->second) : 0;
    const std::size_t bytes = transient.bytes - freed + cost(set.key, set.value);
    if (bytes > config.max_bytes && bytes > transient.bytes)
      throw Error("datacenter_full", fmt::format("the values would pass max_bytes, which is {}", config.max_bytes));
    transient.bytes = bytes;
    if (set.value.is_null()) return static_cast<void>(state.values.erase(set.key));

    transient.waiters -= answer_waiters(*this, state.waiters, set.key, set.value);
    state.values.insert_or_assign(std::move(set.key), std::move(set.value));
  }

  void on(const Wait& wait, Reply<Value> reply) {
    if (!reply) return;
    if (const auto found = state.values.find(wait.key); found != state.values.end()) return reply.send(found->second);
    try {
      check_key(wait.key);
      if (transient.waiters >= config.max_waiters)
        throw Error("datacenter_full", fmt::format("max_waiters, which is {}, are waiting", config.max_waiters));
      const TimerId timer = after(wait.timeout, WaitExpired{wait.key, ++state.last_ticket});
      state.waiters[wait.key][state.last_ticket] = {std::move(reply), timer};
      ++transient.waiters;
    } catch (const Error& error) {
      reply.fail(error.code(), error.text());
    }
  }

  void on(const WaitExpired& expired) {
    if (expire_waiter(state.waiters, expired)) --transient.waiters;
  }
};

}  // namespace

MOLT_MODULE(datacenter, Datacenter, Get, Set, Wait, WaitExpired)

}  // namespace molt::datacenter
