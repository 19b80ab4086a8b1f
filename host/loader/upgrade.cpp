// Moves a module's running services to another build.
//
//  1. Load the build beside the old ones and compare schemas. Whatever would be lost refuses the upgrade.
//  2. Rehearse: each service's state is restored into an instance that is thrown away. A failure ends the upgrade.
//     Up to here nothing has changed; now the build becomes current.
//  3. Move each service in its own turn, when nothing of it is suspended. One that is busy holds its requests for a
//     while. Services that wait for each other would hold for ever, so a hold runs out, and the next try comes after
//     a random delay and lasts longer.
//  4. Look again, since a launch may have taken the old generation just before step 2 ended. Its lease is counted
//     before it is visible, so the upgrade knows to wait for it.
//
// All of it runs on the caller's thread under the module's Edit, so two upgrades of one module do not interleave.
#include "loader/upgrade.hpp"

#include <random>
#include <unordered_set>

#include "core/errand.hpp"
#include "schema/words.hpp"

namespace molt::host {
namespace {

constexpr Nanos first_hold = nanos(std::chrono::milliseconds(5));

/// One try at moving a service.
struct Attempt {
  bool moved = false;
  /// Why it never will.
  std::string failure;
  Nanos pause = 0;
  /// Holding requests for longer may help: it is handlers that are suspended.
  bool has_handlers = false;
};

class Upgrade {
 public:
  Upgrade(Core& core, Loader& loader, const UpgradeRequest& request)
      : core_(core), request_(request), edit_(loader, request.module) {}

  UpgradeReport run() {
    if (request_.only != 0) check_only();
    target_ = request_.rollback ? edit_.prepare_previous() : edit_.prepare();
    report_.generation = target_->number;
    report_.build_id = target_->build_id;
    report_.is_new = target_ != edit_.current();

    std::vector<ServiceId> services = find_new_services();
    if (sources_.empty() && edit_.current() && report_.is_new)
      report_.changes = compare(edit_.current()->schema, target_->schema).changes;
    if (report_.refusal.empty() && services.empty() && !report_.left.empty()) report_.refusal = "no service can move";
    if (report_.refusal.empty()) rehearse(services);
    if (!report_.refusal.empty() || request_.dry_run) return std::move(report_);

    if (request_.only == 0) publish();
    move(std::move(services));
    std::ranges::sort(report_.pauses);
    return std::move(report_);
  }

 private:
  struct Source {
    std::shared_ptr<Generation> generation;
    std::uint32_t state_version = 0;
    /// Why its services stay, if they do.
    std::string obstacle;
  };

  struct Waiting {
    Nanos hold = first_hold;
    std::uint32_t state_version = 0;
  };

  [[nodiscard]] Nanos time() const { return core_.clock().steady(); }

  void check_only() {
    const std::optional<Snapshot> service = core_.snapshot(request_.only);
    if (service && service->generation->module == request_.module) return;
    throw detail::make_error(MOLT_REFUSED,
                             fmt::format("{} is not a service of {}", core_.label(request_.only), request_.module));
  }

  void publish() {
    replaced_ = edit_.current();
    edit_.publish(target_, request_.rollback);
  }

  /// Those not met before that can move. The others are noted as left.
  std::vector<ServiceId> find_new_services() {
    std::vector<ServiceId> found;
    for (const ServiceId id : request_.only != 0 ? std::vector{request_.only} : core_.services().ids()) {
      const std::optional<Snapshot> service = core_.snapshot(id);
      if (!service || service->generation == target_ || service->generation->module != request_.module ||
          !met_.insert(id).second)
        continue;
      const Source& from = source(service->generation);
      if (from.obstacle.empty()) {
        waiting_[id].state_version = from.state_version;
        found.push_back(id);
      } else {
        leave(id, from.obstacle);
      }
    }
    return found;
  }

  const Source& source(const std::shared_ptr<Generation>& generation) {
    const auto [entry, added] = sources_.try_emplace(generation->number, Source{generation, 0, {}});
    if (added) entry->second.obstacle = find_obstacle(entry->second);
    return entry->second;
  }

