#pragma once

#include "core/router.hpp"

namespace molt::host {

/// Starts services, and ends them from outside their turns. Thread-safe.
class Launcher {
 public:
  using OnEnd = std::function<void(const Ending&)>;

  /// It passes the core on to the services that it makes.
  explicit Launcher(Core& core) noexcept : core_(core) {}

  /// Before the first launch.
  void set_modules(ModuleSource& modules) noexcept { modules_ = &modules; }

  /// How long to wait for a launch's answer. A start that takes longer fails, even if it blocks its thread.
  [[nodiscard]] Nanos timeout_of(const Launch& launch) const noexcept;
  /// Answers with the address once the service has started. `on_end` hears of the end of a service that was made,
  /// whether it started or not. Returns the service that the answer depends on, or 0 if there is none yet.
  ServiceId launch(const Launch& launch, const Caller& caller, OnEnd on_end = {});
  /// For code that is at hand, when nobody waits for the start. Returns 0 if the node takes no more services.
  ServiceId launch(const Launch& launch, Lease generation) {
    return create(launch, {{}, {}, never}, std::move(generation));
  }
  /// Blocks: for threads that are not workers.
  Result<Address> launch_and_wait(const Launch& launch, OnEnd on_end = {});

  /// These two return false if there is no such service.
  bool stop(ServiceId id, std::string failure = {});
  bool kill(ServiceId id);
  /// Stops or kills a service, and waits for its end. Returns its failure, which is empty after an orderly end; or
  /// nothing if it has not ended in time.
  std::optional<std::string> end_and_wait(ServiceId id, bool orderly, Nanos timeout);
  [[nodiscard]] Nanos stop_timeout(ServiceId id) const;
  /// MOLT_UNHANDLED if its module takes no signals.
  molt_status signal(ServiceId id, std::int32_t number);

  /// Kills what is left, and refuses launches. False if a handler or an offloaded job outlasts the timeout.
  bool kill_all(Nanos timeout = never);

 private:
  /// Who wants a launch, and by when.
  struct Request {
    Caller caller;
    OnEnd on_end;
    Nanos start_by;
  };

  ServiceId serve(const Launch& launch, const Request& request);
  void join(ServiceId holder, const Launch& launch, const Request& request);
  ServiceId create(const Launch& launch, const Request& request, Lease generation);
  ServiceId refuse(const Request& request, std::string_view cause);

  Core& core_;
  ModuleSource* modules_ = nullptr;
  std::atomic<bool> closed_{false};
  std::mutex signalling_;
};

}  // namespace molt::host
