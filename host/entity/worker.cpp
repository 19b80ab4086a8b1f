#include "entity/worker.hpp"

#include <molt/module.hpp>

#include "entity/drain.hpp"
#include "entity/rivals.hpp"
#include "entity/starter.hpp"

namespace molt::host::entity {
namespace {

using namespace std::chrono_literals;

struct WorkerConfig {
  std::uintptr_t setup = 0;
};
MOLT_STRUCT(WorkerConfig, setup)

/// Joins the parts. On a node that declares no kind, it only keeps the routes.
class Worker final : public molt::Service, private Ownership::Listener {
 public:
  WorkerConfig config;

  void start() {
    setup_ = std::bit_cast<const WorkerSetup*>(config.setup);
    peers_ = std::make_unique<Peers>(*this, directory(), changed_);
    if (directory().is_clustered()) fork(keep_routes());
  }

  // Its own node

  void on(Wake /*message*/) {
    if (own_) own_->writer.wake();
  }
  void on(SendHeld /*message*/) { changed_.wake_one(); }

  Task<> on(AwaitPeers /*message*/) {
    const auto is_silent = [](const auto& peer) { return !peer.second.said; };
    co_await wait_while(500ms, [&] { return std::ranges::any_of(peers_->all(), is_silent); });
  }

  Task<> on(OpenStore /*message*/) {
    check_sender();
    own_ = std::make_unique<Parts>(*this);
    co_await own_->ownership.read();
  }

  Task<> on(JoinStore /*message*/) {
    check_sender();
    if (directory().is_clustered()) {
      co_await own_->ownership.read();
      own_->mover.emplace(*this, directory(), setup_->routes, own_->ownership, *peers_);
      peers_->own.store = setup_->identity;
      own_->rivals.begin();
      has_news();
    }
    own_->ownership.refresh();
    fork(own_->writer.run());
    // So that a drain of the next node, as in a rolling restart, finds this one.
    const auto is_joining = [&] { return own_->mover && own_->ownership.epoch() == 0 && !own_->ownership.is_over(); };
    co_await wait_while(1s, is_joining);
  }

  Task<> on(FlushStore /*message*/) { return parts().writer.flush(); }

  Task<DrainReport> on(DrainNode request) {
    check_sender();
    std::optional<Mover>& mover = parts().mover;
    if (!mover) co_return DrainReport();
    DrainReport report = co_await drain(*this, directory(), own_->ownership, *mover, request);
    if (request.is_stopping) {
      peers_->is_hidden = true;
      peers_->announce();
      co_await wait_while(250ms, [&] { return !peers_->have_acknowledged(peers_->next_serial() - 1); });
    }
    co_return report;
  }

  Task<> on(LeaveStore /*message*/) {
    check_sender();
    parts().ownership.leave();
    while (!own_->ownership.is_over()) co_await sleep(1ms);
    // What this node's last services have sent to its last entities is for the heirs.
    co_await wait_while(500ms, [&] { return setup_->routes.count_held() != 0; });
  }

  std::vector<std::string> on(const ListOwners& list) {
    std::vector<std::string> names;
    const EntityKind* kind = directory().kinds.of(list.kind + "/");
    if (kind == nullptr) return names;
    for (const Shard& shard : kind->shards) {
      const Member* owner = parts().ownership.owner_of(shard);
      names.push_back(owner != nullptr ? owner->name : "");
    }
    return names;
  }

  // Any node

  Task<std::uint64_t> on(RetryPosts request) {
    std::vector<Pending<std::uint64_t>> asked;
    for (const auto& [node, peer] : peers_->all()) {
      if (request.on_all_nodes && peers_->has_lease(node)) asked.push_back(call(peer.worker, RetryPosts{}, 1min));
    }
    std::uint64_t count = co_await parts().writer.retry();
    for (Pending<std::uint64_t>& each : asked) count += co_await each;
    co_return count;
  }

  Task<std::vector<Obstacle>> on(StartEntities request) {
    Ownership& ownership = parts().ownership;
    if (ownership.head().version < request.version) ownership.refresh();
    co_await wait_while(1s, [&] { return ownership.head().version < request.version; });
    std::map<NodeId, StartEntities> elsewhere;
    for (const std::string& name : request.names) {
      const NodeId node = request.on_all_nodes && setup_->routes.covers(name) ? setup_->routes.node_of(name) : 0;
      if (node != 0)
        elsewhere.try_emplace(node, StartEntities{.migrates = request.migrates}).first->second.names.push_back(name);
    }
    std::vector<Pending<std::vector<Obstacle>>> asked;
    for (const auto& [node, part] : elsewhere) asked.push_back(call(peers_->worker_of(node), part, 1min));
    std::vector<Obstacle> failures =
        co_await start_entities(*this, directory(), own_->writer, std::move(request.names), request.migrates);
    for (auto& each : asked) std::ranges::copy(co_await each, std::back_inserter(failures));
    co_return failures;
  }

  // Other nodes

  void on(PeerNews news) {
    peers_->take(news);
    changed_.wake_one();
    if (!own_ || news.service == 0) return;
    own_->posts.reread_all();  // for what it has posted while there was no link
    directory().parts.queue.wake();
  }

