#pragma once

#include <fmt/format.h>

#include "support/support.hpp"

namespace molt::test {

/// Runs a simulation for each seed that MOLT_SIMULATION_SEEDS and MOLT_SIMULATION_FIRST choose: see `./dev simulate`.
/// It returns the promise that was broken, or nothing. The result is the number of seeds. A simulation that
/// takes `cost` times as long as the others runs that many times fewer.
inline std::uint64_t try_seeds(const std::function<std::string(std::uint64_t)>& simulate, std::uint64_t cost = 1) {
  const std::uint64_t first = from_environment("MOLT_SIMULATION_FIRST", 1);
  const std::uint64_t seeds = (from_environment("MOLT_SIMULATION_SEEDS", sanitized ? 10 : 50) + cost - 1) / cost;
  for (std::uint64_t seed = first; seed < first + seeds; ++seed) {
    BOOST_TEST_CHECKPOINT("seed " << seed);  // for a crash
    const std::string broken = simulate(seed);
    BOOST_REQUIRE_MESSAGE(
        broken.empty(),
        fmt::format("seed {0} breaks the promise that {1}; to repeat it: ./dev simulate 1 {0}", seed, broken));
  }
  return seeds;
}

}  // namespace molt::test
