#include "core/router.hpp"

#include "core/log.hpp"
#include "core/tracer.hpp"

namespace molt::host {

Router::Router(const CoreOptions& options, const ServiceTable& services, const Names& names, const Clock& clock,
               Driver& driver, Log& log, Tracer& tracer)
    : node_id_(options.node_id),
      max_message_(options.max_message),
      services_(services),
      scheduler_(driver.direct()),
      driver_(driver),
      options_(options),
      names_(names),
      log_(log),
      tracer_(tracer),
      host_calls_(node_id_, clock, driver) {}

bool Router::is_remote(const molt_target& target) const noexcept {
  if (target.name.size == 0) return target.address.node != node_id_ && target.address.node != 0;
  const std::string_view name = detail::view(target.name);
  if (name.front() == ':') return remote_ != nullptr && is_remote({Address::parse(name).value_or(Address()).raw(), {}});
  const NameResolver* resolver = resolver_of(name);
  return resolver != nullptr ? resolver->node_of(name) != 0 : is_other_nodes(name);
}

bool Router::is_other_nodes(std::string_view name) const noexcept {
  const std::size_t at = name.find('@');
  return at != std::string_view::npos && name.substr(at + 1) != options_.node_name;
}

ServiceId Router::resolve(std::string_view name) const {
  if (name.starts_with(':')) return resolve({Address::parse(name).value_or(Address()).raw(), {}});
  if (const NameResolver* resolver = resolver_of(name)) return resolver->find(name);
  return is_other_nodes(name) ? 0 : names_.find(name.substr(0, name.find('@')));
}

ServiceId Router::recall(std::string_view name) const noexcept { return name_cache_.find(name); }

ServiceId Router::resolve_and_remember(const molt_target& to) {
  const NameCache::Stamp stamp = NameCache::Stamp::of(names_);
  const ServiceId service = resolve(to);
  const std::string_view name = detail::view(to.name);
  // Another node may yet announce a kind of entity that covers it.
  const bool may_be_covered = remote_ != nullptr && name.find('/') != std::string_view::npos;
  if (service != 0 && !name.empty() && !may_be_covered) name_cache_.add(name, service, stamp);
  return service;
}

NameResolver::Reached Router::wake(const molt_target& target) {
  const std::string_view name = detail::view(target.name);
  NameResolver* resolver = resolver_of(name);
  return resolver != nullptr ? resolver->wake(name) : NameResolver::Reached{MOLT_OK, resolve(target)};
}

std::optional<Snapshot> Router::find(const molt_target& target) const {
  std::optional<Snapshot> seen = services_.snapshot(resolve(target));
  return seen && seen->rank != Rank::internal ? seen : std::nullopt;
}

std::string Router::label(ServiceId id) const {
  if (std::string name = names_.first_of(id); !name.empty()) return name;
  const std::optional<Snapshot> seen = services_.snapshot(id);
  if (seen && seen->durability) return seen->durability->name();
  return (seen ? seen->generation->module : "") + Address(address_of(id)).text();
}

std::vector<ServiceId> Router::follow_waits(ServiceId id) const {
  std::vector<ServiceId> chain{id};
  while (chain.size() <= 32 && std::ranges::count(chain, chain.back()) == 1) {
    const std::optional<Snapshot> last = services_.snapshot(chain.back());
    if (!last || last->awaited == 0) break;
    chain.push_back(last->awaited);
  }
  return chain;
}

bool Router::waits_on(ServiceId service, ServiceId target) const {
  return std::ranges::count(follow_waits(service), target) != 0;
}

std::string Router::chain_of_waits(ServiceId id) const {
  const std::vector<ServiceId> chain = follow_waits(id);
  std::string text = label(id);
  for (std::size_t i = 1; i < chain.size(); ++i)
    text += fmt::format("{} waits on {}", i > 1 ? ", which" : "", label(chain[i]));
  return text;
}

std::string Router::explain_timeout(std::initializer_list<ServiceId> involved) const {
  for (const ServiceId id : involved) {
    const std::optional<Snapshot> seen = services_.snapshot(id);
    if (const std::string obstacle = seen && seen->durability ? seen->durability->obstacle() : ""; !obstacle.empty())
      return "no answer in time: " + obstacle;
  }
  return "no answer in time";
}

molt_status Router::without_cluster(const molt_target& to) noexcept {
  return to.name.size != 0 ? MOLT_UNREACHABLE : MOLT_NO_SERVICE;
}

molt_status Router::route_slowly(const molt_target& to, const Envelope& message, std::string_view payload,
                                 Mailbox::Limits limits) {
  if (const std::optional<Address> written = Address::parse(detail::view(to.name)))
    return route_slowly({written->raw(), {}}, message, payload, limits);
  molt_status status = MOLT_TOO_LARGE;
  if (payload.size() <= max_message_ || !is_request(message.kind)) {
    if (NameResolver* resolver = resolver_of(detail::view(to.name)))
      return route_by(*resolver, detail::view(to.name), message, payload, limits);
    if (!is_remote(to)) return post(resolve_and_remember(to), message, payload, limits).status;
    tracer_.trace_leaving(message, payload);
    status = remote_ != nullptr ? remote_->send(to, message, payload) : without_cluster(to);
  }
  if (status != MOLT_OK && is_request(message.kind)) ++refusals_.at(status);
  return status;
}

molt_status Router::route_by(NameResolver& resolver, std::string_view name, const Envelope& message,
                             std::string_view payload, Mailbox::Limits limits) {
  // Each further try needs another service to have begun and ended in between.
  constexpr int most_tries = 16;
  ServiceId gone = 0;
  for (int tries = 1;; ++tries) {
    NameResolver::Reached reached = resolver.reach(name, gone);
    if (reached.status == MOLT_UNREACHABLE) {
      tracer_.trace_leaving(message, payload);
      if ((reached.status = resolver.send_away(name, message, payload, {})) == MOLT_OK) return MOLT_OK;
    }
    if (reached.status != MOLT_OK) {
      ++refusals_.at(reached.status);
      return reached.status;
    }
    name_cache_.add(name, reached.service, reached.stamp);
    const molt_status status = post(reached.service, message, payload, limits).status;
    if (!is_gone(status) || tries == most_tries) return status;
    take_back_refusal(status);
    gone = reached.service;
  }
}

molt_status Router::check_request(const molt_target& to, std::size_t size, Backlog ahead) {
  molt_status status = MOLT_NO_SERVICE;
  if (size > max_message_) {
    status = MOLT_TOO_LARGE;
  } else if (is_remote(to)) {
    status = remote_ != nullptr ? remote_->check_request(to, size) : without_cluster(to);
    if (status == MOLT_OK && !options_.policy.fits_mailbox(ahead.plus(size))) status = MOLT_MAILBOX_FULL;
  } else if (const ServiceId id = resolve(to); Service* service = services_.slot(id)) {
    status = Service::mailbox_in(service).check_request(id, size, ahead);
  }
  const bool has_nobody = is_gone(status) || status == MOLT_UNREACHABLE;
  if (const NameResolver* resolver = has_nobody ? resolver_of(detail::view(to.name)) : nullptr) {
    status = resolver->check(detail::view(to.name));
    if (status == MOLT_OK && !options_.policy.fits_mailbox(ahead.plus(size))) status = MOLT_MAILBOX_FULL;
  }
  if (status != MOLT_OK) ++refusals_.at(status);
  return status;
}

Mailbox::Pushed Router::post_slowly(ServiceId to, const Envelope& message, std::string_view payload,
                                    Mailbox::Limits limits, std::vector<Service*>* ready) {
  Service* service = services_.slot(to);
  Mailbox::Pushed pushed = service != nullptr ? Service::mailbox_in(service).push(to, message, payload, limits)
                                              : Mailbox::Pushed{.status = MOLT_NO_SERVICE};
  if (pushed.schedule && ready != nullptr) ready->push_back(service);
  if (pushed.schedule && ready == nullptr) schedule(*service);
  if (pushed.grown != 0) {
    log_(Level::warn, "the mailbox of {} has grown to {} messages", label(to), std::uint64_t{1} << pushed.grown);
  }
  if (pushed.status == MOLT_OK) return pushed;
  if (is_request(message.kind)) {
    ++refusals_.at(pushed.status);
  } else if (to == 0) {
    tracer_.trace_leaving(message, payload);
    if (host_calls_.complete(message, payload)) pushed.status = MOLT_OK;
  }
  return pushed;
}

void Router::call(const molt_target& to, std::uint64_t type, std::string_view payload, const Caller& caller) {
  const molt_status status = route(to, caller.request(type), payload);
  if (status != MOLT_OK) [[unlikely]]
    fail(caller, refusal(status, to), {});
}

void Router::reply_remotely(const Caller& caller, std::string_view payload, molt_address from) {
  const molt_status status = route({caller.address, {}}, caller.answer(Kind::reply, from), payload);
  if (status == MOLT_TOO_LARGE) [[unlikely]]
    fail(caller, detail::make_error(status, "the reply is too large to send to the caller's node"), from);
}

void Router::fail(const Caller& caller, const Error& error, molt_address from) {
  route({caller.address, {}}, caller.answer(Kind::failure, from),
        Failure{error.code(), error.text().substr(0, Log::longest_text)}.encode());
}

void Router::fail_all(const std::vector<Caller>& callers, const Error& error, molt_address from) {
  for (const Caller& caller : callers) fail(caller, error, from);
}

void Router::report_sent(const Caller& sender, molt_status status, const molt_target& to) {
  if (status != MOLT_OK) return fail(sender, refusal(status, to), {});
  reply(sender, nil, {});
}

void Router::notify_exit(ServiceId watcher, const Exited& notice) {
  post(watcher, {.type = detail::type_of<Exited>(), .from = notice.service.raw(), .kind = Kind::notice},
       detail::encode(notice));
}

Error Router::refusal(molt_status status, const molt_target& to) const {
  if (const NameResolver* resolver = resolver_of(detail::view(to.name))) {
    if (const std::string cause = resolver->explain(status, detail::view(to.name)); !cause.empty())
      return detail::make_error(status, cause);
  }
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

Result<std::string> Router::call_and_wait(const molt_target& to, std::uint64_t type, std::string_view payload,
                                          Nanos timeout) {
  HostCalls::Call pending(host_calls_);
  call(to, type, payload, pending.caller());
  if (!pending.wait_for(options_.timeout(timeout)))
    return detail::make_error(MOLT_TIMEOUT, explain_timeout({resolve(to)}));
  return pending.get();
}

bool Router::queue_job(ServiceId id, Job& job) {
  Service* service = services_.slot(id);
  if (service == nullptr) return false;
  const Mailbox::Pushed pushed = Service::mailbox_in(service).push_job(id, job);
  if (pushed.schedule) schedule(*service);
  return pushed.status == MOLT_OK;
}

bool Router::run_on(ServiceId id, Job job) {
  if (queue_job(id, job)) return true;
  job(nullptr);
  return false;
}

void Router::when_room(ServiceId id, std::size_t size, std::function<void()> go_on) {
  run_on(id, [size, go_on = std::move(go_on)](Service* service) {
    if (service == nullptr) return go_on();
    service->when_room(size, go_on);
  });
}

}  // namespace molt::host
