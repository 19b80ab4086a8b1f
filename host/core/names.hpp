#pragma once

#include <list>
#include <shared_mutex>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/string_map.hpp"
#include "core/name_cache.hpp"

namespace molt::host {

/// Who has which name on one node. Thread-safe.
class Names final : public NameScope {
 public:
  static constexpr const char* rule =
      "1 to 128 characters, with no space, control character or '@', and no ':' at the start";
  static bool is_valid(std::string_view name) noexcept;

  /// Returns who has the name afterwards.
  ServiceId claim(std::string_view name, ServiceId service);
  /// Does nothing unless the name is that service's.
  void release(std::string_view name, ServiceId service);
  std::vector<std::string> release_all(ServiceId service);

  /// 0 for nobody.
  [[nodiscard]] ServiceId find(std::string_view name) const;
  [[nodiscard]] std::uint64_t version() const noexcept override { return version_.load(std::memory_order_acquire); }
  /// Oldest first.
  [[nodiscard]] std::vector<std::string> of(ServiceId service) const;
  [[nodiscard]] std::string first_of(ServiceId service) const;
  /// For a crash report: it neither waits nor allocates, and may give up.
  void copy_first_of(ServiceId service, std::span<char> terminated) const noexcept;

 private:
  struct Owner {
    ServiceId service = 0;
    /// The name's place among that service's.
    std::list<std::string>::iterator place;
  };

  /// It rises under the lock, and is off the cache line that lookups write.
  std::atomic<std::uint64_t> version_{1};
  alignas(64) mutable std::shared_mutex mutex_;
  StringMap<Owner> owners_;
  std::unordered_map<ServiceId, std::list<std::string>> names_;
};

}  // namespace molt::host
