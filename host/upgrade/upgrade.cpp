// The steps of an upgrade:
//
//  1. Check (check.cpp). Load the build beside the old ones and compare schemas. A loss refuses the upgrade.
//  2. Rehearse (move.cpp). Each service's state is restored into an instance that is thrown away. A failure refuses the
//     upgrade. Up to here nothing has changed; now the build becomes current.
//  3. Quiesce (quiesce.cpp) and move (move.cpp) each service, in its own turn.
//  4. Look again, since a launch may have taken the old generation just before step 2 ended. Its lease is counted
//     before it is visible, so the upgrade knows to wait for it.
//  5. Report (report.cpp). At the deadline the moves that are left are called off, so the report stays true.
//
// All of it runs on the caller's thread under the module's Edit, so two upgrades of one module do not interleave.
#include "upgrade/upgrade.hpp"

#include <unordered_set>

#include "schema/words.hpp"
#include "upgrade/check.hpp"
#include "upgrade/move.hpp"
#include "upgrade/quiesce.hpp"

namespace molt::host {
namespace {

constexpr const char* no_turn = "it had no turn in time: it, or every worker, is stuck in a handler";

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

}  // namespace

class Upgrader::Run {
 public:
  Run(Upgrader& upgrader, const UpgradeRequest& request)
      : services_(upgrader.services_),
        router_(upgrader.router_),
        jobs_(upgrader.jobs_),
        request_(request),
        edit_(upgrader.loader_, request.module) {}

  UpgradeReport run() {
    if (request_.only != 0) check_only();
    target_ = request_.rollback ? edit_.prepare_previous() : edit_.prepare();
    report_.generation = target_->number;
    report_.build_id = target_->build_id;
    report_.is_new = target_ != edit_.current();

    const Versions services = find_new_services();
    if (checked_.empty() && edit_.current() && report_.is_new)
      report_.changes = compare(edit_.current()->schema, target_->schema).changes;
    if (report_.refusal.empty() && services.empty() && !report_.left.empty()) report_.refusal = "no service can move";
    if (report_.refusal.empty()) rehearse_all(services);
    if (!report_.refusal.empty() || request_.dry_run) return std::move(report_);

    if (request_.only == 0) {
      replaced_ = edit_.current();
      edit_.publish(target_, request_.rollback);
    }
    move_all(services);
    return std::move(report_);
  }

 private:
  /// The state version in which each service's state crosses.
  using Versions = std::map<ServiceId, std::uint32_t>;

  void check_only() {
    const std::optional<Snapshot> service = services_.snapshot(request_.only);
    if (service && service->generation->module == request_.module) return;
    throw detail::make_error(MOLT_REFUSED,
                             fmt::format("{} is not a service of {}", router_.label(request_.only), request_.module));
  }

  /// Those not met before that can move. The others are noted as left.
  Versions find_new_services() {
    Versions found;
    for (const ServiceId id : request_.only != 0 ? std::vector{request_.only} : services_.ids()) {
      std::optional<Snapshot> service = met_.contains(id) ? std::nullopt : services_.snapshot(id);
      if (!service || service->generation->module != request_.module) continue;
      if (service->moving) {  // by an earlier upgrade that has called it off, so it is about to go back
        jobs_.ask_all({id}, request_.timeout, [](Service& /*settled*/) { return true; });
        service = services_.snapshot(id);
      }
      if (!service || (service->generation == target_ && !service->moving)) continue;
      met_.insert(id);
      const std::string obstacle = service->moving ? no_turn : check(Build::of(*service->generation)).obstacle;
      if (obstacle.empty()) {
        found[id] = check(Build::of(*service->generation)).state_version;
      } else {
        leave(id, obstacle);
      }
    }
    return found;
  }

  const Compatibility& check(const Build& from) {
    if (const auto known = checked_.find(from.number); known != checked_.end()) return known->second;
    Compatibility& result = checked_[from.number] = check_move(from, *target_, request_.drop);
    for (const Change& change : result.changes) {
      const auto same = [&](const Change& known) {
        return known.part == change.part && known.field == change.field && known.what == change.what;
      };
      if (std::ranges::none_of(report_.changes, same)) report_.changes.push_back(change);
    }
    // Once others have moved it is too late to refuse, so only these services stay.
    std::string& consequence = moves_ ? result.obstacle : report_.refusal;
    if (consequence.empty()) consequence = result.loss;
    return result;
  }

