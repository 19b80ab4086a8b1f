#include "node/supervisor.hpp"

#include "config/node_file.hpp"
#include "schema/words.hpp"

namespace molt::host {
namespace {

constexpr Nanos longest_restart_delay = nanos(std::chrono::seconds(30));

const std::string& title(const ServiceSettings& service) {
  return service.name.empty() ? service.module : service.name;
}

/// What is fixed for a service when it is launched.
auto launch_keys(const ServiceSettings& s) {
  return std::tie(s.mailbox_messages, s.mailbox_bytes, s.max_in_flight, s.start_timeout, s.stop_timeout,
                  s.on_exception);
}
auto restart_keys(const ServiceSettings& s) {
  return std::tie(s.restart, s.restart_delay, s.restart_limit, s.restart_window, s.critical);
}

}  // namespace

Supervisor::Supervisor(Launcher& launcher, Jobs& jobs, const Names& names, Log& log, NodeSettings node,
                       std::function<void(const std::string&)> give_up)
    : launcher_(launcher),
      jobs_(jobs),
      names_(names),
      log_(log),
      node_(std::move(node)),
      give_up_(std::move(give_up)),
      thread_([this] { restart_when_due(); }) {}

Supervisor::~Supervisor() {
  retire();
  thread_.join();
}

void Supervisor::start(const std::vector<ServiceSettings>& services, const std::atomic<bool>& cancelled) {
  const std::lock_guard changing(changing_);
  for (const ServiceSettings& service : services) {
    if (cancelled) throw detail::make_error(MOLT_REFUSED, "the node was stopped while it was starting");
    const auto entry = std::make_shared<Entry>(Entry{.settings = service});
    {
      const std::lock_guard guard(mutex_);
      entries_.push_back(entry);
    }
    launch(entry, false).value();
  }
}

Result<> Supervisor::launch(const EntryPtr& entry, bool restarting) {
  std::unique_lock lock(mutex_);
  const ServiceSettings& service = entry->settings;
  Launch wanted{service.module, entry->names, service.config.encoded(), Rank::configured,
                std::make_shared<Policy>(policy_of(node_, service))};
  // A name that it had registered itself may have gone to another service meanwhile.
  std::erase_if(wanted.names, [&](const std::string& name) { return name == service.name || names_.find(name) != 0; });
  if (!service.name.empty()) wanted.names.insert(wanted.names.begin(), service.name);
  entry->restart_at.reset();
  lock.unlock();

  // The end may be reported before the start is, so whichever comes second acts on it.
  struct Life {
    bool started = false;
    std::optional<Ending> early_end;
  };
  const auto life = std::make_shared<Life>();
  const Result<Address> address = launcher_.launch_and_wait(wanted, [this, entry, life](const Ending& ending) {
    const std::lock_guard guard(mutex_);
    if (life->started) return ended(*entry, ending);
    life->early_end = ending;
  });
  lock.lock();
  if (!address) {
    if (restarting) ended(*entry, {std::string(address.error().text()), entry->names});
    return address.error();
  }
  life->started = true;
  entry->id = address->raw().id;
  if (const auto& early_end = life->early_end) ended(*entry, *early_end);
  return {};
}

/// Under `mutex_`.
void Supervisor::ended(Entry& entry, const Ending& ending) {
  entry.id = 0;
  entry.names = ending.names;
  if (retired_ || !entry.listed) return;
  const ServiceSettings& service = entry.settings;
  const bool failed = !ending.failure.empty();
  const std::string cause = fmt::format("{} has ended{}{}", title(service), failed ? ": " : "", ending.failure);
  if (service.restart == Restart::never || (service.restart == Restart::on_failure && !failed)) {
    if (service.critical && failed) give_up_(cause + "; it is critical");
    return;
  }

  const Nanos now = read_clock(CLOCK_MONOTONIC);
  while (!entry.restarts.empty() && now - entry.restarts.front() > service.restart_window.count())
    entry.restarts.pop_front();
  if (entry.restarts.size() >= service.restart_limit) {
    const std::string why = fmt::format("{}; giving up after {} restarts within {}", cause, entry.restarts.size(),
                                        duration_text(service.restart_window.count()));
    if (service.critical) return give_up_(why + ", and it is critical");
    return log_(Level::error, "{}", why);
  }
  Nanos delay = service.restart_delay.count();
  for (std::size_t i = 0; i < entry.restarts.size() && delay > 0 && delay < longest_restart_delay; ++i)
    delay = std::min(2 * delay, longest_restart_delay);
  log_(Level::warn, "{}; restarting it in {}", cause, duration_text(delay));
  entry.restarts.push_back(now);
  entry.restart_at = later(now, delay);
  wake_.notify_one();
}

std::string Supervisor::stop(ServiceId id, const std::string& label) {
  const std::optional<std::string> failure =
      launcher_.end_and_wait(id, true, later(launcher_.stop_timeout(id), nanos(std::chrono::seconds(1))));
  if (!failure) return label + " did not stop in time";
  return failure->empty() ? "" : fmt::format("{}: {}", label, *failure);
}

void Supervisor::restart_when_due() {
  pthread_setname_np(pthread_self(), "molt-supervisor");
  const auto due_at = [](const EntryPtr& entry) { return entry->restart_at.value_or(never); };
  for (std::unique_lock lock(mutex_); !retired_;) {
    const EntryPtr next = entries_.empty() ? nullptr : *std::ranges::min_element(entries_, {}, due_at);
    if (!next || due_at(next) > read_clock(CLOCK_MONOTONIC)) {
      wake_.wait_until(lock, std::chrono::steady_clock::time_point(nanoseconds(next ? due_at(next) : never)));
      continue;
    }
    lock.unlock();
    const std::lock_guard changing(changing_);
    lock.lock();
    if (retired_ || !next->listed || !next->restart_at) continue;
    lock.unlock();
    launch(next, true);
    lock.lock();
  }
}

std::vector<ServiceId> Supervisor::retire() {
  const std::lock_guard guard(mutex_);
  retired_ = true;
  wake_.notify_one();
  std::vector<ServiceId> running;
  for (const EntryPtr& entry : entries_) {
    if (entry->id != 0) running.push_back(entry->id);
  }
  return running;
}

bool Supervisor::all_running() const {
  const std::lock_guard guard(mutex_);
  return std::ranges::none_of(entries_, [](const EntryPtr& entry) { return entry->restart_at.has_value(); });
}

ServiceId Supervisor::id_of(const Entry& entry) const {
  const std::lock_guard guard(mutex_);
  return entry.id;
}

std::vector<Supervisor::Step> Supervisor::apply(const std::vector<ServiceSettings>& services, bool dry_run) {
  const std::lock_guard changing(changing_);
  std::vector<EntryPtr> unlisted = entries_;
  std::vector<EntryPtr> listed(services.size());
  // Services without a name are told apart by their config where that is unchanged, and otherwise by their order.
  for (const bool by_config : {true, false}) {
    for (std::size_t i = 0; i < services.size(); ++i) {
      const auto match = std::ranges::find_if(unlisted, [&](const EntryPtr& entry) {
        const ServiceSettings& known = entry->settings;
        return known.name == services[i].name && known.module == services[i].module &&
               (!by_config || known.config == services[i].config);
      });
      if (listed[i] || match == unlisted.end()) continue;
      listed[i] = *match;
      unlisted.erase(match);
    }
  }
  for (std::size_t i = 0; i < services.size(); ++i) {
    if (!listed[i]) listed[i] = std::make_shared<Entry>(Entry{.settings = services[i]});
  }
  if (!dry_run) {
    const std::lock_guard guard(mutex_);
    if (retired_) throw detail::make_error(MOLT_REFUSED, "the node is stopping");
    for (const EntryPtr& entry : unlisted) entry->listed = false;
    entries_ = listed;
  }

  std::vector<Step> steps;
  for (auto entry = unlisted.rbegin(); entry != unlisted.rend(); ++entry) {
    const ServiceId id = id_of(**entry);
    if (id == 0) continue;
    Step& step = steps.emplace_back(title((*entry)->settings), "stop");
    if (!dry_run) step.error = stop(id, step.service);
  }
  for (std::size_t i = 0; i < services.size(); ++i) {
    if (std::optional<Step> step = update(listed[i], services[i], dry_run)) steps.push_back(std::move(*step));
  }
  return steps;
}

std::optional<Supervisor::Step> Supervisor::update(const EntryPtr& entry, const ServiceSettings& wanted, bool dry_run) {
  const ServiceSettings before = entry->settings;
  const ServiceId id = id_of(*entry);
  std::vector<std::string> changes;
  if (id == 0) changes.emplace_back("start");
  if (id != 0 && before.config != wanted.config) changes.emplace_back("pass on the new config");
  if (id != 0 && restart_keys(before) != restart_keys(wanted)) changes.emplace_back("change its supervision");
  if (id != 0 && launch_keys(before) != launch_keys(wanted))
    changes.emplace_back("its new limits or on_exception need a restart of the service");
  if (changes.empty()) return std::nullopt;
  Step step{title(wanted), fmt::format("{}", fmt::join(changes, "; ")), {}};
  if (dry_run) return step;

  Result<> outcome;
  if (id != 0 && before.config != wanted.config) {
    try {
      outcome = jobs_.ask(id, node_.call_timeout.count(),
                          [config = wanted.config](Service& service) { return service.reconfigure(config.encoded()); });
    } catch (const Error& error) {
      outcome = error;
    }
  }
  {
    const std::lock_guard guard(mutex_);
    entry->settings = wanted;
    if (!outcome) entry->settings.config = before.config;
    if (id == 0) entry->restarts.clear();
  }
  if (id == 0) outcome = launch(entry, false);
  if (!outcome) step.error = outcome.error().text();
  return step;
}

}  // namespace molt::host
