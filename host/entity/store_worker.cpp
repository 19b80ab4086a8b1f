// The one writer of a node's entities. It is a service, so its calls and its waits need no thread, and run on the test
// kit's clock too.
//
// One Batch is under way at a time, with all the commits that have come in during the last. So the store always holds
// each entity as of one of its commits, with exactly the posts that it had made and handled by then.
//
// A Batch that has failed or timed out may have been applied, or may yet be. It expects the last head and writes the
// next, so the very same one is sent again until the head shows it. Any third head means that somebody else has the
// store, and then this node's entities stop for good.
//
// The same loop reads pending posts, between two Batches, and so never sees one half way. Loads go on beside it: a key
// is loaded only when none of its commits is under way.
#include "entity/store_worker.hpp"

#include <molt/module.hpp>

#include "entity/round.hpp"

namespace molt::host::entity {
namespace {

using namespace std::chrono_literals;
using Side = StoreQueue::Side;

constexpr std::size_t most_loaders = 256;
constexpr int most_idle_yields = 16;
constexpr std::uint32_t page_size = 1000;
constexpr std::chrono::milliseconds pause_after_failure = 100ms;
constexpr std::chrono::seconds least_patience = 10s;
constexpr std::chrono::seconds most_patience = 160s;

struct WorkerConfig {
  std::uintptr_t setup = 0;
};
MOLT_STRUCT(WorkerConfig, setup)

class StoreWorker : public molt::Service {
 public:
  WorkerConfig config;

  void start() {
    setup_ = std::bit_cast<const WorkerSetup*>(config.setup);
    head_ = setup_->head;
    stored_head_ = setup_->stored_head;
    pending_ = std::make_unique<PendingPosts>(*setup_->directory);
    fork([this] { return run(); });
  }

  void on(Wake /*wake*/) {
    work_came_.wake_one();
    while (loaders_ < most_loaders) {
      std::shared_ptr<KeyOwner> owner = queue().take_load();
      if (!owner) break;
      ++loaders_;
      fork(load_from(std::move(owner)));
    }
  }

 private:
  [[nodiscard]] Directory& directory() const noexcept { return *setup_->directory; }
  [[nodiscard]] StoreQueue& queue() const noexcept { return directory().parts.queue; }
  [[nodiscard]] const Keys& keys() const noexcept { return setup_->keys; }

  /// Null for success.
  void note_outcome(Side side, const Error* error) {
    if (!queue().set_trouble(side, error != nullptr ? error->what() : "")) return;
    const char* verb = side == Side::reads ? "load from" : "save to";
    if (error == nullptr)
      return directory().parts.log(Level::info, "entities {} the store '{}' again", verb, queue().store());
    directory().parts.log(Level::error, "entities cannot {} {}", verb, queue().describe_trouble(side));
  }

  /// A store that is slower than the timeout must still get somewhere, so each timeout doubles the next.
  template <class M>
  Task<Result<ReplyOf<M>>> ask(const M& message) {
    const std::chrono::seconds timeout = patience_;
    const auto began = now();
    Result<ReplyOf<M>> reply = co_await try_call(queue().store(), message, timeout);
    if (reply && now() - began < least_patience) patience_ = least_patience;
    if (!reply && reply.error().code() == molt_status_code(MOLT_TIMEOUT))
      patience_ = std::min(2 * timeout, most_patience);
    co_return reply;
  }

  /// A request that the writes cannot go on without.
  template <class M>
  Task<ReplyOf<M>> insist(M message) {
    for (;; co_await sleep(pause_after_failure)) {
      Result<ReplyOf<M>> reply = co_await ask(message);
      if (reply) co_return std::move(reply).value();
      note_outcome(Side::writes, &reply.error());
    }
  }

  Task<> load_from(std::shared_ptr<KeyOwner> owner) {
    for (; owner; owner = queue().take_load()) {
      Result<Value> value = co_await ask(store::Get{keys().entity(owner->full_name)});
      const std::string_view code = value ? "" : value.error().code();
      if (!value && code != molt_status_code(MOLT_TOO_LARGE) && code != molt_status_code(MOLT_BAD_MESSAGE)) {
        note_outcome(Side::reads, &value.error());
        co_await sleep(pause_after_failure);
        if (!owner->is_over()) queue().load(std::move(owner));
        continue;
      }
      note_outcome(Side::reads, nullptr);
      if (const auto record = value && !value->is_null() ? read_as<Record>(*value) : std::nullopt)
        owner->stored_schema = record->schema;
      owner->loaded(std::move(value));
    }
    --loaders_;
  }

