#include "cluster/headroom.hpp"

#include "cluster/wire.hpp"

namespace molt::host::cluster {
namespace {

constexpr Nanos how_long_answers_hold = nanos(std::chrono::seconds(1));

constexpr std::uint64_t with_headroom(std::uint64_t bytes) { return bytes + (bytes / 8) + (256U << 10U); }

}  // namespace

bool Headroom::admit(std::size_t size) {
  constexpr std::size_t overhead_of_entry = 128;
  size += overhead_of_entry;
  if (size <= allowance_ && steady_now() < measure_at_) {
    allowance_ -= size;
    return true;
  }
  const std::uint64_t needed = store_.bytes(bucket_) + size;
  allowance_ = 0;
  if (needed > limit_ && !raise_limit(needed)) return false;
  allowance_ = (limit_ - needed) / 32;
  measure_at_ = steady_now() + how_long_answers_hold;
  return true;
}

bool Headroom::raise_limit(std::uint64_t needed) {
  if (needed >= refused_ && steady_now() < ask_again_at_) return false;
  for (const std::uint64_t wanted : {2 * needed, needed + (needed / 8), needed}) {
    try {
      if (!store_.could_grow_to({"room"}, with_headroom(wanted))) continue;
    } catch (const Error& error) {
      // The account may have no stream to spare for asking. Then only the server's own limit holds.
      if (error.code() != molt_status_code(MOLT_REFUSED)) throw;
    }
    limit_ = wanted;
    return true;
  }
  refused_ = needed;
  ask_again_at_ = steady_now() + how_long_answers_hold;
  return false;
}

}  // namespace molt::host::cluster
