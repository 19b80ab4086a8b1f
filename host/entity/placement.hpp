#pragma once

#include "entity/records.hpp"

namespace molt::host::entity {

/// Which member ought to own each of a kind's shards. It goes by rendezvous hashing of the members' names, so every
/// node comes to the same answer, and one that joins or leaves moves only its own share. The head must outlive it.
class Placement {
 public:
  Placement(const Head& head, const std::string& kind);

  /// Whom a member should give the shard to, or 0 if it should keep it, or must.
  [[nodiscard]] Epoch heir(Epoch owner, std::uint32_t shard) const;
  /// Who takes a shard that has no owner, or 0. `former` is how the last one ran the kind.
  [[nodiscard]] Epoch taker(const Hosting& former, std::uint32_t shard) const;
  /// Whether any other member takes shards, whatever its build.
  [[nodiscard]] bool has_others(Epoch owner) const;

 private:
  struct Candidate {
    Epoch epoch = 0;
    std::uint64_t seed = 0;
    bool is_cut_off = false;
    const Hosting* hosting = nullptr;
  };

  template <class Accepts>
  const Candidate* best(std::uint32_t shard, Accepts accepts) const;

  const Head& head_;
  const std::string kind_;
  /// The members that declare the kind, and are not draining.
  std::vector<Candidate> candidates_;
};

}  // namespace molt::host::entity
