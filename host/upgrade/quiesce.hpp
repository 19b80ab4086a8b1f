// Brings busy services to a moment when nothing of theirs is suspended, so that they can move.
//
// A service moves at the first such moment, whenever that is. To bring one about, it holds its new requests for a
// round, while replies go on. Between rounds the held requests are let in, and each round is twice as long as the last.
// No one rule suits every service, so the rounds take turns:
//
//  1. Hold everything. This is enough unless a suspended handler needs one of the held requests.
//  2. Let callbacks through: calls from any service that the holders wait on, directly or through others. Those are
//     found by following pending calls from service to service. Such a service may also bring new work, which cannot be
//     told from a callback, nor be held without reordering its messages. So it becomes a helper, and holds its own
//     requests under the same rule until the round ends. A cycle of calls thereby runs dry as a whole.
//  3. The same, and let sends, timers and frames through too, for handlers that wait on a condition.
#pragma once

#include <random>

#include "core/jobs.hpp"
#include "upgrade/moves.hpp"

namespace molt::host {

class Quiescer {
 public:
  /// `progress` is called now and then while it waits.
  Quiescer(Router& router, Jobs& jobs, std::shared_ptr<Moves> moves, Nanos timeout, std::function<void()> progress);

  /// Returns when every move has finished, or the time is up.
  void run();
  [[nodiscard]] Nanos deadline() const noexcept { return deadline_; }

 private:
  struct CallGraph;

  void hold_everything(Nanos length, bool staggered);
  void hold_all_but_callbacks(Nanos length, bool calls_only);
  /// True if every move has finished by then.
  bool wait_for_moves(Nanos until);

  Router& router_;
  Jobs& jobs_;
  const std::shared_ptr<Moves> moves_;
  const Nanos longest_hold_;
  const Nanos deadline_;
  const std::function<void()> progress_;
  const std::shared_ptr<CallGraph> graph_;
  /// The latest, kept so that a service which is slow to get a turn still finds its job wanted.
  std::optional<Jobs::Batch> batch_;
  std::minstd_rand random_;
};

}  // namespace molt::host
