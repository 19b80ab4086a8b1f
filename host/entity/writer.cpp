#include "entity/writer.hpp"

namespace molt::host::entity {
namespace {

using namespace std::chrono_literals;
using Side = StoreQueue::Side;

constexpr std::size_t most_loaders = 256;
constexpr int most_idle_yields = 16;
/// Each may take two reads.
constexpr std::size_t most_cancels = 1024;

}  // namespace

void Writer::wake() {
  work_came_.wake_one();
  // Until then, the store's last node may still be writing.
  while (ownership_.epoch() != 0 && loaders_ < most_loaders) {
    std::shared_ptr<KeyOwner> owner = queue_.take_load();
    if (!owner) break;
    ++loaders_;
    worker_.fork(load_from(std::move(owner)));
  }
}

Task<> Writer::load_from(std::shared_ptr<KeyOwner> owner) {
  for (; owner; owner = queue_.take_load()) {
    Result<Value> value = co_await store_.ask(store::Get{store_.keys.entity(owner->full_name)});
    const std::string_view code = value ? "" : value.error().code();
    if (!value && code != molt_status_code(MOLT_TOO_LARGE) && code != molt_status_code(MOLT_BAD_MESSAGE)) {
      store_.note_outcome(Side::reads, &value.error());
      co_await store_.pause();
      if (!owner->is_over()) queue_.load(std::move(owner));
      continue;
    }
    store_.note_outcome(Side::reads, nullptr);
    if (const auto record = value && !value->is_null() ? read_as<Record>(*value) : std::nullopt)
      owner->stored_schema = record->schema;
    owner->loaded(std::move(value));
  }
  --loaders_;
}

Task<> Writer::flush() {
  const std::uint64_t term = directory_.term();
  if (directory_.is_clustered()) ownership_.refresh();
  Condition stored;
  queue_.flush(stored);
  co_await worker_.wait(stored);
  if (queue_.has_given_up())
    throw detail::make_error(MOLT_REFUSED, "it cannot be saved to " + queue_.describe_trouble(Side::writes));
  if (term != directory_.term()) throw detail::make_error(MOLT_REFUSED, "this node's lease has lapsed meanwhile");
}

Task<std::uint64_t> Writer::retry() {
  Retry own;
  retries_.push_back(&own);
  queue_.wake();
  co_await worker_.wait(own.done);
  co_return own.count;
}

Task<> Writer::run() {
  const Clock& clock = directory_.parts.clock;
  for (;;) {
    queue_.take(work_);
    for (const StoreQueue::Ending& ending : std::exchange(work_.endings, {})) posts_.deliveries.instance_ended(ending);
    const bool is_on_trial = hooks_.settle();
    // After the items are taken, so that the store has the schemas of their records first.
    if (clock.steady() >= ownership_.next_update()) co_await ownership_.update();
    if (directory_.is_clustered() && clock.steady() >= sweep_at_) {  // for posts whose news was lost
      posts_.reread_all();
      sweep_at_ = clock.steady() + directory_.options.lease;
    }
    Task<> writing = write();
    if (!queue_.holds_posts) posts_.deliveries.send();  // their receivers work while the store does
    co_await writing;
    if (posts_.next_read() <= clock.wall()) {
      co_await posts_.read();
      store_.note_outcome(Side::writes, nullptr);
    }
    if (work_.items.empty() && co_await gather()) continue;
    if (!queue_.holds_posts) posts_.deliveries.send();
    const Nanos pause = std::min(idle_time(), is_on_trial ? nanos(1s) : never);
    if (pause <= 0 || has_writes() || !queue_.try_sleep()) continue;
    co_await worker_.wait(work_came_, pause == never ? Duration::forever() : std::chrono::nanoseconds(pause));
  }
}

Nanos Writer::idle_time() const {
  const Clock& clock = directory_.parts.clock;
  const Nanos lease_due = std::min(ownership_.next_update(), ownership_.next_renewal());
  Nanos pause = lease_due != never ? lease_due - clock.steady() : never;
  // The wall clock can be set, so it is consulted again at least once a minute.
  if (const Nanos due = posts_.next_read(); due != never) pause = std::min({pause, due - clock.wall(), nanos(1min)});
  const bool is_stalled = posts_.deliveries.is_stalled() && !queue_.holds_posts;
  return is_stalled ? std::min(pause, nanos(StoreCalls::pause_after_failure)) : pause;
}

/// Those whom a Batch has answered often come straight back. If the first of them took the next Batch, the others
/// would wait for two. So while fewer have come than last time, and more keep coming, the ready services go first.
/// Returns whether any has come.
Task<bool> Writer::gather() {
  std::size_t count = queue_.count_items();
  const std::size_t expected = std::exchange(expected_items_, 0);
  for (int idle = 0; count < expected && idle < most_idle_yields;) {
    directory_.parts.router.yield();
    queue_.tell_worker(Wake{});
    co_await worker_.wait(work_came_);
    const std::size_t before = std::exchange(count, queue_.count_items());
    idle = count != before ? 0 : idle + 1;
  }
  co_return count != 0;
}

bool Writer::has_writes() const {
  return !work_.items.empty() || !retries_.empty() || !posts_.deliveries.failures.empty() || !posts_.cancels.empty();
}

Task<> Writer::write() {
  Round round(directory_, store_.keys, posts_, ownership_.counts(), work_.items.size());
  const bool has_retried_all = !retries_.empty() && co_await revive_page(*retries_.front(), round);
  for (; !work_.items.empty(); work_.items.pop_front()) {
    StoreQueue::Item& item = work_.items.front();
    if (item.owner && item.owner->term != directory_.term()) {
      finish_item(queue_, item, false);
    } else if (!round.try_add(item)) {
      break;
    }
  }
  for (auto& failures = posts_.deliveries.failures; !failures.empty() && round.try_add(failures.back());)
    failures.pop_back();
  for (std::size_t count = 0; const PostId& id : posts_.cancels) {
    if (++count > most_cancels || !round.try_add(id)) break;
  }
  round.cancel(co_await find_stored(round.doubtful_cancels()));
  // In a cluster they go with the head, whose version tells the others.
  const Catalog::Changes schemas = directory_.is_clustered() ? Catalog::Changes() : directory_.parts.catalog.changes();
  std::vector<store::Entry> writes = round.take_writes();
  for (const auto& [id, schema] : schemas) writes.push_back({store_.keys.schema(id), Value::of(schema)});

  const bool is_needed = !writes.empty() || directory_.parts.clock.steady() >= ownership_.next_renewal();
  if (is_needed && !co_await ownership_.commit(std::move(writes), round.counts())) {
    round.drop();
  } else {
    if (!schemas.empty()) directory_.parts.catalog.forget_changes(schemas);
    if (ownership_.epoch() != 0) store_.note_outcome(Side::writes, nullptr);
    if (round.size() != 0) expected_items_ = round.size() + queue_.count_items();
    if (Posted news = round.confirm(); !news.posts.empty() || !news.cancels.empty())
      hooks_.tell_owners(std::move(news));
  }
  if (!has_retried_all) co_return;
  retries_.front()->done.wake_one();
  retries_.pop_front();
}

Task<std::set<std::string>> Writer::find_stored(std::vector<std::string> wanted) {
  std::vector<Task<Value>> reads;
  for (const std::string& key : wanted) reads.push_back(store_.insist(store::Get{key}));
  std::set<std::string> found;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (!(co_await reads[i]).is_null()) found.insert(wanted[i]);
  }
  co_return found;
}

Task<bool> Writer::revive_page(Retry& retry, Round& round) {
  const store::Page page =
      co_await store_.insist(store::Scan{store_.keys.failed_posts(), retry.after, StoreCalls::page_size});
  for (const store::Entry& entry : page.entries) {
    std::optional<Post> post = read_as<Post>(entry.value);
    if (!post || !posts_.owns(post->id) || store_.keys.failed_post(post->id) != entry.key) continue;
    round.revive(std::move(*post));
    ++retry.count;
  }
  retry.after = page.next;
  co_return !page.next;
}

}  // namespace molt::host::entity
