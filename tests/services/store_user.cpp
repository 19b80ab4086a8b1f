// Sends a store what JSON cannot say and one client cannot time: keys of any bytes, and many requests at once.
#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <molt/molt.hpp>
#include <molt/services/store.hpp>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace {

using molt::Task, molt::Value;
using namespace molt::store;

/// Sends an empty store random requests, `at_once` at a time. Replies with the number of those whose replies were the
/// same as a std::map's and came in order, and fails at the first other one.
struct CompareWithMap {
  std::uint32_t seed = 1;
  int rounds = 0;
  int at_once = 0;
  using Reply = int;
};
MOLT_MESSAGE(CompareWithMap, seed, rounds, at_once)

/// Writes the keys "0" and up in one Batch, each with a text of `bytes`.
struct Fill {
  std::string store = "store";
  int count = 0;
  std::size_t bytes = 0;
};
MOLT_MESSAGE(Fill, store, count, bytes)

/// Sends these at once, and replies with each one's "true", "false" or error code.
struct Together {
  std::vector<Batch> batches;
  using Reply = std::vector<std::string>;
};
MOLT_MESSAGE(Together, batches)

/// Writes {"b": 200, "a": -33} in that order, and with wider numbers than JSON is given.
struct PutUnsorted {
  std::string key;
};
MOLT_MESSAGE(PutUnsorted, key)

class Model {
 public:
  explicit Model(std::uint32_t seed) : random_(seed) {}

  std::size_t below(std::size_t limit) { return random_() % limit; }

  /// Few, so that requests meet; and of lengths around those at which a store might split or refuse them.
  std::string key() {
    constexpr std::array<std::size_t, 8> stems{0, 0, 0, 0, 0, 2047, 2048, 4094};
    std::string made;
    std::mt19937 stem;  // the same each time, and no compression shortens it
    for (std::size_t left = stems.at(below(stems.size())); left > 0; --left) made += static_cast<char>(stem());
    for (std::size_t left = below(3); left > 0; --left) made += std::array{'\0', 'a', '\xff'}.at(below(3));
    return made;
  }

  /// Null, or one of three numbers in one of two encodings.
  Value value() {
    if (below(4) == 0) return {};
    return Value::from_encoded(std::string(below(2), '\xcc') + static_cast<char>(below(3)));
  }

  std::vector<Entry> entries(std::size_t most) {
    std::vector<Entry> made(below(most + 1));
    for (Entry& entry : made) entry = {key(), value()};
    return made;
  }

  [[nodiscard]] Value answer(const Get& get) const { return map_.contains(get.key) ? map_.at(get.key) : Value(); }
  bool answer(const Delete& erase) { return map_.erase(erase.key) != 0; }
  bool answer(const CompareAndSwap& swap) {
    return answer(Batch{{{swap.key, swap.value}}, {{swap.key, swap.expected}}});
  }

  bool answer(const Batch& batch) {
    if (std::ranges::any_of(batch.expected, [&](const Entry& entry) { return answer(Get{entry.key}) != entry.value; }))
      return false;
    for (const Entry& entry : batch.writes) map_[entry.key] = entry.value;
    std::erase_if(map_, [](const auto& pair) { return pair.second.is_null(); });
    return true;
  }

  [[nodiscard]] Page answer(const Scan& scan) const {
    Page page;
    for (const auto& [name, held] : map_) {
      if (!name.starts_with(scan.prefix) || (scan.after && name <= *scan.after)) continue;
      if (page.entries.size() == scan.limit) {
        page.next = page.entries.back().key;
        break;
      }
      page.entries.push_back({name, held});
    }
    return page;
  }

 private:
  std::mt19937 random_;
  std::map<std::string, Value> map_;
};

struct StoreUser : molt::Service {
  struct {
    int asked = 0;
    int answered = 0;
    int scans = 0;
  } transient;

  Task<int> on(CompareWithMap test) {
    Model model(test.seed);
    for (int round = 0; round < test.rounds; ++round) {
      std::vector<Task<>> checks;
      for (int i = 0; i < test.at_once; ++i) checks.push_back(check_any(model));
      for (Task<>& each : checks) co_await each;
    }
    co_return transient.answered;
  }

  Task<> on(PutUnsorted put) {
    using namespace std::string_view_literals;
    co_await call("store", Put{put.key, Value::from_encoded("\x82\xa1\x62\xcd\0\xc8\xa1\x61\xd2\xff\xff\xff\xdf"sv)});
  }

  /// As a store that is written to between any two scans.
  Page on(const Scan& /*scan*/) { return {.entries = {{"k", Value::of(++transient.scans)}}}; }

  Task<> on(Fill fill) {
    Batch batch;
    for (int i = 0; i < fill.count; ++i)
      batch.writes.push_back({std::to_string(i), Value::of(std::string(fill.bytes, 'x'))});
    co_await call(fill.store, batch, std::chrono::minutes(1));
  }

  Task<std::vector<std::string>> on(Together together) {
    std::vector<molt::Pending<molt::Result<bool>>> calls;
    for (const Batch& batch : together.batches) calls.push_back(try_call("store", batch, std::chrono::minutes(1)));
    std::vector<std::string> outcomes;
    for (const molt::Result<bool>& result : co_await molt::all(std::move(calls)))
      outcomes.push_back(result ? fmt::to_string(*result) : std::string(result.error().code()));
    co_return outcomes;
  }

 private:
  Task<> check_any(Model& model) {
    const std::size_t kind = model.below(20);
    if (kind < 5) return check(model, Get{model.key()});
    if (kind < 7) return check(model, Delete{model.key()});
    if (kind < 11) return check(model, CompareAndSwap{model.key(), model.value(), model.value()});
    if (kind < 18) return check(model, Batch{model.entries(5), model.entries(2)});
    Scan scan{.prefix = model.key(), .limit = static_cast<std::uint32_t>(1 + model.below(6))};
    if (model.below(2) == 0) scan.after = model.key();
    return check(model, scan);
  }

  template <class M>
  Task<> check(Model& model, M message) {
    const int number = transient.asked++;
    const Value expected = Value::of(model.answer(message));
    const Value reply = Value::of(co_await call("store", message, std::chrono::minutes(1)));
    if (reply.encoded() != expected.encoded()) throw molt::Error("wrong_reply", fmt::format("to request {}", number));
    if (transient.answered++ != number) throw molt::Error("out_of_order", fmt::format("request {}", number));
  }
};

}  // namespace

MOLT_MODULE(store_user, StoreUser, CompareWithMap, Fill, Together, PutUnsorted, Scan)
