// A kind's keys are divided into shards, and a shard is what a node owns: its entities, and the posts to them.
#pragma once

#include <array>
#include <atomic>
#include <molt/value.hpp>

#include "config/entity_options.hpp"
#include "core/name_cache.hpp"

namespace molt::host::entity {

/// This and shard_number() are a part of the store's format.
inline constexpr std::uint32_t shard_count = 1024;

/// SplitMix64's finalizer: FNV-1a alone spreads keys that differ in their last byte badly.
constexpr std::uint64_t mix(std::uint64_t hash) noexcept {
  hash = (hash ^ (hash >> 30U)) * 0xbf58476d1ce4e5b9;
  hash = (hash ^ (hash >> 27U)) * 0x94d049bb133111eb;
  return hash ^ (hash >> 31U);
}

constexpr std::uint32_t shard_number(std::string_view key) noexcept {
  return static_cast<std::uint32_t>(mix(detail::hash_name(key)) % shard_count);
}

/// The part of an address that picks one run of one node.
using NodeId = std::uint64_t;

struct EntityKind;

/// What this node knows of one.
struct Shard final : NameScope {
  /// Whose requests its entities get here.
  enum class Access : std::uint8_t {
    none,
    closing,  ///< those that are on their way already, and those of entities that are leaving with it
    open,
  };

  /// Whether a request from this node can go straight to the instance.
  [[nodiscard]] bool is_open() const noexcept { return access == Access::open && !has_held; }
  [[nodiscard]] std::uint64_t version() const noexcept override { return is_open() ? 1 + departures : 0; }

  EntityKind* kind = nullptr;
  std::uint32_t number = 0;
  /// Unique among all kinds' shards. Those of the declared kinds come first.
  std::uint32_t id = 0;

  std::atomic<Access> access{Access::none};
  /// How many of its instances have ceased to take requests. It rises under the Directory's lock.
  std::atomic<std::uint64_t> departures{0};
  /// The other node that says that it serves it, or 0.
  std::atomic<NodeId> node{0};
  /// Requests to it are held in the Routes.
  std::atomic<bool> has_held{false};
  /// How many of those have come from other nodes.
  std::atomic<std::uint32_t> held_for_others{0};
  /// How many requests from its entities are held there, for any shard.
  std::atomic<std::uint32_t> held_from{0};

  // For the Worker's turn

  /// The version of the head by which `node` serves it.
  std::uint64_t node_version = 0;
  bool is_owned = false;
  /// It has no instance and nothing unsaved, and waits for the Ownership to pass it on.
  bool is_offered = false;
};

/// A kind, as it runs. One that only other nodes declare has no module.
struct EntityKind : KindOptions {
  EntityKind(KindOptions options, std::uint32_t place) : KindOptions(std::move(options)), index(place) {
    for (std::uint32_t number = 0; Shard & shard : shards) {
      shard.kind = this;
      shard.id = (index * shard_count) + number;
      shard.number = number++;
    }
  }

  /// For a name of this kind.
  Shard& shard_of(std::string_view entity) noexcept { return shards[shard_number(entity.substr(name.size() + 1))]; }

  const std::uint32_t index;
  /// Encoded. It is set before any entity is loaded.
  std::string config;
  /// While a release holds it, none of its entities ends for being idle, or moves.
  std::atomic<std::uint32_t> releases{0};
  std::atomic<std::uint64_t> live{0};
  std::atomic<std::uint64_t> loads{0};
  std::atomic<std::uint64_t> saves{0};
  std::atomic<std::uint64_t> failed_starts{0};
  std::atomic<std::uint64_t> moved{0};
  std::atomic<std::uint64_t> owned_shards{0};
  std::array<Shard, shard_count> shards;
};

}  // namespace molt::host::entity
