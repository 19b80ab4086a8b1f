#include "entity/mover.hpp"

#include "entity/entity.hpp"
#include "entity/placement.hpp"

namespace molt::host::entity {
namespace {

using namespace std::chrono_literals;

/// How many entities may be on their way, not counting those of moves that have become slow.
constexpr std::size_t most_moving = 384;
constexpr Nanos first_patience = nanos(100ms);
/// Without a drain, no move is worth holding requests for longer.
constexpr Nanos most_patience_to_spread = nanos(400ms);
constexpr std::size_t most_started_together = 500;

}  // namespace

Mover::Mover(molt::Service& worker, Directory& directory, Routes& routes, Ownership& ownership, Peers& peers)
    : worker_(worker),
      directory_(directory),
      parts_(directory.parts),
      lease_(directory.options.lease),
      routes_(routes),
      ownership_(ownership),
      peers_(peers),
      is_linked_(parts_.router.remote()->is_joined()),
      link_changed_at_(parts_.clock.steady()) {
  ownership_.is_cut_off = !is_linked_;
}

void Mover::plan() {
  const Head& head = ownership_.head();
  for (const std::unique_ptr<EntityKind>& kind : directory_.kinds.declared()) {
    const Placement placement(head, kind->name);
    for (Shard& shard : kind->shards) {
      const Epoch heir = shard.is_owned ? placement.heir(ownership_.epoch(), shard.number) : 0;
      if (heir != 0) moves_.try_emplace(shard.id, Move{.shard = &shard, .patience = first_patience});
      const auto move = moves_.find(shard.id);
      if (move == moves_.end()) continue;
      move->second.heir = heir != 0 ? head.members.at(heir).node : 0;
      const Stage stage = move->second.stage;
      const bool has_gone = stage == Stage::offered && ownership_.epoch() != 0;
      if (heir == 0 && (stage == Stage::waiting || (!shard.is_owned && !has_gone))) moves_.erase(move);
    }
  }
  peers_.own.version = head.version;
  open_shards();
}

void Mover::open_shards() {
  using Access = Shard::Access;
  must_open_ = false;
  has_lease_ = directory_.has_lease();
  for (const std::unique_ptr<EntityKind>& kind : directory_.kinds.declared()) {
    for (Shard& shard : kind->shards) {
      const auto move = moves_.find(shard.id);
      const Stage stage = move != moves_.end() ? move->second.stage : Stage::waiting;
      Access access = stage < Stage::closing ? Access::open : Access::closing;
      if (!shard.is_owned || !has_lease_ || is_doubted_ || stage > Stage::stopping) access = Access::none;
      must_announce_ |= (shard.access.exchange(access) == Access::open) != (access == Access::open);
    }
  }
}

/// The delays keep shards in place when all nodes lose NATS, or find it again, at about the same time.
void Mover::watch_link(Nanos now) {
  if (parts_.router.remote()->is_joined() != is_linked_) {
    is_linked_ = !is_linked_;
    link_changed_at_ = now;
  }
  if (ownership_.is_cut_off != is_linked_ || now - link_changed_at_ < lease_ / 2) return;
  ownership_.is_cut_off = !is_linked_;
  ownership_.refresh();
  hurry();
}

/// A node that cannot reach the store may still hear that others have its shards. Its instances would only keep their
/// callers and their sockets waiting.
void Mover::watch_lease() {
  if (has_lease_ != directory_.has_lease()) must_open_ = must_announce_ = true;
  if (directory_.has_lease()) {
    is_displaced_ = false;
    return;
  }
  const auto is_taken = [&](const Shard& shard) {
    return shard.is_owned && !shard.is_offered && shard.node != 0 && shard.node_version > ownership_.head().version;
  };
  const auto has_taken = [&](const auto& kind) { return std::ranges::any_of(kind->shards, is_taken); };
  if (is_displaced_ || std::ranges::none_of(directory_.kinds.declared(), has_taken)) return;
  is_displaced_ = true;
  open_shards();
  directory_.end_term();
}

Nanos Mover::step() {
  const Nanos now = parts_.clock.steady();
  watch_link(now);
  watch_lease();
  std::size_t moving = starting_;
  for (const auto& [id, move] : moves_)
    moving += move.stage != Stage::waiting && now - move.began < 2 * first_patience ? move.keys : 0;

  Nanos pause = lease_ / 10;
  std::map<NodeId, std::vector<std::string>> to_start;
  for (auto entry = moves_.begin(); entry != moves_.end();) {
    Move& move = entry->second;
    if (move.stage == Stage::waiting && moving < most_moving && may_begin(move, now)) {
      moving += move.keys = directory_.count_keys(*move.shard);
      move.stage = Stage::checking;
      move.began = now;
      move.due = now + move.patience;
      begin_survey(move, false);
    }
    while (advance(move, now)) continue;
    const bool is_under_way = move.stage != Stage::waiting;
    if (is_under_way || move.due > now) pause = std::min(pause, is_under_way ? nanos(1ms) : move.due - now);
    if (!move.stopped.empty() && (!is_under_way || !move.shard->is_owned)) {
      const Member* owner = ownership_.owner_of(*move.shard);
      if (!move.shard->is_owned) move.shard->kind->moved += move.stopped.size();
      std::ranges::copy(std::exchange(move.stopped, {}),
                        std::back_inserter(to_start[owner != nullptr ? owner->node : 0]));
    }
    entry = !move.shard->is_owned || (!is_under_way && move.heir == 0) ? moves_.erase(entry) : std::next(entry);
  }

  if (must_open_) open_shards();
  routes_.flush();  // what was held here goes ahead of what the others are about to send
  if (std::exchange(must_announce_, false)) peers_.announce();
  for (auto& [node, names] : to_start) worker_.fork(start_on(node, std::move(names)));
  return starting_ != 0 ? std::min(pause, nanos(1ms)) : pause;
}

bool Mover::may_begin(const Move& move, Nanos now) const {
  if (now < move.due || !has_lease_ || move.shard->kind->releases != 0 || !move.shard->is_open()) return false;
  if (!is_linked_) return now - link_changed_at_ >= lease_;
  return !ownership_.head().members.at(ownership_.epoch()).is_cut_off && peers_.has_lease(move.heir);
}

Nanos Mover::longest_hold() const { return std::max(parts_.router.options().call_timeout / 4, first_patience); }

bool Mover::advance(Move& move, Nanos now) {
  Shard& shard = *move.shard;
  if (move.stage == Stage::waiting || !shard.is_owned) return false;
  const bool has_surveyed = end_survey(move);
  if (move.stage == Stage::offered ? !shard.is_offered : move.heir == 0 || move.is_pinned || now >= move.due) {
    call_off(move, now);
    return false;
  }
  switch (move.stage) {
    case Stage::checking:
      if (has_surveyed) await_peers(move, Stage::closing);
      return false;
    case Stage::closing:
      if (!peers_.have_acknowledged(move.serial)) return false;
      move.stage = Stage::settling;
      begin_survey(move, false);
      return true;
    case Stage::settling:
      if (!has_surveyed) return false;
      if (!move.obstacles.empty() || shard.held_from != 0) return begin_survey(move, false), false;
      move.stage = Stage::stopping;
      move.due = move.began + longest_hold();  // calling it off now would restart them for nothing
      return true;
    case Stage::stopping:
      // What they have sent is counted before they end, so that is asked afterwards.
      if (directory_.count_keys(shard) == 0 && shard.held_from == 0 && directory_.seal(shard)) {
        await_peers(move, Stage::flushing);
      } else if (has_surveyed) {
        begin_survey(move, true);
      }
      return false;
    case Stage::flushing:
      if (!peers_.have_acknowledged(move.serial) || shard.held_from != 0) return false;
      move.stage = Stage::offered;
      ownership_.offer(shard);
      return false;
    default: return false;
  }
}

void Mover::await_peers(Move& move, Stage stage) {
  move.stage = stage;
  move.serial = peers_.next_serial();
  must_open_ = must_announce_ = true;
}

void Mover::begin_survey(Move& move, bool stops) {
  const std::vector<std::shared_ptr<Entity>> instances = directory_.instances(*move.shard);
  move.survey = std::make_shared<Survey>();
  move.survey->outstanding = instances.size();
  move.is_pinned = false;
  for (const std::shared_ptr<Entity>& entity : instances) {
    if (stops) move.stopped.insert(entity->full_name);
    parts_.router.run_on(entity->id(), [survey = move.survey, entity, stops](Service* service) {
      const Entity::Tie tie = service != nullptr ? entity->tie() : Entity::Tie();
      if (service != nullptr && stops && tie.cause.empty()) entity->stop_if_quiet();
      const std::lock_guard guard(survey->mutex);
      if (!tie.cause.empty()) survey->obstacles.push_back({entity->full_name, std::string(tie.cause)});
      survey->is_lasting |= tie.is_lasting;
      --survey->outstanding;
    });
  }
}

bool Mover::end_survey(Move& move) {
  const std::shared_ptr<Survey> survey = move.survey;
  if (!survey) return true;
  const std::lock_guard guard(survey->mutex);
  if (survey->outstanding != 0) return false;
  move.obstacles = std::move(survey->obstacles);
  move.is_pinned = survey->is_lasting;
  move.survey.reset();
  return true;
}

void Mover::call_off(Move& move, Nanos now) {
  const bool is_urgent = ownership_.is_draining || ownership_.is_cut_off;
  must_open_ |= move.stage >= Stage::closing;
  move.stuck_at = std::exchange(move.stage, Stage::waiting);
  move.survey.reset();
  const Nanos most = is_urgent ? longest_hold() : std::min(most_patience_to_spread, longest_hold());
  if (!move.is_pinned) move.patience = std::min(2 * move.patience, most);
  move.rest = std::clamp(2 * move.rest, nanos(500ms), nanos(5min));
  const Nanos urgent_rest = move.is_pinned ? nanos(250ms) : nanos(50ms);
  move.due = now + (is_urgent ? urgent_rest : move.rest);
}

void Mover::hurry() {
  for (auto& [id, move] : moves_) {
    if (move.stage != Stage::waiting) continue;
    move.due = 0;
    move.is_pinned = false;
  }
}

bool Mover::has_unfinished() const {
  return std::ranges::any_of(moves_, [](const auto& move) { return !move.second.stopped.empty(); });
}

Mover::Delay Mover::delay_of(const Shard& shard) const {
  const auto found = moves_.find(shard.id);
  if (found == moves_.end() || found->second.heir == 0) return {};
  const Move& move = found->second;
  const auto cause = [&]() -> std::string_view {
    if (shard.kind->releases != 0) return "an upgrade is under way";
    if (is_linked_ && !peers_.has_lease(move.heir)) return "the node that is to take it is cut off";
    switch (move.stage == Stage::offered ? Stage::offered : move.stuck_at) {
      case Stage::waiting: return "its turn has not come yet";
      case Stage::closing:
      case Stage::flushing: return "another node does not answer";
      case Stage::offered: return "the store has not taken the move";
      default: return "an entity of its shard is busy, or slow to stop";
    }
  };
  return {cause(), move.obstacles, move.is_pinned};
}

/// An entity's timers would otherwise stand still until its next request.
Task<> Mover::start_on(NodeId node, std::vector<std::string> names) {
  const Address worker = node == parts_.router.node_id() ? worker_.self() : peers_.worker_of(node);
  starting_ += names.size();
  for (auto first = names.begin(); worker && first != names.end();) {
    const auto end = first + std::min<std::ptrdiff_t>(names.end() - first, most_started_together);
    co_await worker_.try_call(worker, StartEntities{{std::exchange(first, end), end}, ownership_.head().version}, 1s);
  }
  starting_ -= names.size();
}

}  // namespace molt::host::entity
