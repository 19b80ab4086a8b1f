// One instance of a key, and its output gate.
//
// Its Recovery hands over each commit: the images, and the effects that came before them. If the state has changed, or
// posts have been made or handled, all that goes to the Worker under the next number. The effects wait behind the
// latest number, whether their own commit has written anything or not, since they may show what an earlier one did.
// The instance handles further messages meanwhile, until too much is waiting.
//
// In a cluster, no effect leaves without the node's lease either. It then waits behind a commit, if need be an empty
// one, since storing that renews the lease.
//
// A commit that has been handed over is stored even if the instance is killed, and the next instance is loaded only
// after that. So no instance ever goes back on what another has let out.
#pragma once

#include <list>
#include <set>

#include "core/service.hpp"
#include "entity/directory.hpp"

namespace molt::host::entity {

/// Unless marked otherwise, its functions are for its service's turn.
class Entity final : public Durability, public KeyOwner {
 public:
  Entity(Directory& directory, Shard& own_shard, std::string_view own_name);

  /// Null for a service that is no entity.
  static Entity* of(const Service& service) noexcept { return static_cast<Entity*>(service.durability()); }

  // Any thread

  [[nodiscard]] const std::string& name() const noexcept override { return full_name; }
  [[nodiscard]] const std::string& group() const noexcept override { return kind.name; }
  [[nodiscard]] std::string_view key() const noexcept {
    return std::string_view(full_name).substr(kind.name.size() + 1);
  }
  [[nodiscard]] std::string obstacle() const override;
  [[nodiscard]] ServiceId id() const noexcept { return id_; }
  /// Under the Directory's mutex.
  void set_id(ServiceId id) noexcept { id_ = id; }
  std::shared_ptr<Entity> shared() { return std::static_pointer_cast<Entity>(shared_from_this()); }
  /// Before it is given a post: has its end reported to the StoreQueue.
  void expect_posts() noexcept { gets_posts_ = true; }
  /// Once it has ended: why it did not start, if it did not.
  [[nodiscard]] std::optional<Error> start_failure() const;

  void begin() override { awaited_.set(Awaited::load); }
  [[nodiscard]] bool is_over() const override;
  void loaded(Result<Value> value) override;
  void saved(std::uint64_t commit) override;
  void dropped(std::uint64_t commit) override { saved(commit); }
  void ended(const std::optional<Error>& failure) override;

  // Its turn

  std::optional<Result<Start>> load(Service& service) override;
  void restored() override;
  bool admit(std::uint64_t call) override;
  void note_change() override;
  [[nodiscard]] std::optional<Error> check(const Images& images) const override;
  void take(const Images& images, bool has_changed, HeldEffects& effects) override;
  void when_released(std::function<void()> then) override;
  void lost(const Caller& caller, const Error& error, bool is_culprit) override;
  void on_deadline() override;
  void leave() override { directory_.leave(*this); }
  std::vector<Caller> close(const Images* images) override;

  /// These two add to the open commit. The first returns the post's number.
  Result<std::uint64_t> post(std::string_view to, std::uint64_t type, std::string_view payload, Nanos due);
  Result<> cancel(const PostId& post);

  /// Stores the state in its build's schema, and ends the instance unless somebody has used it.
  void migrate();

  /// What keeps it from moving to another node.
  struct Tie {
    /// Empty if nothing does.
    std::string_view cause;
    /// It does not end by itself once requests stop coming.
    bool is_lasting = false;
  };
  [[nodiscard]] Tie tie() const;
  /// Ends the instance in order, unless it has work.
  void stop_if_quiet() { stop_if_unused_since(never); }

 private:
  enum class Awaited : std::uint8_t { last_instance, load, nothing, save };

  /// What one commit leaves to do once it is stored.
  struct Waiting {
    std::uint64_t commit = 0;
    HeldEffects::Sealed sealed;
    std::size_t post_bytes = 0;
    std::vector<std::function<void()>> waiters;
  };

  [[nodiscard]] const ModuleSchema& schema() const noexcept;
  [[nodiscard]] bool holds_effects() const noexcept;
  [[nodiscard]] bool has_lease() const noexcept;
  [[nodiscard]] bool is_canary() const;
  /// Submits an empty commit, unless one is under way.
  void await_lease(std::uint64_t stored);
  Result<> make_room(std::size_t bytes);
  void note_outcome(const Caller& caller, const Error* error, bool again);
  void submit(const Images* images);
  void keep_waiting(Waiting waiting);
  void release_until(std::uint64_t commit);
  void update_status();
  void arm();
  /// Stops it, unless it has been used after that time or has work. Returns whether it did.
  bool stop_if_unused_since(Nanos time);
  void finish();

  Directory& directory_;
  const Directory::Parts& parts_;
  ServiceId id_ = 0;
  RelaxedAtomic<Awaited> awaited_;
  std::atomic<bool> gets_posts_{false};

  /// Null before its first turn.
  Service* service_ = nullptr;
  /// From the load until the start is committed.
  std::optional<Result<Value>> stored_;
  /// Of the record that was loaded, or submitted last; or 0.
  SchemaId record_schema_ = 0;
  /// Of the current instance's build; or 0 until it first writes.
  SchemaId own_schema_ = 0;

  /// The posts, cancels and outcomes of the open commit.
  Write open_;
  /// The state differs from the record's.
  bool is_dirty_ = false;
  bool is_save_due_ = false;
  /// Effects are waiting for the lease, so later ones must wait too, whatever `save` is.
  bool awaits_lease_ = false;
  std::uint64_t submitted_ = 0;
  std::uint64_t released_ = 0;
  std::list<Waiting> waiting_;
  Backlog waiting_effects_;
  /// What its coroutines have added to that since it last took a request.
  Backlog added_while_blocked_;
  std::size_t waiting_urgent_ = 0;
  std::size_t open_post_bytes_ = 0;
  std::size_t waiting_post_bytes_ = 0;
  std::set<std::uint64_t> unanswered_posts_;

  Nanos idle_from_ = 0;
  Nanos save_at_ = never;
  Nanos armed_for_ = never;
  std::uint64_t deadline_wait_ = 0;

  /// The end and the last commit's answer come from different threads, and the later of them frees the key.
  mutable std::mutex mutex_;
  std::uint64_t stored_commit_ = 0;
  bool has_ended_ = false;
  std::optional<Error> start_failure_;
};

}  // namespace molt::host::entity