  std::string find_obstacle(Source& from) {
    const ModuleSchema& schema = Build::of(*from.generation).schema;
    if (schema.other_members) {
      return "it has data members besides config, state and transient, which a move would reset (or it has a "
             "constructor or private data, and padding that could hide one); use reload";
    }
    if (from.generation->code.save == nullptr || target_->code.restore == nullptr)
      return "its module has no save or restore; use reload";

    const Transition transition = compare(schema, target_->schema);
    std::vector<std::string> losses;
    std::string drops;
    for (const Change& change : transition.changes) {
      const auto same = [&](const Change& known) {
        return known.part == change.part && known.field == change.field && known.what == change.what;
      };
      if (std::ranges::none_of(report_.changes, same)) report_.changes.push_back(change);
      const auto covers = [&](const std::string& dropped) {
        return change.field == dropped || change.field.starts_with(dropped + ".");
      };
      if (!change.loses || std::ranges::any_of(request_.drop, covers)) continue;
      losses.push_back(fmt::format("{} {} ({})", change.part, change.field, change.what));
      drops += " --drop " + change.field;
    }
    std::string refusal;
    if (!losses.empty())
      refusal = fmt::format("it would lose {}; migrate that, or accept it with{}", fmt::join(losses, ", "), drops);
    if (!transition.state_version) {
      refusal = fmt::format("the newer build has no migration from state version {} to {}", schema.state_version,
                            target_->schema.state_version);
    }
    from.state_version = transition.state_version.value_or(0);
    if (!moving_ && report_.refusal.empty()) report_.refusal = refusal;
    return moving_ ? refusal : std::string();
  }

  void rehearse(const std::vector<ServiceId>& services) {
    auto versions = std::make_shared<std::map<std::uint32_t, std::uint32_t>>();
    for (const auto& [number, from] : sources_) (*versions)[number] = from.state_version;
    const auto ask = [target = std::weak_ptr(target_), versions](Context& service) -> Result<> {
      const std::shared_ptr<Build> next = target.lock();
      // One that is starting or stopping has no settled state to try.
      if (!next || service.phase() != Phase::running) return {};
      return service.rehearse(*next, versions->at(service.generation()->number));
    };
    const auto outcomes = Errand<Result<>>(core_).ask_all(
        services, request_.timeout, ask, [&](std::size_t done) { tell("rehearsed", done, services.size()); });
    for (const ServiceId id : services) {
      const auto outcome = outcomes.find(id);
      if (outcome != outcomes.end() && outcome->second.value_or(Result<>())) {
        ++report_.rehearsed;
        continue;
      }
      leave(id, outcome == outcomes.end() ? no_turn : std::string(outcome->second.value_or(Result<>()).error().text()));
      report_.refusal = "the rehearsal failed";
    }
  }

  void move(std::vector<ServiceId> services) {
    moving_ = true;
    const Nanos deadline = later(time(), request_.timeout);
    {
      Errand<Attempt> errand(core_);
      std::multimap<Nanos, ServiceId> retries;
      for (Nanos now = time(); now < deadline || (holding_ > 0 && now < later(deadline, 20 * first_hold));
           now = time()) {
        for (; !retries.empty() && retries.begin()->first <= now; retries.erase(retries.begin()))
          services.push_back(retries.begin()->second);
        for (; now < deadline && !services.empty() && errand.has_room(); services.pop_back())
          try_to_move(errand, services.back(), deadline - now);
        if (waiting_.empty()) {
          const bool launching = launch_is_under_way();
          services = find_new_services();
          if (services.empty() && !launching) break;
        }
        for (const auto& [id, attempt] : errand.collect()) {
          if (const std::optional<Nanos> delay = settle(id, attempt)) retries.emplace(time() + *delay, id);
        }
        tell("moved", report_.moved, met_.size());
      }
    }
    explain_the_rest();
  }

  void try_to_move(Errand<Attempt>& errand, ServiceId id, Nanos time_left) {
    ++holding_;
    const Waiting& waiting = waiting_.at(id);
    errand.send(id, [target = std::weak_ptr(target_), hold = std::min(waiting.hold, time_left),
                     version = waiting.state_version](Context& service, const Errand<Attempt>::Finish& finish) {
      service.hold_until_quiet(
          hold, [&service, target, version, finish, began = service.core().clock().steady()](bool quiet) {
            Attempt attempt{.has_handlers = service.suspended_handlers() > 0};
            if (std::shared_ptr<Build> next = quiet && !finish.too_late() ? target.lock() : nullptr) {
              const Result<> moved = service.move_to(Lease(std::move(next)), version);
              attempt.moved = static_cast<bool>(moved);
              if (!moved) attempt.failure = moved.error().text();
            }
            attempt.pause = service.core().clock().steady() - began;
            finish(std::move(attempt));
          });
    });
  }

  /// Returns how long to wait before the next try, if there is to be one.
  std::optional<Nanos> settle(ServiceId id, const std::optional<Attempt>& attempt) {
    --holding_;
    if (attempt) report_.pauses.push_back(attempt->pause);
    if (attempt && !attempt->moved && attempt->failure.empty()) {
      Nanos& hold = waiting_.at(id).hold;
      const Nanos delay = std::uniform_int_distribution<Nanos>(0, 2 * hold)(random_);
      if (attempt->has_handlers) hold = std::min(2 * hold, std::max(first_hold, request_.timeout / 8));
      return delay;
    }
    if (attempt && attempt->moved) ++report_.moved;
    if (attempt && !attempt->moved) leave(id, attempt->failure);
    waiting_.erase(id);
    return std::nullopt;
  }

