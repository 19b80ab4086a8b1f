#pragma once

#include "core/host_calls.hpp"
#include "core/name_resolver.hpp"
#include "core/names.hpp"
#include "core/options.hpp"
#include "core/remote.hpp"
#include "core/service_table.hpp"
#include "sched/scheduler.hpp"

namespace molt::host {

class Log;
class Tracer;

/// The encoding of nothing: the reply to a wait that has no value.
inline constexpr std::string_view nil = "\xc0";

/// Whether a request was refused because its service has ended, or is about to.
constexpr bool is_gone(molt_status status) { return status == MOLT_NO_SERVICE || status == MOLT_SERVICE_EXITED; }

/// From a target to a mailbox, another node or a refusal. Thread-safe.
class Router {
 public:
  Router(const CoreOptions& options, const ServiceTable& services, const Names& names, const Clock& clock,
         Driver& driver, Log& log, Tracer& tracer);

  /// Before any service runs.
  void set_remote(Remote& remote) noexcept { remote_ = &remote; }
  /// Null if the node has no cluster.
  [[nodiscard]] Remote* remote() const noexcept { return remote_; }

  /// These two come before any service runs. The first resolver is asked about names with a '/', and the second about
  /// `name@*` in a node without a cluster.
  void set_keyed_names(NameResolver* resolver) noexcept {
    keyed_names_ = resolver;
    name_cache_.clear();
  }
  void set_groups(NameResolver* resolver) noexcept { groups_ = resolver; }
  /// Null for a name that a service can register, or that is another node's.
  [[nodiscard]] NameResolver* resolver_of(std::string_view name) const noexcept {
    if (keyed_names_ != nullptr && keyed_names_->covers(name)) return keyed_names_;
    return name.ends_with('*') && groups_ != nullptr && groups_->covers(name) ? groups_ : nullptr;
  }

  // Addresses

  [[nodiscard]] const CoreOptions& options() const noexcept { return options_; }
  [[nodiscard]] std::uint64_t node_id() const noexcept { return node_id_; }
  [[nodiscard]] molt_address address_of(ServiceId id) const noexcept { return {node_id_, id}; }
  [[nodiscard]] bool is_remote(const molt_target& target) const noexcept;
  /// The id that a target has on this node, which may have ended; or 0.
  [[nodiscard]] ServiceId resolve(const molt_target& target) const {
    if (target.name.size != 0) return resolve(detail::view(target.name));
    return target.address.node == node_id_ ? target.address.id : 0;
  }
  [[nodiscard]] ServiceId resolve(std::string_view name) const;
  /// The same, if that takes no lookup: for an address, or a name that this thread has lately sent to. Otherwise 0.
  [[nodiscard, gnu::always_inline]] ServiceId recall(const molt_target& target) const noexcept {
    if (target.name.size != 0) [[unlikely]]
      return recall(detail::view(target.name));
    if (target.address.node != node_id_) [[unlikely]]
      return 0;
    return target.address.id;
  }
  /// As resolve(), but an entity is started if it is not live.
  NameResolver::Reached wake(const molt_target& target);
  /// The service of this node that a target stands for, if it exists.
  [[nodiscard]] std::optional<Snapshot> find(const molt_target& target) const;
  /// How to reach later the service that `to` has led to: by its address, but an entity may have another instance then.
  [[nodiscard]] molt_target lasting_target(const molt_target& to, const Snapshot& found) const {
    return found.durability ? to : molt_target{address_of(found.id), {}};
  }
  [[nodiscard]] bool exists(ServiceId id) const { return services_.exists(id); }

  /// A service's first name, or else its module and address.
  [[nodiscard]] std::string label(ServiceId id) const;
  /// Whether `service` is `target`, or its latest call leads there.
  [[nodiscard]] bool waits_on(ServiceId service, ServiceId target) const;
  /// "a waits on b, which waits on c"
  [[nodiscard]] std::string chain_of_waits(ServiceId id) const;

  /// The text of a call's `timeout`. It names the first of these services that is waiting for a store.
  [[nodiscard]] std::string explain_timeout(std::initializer_list<ServiceId> involved) const;

  // Messages

  /// To a service of this node. The rare paths here get a copy of the envelope, so that on the usual one it need
  /// never be in memory but in the mailbox.
  [[gnu::always_inline]] Mailbox::Pushed post(ServiceId to, const Envelope& message, std::string_view payload,
                                              Mailbox::Limits limits = Mailbox::Limits::apply) {
    if (try_post(to, message, payload)) [[likely]]
      return {};
    return post_slowly(to, Envelope(message), payload, limits, nullptr);
  }

  /// The same, for a sender that batches its wake-ups. It must pass each service that is added to `ready` to
  /// schedule().
  Mailbox::Pushed post_unscheduled(ServiceId to, const Envelope& message, std::string_view payload,
                                   std::vector<Service*>& ready) {
    return post_slowly(to, message, payload, Mailbox::Limits::apply, &ready);
  }
  [[gnu::always_inline]] void schedule(Service& service) {
    if (scheduler_ != nullptr) [[likely]]
      return scheduler_->ready(service);
    driver_.ready(service);
  }
  /// As Driver::yield.
  void yield() { driver_.yield(); }

