#include "testing/memory_store.hpp"

#include <molt/module.hpp>

namespace molt::detail {
namespace {

struct MemoryStoreConfig {
  std::uintptr_t store = 0;
};
MOLT_STRUCT(MemoryStoreConfig, store)

struct MemoryStoreService : Service {
  MemoryStoreConfig config;

  Task<> on(store::Get get, Reply<Value> reply) {
    return serve(nullptr, std::move(reply), [this, get] { return read(get.key); });
  }

  Task<> on(store::Scan scan, Reply<store::Page> reply) {
    return serve(nullptr, std::move(reply), [this, scan] {
      store::Page page;
      const auto& entries = *memory().served;
      auto entry = entries.lower_bound(scan.after ? std::max(scan.prefix, *scan.after + '\0') : scan.prefix);
      for (; entry != entries.end() && entry->first.starts_with(scan.prefix) && !page.next; ++entry) {
        if (page.entries.size() < std::max(scan.limit, 1U)) {
          page.entries.push_back({entry->first, entry->second});
        } else {
          page.next = page.entries.back().key;
        }
      }
      return page;
    });
  }

  Task<> on(const store::Batch& batch, Reply<bool> reply) {
    return serve(&batch, std::move(reply), [this, &batch] { return apply(batch); });
  }

  void on(store::Put put) const { apply({.writes = {{put.key, put.value}}}); }
  bool on(store::Delete erase) const { return memory().served->erase(erase.key) != 0; }
  bool on(store::CompareAndSwap swap) const { return apply({{{swap.key, swap.value}}, {{swap.key, swap.expected}}}); }

 private:
  [[nodiscard]] MemoryStore& memory() const { return *std::bit_cast<MemoryStore*>(config.store); }

  [[nodiscard]] Value read(const std::string& key) const {
    const auto found = memory().served->find(key);
    return found != memory().served->end() ? found->second : Value();
  }

  bool apply(const store::Batch& batch) const {
    if (std::ranges::any_of(batch.expected, [&](const store::Entry& entry) { return read(entry.key) != entry.value; }))
      return false;
    for (const auto& [key, value] : batch.writes) {
      if (value.is_null()) memory().served->erase(key);
      if (!value.is_null()) (*memory().served)[key] = value;
    }
    return true;
  }

  template <class T, class Work>
  Task<> serve(const store::Batch* batch, Reply<T> reply, Work work) {
    using Answer = MemoryStore::Fate::Answer;
    const std::uint64_t run = memory().run;
    const MemoryStore::Fate fate = memory().fate_of(batch);
    if (fate.delay != 0) co_await sleep(std::chrono::nanoseconds(fate.delay));
    const T result = fate.is_applied && run == memory().run ? work() : T();
    if (fate.answer == Answer::given) co_return reply.send(result);
    if (fate.answer == Answer::none) co_await sleep(std::chrono::hours(1));
    reply.fail("store_failed", "the test has made it fail");
  }
};

}  // namespace

std::shared_ptr<host::Generation> MemoryStore::make_code() {
  auto code = std::make_shared<host::Generation>();
  code->module = "memory.store";
  code->code = Module<MemoryStoreService, store::Get, store::Scan, store::Batch, store::Put, store::Delete,
                      store::CompareAndSwap>::describe("memory.store");
  return code;
}

}  // namespace molt::detail
