#pragma once

#include "core/jobs.hpp"
#include "loader/build_file.hpp"
#include "upgrade/crossing.hpp"
#include "upgrade/rehearsal_wire.hpp"

namespace molt::host {

/// Why an upgrade has not heard from a service.
inline constexpr const char* no_turn = "it had no turn in time: it, or every worker, is stuck in a handler";

/// A service that is to move.
struct Mover {
  ServiceId id = 0;
  std::shared_ptr<const BuildFile> from;
  /// That build's number.
  std::uint32_t generation = 0;
  std::shared_ptr<const Crossing> crossing;
};

/// Tries the moves of a release in a probe, so that no code of a new build, and no migration, runs in the node yet.
class Rehearsal {
 public:
  /// Throws if the targets do not load beside the others. A service whose build is not among those makes its own image
  /// ready.
  Rehearsal(Router& router, Jobs& jobs, const LossPolicy& policy, const BuildFiles& others, const BuildFiles& targets,
            Nanos timeout);
  ~Rehearsal();

  /// Has each service save its state, and the target restore that. It gives up at the first that takes the probe with
  /// it, or has no turn in time: others may then have no outcome.
  std::map<ServiceId, RehearsalOutcome> run(std::span<const Mover> movers,
                                            const std::shared_ptr<const BuildFile>& target,
                                            const std::function<void(std::size_t)>& progress);

 private:
  void run_batch(std::span<const Mover> movers, std::size_t target, std::map<ServiceId, RehearsalOutcome>& outcomes);
  [[nodiscard]] std::optional<std::size_t> index_of(const std::shared_ptr<const BuildFile>& file) const;

  Jobs& jobs_;
  const Nanos timeout_;
  /// What is left of the timeout. The probe's own work does not count.
  Nanos time_for_turns_;
  BuildFiles loaded_;
  /// Null once it has given up.
  std::unique_ptr<Probe> probe_;
};

}  // namespace molt::host