  void rehearse_all(const Versions& services) {
    std::vector<ServiceId> ids;
    for (const auto& [id, version] : services) ids.push_back(id);
    const auto ask = [target = std::weak_ptr(target_),
                      versions = std::make_shared<const Versions>(services)](Service& service) -> Result<> {
      const std::shared_ptr<Build> next = target.lock();
      // One that is starting or stopping has no settled state to try.
      if (!next || service.lifecycle().phase() != Phase::running) return {};
      return rehearse(service, next, versions->at(service.id()));
    };
    const auto outcomes =
        jobs_.ask_all(ids, request_.timeout, ask, [&](std::size_t done) { tell("rehearsed", done, ids.size()); });
    for (const ServiceId id : ids) {
      const auto outcome = outcomes.find(id);
      const Result<> result =
          outcome != outcomes.end() ? outcome->second.value_or(Result<>()) : detail::make_error(MOLT_TIMEOUT, no_turn);
      if (result) {
        ++report_.rehearsed;
      } else {
        leave(id, std::string(result.error().text()));
        report_.refusal = "the rehearsal failed";
      }
    }
  }

  void move_all(Versions services) {
    moves_ = std::make_shared<Moves>(target_, jobs_.clock());
    Quiescer quiescer(router_, jobs_, moves_, request_.timeout, [&] { tell("moved", moves_->moved(), met_.size()); });
    for (int waits = 0;;) {
      for (const auto& [id, version] : services) moves_->add(id, version);
      if (jobs_.now() >= quiescer.deadline()) break;
      quiescer.run();
      // One that has ended also keeps its lease, while an offloaded job or a signal runs. So the wait is limited.
      const bool launching = is_launch_under_way() && ++waits < 200;
      services = find_new_services();
      if (services.empty() && !launching) break;
      if (services.empty()) jobs_.wait(moves_->parker(), jobs_.now() + nanos(std::chrono::milliseconds(1)));
    }
    report_moves();
  }

  /// Whether the replaced generation has more leases than services that can be seen.
  bool is_launch_under_way() {
    if (!replaced_ || replaced_ == target_ || replaced_->services == 0) return false;
    const std::uint64_t leases = replaced_->services;
    return std::cmp_less(std::ranges::count(services_.snapshots(), replaced_, &Snapshot::generation), leases);
  }

  void report_moves() {
    // A move that has begun is nearly always about to finish.
    moves_->call_off_waiting();
    const Nanos grace = jobs_.now() + nanos(std::chrono::milliseconds(100));
    while (!moves_->all_finished() && jobs_.now() < grace) jobs_.wait(moves_->parker(), grace);

    auto [moves, pauses] = moves_->call_off_all();
    std::ranges::sort(pauses);
    report_.pauses = std::move(pauses);
    std::vector<ServiceId> never_quiet;
    for (const auto& [id, move] : moves) {
      switch (move.stage) {
        case Moves::Stage::moved: ++report_.moved; break;
        case Moves::Stage::ended: ++report_.ended; break;
        case Moves::Stage::failed: leave(id, move.failure); break;
        case Moves::Stage::interrupted:
          leave(id, "its suspend(), migration or resume() was still running at the deadline, so its move is undone");
          break;
        default: never_quiet.push_back(id);
      }
    }
    explain(never_quiet);
  }

  void explain(const std::vector<ServiceId>& ids) {
    for (const ServiceId id : ids) {
      router_.run_on(id, [](Service* service) {
        if (service != nullptr) service->stop_quiescing();
      });
    }
    const auto reasons = jobs_.ask_all(ids, nanos(std::chrono::milliseconds(250)), explain_stay);
    for (const ServiceId id : ids) {
      const auto reason = reasons.find(id);
      if (const std::optional<std::string> why = reason != reasons.end() ? reason->second : no_turn) {
        leave(id, *why);
      } else {
        ++report_.ended;
      }
    }
  }

  void leave(ServiceId id, std::string why) { report_.left.push_back({router_.label(id), std::move(why)}); }

  void tell(std::string_view verb, std::size_t done, std::size_t all) {
    if (!request_.progress || jobs_.now() - last_told_ < nanos(std::chrono::milliseconds(500))) return;
    last_told_ = jobs_.now();
    request_.progress(fmt::format("{} {} of {}", verb, done, all));
  }

  const ServiceTable& services_;
  Router& router_;
  Jobs& jobs_;
  const UpgradeRequest& request_;
  Loader::Edit edit_;
  std::shared_ptr<Build> target_;
  std::shared_ptr<Generation> replaced_;
  /// By the number of the generation that services move from.
  std::map<std::uint32_t, Compatibility> checked_;
  std::unordered_set<ServiceId> met_;
  /// Null until the moves begin.
  std::shared_ptr<Moves> moves_;
  Nanos last_told_ = jobs_.now();
  UpgradeReport report_;
};

UpgradeReport Upgrader::upgrade(const UpgradeRequest& request) {
  UpgradeReport report = Run(*this, request).run();
  if (!request.dry_run) log_(report.succeeded() ? Level::info : Level::warn, "{}", report.summary(request));
  return report;
}

}  // namespace molt::host
