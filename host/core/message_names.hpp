#pragma once

#include <fmt/format.h>

#include <mutex>

#include "core/service/generation.hpp"

namespace molt::host {

/// The name of each message that any loaded module has handled, by its type. Thread-safe.
class MessageNames {
 public:
  void learn(const Generation& generation) {
    const std::lock_guard guard(mutex_);
    names_.insert(generation.message_names.begin(), generation.message_names.end());
  }

  [[nodiscard]] std::string of(std::uint64_t type) const {
    const std::lock_guard guard(mutex_);
    const auto found = names_.find(type);
    return found != names_.end() ? found->second : fmt::format("message {:#x}", type);
  }

 private:
  mutable std::mutex mutex_;
  std::unordered_map<std::uint64_t, std::string> names_;
};

}  // namespace molt::host
