// Where a thread's latest messages by name have gone, so that the next needs no lock and no hash table.
//
// An entry holds for as long as its scope has the version that it had before the name was looked up. A sender may
// still pass that check just before a change, but so may one that has looked the name up.
#pragma once

#include <array>
#include <atomic>

#include "core/service/message.hpp"

namespace molt::host {

/// Some of a node's names. It lives until the cache is cleared, or no longer used.
class NameScope {
 public:
  /// Any thread. It changes when one of them ceases to lead to its service. While it is 0, nothing may be remembered.
  [[nodiscard]] virtual std::uint64_t version() const noexcept = 0;

 protected:
  NameScope() = default;
  ~NameScope() = default;
};

/// Thread-safe, since each thread has entries of its own.
class NameCache {
 public:
  /// Taken before a lookup, or under its lock. Zeros are for an answer that must not be remembered.
  struct Stamp {
    static Stamp of(const NameScope& scope) noexcept { return {&scope, scope.version()}; }

    const NameScope* scope;
    std::uint64_t version;
  };

  /// 0 if it is not known. The name is not empty.
  [[nodiscard, gnu::always_inline]] ServiceId find(std::string_view name) const noexcept {
    const Entry& entry = entry_for(name);
    const bool is_known = entry.cache == serial_ && std::string_view(entry.name.data(), entry.size) == name &&
                          entry.stamp.scope->version() == entry.stamp.version;
    return is_known ? entry.service : 0;
  }

  void add(std::string_view name, ServiceId service, Stamp stamp) const noexcept {
    if (stamp.version == 0 || name.size() > longest_name) return;
    Entry& entry = entry_for(name);
    entry.cache = serial_;
    entry.stamp = stamp;
    entry.service = service;
    entry.size = static_cast<std::uint8_t>(name.copy(entry.name.data(), longest_name));
  }

  /// Not while another thread uses it.
  void clear() noexcept { serial_ = ++caches; }

 private:
  static constexpr std::size_t longest_name = 95;

  struct Entry {
    std::uint64_t cache;
    Stamp stamp;
    ServiceId service;
    std::uint8_t size;
    std::array<char, longest_name> name;
  };

  /// Names that are alike mostly differ at their end.
  static Entry& entry_for(std::string_view name) noexcept {
    const auto byte = [name](std::size_t at) -> std::size_t { return static_cast<std::uint8_t>(name[at]); };
    return entries[(name.size() + (3 * byte(0)) + (11 * byte(name.size() / 2)) + byte(name.size() - 1)) %
                   entries.size()];
  }

  static inline constinit thread_local std::array<Entry, 64> entries{};
  /// A thread may serve several nodes, as in the test kit, and a later one may have an earlier one's address.
  static inline constinit std::atomic<std::uint64_t> caches{0};

  std::uint64_t serial_ = ++caches;
};

}  // namespace molt::host
