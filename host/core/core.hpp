#pragma once

#include "core/alarm.hpp"
#include "core/extension.hpp"
#include "core/host_calls.hpp"
#include "core/log.hpp"
#include "core/names.hpp"
#include "core/scheduler.hpp"
#include "core/series.hpp"
#include "core/service_table.hpp"
#include "core/thread_pool.hpp"
#include "core/watches.hpp"

namespace molt::host {

struct CoreOptions {
  std::string node_name = "molt";
  /// With none, the node runs only through Scheduler::step, on a manual clock.
  unsigned workers = 1;
  unsigned offload_threads = 8;
  Nanos call_timeout = nanos(std::chrono::seconds(10));
  std::size_t max_message = std::size_t{16} << 20U;
  Policy policy;
  /// What molt_host::setting gives out, encoded, by dotted key.
  StringMap<std::string> settings;
};

struct Tally {
  std::uint64_t messages = 0;
  std::uint64_t refused = 0;
  std::uint64_t errors = 0;
  Nanos busy = 0;
};

/// A node's services, and the routes between them. Any thread may call any of this, once it has started.
class Core {
 public:
  /// How much longer than its start_timeout a launch is waited for: the module may have to be loaded first.
  static constexpr Nanos launch_allowance = nanos(std::chrono::seconds(7));

  explicit Core(CoreOptions options);
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;
  ~Core();

  // Setting up, before start()

  /// Returns the number for its events.
  std::uint8_t add_extension(Extension& extension);
  void set_remote(Remote& remote) noexcept { remote_ = &remote; }
  /// What logs a traced message.
  void set_tracer(std::function<void(Context&, const Envelope&, std::uint16_t)> tracer) { tracer_ = std::move(tracer); }
  /// For a node without workers: what runs it, and lets this much time pass, for whoever has to wait on it.
  void set_pump(std::function<void(Nanos)> pump) { pump_ = std::move(pump); }
  [[nodiscard]] const std::function<void(Nanos)>& pump() const noexcept { return pump_; }
  void start(Alarms& alarms, ModuleSource& modules, void (*on_thread)() = nullptr);
  /// What start() was given to run first on each thread that runs a module's code.
  void prepare_thread() const {
    if (on_thread_ != nullptr) on_thread_();
  }
  /// Kills what is left, and refuses launches. False if a handler or an offloaded job outlasts the timeout.
  bool end_services(Nanos timeout = INT64_MAX);
  /// That, and then ends the threads.
  void stop();

  // Addresses

  /// Random, so that no address of an earlier run or another node is ever taken for one of this node's.
  [[nodiscard]] std::uint64_t node_id() const noexcept { return node_id_; }
  [[nodiscard]] molt_address address_of(ServiceId id) const noexcept { return {node_id_, id}; }
  [[nodiscard]] bool is_remote(const molt_target& target) const noexcept;
  /// The id that a target has on this node, which may have ended; or 0.
  [[nodiscard]] ServiceId resolve(const molt_target& target) const;
  /// A service's first name, or else its module and address.
  [[nodiscard]] std::string label(ServiceId id);

  // Messages

  /// To a service of this node. The rare paths here get a copy of the envelope, so that on the usual one it need
  /// never be in memory but in the mailbox.
  [[gnu::always_inline]] Mailbox::Pushed post(ServiceId to, const Envelope& message, std::string_view payload) {
    Context* service = services_.slot(to);
    const Mailbox::Pushed pushed =
        service != nullptr ? service->mailbox.push(to, message, payload) : Mailbox::Pushed{.status = MOLT_NO_SERVICE};
    if (pushed.schedule) scheduler_.ready(*service);
    if (pushed.status != MOLT_OK || pushed.grown != 0) [[unlikely]]
      return note(to, Envelope(message), payload, pushed);
    return pushed;
  }

  /// To a service of any node.
  [[gnu::always_inline]] molt_status route(const molt_target& to, const Envelope& message, std::string_view payload) {
    if (to.name.size != 0 || to.address.node != node_id_ || payload.size() > options_.max_message) [[unlikely]]
      return route_slowly(to, Envelope(message), payload);
    return post(to.address.id, message, payload).status;
  }

  /// Routes a call, or fails it. Returns the id of the callee, if that is on this node.
  ServiceId call(const molt_target& to, std::uint64_t type, std::string_view payload, const Caller& caller);
  /// `from` is who answers: nobody, for the node.
  void reply(const Caller& caller, std::string_view payload, molt_address from);
  void fail(const Caller& caller, const Error& error, molt_address from);
  /// Fails the calls among these messages.
  void fail_all(MessageQueue& messages, const Error& error, molt_address from);
  /// Ends a wait for a send.
  void report_sent(const Caller& sender, molt_status status, const molt_target& to);
  void notify_exit(ServiceId watcher, const Exited& notice);
  /// Why a message was not queued.
  [[nodiscard]] Error refusal(molt_status status, const molt_target& to) const;

  /// Blocks: for threads that are not workers.
  Result<std::string> call_and_wait(const molt_target& to, std::uint64_t type, std::string_view payload, Nanos timeout);

  // Services

