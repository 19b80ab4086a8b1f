#include "node/node.hpp"

#include "admin/server.hpp"
#include "admin/standard_commands.hpp"
#include "base/signals.hpp"
#include "blobs/feature.hpp"
#include "cluster/feature.hpp"
#include "entity/entities.hpp"
#include "entity/table.hpp"
#include "groups/lone_node.hpp"
#include "net/feature.hpp"
#include "node/entity_commands.hpp"
#include "node/fixed_settings.hpp"
#include "node/metrics.hpp"
#include "node/module_options.hpp"
#include "node/supervisor.hpp"
#include "node/watcher.hpp"
#include "schema/json.hpp"

namespace molt::host {

Node::Node(NodeFile file)
    : file_(std::move(file)),
      driver_(settings().node.workers.value_or(1), settings().node.offload_threads),
      core_(std::make_unique<Core>(core_options(settings()), clock_, driver_)),
      run_dir_(settings().node.run_dir, core_->options.node_id),
      loader_(file_.module_folders(), file_.lua(), run_dir_.copies(),
              std::make_unique<ThreadPool>("molt-loader", 2, 1'000'000), core_->message_names, core_->log),
      isolator_({loader_, core_->router, driver_, clock_, core_->log, core_->message_names},
                std::make_unique<ThreadPool>("molt-reporter", 1, 64)),
      commands_(core_->log) {
  // A peer that has gone, or a file at its size limit, is an error of that write and not the end of the process.
  for (const int number : {SIGPIPE, SIGXFSZ}) handle_signal(number);
  Core& core = *core_;
  core.log.set_level(settings().log);
  core.launcher.set_modules(loader_);
  supervisor_ = std::make_unique<Supervisor>(core.launcher, core.jobs, core.names, core.log, settings().node,
                                             [this](const std::string& why) { request_stop(why); });
  applier_ = std::make_unique<Applier>(file_, loader_, upgrader_.placer(), *supervisor_, core.log);
  add_stat_commands(commands_, core, loader_);
  add_message_commands(commands_, core.router);
  add_service_commands(commands_, core, loader_);
  add_module_commands(commands_, core.router, loader_, upgrader_);
  add_commands();
  add_features();
  monitor_ = std::make_unique<Monitor>(driver_.scheduler(), core.services, core.router, core.message_names, core.log,
                                       settings().node.stall_after.count());
}

Node::~Node() {
  supervisor_->retire();
  metrics_.reset();
  watcher_.reset();
  upgrader_.stop();
  loader_.stop();
  core_->launcher.kill_all();
  admin_.reset();
  core_->launcher.kill_all();  // again, for a command's launch that was under way
  monitor_.reset();
  isolator_.stop();
  driver_.stop();
  while (!features_.empty()) features_.pop_back();  // first: another node's command may still be running
  core_->router.set_keyed_names(nullptr);
  core_->router.set_groups(nullptr);
  supervisor_.reset();
}

void Node::add_features() {
  Core& core = *core_;
  add_entities();  // first, so that they outlast the threads of the others, whose every name they are asked about
  features_.push_back(make_net(core.extensions, core.router, core.log, commands_, settings().node.socket_threads));
  features_.push_back(make_blobs(core.extensions, core.router));
  // Last, since it wraps the commands that name a service.
  if (const std::optional<ClusterSettings>& cluster = settings().cluster) {
    features_.push_back(
        make_cluster({core.router, core.log, core.services, core.extensions, loader_, commands_}, *cluster));
  } else {
    features_.push_back(std::make_unique<LoneNode>(core.extensions, core.router, clock_));
    add_cluster_refusals(commands_);
  }
}

void Node::add_entities() {
  Core& core = *core_;
  if (!file_.entities().kinds.empty() || settings().cluster) {
    auto made = std::make_unique<entity::Entities>(
        entity::Entities::Parts{core.router, core.launcher, clock_, loader_, core.log}, file_.entities());
    entities_ = made.get();
    features_.push_back(std::move(made));
    core.router.set_keyed_names(&entities_->routes());
  }
  if (has_entities()) {
    static entity::Table table;
    core.extensions.add(table);
    upgrader_.set_stored_states(&entities_->check());
    loader_.set_reload_check([this](const BuildFile& build) {
      if (const std::string why = entities_->check().why_unfit(build); !why.empty())
        throw detail::make_error(MOLT_REFUSED, why + "; use upgrade");
    });
  }
  add_entity_commands(commands_, entities_, core.message_names);
}

bool Node::has_entities() const noexcept { return entities_ != nullptr && entities_->has_kinds(); }

void Node::start() {
  admin_ = std::make_unique<AdminServer>(commands_, core_->log, settings().admin);
  if (!settings().metrics.listen.empty()) metrics_ = serve_metrics(*this, settings().metrics.listen);
  // Before any module is loaded, so that no change to one is missed.
  if (settings().node.watch != Watch::off)
    watcher_ = std::make_unique<Watcher>(loader_, upgrader_, core_->log, settings().node.watch);
  std::vector<std::string> warnings;
  load_module_options(loader_, file_);
  const std::vector<ServiceSettings> services = services_of(loader_, file_, warnings);
  const std::vector<std::string> entity_configs = entity_configs_of(loader_, file_, warnings);
  check_logger(*loader_.ensure_loaded(services.front().module));
  supervisor_->start({services.front()}, stopping_);
  loader_.open_log();
  std::ranges::move(disagreements_in(loader_), std::back_inserter(warnings));
  for (const std::string& warning : warnings) core_->log(Level::warn, "{}", warning);
  for (const std::unique_ptr<Feature>& feature : features_) feature->start();
  auto rest = services.begin() + 1;
  if (entities_ != nullptr) entities_->await_peers();
  if (has_entities()) {
    const auto after_store = std::ranges::find(services, settings().node.entity_store, &ServiceSettings::name) + 1;
    supervisor_->start({std::exchange(rest, after_store), after_store}, stopping_);
    entities_->open(entity_configs);
  }
  supervisor_->start({rest, services.end()}, stopping_);
  started_ = true;
  core_->log(Level::info, "node {} is ready, with {} workers; admin at {}", settings().node.name,
             core_->options.workers, settings().admin.socket);
}

bool Node::ready() const { return started_ && !stopping_ && supervisor_->all_running(); }

void Node::request_stop(const std::string& failure) {
  const std::lock_guard guard(mutex_);
  if (failure_.empty()) failure_ = failure;
  stopping_ = true;
  stop_requested_.notify_all();
}

std::string Node::wait() {
  std::unique_lock lock(mutex_);
  stop_requested_.wait(lock, [&] { return stopping_.load(); });
  return failure_;
}

Stopped Node::shut_down() {
  const Nanos deadline = later(read_clock(CLOCK_MONOTONIC), settings().node.shutdown_timeout.count());
  request_stop();
  if (const std::string failure = wait(); !failure.empty()) core_->log(Level::error, "stopping the node: {}", failure);
  for (const std::unique_ptr<Feature>& feature : features_) feature->stop_accepting();
  if (has_entities() && settings().cluster) drain_entities();
  Shutdown shutdown(core_->services, core_->router, core_->launcher, *monitor_, deadline);
  const ServiceId store = has_entities() ? core_->names.find(settings().node.entity_store) : 0;
  std::vector<std::string> unsaved;
  Stopped stopped = shutdown.run(supervisor_->retire(), [&](ServiceId next) {
    if (next == store) close_entities(shutdown, deadline, unsaved);
  });
  stopped.failures.insert(stopped.failures.end(), unsaved.begin(), unsaved.end());
  const std::string failure = stopped.failure();
  if (failure.empty()) {
    core_->log(Level::info, "node {} has stopped", settings().node.name);
  } else {
    core_->log(Level::error, "{}", failure);
  }
  // The log is worth a moment past the deadline.
  const Nanos time_for_log = std::max(deadline - clock_.steady(), nanos(std::chrono::milliseconds(500)));
  if (!core_->launcher.end_and_wait(core_->names.find("logger"), true, time_for_log) && stopped.late.empty())
    stopped.late.emplace_back("logger");
  return stopped;
}

/// What does not move in this time stops with the other services, and passes to the peers after that.
void Node::drain_entities() try {
  const entity::DrainReport report = entities_->drain({settings().node.shutdown_timeout.count() / 3, true});
  if (report.moved != 0) core_->log(Level::info, "{} entities have moved to other nodes", report.moved);
  if (report.live != 0) core_->log(Level::info, "{} entities stop here: {}", report.live, report.cause);
} catch (const Error& error) {
  core_->log(Level::warn, "the entities could not be drained: {}", error.text());
}

/// The configured services that have just stopped may have woken entities, and their stop() may wake others.
void Node::close_entities(Shutdown& shutdown, Nanos deadline, std::vector<std::string>& failures) try {
  shutdown.stop_unlisted();
  entities_->directory().close("the node is stopping");
  shutdown.stop_unlisted();
  entities_->close((deadline - clock_.steady()) / 2);
} catch (const Error& error) {
  failures.push_back(fmt::format("of the entities' last changes, {}", error.text()));
}

void Node::add_commands() {
  commands_.add({"ping", "Succeed once the configured services have started", [this](const Request&) {
                   if (!started_ || stopping_)
                     throw detail::make_error(MOLT_REFUSED,
                                              stopping_ ? "the node is stopping" : "the node is still starting");
                   return Json("pong");
                 }});
  commands_.add({"shutdown", "Stop the node in order",
                 [this](const Request&) {
                   request_stop();
                   return Json("shutting down");
                 },
                 true});
  commands_.add({"apply [--dry-run]", "Reread the node's file, and make the services match it",
                 [this](const Request& request) {
                   if (!started_) throw detail::make_error(MOLT_REFUSED, "the node is still starting");
                   return applier_->apply(request.has("--dry-run"));
                 },
                 true});
}

}  // namespace molt::host
