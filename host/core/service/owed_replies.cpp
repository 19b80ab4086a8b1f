#include "core/service/owed_replies.hpp"

namespace molt::host {

std::uint64_t OwedReplies::keep(const OwedReply& reply) {
  const std::lock_guard guard(lock_);
  Kept* kept = kept_.add();
  if (kept == nullptr) return 0;
  kept->reply = reply;
  kept->reserved = false;
  return kept->id;
}

OwedReply OwedReplies::take(std::uint64_t id) {
  const OwedReply reply = reserve(id);
  if (reply.to != OwedReply::To::nothing) remove(id);
  return reply;
}

OwedReply OwedReplies::reserve(std::uint64_t id) {
  Kept* kept = kept_.find(id);
  return kept != nullptr && !std::exchange(kept->reserved, true) ? kept->reply : OwedReply();
}

void OwedReplies::remove(std::uint64_t id) {
  const std::lock_guard guard(lock_);
  if (Kept* kept = kept_.find(id)) kept_.remove(*kept);
}

void OwedReplies::put_back(std::uint64_t id) {
  if (Kept* kept = kept_.find(id)) kept->reserved = false;
}

void OwedReplies::add_launcher(const Caller& caller) {
  const std::lock_guard guard(lock_);
  launchers_.push_back(caller);
}

std::vector<Caller> OwedReplies::take_launchers() {
  const std::lock_guard guard(lock_);
  return std::exchange(launchers_, {});
}

std::vector<std::uint64_t> OwedReplies::ids() const {
  std::vector<std::uint64_t> all;
  kept_.each([&](const Kept& kept) { all.push_back(kept.id); });
  return all;
}

void OwedReplies::add_callers(std::vector<Caller>& callers) const {
  const std::lock_guard guard(lock_);
  kept_.each([&](const Kept& kept) {
    if (kept.reply.to == OwedReply::To::call) callers.push_back(kept.reply.caller);
  });
}

}  // namespace molt::host
