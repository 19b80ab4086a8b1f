#include "entity/drain.hpp"

#include "entity/entity.hpp"
#include "entity/placement.hpp"

namespace molt::host::entity {
namespace {

constexpr std::size_t most_left_listed = 1000;

struct Drain {
  [[nodiscard]] std::uint64_t count_moved() const {
    std::uint64_t moved = 0;
    for (const std::unique_ptr<EntityKind>& kind : directory.kinds.declared()) moved += kind->moved;
    return moved;
  }

  [[nodiscard]] bool has_takers(const EntityKind& kind) const {
    return Placement(ownership.head(), kind.name).has_others(ownership.epoch());
  }

  [[nodiscard]] bool is_worth_waiting(bool is_stopping) const {
    if (ownership.epoch() == 0 || (is_stopping && !directory.has_lease())) return false;
    if (!ownership.head().members.at(ownership.epoch()).is_draining || mover.is_starting()) return true;
    return std::ranges::any_of(directory.kinds.declared(), [&](const std::unique_ptr<EntityKind>& kind) {
      const auto may_go = [&](const Shard& shard) {
        return shard.is_owned && !(is_stopping && mover.delay_of(shard).is_lasting);
      };
      return has_takers(*kind) && std::ranges::any_of(kind->shards, may_go);
    });
  }

  [[nodiscard]] std::string explain(const EntityKind& kind, const Mover::Delay& delay) const {
    if (!directory.has_lease() || !ownership.head().members.at(ownership.epoch()).is_draining)
      return "this node is waiting for " + directory.parts.queue.describe_trouble(StoreQueue::Side::writes);
    if (!delay.obstacles.empty())
      return fmt::format("it shares a shard with {}, and that one cannot move: {}", delay.obstacles.front().entity,
                         delay.obstacles.front().cause);
    if (!delay.cause.empty()) return std::string(delay.cause);
    if (!has_takers(kind)) return fmt::format("no other node takes entities of the kind {}", kind.name);
    return fmt::format("no other node's build of {} can load all that this one may have stored, and is not on trial",
                       kind.module);
  }

  [[nodiscard]] DrainReport report() const {
    DrainReport all;
    std::vector<Obstacle> kept_back;
    for (const std::unique_ptr<EntityKind>& kind : directory.kinds.declared()) {
      for (const Shard& shard : kind->shards) {
        if (!shard.is_owned) continue;
        const Mover::Delay delay = mover.delay_of(shard);
        const std::string cause = explain(*kind, delay);
        if (all.shards++ == 0) all.cause = cause;
        for (const std::shared_ptr<Entity>& entity : directory.instances(shard)) {
          ++all.live;
          const auto own = std::ranges::find(delay.obstacles, entity->full_name, &Obstacle::entity);
          std::vector<Obstacle>& list = own != delay.obstacles.end() ? all.left : kept_back;
          if (list.size() < most_left_listed)
            list.push_back({entity->full_name, own != delay.obstacles.end() ? own->cause : cause});
        }
      }
    }
    if (!all.left.empty()) all.cause = fmt::format("{}: {}", all.left.front().entity, all.left.front().cause);
    kept_back.resize(std::min(kept_back.size(), most_left_listed - all.left.size()));
    std::ranges::move(kept_back, std::back_inserter(all.left));
    return all;
  }

  const Directory& directory;
  const Ownership& ownership;
  const Mover& mover;
};

}  // namespace

Task<DrainReport> drain(molt::Service& worker, Directory& directory, Ownership& ownership, Mover& mover,
                        DrainNode request) {
  const Drain state{directory, ownership, mover};
  const Clock& clock = directory.parts.clock;
  const Nanos deadline = later(clock.steady(), request.timeout);
  const std::uint64_t moved_before = state.count_moved();
  ownership.is_draining = true;
  ownership.refresh();
  mover.hurry();
  while (clock.steady() < deadline && state.is_worth_waiting(request.is_stopping))
    co_await worker.sleep(std::chrono::milliseconds(10));
  DrainReport report = state.report();
  report.moved = state.count_moved() - moved_before;
  co_return report;
}

}  // namespace molt::host::entity
