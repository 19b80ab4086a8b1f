#pragma once

#include <fmt/format.h>

#include <molt/describe.hpp>
#include <mutex>
#include <string>
#include <unordered_map>

namespace molt::host {

/// The name of each message that any loaded module handles or sends, by its type. Thread-safe.
class MessageNames {
 public:
  void learn(const std::string& name) {
    const std::lock_guard guard(mutex_);
    names_.try_emplace(detail::hash_name(name), name);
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