  void on(Serving serving) {
    if (own_ && serving.store == peers_->own.store && serving.version > own_->ownership.head().version)
      own_->ownership.refresh();
    peers_->take(sender().raw().node, std::move(serving));
    changed_.wake_one();
  }

  void on(Posted news) {
    if (!own_) return;
    std::erase_if(news.posts, [&](const PostId& id) { return own_->posts.expect(id); });
    std::erase_if(news.cancels, [&](const PostId& id) {
      const bool is_own = own_->posts.owns(id);
      if (is_own) own_->posts.cancels.insert(id);
      return is_own;
    });
    const std::uint64_t version = own_->ownership.head().version;
    if (news.version > version) own_->ownership.refresh();
    directory().parts.queue.wake();
    if (news.version < version) tell_owners(std::move(news));
  }

 private:
  /// What a node with a store has.
  struct Parts {
    explicit Parts(Worker& worker)
        : store(worker, worker.directory().parts, worker.setup_->keys),
          ownership(store, worker.directory(), worker, worker.setup_->identity),
          rivals(worker.directory(), ownership, *worker.peers_),
          posts(store, worker.directory()),
          writer(worker, worker.directory(), store, ownership, posts,
                 {[&worker] { return worker.setup_->check.settle(); },
                  [&worker](Posted news) { worker.tell_owners(std::move(news)); }}) {}

    StoreCalls store;
    Ownership ownership;
    Rivals rivals;
    PostQueues posts;
    Writer writer;
    /// Once it has joined, in a cluster.
    std::optional<Mover> mover;
  };

  [[nodiscard]] Directory& directory() const noexcept { return setup_->directory; }

  Parts& parts() {
    if (!own_) throw detail::make_error(MOLT_REFUSED, "the node runs no entities");
    return *own_;
  }

  void check_sender() const {
    if (sender().raw().node != self().raw().node) throw detail::make_error(MOLT_REFUSED, "that is for its own node");
  }

  Task<> wait_while(std::chrono::milliseconds most, std::function<bool()> condition) {
    for (const auto end = now() + most; now() < end && condition();) co_await sleep(1ms);
  }

  Task<> keep_routes() {
    for (;;) {
      Nanos pause = never;
      if (own_ && own_->mover) {
        own_->mover->set_doubted(own_->rivals.step());
        pause = own_->mover->step();
      } else {
        setup_->routes.flush();
      }
      if (peers_->repeat() || setup_->routes.count_held() != 0) pause = std::min(pause, nanos(100ms));
      co_await wait(changed_, pause == never ? Duration::forever() : std::chrono::nanoseconds(pause));
    }
  }

  void tell_owners(Posted news) {
    std::map<NodeId, Posted> by_node;
    std::set<std::pair<const Shard*, bool>> queues;
    const auto message_for = [&](const Shard* shard) -> Posted& {
      const Member* owner = shard != nullptr ? own_->ownership.owner_of(*shard) : nullptr;
      return by_node[owner != nullptr ? owner->node : 0];
    };
    std::ranges::sort(news.posts);
    for (PostId& id : news.posts) {
      const Shard* shard = directory().kinds.shard_of(id.to);
      if (queues.emplace(shard, id.due != 0).second) message_for(shard).posts.push_back(std::move(id));
    }
    for (const PostId& id : news.cancels) message_for(directory().kinds.shard_of(id.to)).cancels.push_back(id);
    for (auto& [node, message] : by_node) {
      message.version = own_->ownership.head().version;
      if (const Address worker = peers_->worker_of(node)) static_cast<void>(send(worker, message));
    }
  }

  Hosting describe(const EntityKind& kind) override { return setup_->check.describe(kind); }

  void head_changed(bool has_orphans) override {
    own_->posts.drop_others();
    if (has_orphans) own_->posts.reread_all();
    setup_->check.unsettle();
    if (own_->mover) {
      own_->mover->set_doubted(own_->rivals.has_senior());
      own_->mover->plan();
    }
    changed_.wake_one();
    directory().parts.queue.tell_worker(Wake{});
    directory().parts.queue.wake();
  }

  void has_news() override {
    if (directory().parts.queue.has_given_up()) peers_->own = {};
    if (own_->mover) own_->mover->ask_to_announce();
    changed_.wake_one();
  }

  const WorkerSetup* setup_ = nullptr;
  /// What keep_routes() waits on.
  Condition changed_;
  std::unique_ptr<Peers> peers_;
  std::unique_ptr<Parts> own_;
};

}  // namespace

ServiceId launch_worker(const WorkerSetup& setup) {
  const auto code = std::make_shared<Generation>();
  code->module = "molt.entities";  // no file can have this name
  code->code =
      detail::Module<Worker, Wake, SendHeld, AwaitPeers, OpenStore, JoinStore, FlushStore, DrainNode, LeaveStore,
                     ListOwners, RetryPosts, StartEntities, PeerNews, Serving, Posted>::describe("molt.entities");
  // Its calls must not be held up by a limit that the node's file sets for users' services.
  const Launch launch{.config = detail::encode(WorkerConfig{std::bit_cast<std::uintptr_t>(&setup)}),
                      .rank = Rank::internal,
                      .policy = std::make_shared<Policy>()};
  return setup.directory.parts.launcher.launch(launch, Lease(code));
}

}  // namespace molt::host::entity