  /// To a service of any node.
  [[gnu::always_inline]] molt_status route(const molt_target& to, const Envelope& message, std::string_view payload) {
    return route(to, recall(to), message, payload);
  }
  /// The same, with what recall() has just given.
  [[gnu::always_inline]] molt_status route(const molt_target& to, ServiceId recalled, const Envelope& message,
                                           std::string_view payload) {
    if (recalled != 0 && payload.size() <= max_message_ && try_post(recalled, message, payload)) [[likely]]
      return MOLT_OK;
    return route_slowly(to, Envelope(message), payload, Mailbox::Limits::apply);
  }
  [[gnu::noinline]] molt_status route_slowly(const molt_target& to, const Envelope& message, std::string_view payload,
                                             Mailbox::Limits limits);
  /// What route() would say to a request of this size, had `ahead` been sent there first. A refusal is counted.
  molt_status check_request(const molt_target& to, std::size_t size, Backlog ahead);

  /// Routes a call, or fails it.
  void call(const molt_target& to, std::uint64_t type, std::string_view payload, const Caller& caller);
  /// `from` is who answers: nobody, for the node.
  [[gnu::always_inline]] void reply(const Caller& caller, std::string_view payload, molt_address from) {
    if (caller.address.node != node_id_) [[unlikely]]
      return reply_remotely(Caller(caller), payload, from);
    post(caller.address.id, caller.answer(Kind::reply, from), payload);
  }
  void fail(const Caller& caller, const Error& error, molt_address from);
  void fail_all(const std::vector<Caller>& callers, const Error& error, molt_address from);
  /// Ends a wait for a send.
  void report_sent(const Caller& sender, molt_status status, const molt_target& to);
  void notify_exit(ServiceId watcher, const Exited& notice);
  /// Why a message was not queued.
  [[nodiscard]] Error refusal(molt_status status, const molt_target& to) const;

  /// Blocks: for threads that are not workers.
  Result<std::string> call_and_wait(const molt_target& to, std::uint64_t type, std::string_view payload, Nanos timeout);
  HostCalls& host_calls() noexcept { return host_calls_; }

  // Jobs

  /// Queues the job for the service's next turn, ahead of its messages. False, with the job untouched, if it has ended.
  bool queue_job(ServiceId id, Job& job);
  /// The same, but runs the job at once, with null, if the service has ended.
  bool run_on(ServiceId id, Job job);
  /// Calls `go_on` when that mailbox has room for a payload of this size, or its service has ended.
  void when_room(ServiceId id, std::size_t size, std::function<void()> go_on);

  // Counts

  void count_late_reply() noexcept { ++late_replies_; }
  [[nodiscard]] std::uint64_t late_replies() const noexcept { return late_replies_; }
  /// For a request that post() has refused, and that is tried again.
  void take_back_refusal(molt_status status) noexcept { --refusals_.at(status); }
  /// Requests that were refused with this status.
  [[nodiscard]] std::uint64_t refusals(molt_status status) const noexcept { return refusals_.at(status); }

 private:
  [[nodiscard, gnu::noinline]] ServiceId recall(std::string_view name) const noexcept;
  /// As Mailbox::try_push.
  [[gnu::always_inline]] bool try_post(ServiceId to, const Envelope& message, std::string_view payload) {
    Service* service = services_.slot(to);
    if (service == nullptr) [[unlikely]]
      return false;
    const Mailbox::Tried tried = Service::mailbox_in(service).try_push(to, message, payload);
    if (tried == Mailbox::Tried::must_schedule) schedule(*service);
    return tried != Mailbox::Tried::declined;
  }
  /// resolve(), for a target that no NameResolver has.
  ServiceId resolve_and_remember(const molt_target& to);
  /// The service, whom its latest call went to, and so on, until one comes twice.
  [[nodiscard]] std::vector<ServiceId> follow_waits(ServiceId id) const;
  [[gnu::noinline]] Mailbox::Pushed post_slowly(ServiceId to, const Envelope& message, std::string_view payload,
                                                Mailbox::Limits limits, std::vector<Service*>* ready);
  molt_status route_by(NameResolver& resolver, std::string_view name, const Envelope& message, std::string_view payload,
                       Mailbox::Limits limits);
  [[nodiscard]] bool is_other_nodes(std::string_view name) const noexcept;
  [[gnu::noinline]] void reply_remotely(const Caller& caller, std::string_view payload, molt_address from);
  [[nodiscard]] static molt_status without_cluster(const molt_target& to) noexcept;

  const std::uint64_t node_id_;
  const std::size_t max_message_;
  const ServiceTable& services_;
  Scheduler* const scheduler_;
  Driver& driver_;
  NameCache name_cache_;
  const CoreOptions& options_;
  const Names& names_;
  Log& log_;
  Tracer& tracer_;
  Remote* remote_ = nullptr;
  NameResolver* keyed_names_ = nullptr;
  NameResolver* groups_ = nullptr;

  /// The members that are written start here, off the cache line that every send reads.
  alignas(64) HostCalls host_calls_;
  std::atomic<std::uint64_t> late_replies_{0};
  std::array<std::atomic<std::uint64_t>, MOLT_REFUSED + 1> refusals_{};
};

}  // namespace molt::host
