// Routing: from a target to a mailbox, another node or a refusal.
#include "core/core.hpp"

#include <random>

namespace molt::host {
namespace {

std::uint64_t random_node_id() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>(std::uint64_t{1} << 60U)(source);
}

}  // namespace

Core::Core(CoreOptions options)
    : node_id_(options.workers == 0 ? 1 : random_node_id()),
      options_(std::move(options)),
      clock_(options_.workers == 0),
      offload_pool_("molt-offload", options_.offload_threads, 65'536),
      scheduler_(options_.workers) {}

Core::~Core() = default;

std::uint8_t Core::add_extension(Extension& extension) {
  extensions_.push_back(&extension);
  return static_cast<std::uint8_t>(extensions_.size() - 1);
}

Extension* Core::find_extension(std::string_view name) const noexcept {
  const auto found = std::ranges::find(extensions_, name, &Extension::name);
  return found != extensions_.end() ? *found : nullptr;
}

void Core::end_in_extensions(ServiceId id) {
  for (Extension* extension : extensions_) extension->service_ended(id);
}

std::unordered_map<ServiceId, std::uint64_t> Core::count_sockets() const {
  std::unordered_map<ServiceId, std::uint64_t> counts;
  for (Extension* extension : extensions_) counts.merge(extension->count_sockets());
  return counts;
}

void Core::start(Alarms& alarms, ModuleSource& modules, void (*on_thread)()) {
  alarms_ = &alarms;
  modules_ = &modules;
  on_thread_ = on_thread;
  scheduler_.start(on_thread);
}

bool Core::is_remote(const molt_target& target) const noexcept {
  if (target.name.size == 0) return target.address.node != node_id_ && target.address.node != 0;
  const std::string_view name = detail::view(target.name);
  if (name.front() == ':') return remote_ != nullptr && is_remote({Address::parse(name).value_or(Address()).raw(), {}});
  const std::size_t at = name.find('@');
  return at != std::string_view::npos && name.substr(at + 1) != options_.node_name;
}

ServiceId Core::resolve(const molt_target& target) const {
  if (target.name.size == 0) return target.address.node == node_id_ ? target.address.id : 0;
  const std::string_view name = detail::view(target.name);
  if (name.front() == ':') return resolve({Address::parse(name).value_or(Address()).raw(), {}});
  return is_remote(target) ? 0 : names_.find(name.substr(0, name.find('@')));
}

molt_status Core::route_slowly(const molt_target& to, const Envelope& message, std::string_view payload) {
  if (const std::optional<Address> written = Address::parse(detail::view(to.name)))
    return route({written->raw(), {}}, message, payload);
  molt_status status = MOLT_NO_SERVICE;
  if (payload.size() > options_.max_message && is_request(message.kind)) {
    status = MOLT_TOO_LARGE;
  } else if (!is_remote(to)) {
    return post(resolve(to), message, payload).status;
  } else if (remote_ != nullptr) {
    status = remote_->send(to, message, payload);
  } else if (to.name.size != 0) {
    status = MOLT_UNREACHABLE;
  }
  if (status != MOLT_OK && is_request(message.kind)) ++refusals_.at(status);
  return status;
}

Mailbox::Pushed Core::note(ServiceId to, const Envelope& message, std::string_view payload, Mailbox::Pushed pushed) {
  if (pushed.status == MOLT_OK) {
    log_(Level::warn, "the mailbox of {} has grown to {} messages", label(to), std::uint64_t{1} << pushed.grown);
  } else if (is_request(message.kind)) {
    ++refusals_.at(pushed.status);
  } else if (to == 0 && host_calls_.complete(message, payload)) {
    pushed.status = MOLT_OK;
  }
  return pushed;
}

ServiceId Core::call(const molt_target& to, std::uint64_t type, std::string_view payload, const Caller& caller) {
  const molt_status status =
      route(to, {.type = type, .from = caller.address, .call = caller.call, .kind = Kind::call, .trace = caller.trace},
            payload);
  if (status != MOLT_OK) [[unlikely]]
    fail(caller, refusal(status, to), {});
  return to.name.size == 0 && to.address.node == node_id_ ? to.address.id : resolve(to);
}

void Core::reply(const Caller& caller, std::string_view payload, molt_address from) {
  const molt_status status = route(
      {caller.address, {}}, {.from = from, .call = caller.call, .kind = Kind::reply, .trace = caller.trace}, payload);
  if (status == MOLT_TOO_LARGE) [[unlikely]]
    fail(caller, detail::make_error(status, "the reply is too large to send to the caller's node"), from);
}

void Core::fail(const Caller& caller, const Error& error, molt_address from) {
  const std::string_view code = error.code().substr(0, 128);
  route({caller.address, {}},
        {.type = code.size(), .from = from, .call = caller.call, .kind = Kind::failure, .trace = caller.trace},
        std::string(code).append(error.text().substr(0, Log::longest_text)));
}

void Core::fail_all(MessageQueue& messages, const Error& error, molt_address from) {
  for (; !messages.empty(); messages.pop()) {
    const Envelope& message = messages.front();
    if (message.kind == Kind::call || message.kind == Kind::start) fail(Caller::of(message), error, from);
  }
}

void Core::report_sent(const Caller& sender, molt_status status, const molt_target& to) {
  status == MOLT_OK ? reply(sender, "\xc0", {}) : fail(sender, refusal(status, to), {});
}

void Core::notify_exit(ServiceId watcher, const Exited& notice) {
  post(watcher, {.type = detail::type_of<Exited>(), .from = notice.service.raw(), .kind = Kind::notice},
       detail::encode(notice));
}

Error Core::refusal(molt_status status, const molt_target& to) const {
  const std::string target =
      to.name.size != 0 ? fmt::format("'{:.200}'", detail::view(to.name)) : Address(to.address).text();
  const auto because = [&](fmt::format_string<const std::string&> cause) {
    return detail::make_error(status, fmt::format(cause, target));
  };
  switch (status) {
    case MOLT_NO_SERVICE: return because("there is no service {}");
    case MOLT_SERVICE_EXITED: return because("{} is stopping");
    case MOLT_MAILBOX_FULL: return because("the mailbox of {} is full");
    case MOLT_TOO_LARGE: return because("the message is too large to send to {}");
    case MOLT_UNREACHABLE:
      return because(remote_ != nullptr ? fmt::format_string<const std::string&>("the node of {} cannot be reached")
                                        : "{} is on another node, and this one has no [cluster]");
    default: return because("cannot send to {}");
  }
}

Result<std::string> Core::call_and_wait(const molt_target& to, std::uint64_t type, std::string_view payload,
                                        Nanos timeout) {
  HostCalls::Call pending(host_calls_, node_id_);
  call(to, type, payload, pending.caller());
  return pending.wait(timeout < 0 ? options_.call_timeout : timeout);
}

std::uint16_t Core::trace(Context& service, const Envelope& message, bool service_is_traced) {
  std::uint16_t id = message.trace;
  if (message.kind > Kind::failure || (id == 0 && !service_is_traced)) return id;
  while (id == 0) id = ++last_trace_;
  if (tracer_) tracer_(service, message, id);
  return id;
}

std::string Core::message_name(std::uint64_t type) const {
  const std::lock_guard guard(message_names_mutex_);
  const auto found = message_names_.find(type);
  return found != message_names_.end() ? found->second : fmt::format("message {:#x}", type);
}

void Core::learn_message_names(const Generation& generation) {
  const std::lock_guard guard(message_names_mutex_);
  message_names_.insert(generation.message_names.begin(), generation.message_names.end());
}

}  // namespace molt::host
