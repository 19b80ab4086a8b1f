#include "core/errand.hpp"
#include "loader/upgrade.hpp"
#include "testing/world.hpp"

namespace molt::testing {

Node::Node(const Options& options)
    : world_(std::make_unique<detail::TestWorld>(options)), logger_(stand_in("logger")) {}

Node::~Node() = default;

Address Node::launch_encoded(std::string_view module, std::string config, std::string_view name) {
  host::Launch launch{.module = std::string(module), .config = std::move(config)};
  if (!name.empty()) launch.names.emplace_back(name);
  // The service's own deadline ends the wait.
  return detail::decode<Address>(
      world_->await(MOLT_FOREVER, [&](const host::Caller& caller) { world_->core.launch(launch, caller); }));
}

StandIn Node::stand_in(std::string_view name) {
  StandIn made;
  world_->stand_ins.push_back(made.state_);
  made.state_->address = launch_encoded(detail::TestWorld::stand_in_module,
                                        detail::encode(reinterpret_cast<std::uintptr_t>(made.state_.get())), name);
  return made;
}

Client Node::connect(Target owner) { return {*world_, world_->clients.open(world_->find(owner))}; }

void Client::write(std::string_view frame) { world_->clients.receive(id_, frame, false); }
void Client::write_text(std::string_view frame) { world_->clients.receive(id_, frame, true); }
void Client::close() { world_->clients.close(format_as(id_), "peer_closed"); }
const std::vector<std::string>& Client::frames() const { return world_->clients.at(id_).written; }
const std::optional<std::string>& Client::closed() const { return world_->clients.at(id_).closed; }

void Node::stop(Target service) {
  host::Core& core = world_->core;
  const std::string failure = world_->await(MOLT_FOREVER, [&](const host::Caller& caller) {
    core.run_on(world_->find(service), [&core, caller](host::Context* context) {
      if (context == nullptr) return core.reply(caller, {}, {});
      context->when_ended([&core, caller](const host::Ending& ending) { core.reply(caller, ending.failure, {}); });
      context->stop({});
    });
  });
  if (!failure.empty()) throw detail::make_error(MOLT_HANDLER_FAILED, failure);
}

void Node::kill(Target service) {
  world_->core.kill(world_->find(service));
  run();
}

bool Node::is_running(Target service) {
  return world_->core.snapshot(world_->core.resolve(*service.raw())).has_value();
}

void Node::send_encoded(Target to, std::uint64_t type, std::string_view payload, Address from) {
  const molt_status status = world_->core.route(*to.raw(), {.type = type, .from = from.raw()}, payload);
  if (status != MOLT_OK) throw world_->core.refusal(status, *to.raw());
}

std::string Node::call_encoded(Target to, std::uint64_t type, std::string_view payload, Duration timeout) {
  return world_->await(timeout.raw() < 0 ? world_->core.options().call_timeout : timeout.raw(),
                       [&](const host::Caller& caller) { world_->core.call(*to.raw(), type, payload, caller); });
}

void Node::run() { advance(std::chrono::seconds(0)); }

void Node::advance(Duration duration) { world_->run_until(host::later(world_->core.clock().steady(), duration.raw())); }

void Node::set_wall_clock(std::chrono::system_clock::time_point time) {
  world_->core.clock().set_wall(host::nanos(time.time_since_epoch()));
}

std::chrono::steady_clock::time_point Node::now() const {
  return std::chrono::steady_clock::time_point(std::chrono::nanoseconds(world_->core.clock().steady()));
}

std::string Node::state_encoded(Target service) {
  run();
  return host::ask_service(world_->core, world_->find(service), MOLT_FOREVER, host::save_state).value();
}

void Node::upgrade(const std::filesystem::path& file, const std::vector<std::string>& drop) {
  std::filesystem::copy_file(file, world_->folder.path() / file.filename(),
                             std::filesystem::copy_options::overwrite_existing);
  const host::UpgradeRequest request{.module = file.stem(), .drop = drop};
  const host::UpgradeReport report = host::upgrade(world_->core, world_->loader, request);
  if (!report.succeeded()) throw detail::make_error(MOLT_REFUSED, report.summary(request));
}

}  // namespace molt::testing
