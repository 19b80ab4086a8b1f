#pragma once

#include <memory>
#include <span>

#include "entity/shard.hpp"

namespace molt::host::entity {

/// The kinds that this node declares, and those that it has heard of. None is ever forgotten, so that any thread can
/// look one up without a lock.
class Kinds {
 public:
  using List = std::span<const std::unique_ptr<EntityKind>>;

  explicit Kinds(const std::vector<KindOptions>& own) : declared_(own.size()) {
    for (const KindOptions& kind : own) add(kind);
  }

  [[nodiscard]] List declared() const noexcept { return {kinds_.data(), declared_}; }
  [[nodiscard]] List all() const noexcept { return {kinds_.data(), count_.load(std::memory_order_acquire)}; }

  /// Null unless the name begins with a kind and a '/'.
  [[nodiscard]] EntityKind* of(std::string_view name) const noexcept {
    for (const std::unique_ptr<EntityKind>& kind : all()) {
      const std::size_t size = kind->name.size();
      if (name.size() > size && name[size] == '/' && name.starts_with(kind->name)) return kind.get();
    }
    return nullptr;
  }
  [[nodiscard]] Shard* shard_of(std::string_view name) const noexcept {
    EntityKind* kind = of(name);
    return kind != nullptr ? &kind->shard_of(name) : nullptr;
  }

  /// For the Worker's turn. It does nothing if there are too many.
  void learn(const std::string& name) {
    if (of(name + "/") == nullptr && all().size() < kinds_.size()) add({.name = name});
  }

 private:
  void add(const KindOptions& options) {
    const std::uint32_t index = count_;
    kinds_.at(index) = std::make_unique<EntityKind>(options, index);
    count_.store(index + 1, std::memory_order_release);
  }

  const std::size_t declared_;
  std::atomic<std::uint32_t> count_{0};
  std::array<std::unique_ptr<EntityKind>, EntityOptions::most_kinds> kinds_;
};

}  // namespace molt::host::entity