  /// Answers with the address once the service has started. `on_end` hears of the end of a service that was made,
  /// whether it started or not.
  void launch(Launch launch, const Caller& caller, std::function<void(const Ending&)> on_end = {});
  /// Blocks, as call_and_wait does.
  Result<Address> launch_and_wait(Launch launch, std::function<void(const Ending&)> on_end = {});
  /// Runs the job in the service's next turn, ahead of its messages; or at once, with null, if it has ended.
  bool run_on(ServiceId id, Job job);
  /// Calls `go_on` when that mailbox has room for a payload of this size, or its service has ended.
  void when_room(ServiceId id, std::size_t size, std::function<void()> go_on);
  bool stop_service(ServiceId id, std::string failure = {});
  [[nodiscard]] Nanos stop_timeout(ServiceId id);
  bool kill(ServiceId id);
  /// MOLT_UNHANDLED if its module takes no signals.
  molt_status signal(ServiceId id, std::int32_t number);

  /// Runs `look`, which must be brief, while the service cannot end. False if it has.
  template <class Look>
  bool visit(ServiceId id, Look look) {
    Context* service = services_.slot(id);
    return service != nullptr && service->mailbox.visit(id, [&] { look(*service); });
  }
  [[nodiscard]] std::optional<Snapshot> snapshot(ServiceId id);
  /// Oldest first. It needs no worker.
  [[nodiscard]] std::vector<Snapshot> snapshots();
  /// The same, with what each module's services have done so far, those that have ended included.
  [[nodiscard]] std::pair<std::vector<Snapshot>, std::map<std::string, Tally>> census();
  /// Has `close` take a service out of sight, and keeps its counts for the census.
  void retire(Context& service, const std::function<void()>& close);
  /// In the service's turn: "a waits on b, which waits on c".
  [[nodiscard]] std::string chain_of_waits(Context& service);
  /// The name that any running module knows a message by.
  [[nodiscard]] std::string message_name(std::uint64_t type) const;
  void learn_message_names(const Generation& generation);

  // Tracing and counting

  [[nodiscard]] bool tracing() const noexcept { return traced_.load(std::memory_order_relaxed) > 0; }
  void count_traced(int change) noexcept { traced_ += change; }
  /// Logs the message if it or its receiver is traced, and returns its trace id.
  std::uint16_t trace(Context& service, const Envelope& message, bool service_is_traced);
  void count_late_reply() noexcept { ++late_replies_; }
  [[nodiscard]] std::uint64_t late_replies() const noexcept { return late_replies_; }
  /// Requests that were refused with this status.
  [[nodiscard]] std::uint64_t refusals(molt_status status) const noexcept { return refusals_.at(status); }

  // Parts

  [[nodiscard]] const CoreOptions& options() const noexcept { return options_; }
  Clock& clock() noexcept { return clock_; }
  Alarms& alarms() noexcept { return *alarms_; }
  Scheduler& scheduler() noexcept { return scheduler_; }
  ServiceTable& services() noexcept { return services_; }
  Names& names() noexcept { return names_; }
  Watches& watches() noexcept { return watches_; }
  HostCalls& host_calls() noexcept { return host_calls_; }
  Log& log() noexcept { return log_; }
  Series& series() noexcept { return series_; }
  ThreadPool& offload_pool() noexcept { return offload_pool_; }
  [[nodiscard]] Remote* remote() const noexcept { return remote_; }
  [[nodiscard]] Extension& extension(std::uint8_t number) const { return *extensions_.at(number); }
  [[nodiscard]] Extension* find_extension(std::string_view name) const noexcept;
  void end_in_extensions(ServiceId id);
  [[nodiscard]] std::unordered_map<ServiceId, std::uint64_t> count_sockets() const;

 private:
  Mailbox::Pushed note(ServiceId to, const Envelope& message, std::string_view payload, Mailbox::Pushed pushed);
  molt_status route_slowly(const molt_target& to, const Envelope& message, std::string_view payload);
  void create(Launch launch, Lease generation, const Caller& caller, std::function<void(const Ending&)> on_end);
  bool join(std::string_view name, const Caller& caller);

  const std::uint64_t node_id_;
  const CoreOptions options_;
  Clock clock_;
  Alarms* alarms_ = nullptr;
  ModuleSource* modules_ = nullptr;
  void (*on_thread_)() = nullptr;
  Remote* remote_ = nullptr;
  std::vector<Extension*> extensions_;
  std::function<void(Context&, const Envelope&, std::uint16_t)> tracer_;
  std::function<void(Nanos)> pump_;
  std::atomic<int> traced_{0};
  std::atomic<bool> closed_{false};

  ServiceTable services_;
  Names names_;
  Watches watches_;
  HostCalls host_calls_;
  Series series_;
  Log log_{*this};
  mutable std::mutex message_names_mutex_;
  std::unordered_map<std::uint64_t, std::string> message_names_;
  /// Held while a service goes from the table to here, so that a census counts it once.
  std::mutex retired_mutex_;
  std::map<std::string, Tally> retired_;
  std::atomic<std::uint16_t> last_trace_{0};
  std::atomic<std::uint64_t> late_replies_{0};
  std::array<std::atomic<std::uint64_t>, MOLT_REFUSED + 1> refusals_{};
  ThreadPool offload_pool_;
  Scheduler scheduler_;
};

}  // namespace molt::host
