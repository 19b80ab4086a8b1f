// The keys and their values, in memory.
#include "protocol.hpp"

struct TableConfig {
  std::size_t max_keys = 10'000;
};
MOLT_STRUCT(TableConfig, max_keys)

struct TableState {
  std::map<std::string, std::string> values;
};
MOLT_STRUCT(TableState, values)

struct Table : molt::Service {
  TableConfig config;
  TableState state;

  kv::Answer on(const kv::Get& get) {
    const auto found = state.values.find(get.key);
    return found != state.values.end() ? kv::Answer{found->second, {}} : kv::Answer();
  }

  kv::Answer on(const kv::Set& set) {
    kv::Answer before = on(kv::Get{set.key});
    if (!set.value) {
      state.values.erase(set.key);
    } else if (before.value || state.values.size() < config.max_keys) {
      state.values[set.key] = *set.value;
    } else {
      before.error = "the table is full";
    }
    return before;
  }
};
MOLT_MODULE(kv_table, Table, kv::Get, kv::Set)