  /// Whether the replaced generation has more leases than services that can be seen.
  bool launch_is_under_way() {
    if (!replaced_ || replaced_ == target_ || replaced_->services == 0) return false;
    const std::uint64_t leases = replaced_->services;
    const std::vector<Snapshot> all = core_.snapshots();
    // One that has ended keeps its lease while an offloaded job or a signal runs, so this does not wait for long.
    return std::cmp_less(std::ranges::count(all, replaced_, &Snapshot::generation), leases) &&
           ++waits_for_launch_ < 200;
  }

  void explain_the_rest() {
    std::vector<ServiceId> rest;
    for (const auto& [id, waiting] : waiting_) rest.push_back(id);
    const auto ask = [number = target_->number](Context& service) -> std::string {
      if (service.generation()->number == number) return {};
      if (service.phase() != Phase::running)
        return service.phase() == Phase::starting ? "it is still starting" : "it is stopping";
      const std::vector<detail::TaskReport> tasks = service.tasks();
      if (tasks.empty()) return "it was never free of suspended work, signals and offloaded jobs";
      const detail::TaskReport& oldest = tasks.front();
      return fmt::format("a coroutine of {} has waited on {} for {} at {}", oldest.handler, oldest.waits_on,
                         duration_text(oldest.waited.count()), oldest.where);
    };
    const auto reasons = Errand<std::string>(core_).ask_all(rest, nanos(std::chrono::milliseconds(250)), ask);
    for (const ServiceId id : rest) {
      const auto reason = reasons.find(id);
      const std::optional<std::string> why = reason != reasons.end() ? reason->second : no_turn;
      if (why) why->empty() ? static_cast<void>(++report_.moved) : leave(id, *why);
    }
  }

  void leave(ServiceId id, std::string why) { report_.left.push_back({core_.label(id), std::move(why)}); }

  void tell(std::string_view verb, std::size_t done, std::size_t all) {
    if (!request_.progress || time() - last_told_ < nanos(std::chrono::milliseconds(500))) return;
    last_told_ = time();
    request_.progress(fmt::format("{} {} of {}", verb, done, all));
  }

  static constexpr const char* no_turn = "it had no turn in time: it, or every worker, is stuck in a handler";

  Core& core_;
  const UpgradeRequest& request_;
  Loader::Edit edit_;
  std::shared_ptr<Build> target_;
  std::shared_ptr<Generation> replaced_;
  std::map<std::uint32_t, Source> sources_;
  std::unordered_set<ServiceId> met_;
  std::unordered_map<ServiceId, Waiting> waiting_;
  std::size_t holding_ = 0;
  int waits_for_launch_ = 0;
  bool moving_ = false;
  Nanos last_told_ = time();
  std::minstd_rand random_{core_.node_id()};
  UpgradeReport report_;
};

}  // namespace

Result<std::string> save_state(Context& service) {
  return service.save(Build::of(*service.generation().shared()).schema.state_version);
}

UpgradeReport upgrade(Core& core, Loader& loader, const UpgradeRequest& request) {
  UpgradeReport report = Upgrade(core, loader, request).run();
  if (!request.dry_run) core.log()(report.succeeded() ? Level::info : Level::warn, "{}", report.summary(request));
  return report;
}

std::string UpgradeReport::summary(const UpgradeRequest& request) const {
  const std::string first_left = left.empty() ? "" : fmt::format(": {}: {}", left.front().service, left.front().why);
  if (!refusal.empty())
    return fmt::format("{} is not {}, and nothing has changed: {}{}", request.module,
                       request.rollback ? "rolled back" : "upgraded", refusal, first_left);
  const std::string rest = left.empty() ? "" : fmt::format(", {} left{}", left.size(), first_left);
  if (request.dry_run)
    return fmt::format("{}: {} rehearsed for build {:.12}, and nothing has changed{}", request.module, rehearsed,
                       build_id, rest);
  if (!is_new && moved == 0 && left.empty())
    return fmt::format("{} is unchanged: nothing to move to generation {}", request.module, generation);
  return fmt::format("{}: {} moved to generation {} (build {:.12}), longest pause {}{}", request.module, moved,
                     generation, build_id, duration_text(pauses.empty() ? 0 : pauses.back()), rest);
}

}  // namespace molt::host
