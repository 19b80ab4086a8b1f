#pragma once

#include "isolation/host_call_server.hpp"
#include "isolation/process.hpp"

namespace molt::host {

/// Stands in the node for one instance in a child. The thread rules are those of molt_module.
class Proxy {
 public:
  /// The molt_module table whose objects are proxies. It has `signal` only if the module does.
  static const molt_module& table(bool takes_signals) noexcept;

  explicit Proxy(std::shared_ptr<Process> process) noexcept : link_{std::move(process)} {}

  [[nodiscard]] std::optional<Loss> loss() const;
  /// As Isolation::release.
  std::optional<Loss> release();

 private:
  molt_status make(wire::Request request, molt_context* context, molt_bytes config, std::uint32_t version,
                   molt_bytes state, const molt_sink& error);
  molt_load dispatch(const molt_message& message);
  molt_status save(std::uint32_t version, const molt_sink& out);
  void tasks(const molt_sink& out);
  void signal(std::int32_t number);
  /// What the node's offload thread does for a job of the child's.
  std::function<void()> make_job(std::uint64_t function, std::uint64_t argument, std::uint64_t origin);
  molt_status fail_as_lost(const molt_sink& error) const;

  /// All that a request needs of a proxy. A job has its own copy.
  struct Link {
    /// Makes a request, serves its host calls, and gives `take` its result. False if the process has died.
    template <class Take, class... Arguments>
    bool ask(HostCallServer& server, const Activity& activity, wire::Request kind, Take take,
             const Arguments&... arguments) const;

    std::shared_ptr<Process> process;
    molt_context* context = nullptr;
    ServiceId service = 0;
    /// The child's word for the instance.
    std::uint64_t handle = 0;
  };

  Link link_;
  /// From make() on.
  std::optional<HostCallServer> server_;
};

}  // namespace molt::host
