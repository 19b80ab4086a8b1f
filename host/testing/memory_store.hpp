#pragma once

#include <functional>
#include <map>
#include <molt/services/store.hpp>

#include "base/clock.hpp"
#include "core/service/generation.hpp"

namespace molt::detail {

/// What the test kit's `store` holds, and how it fails. It outlives the node's crashes.
struct MemoryStore {
  /// What happens to one Get, Scan or Batch.
  struct Fate {
    enum class Answer : std::uint8_t { given, error, none };

    /// Later requests may pass it meanwhile.
    host::Nanos delay = 0;
    bool is_applied = true;
    Answer answer = Answer::given;
  };

  /// A module with the messages of `store`, less Backup. Its config is the address of a MemoryStore.
  static std::shared_ptr<host::Generation> make_code();

  std::map<std::string, Value> entries;
  /// Those that are served, which several nodes may share.
  std::map<std::string, Value>* served = &entries;
  /// It is given the Batch, or null for a read.
  std::function<Fate(const store::Batch*)> fate_of;
  /// A request that came before this last changed is forgotten, as a store's queue is in a crash.
  std::uint64_t run = 0;
};

}  // namespace molt::detail
