#include "entity/release_check.hpp"

#include "upgrade/crossing.hpp"

namespace molt::host::entity {
namespace {

/// A rollback loses only what is in use, which takes each entity's own code to tell.
constexpr std::uint64_t most_woken_for_rollback = 100'000;

}  // namespace

class ReleaseCheck::ModulePart final : public Part {
 public:
  ModulePart(ReleaseCheck& check, std::vector<EntityKind*> kinds, const BuildFile& target,
             const UpgradeRequest& request)
      : check_(check),
        parts_(check.directory_.parts),
        kinds_(std::move(kinds)),
        target_(target),
        request_(request),
        policy_{request.rollback, request.drop} {
    for (EntityKind* kind : kinds_) ++kind->releases;
  }
  ModulePart(const ModulePart&) = delete;
  ModulePart& operator=(const ModulePart&) = delete;
  ~ModulePart() override { let_go(); }  // NOLINT(bugprone-exception-escape): only if memory runs out

  std::vector<Change> plan(bool is_on_trial) override {
    if (const std::string why = target_.why_no_entity(); !why.empty()) throw detail::make_error(MOLT_REFUSED, why);
    if (!check_.is_open) throw detail::make_error(MOLT_REFUSED, "the node is still starting");
    // For other nodes' counts, and so that they give this one no shard meanwhile.
    if (check_.directory_.is_clustered()) flush();
    std::vector<Change> losses;
    if (request_.rollback && request_.only != 0) return losses;
    if (request_.only != 0 && !is_on_trial) check_canary();
    for (const EntityKind* kind : kinds_) std::ranges::move(plan_kind(*kind), std::back_inserter(losses));
    // A post that is pending may be any message that the current build handles.
    const std::shared_ptr<Build> current = parts_.loader.find_current(target_.name);
    if (request_.rollback || !current || parts_.queue.pending_posts() + parts_.queue.failed_posts == 0) return losses;
    for (Change& change : compare(current->schema(), target_.schema).changes) {
      if (change.part != "message" || !change.loses) continue;
      change.what += ", and posts are pending";
      losses.push_back(std::move(change));
    }
    return losses;
  }

  void admit(const BuildFile* way_back) override {
    const std::shared_ptr<Build> current = parts_.loader.find_current(target_.name);
    // What a rollback has not been refused for is unused. So a crash before its moves are stored leaves all readable.
    // But what other nodes have stored has not been looked at.
    for (const EntityKind* kind : kinds_) {
      const bool accepts_all = request_.rollback && request_.only == 0 && seen_whole_.contains(kind);
      const auto is_accepted = [&](std::string_view field) { return accepts_all || policy_.accepts(field); };
      // Its instances may yet store a field that is being dropped.
      if (current && (accepts_all || !request_.drop.empty())) parts_.catalog.add(kind->name, current->schema());
      parts_.catalog.admit(kind->name, target_.schema, way_back != nullptr ? &way_back->schema : nullptr, is_accepted);
    }
    if (parts_.catalog.has_changes()) flush();
  }

  std::string finish() override try {
    const std::vector<EntityKind*> kinds = kinds_;
    let_go();
    check_.store_.flush(request_.timeout);
    const std::shared_ptr<Build> current = parts_.loader.find_current(target_.name);
    for (const EntityKind* kind : kinds) {
      const std::string why = parts_.catalog.judge(kind->name, current->schema()).text();
      if (why.empty()) continue;
      if (parts_.catalog.is_shared(kind->name))
        return fmt::format("this node cannot take over all entities while others run another {}: {}", target_.name,
                           why);
      return fmt::format("some entities cannot be loaded until {} is upgraded again: {}", target_.name, why);
    }
    return {};
  } catch (const Error& error) {
    return fmt::format("of the move of {}'s entities, {}", target_.name, error.text());
  }

 private:
  void flush() try { check_.store_.flush(request_.timeout); } catch (const Error&) {
    if (!request_.rollback) throw;  // going back must not depend on the store, and finish() warns
  }

  /// Only a trial stores the earlier version too, which the key's next instance would need.
  void check_canary() const {
    const std::optional<Snapshot> canary = parts_.router.find({parts_.router.address_of(request_.only), {}});
    if (canary && canary->durability &&
        parts_.loader.find_current(target_.name)->state_version != target_.schema.state_version)
      throw detail::make_error(MOLT_REFUSED, "an entity can be the canary of another state version only with --trial");
  }