  Task<> run() {
    // The first head shuts out a node that had the store before.
    for (bool is_first = true;; is_first = false) {
      queue().take(work_);
      for (const StoreQueue::Ending& ending : std::exchange(work_.endings, {}))
        pending_->deliveries.instance_ended(ending);
      const bool is_on_trial = setup_->settle();
      Task<bool> writing = write(is_first);
      deliver();  // their receivers work while the store does
      if (!co_await writing) co_return;
      for (const bool timed : {false, true}) {
        if (pending_->windows.at(timed ? 1 : 0).needs_more()) co_await read_posts(timed);
      }
      if (work_.items.empty() && co_await gather()) continue;
      const Nanos pause = std::min(deliver(), is_on_trial ? nanos(1s) : never);
      if (pause == 0 || has_writes() || !queue().try_sleep()) continue;
      co_await wait(work_came_, pause == never ? Duration::forever() : std::chrono::nanoseconds(pause));
    }
  }

  /// Those whom a Batch has answered often come straight back. If the first of them took the next Batch, the others
  /// would wait for two. So while fewer have come than last time, and more keep coming, the ready services go first.
  /// Returns whether any has come.
  Task<bool> gather() {
    std::size_t count = queue().count_items();
    const std::size_t expected = std::exchange(expected_items_, 0);
    for (int idle = 0; count < expected && idle < most_idle_yields;) {
      directory().parts.router.yield();
      queue().send_wake();
      co_await wait(work_came_);
      const std::size_t before = std::exchange(count, queue().count_items());
      idle = count != before ? 0 : idle + 1;
    }
    co_return count != 0;
  }

  [[nodiscard]] bool has_writes() const {
    return !work_.items.empty() || !work_.retries.empty() || !pending_->deliveries.failures.empty();
  }

  /// False if the store is no longer this node's.
  Task<bool> write(bool even_nothing) {
    Round round(directory(), keys(), *pending_, head_, work_.items.size());
    const bool has_retried_all = !work_.retries.empty() && co_await revive_page(round);
    while (!work_.items.empty() && round.try_add(work_.items.front())) work_.items.pop_front();
    for (auto& failures = pending_->deliveries.failures; !failures.empty() && round.try_add(failures.back());)
      failures.pop_back();
    round.cancel(co_await find_stored(round.doubtful_cancels()));
    if (even_nothing || !round.is_empty()) {
      store::Batch batch{round.take_writes(), {{keys().head(), stored_head_}}};
      if (!co_await commit(batch)) co_return false;
      head_ = round.head();
      stored_head_ = std::move(batch.writes.back().value);
      ++queue().commits;
    }
    note_outcome(Side::writes, nullptr);
    if (round.size() != 0) expected_items_ = round.size() + queue().count_items();
    round.confirm();
    if (has_retried_all) {
      directory().parts.router.reply(work_.retries.front(), detail::encode(std::exchange(retried_, 0)), {});
      work_.retries.erase(work_.retries.begin());
    }
    co_return true;
  }

  Task<bool> commit(const store::Batch& batch) {
    for (;; co_await sleep(pause_after_failure)) {
      const Result<bool> applied = co_await ask(batch);
      if (applied && *applied) co_return true;
      if (!applied) note_outcome(Side::writes, &applied.error());
      const Value head = co_await insist(store::Get{keys().head()});
      // A store may show a write that it has failed, as when its file is lost. Only its own word makes that one safe.
      if (head == batch.writes.back().value) co_return co_await confirm(head);
      if (head != stored_head_) co_return give_up();
    }
  }

  Task<bool> confirm(Value head) {
    if (co_await insist(store::Batch{{{keys().head(), head}}, {{keys().head(), head}}})) co_return true;
    co_return give_up();
  }

