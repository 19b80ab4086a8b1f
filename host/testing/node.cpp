#include "testing/world.hpp"
#include "upgrade/move.hpp"

namespace molt::testing {

namespace {

Options with_standard_modules(Options options, const char* installed) {
  for (const std::filesystem::path folder : {installed, MOLT_BUILT_MODULES, MOLT_INSTALLED_MODULES}) {
    if (std::error_code missing; folder.empty() || !std::filesystem::is_directory(folder, missing)) continue;
    options.modules.push_back(folder);
    break;
  }
  return options;
}

}  // namespace

Node::Node(const Options& options, const char* standard_modules)
    : world_(std::make_unique<detail::TestWorld>(with_standard_modules(options, standard_modules))),
      logger_(stand_in("logger")) {
  world_->entities.start();
}

Node::~Node() = default;

Address Node::launch_encoded(std::string_view module, std::string config, std::string_view name) {
  host::Launch launch{.module = std::string(module), .config = std::move(config)};
  if (!name.empty()) launch.names.emplace_back(name);
  return world_->core.launcher.launch_and_wait(launch).value();
}

StandIn Node::stand_in(std::string_view name) {
  StandIn made;
  world_->stand_ins.push_back(made.state_);
  made.state_->address = launch_encoded(detail::TestWorld::stand_in_module,
                                        detail::encode(reinterpret_cast<std::uintptr_t>(made.state_.get())), name);
  return made;
}

Client Node::connect(Target owner) { return {*world_, world_->clients.open(world_->wake(owner))}; }

void Node::serve(std::string_view address, std::function<void(Client, std::string_view)> on_frame,
                 std::function<void(Client)> on_open) {
  detail::TestWorld& world = *world_;
  world.clients.servers.add(address, {[&world, on_frame](ConnectionId id, std::string_view frame) {
                                        if (on_frame) on_frame({world, id}, frame);
                                      },
                                      [&world, on_open](ConnectionId id) {
                                        if (on_open) on_open({world, id});
                                      }});
}

void Node::serve_http(std::function<HttpResponse(const HttpRequest&)> respond) {
  world_->clients.servers.http = std::move(respond);
}

void Client::write(std::string_view frame) { world_->clients.receive(id_, frame, false); }
void Client::write_text(std::string_view frame) { world_->clients.receive(id_, frame, true); }
void Client::close() { world_->clients.hang_up(id_); }
const std::vector<std::string>& Client::frames() const { return world_->clients.at(id_).written; }
const std::optional<std::string>& Client::closed() const { return world_->clients.at(id_).closed; }

void Node::stop(Target service) {
  const std::string failure =
      world_->core.launcher.end_and_wait(world_->find(service), true, host::never).value_or("it never stops");
  if (!failure.empty()) throw detail::make_error(MOLT_HANDLER_FAILED, failure);
}

void Node::kill(Target service) {
  world_->core.launcher.kill(world_->find(service));
  run();
}

bool Node::is_running(Target service) { return world_->core.router.find(*service.raw()).has_value(); }

void Node::send_encoded(Target to, std::uint64_t type, std::string_view payload, Address from) {
  host::Router& router = world_->core.router;
  const molt_status status = router.route(*to.raw(), {.type = type, .from = from.raw()}, payload);
  if (status != MOLT_OK) throw router.refusal(status, *to.raw());
}

std::string Node::call_encoded(Target to, std::uint64_t type, std::string_view payload, Duration timeout) {
  return world_->core.router.call_and_wait(*to.raw(), type, payload, timeout.raw()).value();
}

void Node::run() { world_->advance(0); }

void Node::advance(Duration duration) { world_->advance(duration.raw()); }

void Node::set_wall_clock(std::chrono::system_clock::time_point time) {
  world_->clock.set_wall(host::nanos(time.time_since_epoch()));
  if (host::entity::Entities* entities = world_->entities.running()) entities->directory().parts.queue.wake();
}

void Node::restart() { world_->entities.restart(); }

void Node::crash_at_commit(std::uint64_t count, Crash when) {
  world_->entities.crash_at = count != 0 ? commits() + count : 0;
  world_->entities.crash_is_after_write = when == Crash::after_write;
}

std::uint64_t Node::commits() const { return world_->entities.commits; }

std::chrono::steady_clock::time_point Node::now() const {
  return std::chrono::steady_clock::time_point(std::chrono::nanoseconds(world_->clock.steady()));
}

std::string Node::state_encoded(Target service) {
  run();
  world_->wake(service);
  run();
  return world_->core.jobs.ask(world_->find(service), MOLT_FOREVER, host::save_state).value();
}

void Node::upgrade(const std::filesystem::path& file, const std::vector<std::string>& drop) {
  // A script is built where it is, since the files that it requires are beside it.
  host::write_file(world_->folder / (file.stem() += ".so"), world_->loader.read(file).bytes);
  const host::UpgradeRequest request{.modules = {file.stem()}, .drop = drop};
  world_->entities.is_upgrading = true;
  const std::shared_ptr<void> upgrading(nullptr, [this](void* /*none*/) { world_->entities.is_upgrading = false; });
  const host::UpgradeReport report = world_->upgrader.upgrade(request);
  if (!report.succeeded()) throw detail::make_error(MOLT_REFUSED, report.summary(request));
}

}  // namespace molt::testing
