#pragma once

#include <molt/service.hpp>

#include "entity/directory.hpp"

namespace molt::host::entity {

/// The Worker's calls to the store.
class StoreCalls {
 public:
  using Side = StoreQueue::Side;

  static constexpr std::uint32_t page_size = 1000;
  static constexpr std::chrono::milliseconds pause_after_failure{100};

  StoreCalls(molt::Service& worker, const Directory::Parts& parts, const Keys& own_keys) noexcept
      : keys(own_keys), worker_(worker), queue_(parts.queue), log_(parts.log) {}

  /// Keeps the store's trouble up to date, and logs each change of it. `error` is null for success.
  void note_outcome(Side side, const Error* error) {
    if (!queue_.set_trouble(side, error != nullptr ? error->what() : "")) return;
    const char* verb = side == Side::reads ? "load from" : "save to";
    if (error == nullptr) return log_(Level::info, "entities {} the store '{}' again", verb, queue_.store());
    log_(Level::error, "entities cannot {} {}", verb, queue_.describe_trouble(side));
  }

  Pending<> pause() { return worker_.sleep(pause_after_failure); }

  /// A store that is slower than the timeout must still get somewhere, so each timeout doubles the next.
  template <class M>
  Task<Result<ReplyOf<M>>> ask(const M& message) {
    const std::chrono::seconds timeout = patience_;
    const auto began = worker_.now();
    Result<ReplyOf<M>> reply = co_await worker_.try_call(queue_.store(), message, timeout);
    if (reply && worker_.now() - began < least_patience) patience_ = least_patience;
    if (!reply && reply.error().code() == molt_status_code(MOLT_TIMEOUT))
      patience_ = std::min(2 * timeout, most_patience);
    co_return reply;
  }

  /// A request that the writes cannot go on without.
  template <class M>
  Task<ReplyOf<M>> insist(M message) {
    for (;; co_await pause()) {
      Result<ReplyOf<M>> reply = co_await ask(message);
      if (reply) co_return std::move(reply).value();
      note_outcome(Side::writes, &reply.error());
    }
  }

  /// For a prefix that has few entries.
  Task<std::map<std::string, Value>> read_all(std::string prefix) {
    std::map<std::string, Value> all;
    store::Scan scan{std::move(prefix), {}, page_size};
    do {
      store::Page page = co_await insist(scan);
      for (store::Entry& entry : page.entries) all.emplace(std::move(entry.key), std::move(entry.value));
      scan.after = std::move(page.next);
    } while (scan.after);
    co_return all;
  }

  const Keys& keys;

 private:
  static constexpr std::chrono::seconds least_patience{10};
  static constexpr std::chrono::seconds most_patience{160};

  molt::Service& worker_;
  StoreQueue& queue_;
  Log& log_;
  std::chrono::seconds patience_ = least_patience;
};

}  // namespace molt::host::entity
