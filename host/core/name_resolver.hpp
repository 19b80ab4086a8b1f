#pragma once

#include <mutex>
#include <shared_mutex>

#include "core/name_cache.hpp"
#include "core/service/generation.hpp"

namespace molt::host {

/// Names that no service has registered: a request to one starts its service, or picks one of several. Thread-safe.
class NameResolver {
 public:
  /// Who is to get a request, or why nobody can.
  struct Reached {
    molt_status status = MOLT_OK;
    ServiceId service = 0;
    /// While this is held, a service that reach() has just started cannot fail its start, and so gets the request.
    std::unique_lock<std::shared_mutex> pin;
    /// For how long later requests may go to that service without asking.
    NameCache::Stamp stamp{};
  };

  virtual ~NameResolver() = default;

  [[nodiscard]] virtual bool covers(std::string_view name) const noexcept = 0;
  /// Who would get a request now, or 0. It changes nothing.
  [[nodiscard]] virtual ServiceId find(std::string_view name) const = 0;
  /// For a request, which is posted before the result is dropped. `gone` has just refused it for being on its way out,
  /// or is 0.
  virtual Reached reach(std::string_view name, ServiceId gone) = 0;
  /// For one who will go on by address: the service is not pinned, but does not end for being idle just then.
  virtual Reached wake(std::string_view name) { return reach(name, 0); }
  /// What reach() would say if find() has nobody.
  [[nodiscard]] virtual molt_status check(std::string_view /*name*/) const { return MOLT_NO_SERVICE; }
  /// The cause of a refusal, or nothing if the usual words fit.
  [[nodiscard]] virtual std::string explain(molt_status /*status*/, std::string_view /*name*/) const { return {}; }
  /// The code that reach() would start, or null.
  [[nodiscard]] virtual std::shared_ptr<Generation> generation_for(std::string_view /*name*/) const { return nullptr; }

  // For names whose service may be on another node. reach() then says MOLT_UNREACHABLE.

  /// The other node that would get a request now, or 0.
  [[nodiscard]] virtual std::uint64_t node_of(std::string_view /*name*/) const noexcept { return 0; }
  /// Takes such a request, and sends it on now or once it can. With `wait` it is a send that waits for room for that
  /// long, and whose `id` is answered as by Remote::send_when_ready.
  virtual molt_status send_away(std::string_view /*name*/, const Envelope& /*message*/, std::string_view /*payload*/,
                                std::optional<Nanos> /*wait*/) {
    return MOLT_UNREACHABLE;
  }
  /// Takes a request that another node has sent. It does not use the Remote.
  virtual molt_status receive(std::string_view /*name*/, const Envelope& /*message*/, std::string_view /*payload*/) {
    return MOLT_NO_SERVICE;
  }
};

}  // namespace molt::host