  bool give_up() {
    const Error error = detail::make_error(
        MOLT_REFUSED,
        "another node has written to it, or it has been replaced; restart this node once it has the store to itself");
    note_outcome(Side::writes, &error);
    directory().close(queue().describe_trouble(Side::writes));
    directory().kill_all();
    return false;
  }

  Task<std::set<std::string>> find_stored(std::vector<std::string> wanted) {
    std::vector<Task<Value>> reads;
    for (const std::string& key : wanted) reads.push_back(insist(store::Get{key}));
    std::set<std::string> found;
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (!(co_await reads[i]).is_null()) found.insert(wanted[i]);
    }
    co_return found;
  }

  /// An entry that is no post stays as it is.
  std::vector<Post> posts_in(const store::Page& page, std::string (Keys::*key_of)(PostId) const) {
    std::vector<Post> posts;
    for (const store::Entry& entry : page.entries) {
      std::optional<Post> post = read_as<Post>(entry.value);
      if (post && (keys().*key_of)(post->id) == entry.key) {
        posts.push_back(std::move(*post));
      } else {
        directory().parts.log(Level::error, "the store's entry {} is no post, and is passed over", entry.key);
      }
    }
    return posts;
  }

  /// True after the last page.
  Task<bool> revive_page(Round& round) {
    const store::Page page = co_await insist(store::Scan{keys().failed_posts(), retried_to_, page_size});
    for (Post& post : posts_in(page, &Keys::failed_post)) {
      round.revive(std::move(post));
      ++retried_;
    }
    retried_to_ = page.next;
    co_return !page.next;
  }

  Task<> read_posts(bool timed) {
    PostWindow& window = pending_->windows.at(timed ? 1 : 0);
    store::Scan scan{keys().posts(timed), {}, page_size};
    if (window.last() != PostId()) scan.after = keys().post(window.last());
    std::vector<Post> posts;
    do {
      const store::Page page = co_await insist(scan);
      posts = posts_in(page, &Keys::post);
      scan.after = page.next;
    } while (posts.empty() && scan.after);
    const PostId through = posts.empty() ? window.last() : posts.back().id;
    std::erase_if(posts, [&](const Post& post) { return pending_->deliveries.find(post.id.number) != nullptr; });
    window.extend(std::move(posts), through, !scan.after);
    note_outcome(Side::writes, nullptr);
  }

  /// Returns how long there is nothing more to deliver.
  Nanos deliver() {
    if (queue().holds_posts) return never;
    Deliveries& deliveries = pending_->deliveries;
    const Nanos now = directory().parts.clock.wall();
    Nanos pause = never;
    for (PostWindow& window : pending_->windows) {
      while (deliveries.has_room() && window.first() != nullptr && window.first()->id.due <= now)
        deliveries.add(window.remove(window.first()->id).value_or(Post()));
      if (window.needs_more()) pause = 0;
      // The wall clock can be set, so it is consulted again at least once a minute.
      if (const Post* next = window.first(); next != nullptr && next->id.due > now)
        pause = std::min({pause, next->id.due - now, nanos(1min)});
    }
    deliveries.send();
    return deliveries.is_stalled() ? std::min(pause, nanos(pause_after_failure)) : pause;
  }

  const WorkerSetup* setup_ = nullptr;
  Head head_;
  Value stored_head_;
  std::unique_ptr<PendingPosts> pending_;
  StoreQueue::Work work_;
  std::chrono::seconds patience_ = least_patience;
  std::size_t expected_items_ = 0;
  Condition work_came_;
  std::size_t loaders_ = 0;
  /// How far the retry that is under way has come.
  std::optional<std::string> retried_to_;
  std::uint64_t retried_ = 0;
};

}  // namespace

ServiceId launch_store_worker(const WorkerSetup& setup) {
  const auto code = std::make_shared<Generation>();
  code->module = "molt.entities";  // no file can have this name
  code->code = detail::Module<StoreWorker, Wake>::describe("molt.entities");
  // Its calls must not be held up by a limit that the node's file sets for users' services.
  const Launch launch{.config = detail::encode(WorkerConfig{std::bit_cast<std::uintptr_t>(&setup)}),
                      .rank = Rank::internal,
                      .policy = std::make_shared<Policy>()};
  return setup.directory->parts.launcher.launch(launch, Lease(code));
}

}  // namespace molt::host::entity
