#pragma once

#include <molt/abi.h>

#include <atomic>
#include <functional>
#include <memory>
#include <molt/error.hpp>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "core/service/isolation.hpp"

namespace molt::host {

/// One loaded build of a module. Its code stays mapped for as long as anything shares it.
struct Generation {
  virtual ~Generation() = default;

  /// The descriptor, with null for whatever an older module lacks. It is blank until the node itself loads the build.
  molt_module code{};
  /// Null only for code that has no file.
  std::shared_ptr<Isolation> isolation;
  /// Whether its new instances run through `isolation`, and not `code`. Those that exist stay where they are.
  std::atomic<bool> is_isolated{false};
  std::string module;
  std::uint32_t number = 0;
  /// The number of the first generation that had its file. Unlike `number`, it falls in a rollback.
  std::uint32_t build_number = 0;
  std::string build_id;
  std::unordered_map<std::uint64_t, std::string> message_names;
  std::unordered_set<std::uint64_t> const_messages;
  std::uint32_t state_version = 1;
  /// It makes or cancels posts. Those are a part of a commit, so a dispatch that may make one must have a commit open.
  bool posts = false;
  std::atomic<std::uint64_t> services{0};
  /// A service has started on it, or moved to it.
  std::atomic<bool> has_run{false};
  /// It has failed a trial. What instances it has in the node are never released: that may be just what crashed.
  std::atomic<bool> is_condemned{false};

  /// Null unless it is on trial, or has failed one.
  [[nodiscard]] std::shared_ptr<Trial> trial() const { return isolation ? isolation->trial() : nullptr; }
  [[nodiscard]] bool has_failed_trial() const {
    const std::shared_ptr<Trial> latest = trial();
    return latest && latest->failure();
  }

  [[nodiscard]] const char* message_name(std::uint64_t type) const noexcept {
    const auto found = message_names.find(type);
    return found != message_names.end() ? found->second.c_str() : nullptr;
  }
};

/// One service's share of a generation. It counts from before the service is visible, so that an upgrade can tell
/// that a launch of the old code is still under way.
class Lease {
 public:
  Lease() = default;
  explicit Lease(std::shared_ptr<Generation> generation) noexcept : generation_(std::move(generation)) {
    ++generation_->services;
  }
  Lease(Lease&&) noexcept = default;
  Lease& operator=(Lease&& other) noexcept {
    generation_.swap(other.generation_);
    return *this;
  }
  ~Lease() {
    if (generation_) --generation_->services;
  }

  explicit operator bool() const noexcept { return generation_ != nullptr; }
  Generation* operator->() const noexcept { return generation_.get(); }
  [[nodiscard]] const std::shared_ptr<Generation>& shared() const noexcept { return generation_; }

 private:
  std::shared_ptr<Generation> generation_;
};

/// Where launches get their code: the loader.
class ModuleSource {
 public:
  virtual ~ModuleSource() = default;
  /// The current generation, if the module is loaded. Never waits for a load.
  virtual Lease current(std::string_view module) = 0;
  /// Loads it away from the caller's thread, and then calls `done`.
  virtual void load_then(std::string module, std::function<void(const Result<>&)> done) = 0;
};

}  // namespace molt::host