  std::vector<Change> plan_kind(const EntityKind& kind) {
    const Directory& directory = check_.directory_;
    if (!directory.is_clustered() ||
        (!parts_.catalog.is_shared(kind.name) && kind.owned_shards == shard_count && directory.has_lease()))
      seen_whole_.insert(&kind);
    Catalog::Verdict verdict =
        parts_.catalog.judge(kind.name, target_.schema, std::bind_front(&LossPolicy::accepts, &policy_));
    if (request_.rollback && verdict.records <= most_woken_for_rollback) {
      bool have_all_started = true;
      check_.store_.start_stored(kind, verdict.schemas, {}, [&](std::size_t, const std::vector<Obstacle>& failures) {
        have_all_started &= failures.empty();
      });
      // What one that does not start has in use cannot be told.
      if (have_all_started)
        std::erase_if(verdict.losses, [&](const Change& loss) { return !policy_.accepts(loss.field); });
    } else if (!verdict.obstacle.empty()) {
      throw detail::make_error(
          MOLT_REFUSED,
          request_.rollback
              ? fmt::format("{}, and a rollback migrates at most {}", verdict.obstacle, most_woken_for_rollback)
              : fmt::format("{}; keep that hook, or first run: molt ctl entities {} --migrate", verdict.obstacle,
                            kind.name));
    }
    return std::move(verdict.losses);
  }

  void let_go() {
    for (EntityKind* kind : std::exchange(kinds_, {})) --kind->releases;
    check_.is_unsettled_ = true;
    parts_.queue.wake();
  }

  ReleaseCheck& check_;
  const Directory::Parts& parts_;
  std::vector<EntityKind*> kinds_;
  /// Those of which this node serves every key.
  std::set<const EntityKind*> seen_whole_;
  const BuildFile& target_;
  const UpgradeRequest& request_;
  const LossPolicy policy_;
};

std::unique_ptr<StoredStates::Part> ReleaseCheck::join(const BuildFile& target, const UpgradeRequest& request) {
  if (directory_.is_clustered() && directory_.parts.queue.has_given_up()) return nullptr;
  if (is_open) settle_now();  // a trial may have ended since the Worker last looked
  std::vector<EntityKind*> kinds;
  for (const std::unique_ptr<EntityKind>& kind : directory_.kinds.declared()) {
    if (kind->module == target.name) kinds.push_back(kind.get());
  }
  return kinds.empty() ? nullptr : std::make_unique<ModulePart>(*this, std::move(kinds), target, request);
}

std::string ReleaseCheck::why_unfit(const BuildFile& build) const {
  if (is_open) settle_now();
  for (const std::unique_ptr<EntityKind>& kind : directory_.kinds.declared()) {
    if (kind->module != build.name) continue;
    if (std::string why = build.why_no_entity(); !why.empty()) return why;
    if (const std::string why = directory_.parts.catalog.judge(kind->name, build.schema).text(); !why.empty())
      return fmt::format("{} does not fit what is stored: {}", build.name, why);
    for (const std::shared_ptr<Build>& running : directory_.parts.loader.live_builds()) {
      if (running->module != build.name || running->services == 0 || kind->live == 0) continue;
      if (const std::string why = Catalog::why_cannot_follow(running->schema(), build.schema); !why.empty())
        return fmt::format("{} does not fit what its live entities will store: {}", build.name, why);
    }
  }
  return {};
}

Hosting ReleaseCheck::describe(const EntityKind& kind) const {
  // Read first: a release that ends in between has changed the build before.
  const bool is_releasing = kind.releases != 0;
  const std::shared_ptr<Build> build = directory_.parts.loader.find_current(kind.module);
  Catalog& catalog = directory_.parts.catalog;
  return {catalog.add(kind.name, build->schema()), catalog.readable_by(kind.name, build->schema()), is_releasing,
          build->trial() != nullptr};
}

bool ReleaseCheck::settle() {
  if (!is_unsettled_.exchange(false) || !settle_now()) return false;
  is_unsettled_ = true;
  return true;
}

bool ReleaseCheck::settle_now() const {
  bool is_on_trial = false;
  for (const std::unique_ptr<EntityKind>& kind : directory_.kinds.declared()) {
    const std::shared_ptr<Build> build = directory_.parts.loader.find_current(kind->module);
    const bool has_trial = build->trial() != nullptr;
    is_on_trial |= has_trial;
    // A release notes what its build may lose before that is the current one.
    directory_.parts.catalog.settle(kind->name, build->schema(), has_trial, [&] {
      return kind->releases == 0 && directory_.parts.loader.find_current(kind->module) == build;
    });
  }
  return is_on_trial;
}

}  // namespace molt::host::entity
