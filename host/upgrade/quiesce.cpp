#include "upgrade/quiesce.hpp"

#include <set>

namespace molt::host {
namespace {

constexpr Nanos millisecond = nanos(std::chrono::milliseconds(1));
constexpr Nanos first_hold = 5 * millisecond;
/// What is suspended may be a background loop, which no hold will end. Callers should not pay much to find that out.
constexpr Nanos longest_hold_without_handlers = 40 * millisecond;

/// Has a service hold, if it is still waiting to move. Returns until when, or nothing if it is not waiting.
std::optional<Nanos> hold_until_moved(Moves& moves, ServiceId id, Service* service, HoldRule rule, Nanos now,
                                      Nanos until) {
  if (!moves.move_when_quiet(id, service)) return std::nullopt;
  if (service->lifecycle().phase() != Phase::running || service->instance().is_idle()) return now;
  if (service->instance().suspended_handlers() == 0) until = std::min(until, now + longest_hold_without_handlers);
  service->hold_requests(std::move(rule), until);
  moves.note_hold(id, until);
  return until;
}

}  // namespace

/// What the services have said of their calls so far. They add to it in their turns.
struct Quiescer::CallGraph {
  void learn_from(Service& service, const Router& router) {
    const std::vector<ServiceId> callees =
        service.pending_calls() != nullptr ? service.pending_calls()->callees() : std::vector<ServiceId>();
    const std::lock_guard guard(mutex);
    for (const ServiceId callee : callees) awaited.emplace(router.address_of(callee));
    Quiescing* state = service.quiescing();
    if (state == nullptr) return;
    // A replier may be on another node, or have had the call forwarded to it. No pending call names those.
    awaited.merge(std::exchange(state->repliers, {}));
    for (const Address sender : std::exchange(state->let_through, {})) {
      if (sender.raw().node == router.node_id() && awaited.contains(sender)) helpers.insert(sender.raw().id);
    }
  }

  void note_hold(Nanos until) {
    const std::lock_guard guard(mutex);
    holds_end = std::max(holds_end, until);
  }

  /// A helper holds for as long as any of the others does.
  void hold_if_helper(Service& service, const HoldRule& rule, Nanos now) {
    const std::lock_guard guard(mutex);
    if (!helpers.contains(service.id()) || service.lifecycle().phase() != Phase::running || now >= holds_end) return;
    helpers_hold_from = std::min(helpers_hold_from, now);
    service.hold_requests(rule, holds_end);
  }

  /// For how long helpers have held in the round that is over, if any has.
  std::optional<Nanos> end_round(Nanos now) {
    const std::lock_guard guard(mutex);
    const Nanos end = std::min(now, std::exchange(holds_end, 0));
    const Nanos from = std::exchange(helpers_hold_from, never);
    return from <= end ? std::optional(end - from) : std::nullopt;
  }

  std::mutex mutex;
  /// Those that a holder has waited on, directly or not.
  AddressSet awaited;
  /// Those of them whose requests have got past a hold.
  std::set<ServiceId> helpers;
  Nanos holds_end = 0;
  Nanos helpers_hold_from = never;
};

Quiescer::Quiescer(Router& router, Jobs& jobs, std::shared_ptr<Moves> moves, Nanos timeout,
                   std::function<void()> progress)
    : router_(router),
      jobs_(jobs),
      moves_(std::move(moves)),
      longest_hold_(std::max(first_hold, timeout / 8)),
      deadline_(later(jobs.now(), timeout)),
      progress_(std::move(progress)),
      graph_(std::make_shared<CallGraph>()),
      random_(router.node_id()) {}

void Quiescer::run() {
  Nanos length = first_hold;
  for (int round = 0; !moves_->all_finished() && jobs_.now() < deadline_; ++round) {
    if (round % 3 == 0) {
      hold_everything(length, round > 0);
    } else {
      hold_all_but_callbacks(length, round % 3 == 2);
    }
    wait_for_moves(later(jobs_.now(), length / 2));
    length = std::min(later(length, length), longest_hold_);
  }
  batch_.reset();
}

/// Holders that wait on each other in a way that no graph shows need one of them to give up first: hence `staggered`.
void Quiescer::hold_everything(Nanos length, bool staggered) {
  const auto hold = [&jobs = jobs_, moves = moves_, deadline = deadline_, length, staggered, salt = random_()](
                        ServiceId id, Service* service) {
    std::minstd_rand random(id + salt);
    random.discard(1);
    const Nanos own = staggered ? std::uniform_int_distribution<Nanos>(length / 2, length)(random) : length;
    const Nanos now = jobs.now();
    hold_until_moved(*moves, id, service, {}, now, std::min(later(now, own), deadline));
  };
  Jobs::Batch& batch = batch_.emplace(jobs_, moves_->waiting(), hold);
  // However long it takes to reach many services; but a stuck one must not delay the others' next round.
  for (std::size_t before = 0; !batch.wait(std::min(jobs_.now() + (20 * millisecond), deadline_));) {
    progress_();
    if (jobs_.now() >= deadline_ || std::exchange(before, batch.finished()) == batch.finished()) break;
  }
  wait_for_moves(later(jobs_.now(), length));
}

/// Each pass follows the calls one step further, and gives the holders what has been found.
void Quiescer::hold_all_but_callbacks(Nanos length, bool calls_only) {
  const Nanos began = jobs_.now();
  const Nanos until = std::min(later(began, length), deadline_);
  for (bool finished = false; !finished && jobs_.now() < until;) {
    const std::vector<ServiceId> waiting = moves_->waiting();
    std::set<ServiceId> members(waiting.begin(), waiting.end());
    std::unique_lock lock(graph_->mutex);
    const HoldRule rule{std::make_shared<const AddressSet>(graph_->awaited), calls_only};
    lock.unlock();
    for (const Address awaited : *rule.callers) {
      if (awaited.raw().node == router_.node_id()) members.insert(awaited.raw().id);
    }
    const auto visit = [&router = router_, &jobs = jobs_, moves = moves_, graph = graph_, rule, began, until](
                           ServiceId id, Service* service) {
      const std::optional<Nanos> holds_until = hold_until_moved(*moves, id, service, rule, began, until);
      if (service == nullptr) return;
      if (holds_until) {
        graph->note_hold(*holds_until);
      } else {
        graph->hold_if_helper(*service, rule, jobs.now());
      }
      graph->learn_from(*service, router);
    };
    batch_.emplace(jobs_, std::vector(members.begin(), members.end()), visit);
    constexpr Nanos time_for_each = 5000;
    finished = wait_for_moves(std::min(jobs_.now() + millisecond + (std::ssize(members) * time_for_each), until));
  }
  if (const std::optional<Nanos> pause = graph_->end_round(jobs_.now())) moves_->note_pause(*pause);
  if (!moves_->all_finished()) return;

  batch_.reset();
  std::unique_lock lock(graph_->mutex);
  const std::set<ServiceId> helpers = graph_->helpers;
  lock.unlock();
  for (const ServiceId id : helpers) {
    router_.run_on(id, [](Service* helper) {
      if (helper != nullptr) helper->end_hold();
    });
  }
}

bool Quiescer::wait_for_moves(Nanos until) {
  until = std::min(until, deadline_);
  while (!moves_->all_finished() && jobs_.now() < until) {
    jobs_.wait(moves_->parker(), std::min(until, jobs_.now() + (100 * millisecond)));
    progress_();
  }
  return moves_->all_finished();
}

}  // namespace molt::host
