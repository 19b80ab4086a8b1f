#include "entity/placement.hpp"

namespace molt::host::entity {
namespace {

/// Whether one build loads all that the other may have stored. One that is on trial may yet go back.
bool can_follow(const Hosting& next, const Hosting& former) {
  return !next.is_releasing && (!next.is_on_trial || former.is_on_trial) &&
         std::ranges::includes(next.reads, former.reads);
}

}  // namespace

Placement::Placement(const Head& head, const std::string& kind) : head_(head), kind_(kind) {
  for (const auto& [epoch, member] : head.members) {
    if (const auto hosting = member.kinds.find(kind); hosting != member.kinds.end() && !member.is_draining)
      candidates_.push_back({epoch, detail::hash_name(kind + "/" + member.name), member.is_cut_off, &hosting->second});
  }
}

/// Of two runs of one node, the later wins.
template <class Accepts>
const Placement::Candidate* Placement::best(std::uint32_t shard, Accepts accepts) const {
  const Candidate* winner = nullptr;
  std::uint64_t highest = 0;
  for (const Candidate& candidate : candidates_) {
    const std::uint64_t score = mix(candidate.seed ^ mix(shard));
    if (score < highest || !accepts(candidate)) continue;
    highest = score;
    winner = &candidate;
  }
  return winner;
}

Epoch Placement::heir(Epoch owner, std::uint32_t shard) const {
  const Member& member = head_.members.at(owner);
  const Hosting& own = member.kinds.at(kind_);
  // One that can stay waits for the right heir's upgrade, so that a rolling upgrade moves nothing.
  const bool must_go = member.is_draining || member.is_cut_off;
  const Candidate* chosen = best(
      shard, [&](const Candidate& each) { return !each.is_cut_off && (!must_go || can_follow(*each.hosting, own)); });
  return chosen != nullptr && chosen->epoch != owner && can_follow(*chosen->hosting, own) ? chosen->epoch : 0;
}

/// A build that cannot follow still serves the keys that it can read, and leaves the others as they are.
Epoch Placement::taker(const Hosting& former, std::uint32_t shard) const {
  const Candidate* chosen =
      best(shard, [&](const Candidate& each) { return !each.is_cut_off && can_follow(*each.hosting, former); });
  if (chosen == nullptr) chosen = best(shard, [](const Candidate& each) { return !each.is_cut_off; });
  if (chosen == nullptr) chosen = best(shard, [](const Candidate& /*each*/) { return true; });
  return chosen != nullptr ? chosen->epoch : 0;
}

bool Placement::has_others(Epoch owner) const {
  return std::ranges::any_of(candidates_,
                             [&](const Candidate& each) { return each.epoch != owner && !each.is_cut_off; });
}

}  // namespace molt::host::entity
