// How sockets, blobs and the like plug into the core, which knows none of them.
#pragma once

#include <algorithm>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/service/message.hpp"

namespace molt::host {

class Service;

/// A table of functions that modules find by name, and the owner of the Kind::event messages that carry its number.
/// A function that changes anything checks Service::inert(), and goes through Service::emit() or on_rollback().
class Extension {
 public:
  virtual ~Extension() = default;

  [[nodiscard]] virtual std::string_view name() const = 0;
  /// Null if this host's table is older than `revision`.
  [[nodiscard]] virtual const void* table(std::uint32_t revision) const = 0;

  /// In the service's turn: one of its events has reached the front of the mailbox.
  virtual void deliver(Service& /*service*/, const Envelope& /*event*/) {}
  /// In the service's last turn, if Service::use_extensions() was ever called on it.
  virtual void service_ended(ServiceId /*service*/) {}
  /// In the service's turn: whether it owns a socket, and so is not idle.
  virtual bool keeps_busy(ServiceId /*service*/) { return false; }
  /// Any thread, and with every worker stuck: how many sockets each service has, for `stat`.
  virtual std::unordered_map<ServiceId, std::uint64_t> count_sockets() { return {}; }
};

/// A node's extensions. They are all added before any service runs.
class Extensions {
 public:
  /// Returns the number for its events.
  std::uint8_t add(Extension& extension) {
    all_.push_back(&extension);
    return static_cast<std::uint8_t>(all_.size() - 1);
  }

  [[nodiscard]] Extension& at(std::uint8_t number) const { return *all_.at(number); }
  [[nodiscard]] Extension* find(std::string_view name) const noexcept {
    const auto found = std::ranges::find(all_, name, &Extension::name);
    return found != all_.end() ? *found : nullptr;
  }

  void service_ended(ServiceId service) const {
    for (Extension* extension : all_) extension->service_ended(service);
  }

  [[nodiscard]] bool keep_busy(ServiceId service) const {
    return std::ranges::any_of(all_, [&](Extension* extension) { return extension->keeps_busy(service); });
  }

  [[nodiscard]] std::unordered_map<ServiceId, std::uint64_t> count_sockets() const {
    std::unordered_map<ServiceId, std::uint64_t> counts;
    for (Extension* extension : all_) counts.merge(extension->count_sockets());
    return counts;
  }

 private:
  std::vector<Extension*> all_;
};

}  // namespace molt::host
