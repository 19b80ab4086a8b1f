#pragma once

#include <molt/messages.hpp>

#include "base/prefetch.hpp"
#include "core/service/generation.hpp"
#include "core/service/image.hpp"

namespace molt::host {

/// One object of a module's code, and the generation that it needs. The core runs a module's code through this class
/// alone, and this class through a molt_module table alone: the module's own, or its Isolation's.
class Instance {
 public:
  /// What an instance is given when it is made.
  struct Binding {
    const molt_host* host;
    molt_context* context;
    std::string_view config;
  };

  /// A way to call signal() that stays valid for as long as the instance is not released.
  struct Signaller {
    void* object = nullptr;
    decltype(molt_module::signal) function = nullptr;
  };

  Instance() = default;
  explicit Instance(Lease generation) noexcept
      : generation_(std::move(generation)), is_isolated_(generation_->is_isolated.load(std::memory_order_acquire)) {
    dispatch_ = code().dispatch;
  }
  Instance(Instance&& other) noexcept { swap(other); }
  Instance& operator=(Instance&&) = delete;
  /// Its owner calls release() first, since the service must be inert meanwhile.
  ~Instance() = default;

  void swap(Instance& other) noexcept {
    std::swap(object_, other.object_);
    std::swap(dispatch_, other.dispatch_);
    std::swap(load_, other.load_);
    std::swap(generation_, other.generation_);
    std::swap(is_isolated_, other.is_isolated_);
    const bool was_ready = is_ready();
    ready_.store(other.is_ready(), std::memory_order_release);
    other.ready_.store(was_ready, std::memory_order_release);
  }

  /// Each makes the object. If it fails, the object may exist all the same, and can only be released.
  Result<> init(const Binding& binding);
  Result<> restore(const Binding& binding, const Image& image);
  /// Returns its loss, if it was lost before it had been released.
  std::optional<Loss> release() noexcept;

  void dispatch(const molt_message& message) noexcept { load_ = dispatch_(object_, &message); }
  void prefetch() const noexcept { prefetch_lines(object_, 2); }
  [[nodiscard]] Result<Image> save(std::uint32_t version) const;
  [[nodiscard]] std::vector<detail::TaskReport> tasks() const;

  [[nodiscard]] const Lease& generation() const noexcept { return generation_; }
  [[nodiscard]] std::uint32_t suspended_handlers() const noexcept { return load_.handlers; }
  /// Whether it has no unfinished work at all.
  [[nodiscard]] bool is_idle() const;
  /// Any thread, but not during swap() or release().
  [[nodiscard]] Signaller signaller() const noexcept;

  /// Whether it can be lost, so that its service has to commit.
  [[nodiscard]] bool is_isolated() const noexcept { return is_isolated_; }
  [[nodiscard]] std::optional<Loss> loss() const {
    return is_isolated_ && object_ != nullptr ? generation_->isolation->loss_of(object_) : std::nullopt;
  }
  /// For one that will run no more: its unfinished work does not count.
  void abandon() noexcept { load_ = {}; }

 private:
  [[nodiscard]] const molt_module& code() const noexcept {
    return is_isolated_ ? generation_->isolation->code() : generation_->code;
  }
  void* create() { return is_isolated_ ? generation_->isolation->create() : generation_->code.create(); }
  [[nodiscard]] bool is_ready() const noexcept { return ready_.load(std::memory_order_acquire); }

  void* object_ = nullptr;
  decltype(molt_module::dispatch) dispatch_ = nullptr;
  molt_load load_{};
  Lease generation_;
  /// Set once init() or restore() has succeeded. It publishes the object to signallers.
  std::atomic<bool> ready_{false};
  bool is_isolated_ = false;
};

}  // namespace molt::host
