#include "upgrade/rollout.hpp"

#include <molt/net_messages.hpp>

#include "schema/words.hpp"
#include "upgrade/quiesce.hpp"
#include "upgrade/trials.hpp"

namespace molt::host {
namespace {

/// The rest of a sentence about a build whose schema has `other_members`.
const char* other_members_text(const BuildFile& build) {
  if (build.is_script) return script_keeps_locals;
  return "has data members besides config, state and transient, which a move would reset (or it has a constructor or "
         "private data, and padding that could hide one)";
}

/// In its turn: why a service has not moved.
std::string explain_stay(Service& service) {
  if (service.lifecycle().is_leaving()) return "it is stopping";
  if (service.lifecycle().is_starting()) return "it is still starting";
  const std::vector<detail::TaskReport> tasks = service.instance().tasks();
  if (tasks.empty()) return "it was never free of suspended work, signals and offloaded jobs";
  const detail::TaskReport& oldest = tasks.front();
  return fmt::format("a coroutine of {} has waited on {} for {} at {}", oldest.handler, oldest.waits_on,
                     duration_text(oldest.waited.count()), oldest.where);
}

/// Whether a later release could move services off this build.
bool can_be_left(const BuildFile& build) { return !build.schema.other_members && build.saves; }

/// No module lists these as sent, and unlike the node's other messages they are not optional.
bool comes_from_sockets(const Change& change) {
  return change.field == detail::name_of<NetFrame>() || change.field == detail::name_of<NetDatagram>();
}

}  // namespace

Rollout::Rollout(Loader& loader, const ServiceTable& services, Router& router, Jobs& jobs,
                 const UpgradeRequest& request, const std::string& module, ModuleReport& own_report)
    : report(own_report),
      services_(services),
      router_(router),
      jobs_(jobs),
      request_(request),
      policy_{request.rollback, request.drop},
      edit_(loader, module),
      was_current_(edit_.current()) {
  report.module = module;
}

// Before anything changes

void Rollout::find_way_back() {
  if (was_current_ || request_.rollback || request_.dry_run) return;
  edit_.start_last_good();
  was_current_ = edit_.current();
}

void Rollout::stage(bool stays) {
  if (request_.only != 0) {
    const std::optional<Snapshot> service = services_.snapshot(request_.only);
    if (!service || service->generation->module != report.module)
      throw detail::make_error(MOLT_REFUSED,
                               fmt::format("{} is not a service of {}", router_.label(request_.only), report.module));
  }
  target_ = stays ? edit_.stage_current() : (request_.rollback ? edit_.stage_previous() : edit_.stage());
  report.generation = target_.number;
  report.build_id = target_.file->build_id;
  report.is_new = !was_current_ || target_.build != was_current_;
}

std::string Rollout::plan(bool begins_trial) {
  // Only its time, or a promotion, ends a trial that has begun.
  report.is_isolated = edit_.is_isolated() || begins_trial || (target_.build && target_.build->trial());
  if (edit_.is_isolated() && (report.is_new || !was_current_->is_isolated)) refusal_ = target_.file->why_not_isolable();
  if (begins_trial && refusal_.empty()) {
    refusal_ = Trials::check(*target_.file, *Trials::way_back(was_current_)->file);
    // The canary's way back would be out of date as soon as that trial had passed.
    if (request_.only != 0 && report.is_new && was_current_->trial())
      refusal_ =
          fmt::format("the current build of {} is on trial itself, so promote it or roll it back first", report.module);
    if (!refusal_.empty()) refusal_ = fmt::format("there can be no trial: {}; or go without: --trial none", refusal_);
  }
  if (!refusal_.empty()) return refusal_;

  movers_ = find_new_movers();
  if (was_current_ && report.is_new && request_.only == 0 && !routes_.contains(was_current_->number)) {
    note_replaced(*was_current_);
    if (routes_.empty()) {
      report.changes = compare(was_current_->schema(), target_.file->schema).changes;
      for (Change& change : report.changes) change.loses = false;  // no service has anything to lose
    }
  }
  if (refusal_.empty()) refusal_ = check_target();
  if (refusal_.empty() && movers_.empty() && !report.left.empty()) refusal_ = "no service can move";
  return refusal_;
}

void Rollout::note_replaced(const Build& build) {
  replaced_.push_back(build.file);
  if (build.code.dispatch != nullptr) replaced_in_node_.push_back(build.file);
}

/// A rollback may go where the module has been before.
std::string Rollout::check_target() const {
  if (request_.rollback || can_be_left(*target_.file) ||
      std::ranges::none_of(replaced_, [](const auto& file) { return can_be_left(*file); }))
    return {};
  const char* mend = !target_.file->saves      ? "add one"
                     : target_.file->is_script ? "mend that"
                                               : "put those in transient";
  return fmt::format(
      "no later upgrade or rollback could move a service of {}, since the new build {}; {}, or use reload",
      report.module, target_.file->saves ? other_members_text(*target_.file) : "has no save", mend);
}

bool Rollout::is_to_move(const Snapshot& service) const {
  if (only_from_ != nullptr && service.generation.get() != only_from_) return false;
  if (service.generation == target_.build) return service.isolated != report.is_isolated;
  return only_from_ == nullptr || !service.isolated;
}

/// Those not met before that can move. The others are noted as left.
std::vector<Mover> Rollout::find_new_movers() {
  std::vector<Mover> found;
  for (const ServiceId id : request_.only != 0 ? std::vector{request_.only} : services_.ids()) {
    std::optional<Snapshot> service = met_.contains(id) ? std::nullopt : services_.snapshot(id);
    if (!service || service->generation->module != report.module) continue;
    if (service->moving) {  // by an earlier upgrade that has called it off, so it is about to go back
      jobs_.ask_all({id}, request_.timeout, [](Service& /*settled*/) { return true; });
      service = services_.snapshot(id);
    }
    if (!service || (!is_to_move(*service) && !service->moving)) continue;
    met_.insert(id);
    const Build& from = Build::of(*service->generation);
    if (service->moving) {
      note_left(id, no_turn);
    } else if (const Route& route = route_from(from); route.obstacle.empty()) {
      found.push_back({id, from.file, from.number, route.crossing});
    } else {
      note_left(id, route.obstacle);
    }
  }
  return found;
}

const Rollout::Route& Rollout::route_from(const Build& from) {
  const auto [entry, added] = routes_.try_emplace(from.number);
  Route& route = entry->second;
  if (!added) return route;
  const bool is_planning = moves_ == nullptr;
  if (is_planning) note_replaced(from);
  if (from.schema().other_members)
    return route = {{}, fmt::format("it {}; use reload", other_members_text(*from.file))};
  if (!from.file->saves || !target_.file->restores)
    return route = {{}, "its module has no save or restore; use reload"};

  route.crossing = std::make_shared<Crossing>(from.schema(), target_.file->schema, policy_);
  // Once others have moved it is too late to refuse, so only these services stay.
  if (!route.crossing->is_possible()) {
    (is_planning ? refusal_ : route.obstacle) =
        fmt::format("the newer build of {} has no migration from state version {} to {}", report.module,
                    from.schema().state_version, target_.file->schema.state_version);
  }
  for (const Change& change : route.crossing->changes()) {
    const auto is_same = [&](const Change& known) {
      return known.part == change.part && known.field == change.field && known.what == change.what;
    };
    if (is_planning && std::ranges::none_of(report.changes, is_same)) report.changes.push_back(change);
    if (!is_planning && !request_.rollback && change.loses && !policy_.accepts(change.field))
      route.obstacle = fmt::format("it has only just been launched, and would lose {} {}", change.part, change.field);
  }
  return route;
}

std::vector<Peer> Rollout::peers() const {
  std::vector<Peer> all;
  for (const auto& file : replaced_) all.push_back({report.module, &file->schema, &target_.file->schema});
  return all;
}

bool Rollout::empties(const Build& build) const {
  if (build.module != report.module || request_.only != 0 || &build == target_.build.get()) return false;
  const auto route = routes_.find(build.number);
  return route == routes_.end() || route->second.obstacle.empty();
}

void Rollout::weigh_changes(bool messages_are_known) {
  if (!request_.rollback) return;
  for (Change& change : report.changes) {
    const bool goes_by_use = change.part == "state" || change.kind == Change::Kind::kept ||
                             (messages_are_known && !comes_from_sockets(change));
    if (goes_by_use && !policy_.accepts(change.field)) change.loses = false;
    if (change.loses && change.part == "message" && !messages_are_known)
      change.what += "; a module that does not list what it sends is loaded";
  }
  if (movers_.empty()) return;
  for (const Peer& peer : peers()) {
    for (const Breach& breach : find_breaches_while_moving(peer)) note_loss(breach.change);
  }
}

/// A loss that the report has already is not listed twice, but gains its cause.
void Rollout::note_loss(const Change& loss) {
  const auto known = std::ranges::find_if(
      report.changes, [&](const Change& change) { return change.part == loss.part && change.field == loss.field; });
  if (known == report.changes.end()) {
    report.changes.push_back(loss);
  } else if (!std::exchange(known->loses, true)) {
    known->what += "; " + loss.what;
  }
}

bool Rollout::rehearse(Rehearsal& rehearsal) {
  bool passed = true;
  const auto progress = [&](std::size_t done) { report_progress("rehearsed", done, movers_.size()); };
  std::map<std::string, ServiceId> first_users;
  for (const auto& [id, outcome] : rehearsal.run(movers_, target_.file, progress)) {
    for (const std::string& field : outcome.lost) first_users.try_emplace(field, id);
    if (outcome.error.empty()) {
      ++report.rehearsed;
    } else {
      note_left(id, outcome.error);
      passed = false;
    }
  }
  for (const auto& [field, id] : first_users) {
    const bool is_timer = std::ranges::any_of(
        report.changes, [&](const Change& change) { return change.part == "message" && change.field == field; });
    note_loss({is_timer ? "message" : "state", field,
               fmt::format("{} has {}", router_.label(id), is_timer ? "a timer for it" : "used it"), true});
  }
  return passed;
}

// The moves

bool Rollout::drain(bool always) {
  std::map<ServiceId, std::uint64_t> goals;
  for (const Mover& mover : movers_) {
    if (!always && !mover.crossing->may_lose_messages()) continue;
    if (const std::optional<Snapshot> service = services_.snapshot(mover.id))
      goals[mover.id] = service->messages + service->depth;
  }
  const auto has_reached = [&](const auto& goal) {
    const std::optional<Snapshot> service = services_.snapshot(goal.first);
    return !service || service->depth == 0 || service->messages >= goal.second;
  };
  Parker nobody;
  for (const Nanos deadline = later(jobs_.now(), request_.timeout);;) {
    std::erase_if(goals, has_reached);
    if (goals.empty() || jobs_.now() >= deadline) return goals.empty();
    jobs_.wait(nobody, jobs_.now() + nanos(std::chrono::milliseconds(1)));
  }
}

void Rollout::hold_back(const std::string& why) {
  report.withdrawn = report.is_new;
  if (report.withdrawn && !request_.rollback) edit_.note_held_back(*target_.file);
  for (const Mover& mover : movers_) note_left(mover.id, why);
}

void Rollout::move() {
  if (request_.only != 0) {
    if (!request_.rollback) edit_.note_canary(*target_.build);
    move_all();
    report_moves();
    if (!request_.rollback && report.is_new && report.moved == 0) edit_.note_fell_short();
    return;
  }
  edit_.publish(target_.build, request_.rollback);
  move_all();
  const bool target_failed = report_moves();
  if (!target_failed) return edit_.note_good();
  edit_.note_failure();
  report.withdrawn = report.is_new && report.moved == 0;
  if (!report.withdrawn) return;
  edit_.withdraw();
  if (!request_.rollback) edit_.note_fell_short();
}

void Rollout::move_unchecked(const Build& from, const std::shared_ptr<Build>& to, bool isolated) {
  only_from_ = &from;
  target_ = {to->file, to->number, to};
  report.generation = to->number;
  report.build_id = to->build_id;
  report.is_isolated = isolated;
  try {
    load();
  } catch (const Error& error) {
    report.is_isolated = to->is_isolated;
    return report.left.push_back({report.module, std::string(error.text())});
  }
  movers_ = find_new_movers();
  move_all();
  report_moves();
}

void Rollout::move_all() {
  moves_ = std::make_shared<Moves>(target_.build, jobs_.clock());
  Quiescer quiescer(router_, jobs_, moves_, request_.timeout,
                    [&] { report_progress("moved", moves_->moved(), met_.size()); });
  std::vector<Mover> movers = movers_;
  for (int waits = 0;;) {
    for (const Mover& mover : movers) moves_->add(mover.id, mover.generation, mover.crossing);
    if (jobs_.now() >= quiescer.deadline()) break;
    quiescer.run();
    // One that has ended also keeps its lease, while an offloaded job or a signal runs. So the wait is limited.
    const bool launching = is_launch_under_way() && ++waits < 200;
    movers = find_new_movers();
    if (movers.empty() && !launching) break;
    if (movers.empty()) jobs_.wait(moves_->parker(), jobs_.now() + nanos(std::chrono::milliseconds(1)));
  }
}

/// Whether the replaced generation has more leases than services that can be seen.
bool Rollout::is_launch_under_way() const {
  if (request_.only != 0 || !was_current_ || was_current_ == target_.build || was_current_->services == 0) return false;
  const std::uint64_t leases = was_current_->services;
  return std::cmp_less(std::ranges::count(services_.snapshots(), was_current_, &Snapshot::generation), leases);
}

bool Rollout::report_moves() {
  // A move that has begun is nearly always about to finish.
  moves_->call_off_waiting();
  const Nanos grace = jobs_.now() + nanos(std::chrono::milliseconds(100));
  while (!moves_->all_finished() && jobs_.now() < grace) jobs_.wait(moves_->parker(), grace);

  auto [moves, pauses] = moves_->call_off_all();
  report.pauses = std::move(pauses);
  bool target_failed = false;
  std::vector<ServiceId> never_quiet;
  for (const auto& [id, move] : moves) {
    switch (move.stage) {
      case Moves::Stage::moved: ++report.moved; break;
      case Moves::Stage::ended: ++report.ended; break;
      case Moves::Stage::failed:
        note_left(id, move.failure);
        target_failed |= move.target_failed;
        break;
      case Moves::Stage::interrupted:
        note_left(id, "its suspend(), migration or resume() was still running at the deadline, so its move is undone");
        break;
      default: never_quiet.push_back(id);
    }
  }
  if (report.moved > 0) target_.build->has_run = true;
  report_never_quiet(never_quiet);
  return target_failed;
}

void Rollout::report_never_quiet(const std::vector<ServiceId>& ids) {
  for (const ServiceId id : ids) {
    router_.run_on(id, [](Service* service) {
      if (service != nullptr) service->stop_quiescing();
    });
  }
  const auto reasons = jobs_.ask_all(ids, nanos(std::chrono::milliseconds(250)), explain_stay);
  for (const ServiceId id : ids) {
    const auto reason = reasons.find(id);
    if (const std::optional<std::string> why = reason != reasons.end() ? reason->second : no_turn) {
      note_left(id, *why);
    } else {
      ++report.ended;
    }
  }
}

void Rollout::report_progress(std::string_view verb, std::size_t done, std::size_t all) {
  if (!request_.progress || jobs_.now() - last_told_ < nanos(std::chrono::milliseconds(500))) return;
  last_told_ = jobs_.now();
  request_.progress(
      fmt::format("{}{} {} of {}", request_.modules.size() > 1 ? report.module + ": " : "", verb, done, all));
}

}  // namespace molt::host
