#include "upgrade/order.hpp"

#include <algorithm>

namespace molt::host {
namespace {

bool must_precede(const std::vector<Peer>& first, const std::vector<Peer>& second) {
  return std::ranges::any_of(first, [&](const Peer& peer) {
    return std::ranges::any_of(second, [&](const Peer& other) { return must_move_before(peer, other); });
  });
}

void add_dependants(Turn& of, std::size_t module, const std::vector<Turn>& all) {
  for (const Turn& other : all) {
    if (other.awaited.contains(module) && other.module != of.module && of.dependants.insert(other.module).second)
      add_dependants(of, other.module, all);
  }
}

}  // namespace

std::vector<Turn> order_moves(const std::vector<std::vector<Peer>>& modules) {
  std::vector<Turn> turns(modules.size());
  for (std::size_t i = 0; i < turns.size(); ++i) {
    turns[i].module = i;
    for (std::size_t other = 0; other < turns.size(); ++other) {
      if (other != i && must_precede(modules[other], modules[i])) turns[i].awaited.insert(other);
    }
  }
  for (Turn& turn : turns) add_dependants(turn, turn.module, turns);

  std::set<std::size_t> placed;
  const auto is_ready = [&](const Turn& turn) { return std::ranges::includes(placed, turn.awaited); };
  const auto waits_only_in_cycle = [&](const Turn& turn) {
    return std::ranges::all_of(
        turn.awaited, [&](std::size_t other) { return placed.contains(other) || turn.dependants.contains(other); });
  };
  for (auto next = turns.begin(); next != turns.end(); ++next) {
    auto chosen = std::find_if(next, turns.end(), is_ready);
    if (chosen == turns.end()) chosen = std::find_if(next, turns.end(), waits_only_in_cycle);
    std::rotate(next, chosen, chosen + 1);
    std::ranges::set_difference(next->awaited, placed, std::inserter(next->overtaken, next->overtaken.end()));
    std::erase_if(next->awaited, [&](std::size_t other) { return next->overtaken.contains(other); });
    placed.insert(next->module);
  }
  return turns;
}

}  // namespace molt::host
