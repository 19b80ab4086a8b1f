#include "cluster/node_calls.hpp"

#include "admin/standard_commands.hpp"
#include "cluster/digest.hpp"
#include "schema/json.hpp"

namespace molt::host::cluster {

bool NodeCalls::take(std::uint64_t type, std::string_view payload, const Caller& caller) {
  const bool is_slow = type == detail::type_of<NodeCommand>() || type == detail::type_of<NodeDigest>();
  const auto job = [this, type, payload = std::string(payload), caller] {
    try {
      router_.reply(caller, answer(type, payload), {});
    } catch (const Error& error) {
      router_.fail(caller, error, {});
    } catch (const std::exception& error) {
      router_.fail(caller, detail::make_error(MOLT_REFUSED, error.what()), {});
    }
    const std::lock_guard guard(mutex_);
    if (--unfinished_ == 0) finished_.notify_all();
  };
  const std::lock_guard guard(mutex_);
  if (closed_ || !(is_slow ? slow_ : quick_).submit(job)) return false;
  ++unfinished_;
  return true;
}

void NodeCalls::close() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  finished_.wait_for(lock, std::chrono::seconds(1), [&] { return unfinished_ == 0; });
}

void NodeCalls::stop() {
  quick_.stop();
  slow_.stop();
}

std::string NodeCalls::answer(std::uint64_t type, std::string_view payload) {
  if (type == detail::type_of<NodeStatus>()) return detail::encode(status());
  if (type == detail::type_of<NodeEncode>()) return detail::encode(encode(detail::decode<NodeEncode>(payload)));
  if (type == detail::type_of<NodePage>()) {
    const auto wanted = detail::decode<NodePage>(payload);
    return detail::encode(Bytes(long_outcomes_.page(wanted.pages, wanted.offset, wanted.page_size)));
  }
  if (type != detail::type_of<NodeCommand>() && type != detail::type_of<NodeDigest>())
    throw detail::make_error(MOLT_NO_SERVICE, "that address is a node's, and not a service's");
  if (!settings_.remote_admin) {
    throw detail::make_error(
        MOLT_REFUSED,
        fmt::format("node {} takes no commands from other nodes; set remote_admin = true in its [cluster]",
                    router_.options().node_name));
  }
  if (type == detail::type_of<NodeDigest>()) return detail::encode(digest(detail::decode<NodeDigest>(payload).module));
  return detail::encode(run(detail::decode<NodeCommand>(payload)));
}

std::string NodeCalls::run(const NodeCommand& command) {
  std::string outcome = dump_json(commands_.respond(command.words, command.client.substr(0, 200)));
  const std::size_t size = outcome.size();
  if (command.page_size == 0 || size <= command.page_size) return outcome;
  return dump_json({{"pages", long_outcomes_.keep(std::move(outcome))}, {"size", size}});
}

NodeReport NodeCalls::status() const {
  const std::size_t internal = 1;  // the entities' worker, which every member has
  NodeReport report{
      std::max(services_.live(), internal) - internal, {}, traffic_.gaps, traffic_.malformed, traffic_.undelivered};
  for (const GenerationInfo& generation : loader_.generations()) {
    if (generation.status != "retained") report.modules[generation.module].push_back(generation.build_id);
  }
  return report;
}

std::string NodeCalls::digest(std::string_view module) const {
  return sha256(identity_of(loader_.read_module(module).bytes));
}

std::string NodeCalls::file_name(std::string_view module) const {
  return find_module(loader_.folders(), module).filename();
}

Encoded NodeCalls::encode(const NodeEncode& wanted) const {
  auto [service, payload] = encode_message(router_, wanted.service, wanted.message, wanted.json);
  return {service, std::move(payload)};
}

}  // namespace molt::host::cluster
