#include "upgrade/order.hpp"

#include <algorithm>

namespace molt::host {
namespace {

bool must_precede(const std::vector<Peer>& first, const std::vector<Peer>& second) {
  return std::ranges::any_of(first, [&](const Peer& peer) {
    return std::ranges::any_of(second, [&](const Peer& other) { return must_move_before(peer, other); });
  });
}

void add_dependants(OrderedModule& of, std::size_t module, const std::vector<OrderedModule>& all) {
  for (const OrderedModule& other : all) {
    if (other.awaited.contains(module) && other.module != of.module && of.dependants.insert(other.module).second)
      add_dependants(of, other.module, all);
  }
}

}  // namespace

std::vector<OrderedModule> order_moves(const std::vector<std::vector<Peer>>& modules) {
  std::vector<OrderedModule> order(modules.size());
  for (std::size_t i = 0; i < order.size(); ++i) {
    order[i].module = i;
    for (std::size_t other = 0; other < order.size(); ++other) {
      if (other != i && must_precede(modules[other], modules[i])) order[i].awaited.insert(other);
    }
  }
  for (OrderedModule& entry : order) add_dependants(entry, entry.module, order);

  std::set<std::size_t> placed;
  const auto is_ready = [&](const OrderedModule& entry) { return std::ranges::includes(placed, entry.awaited); };
  const auto waits_only_in_cycle = [&](const OrderedModule& entry) {
    return std::ranges::all_of(
        entry.awaited, [&](std::size_t other) { return placed.contains(other) || entry.dependants.contains(other); });
  };
  for (auto next = order.begin(); next != order.end(); ++next) {
    auto chosen = std::find_if(next, order.end(), is_ready);
    if (chosen == order.end()) chosen = std::find_if(next, order.end(), waits_only_in_cycle);
    std::rotate(next, chosen, chosen + 1);
    std::ranges::set_difference(next->awaited, placed, std::inserter(next->overtaken, next->overtaken.end()));
    std::erase_if(next->awaited, [&](std::size_t other) { return next->overtaken.contains(other); });
    placed.insert(next->module);
  }
  return order;
}

}  // namespace molt::host
