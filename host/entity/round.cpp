#include "entity/round.hpp"

namespace molt::host::entity {
namespace {

/// At least the size of an entry's key and framing.
constexpr std::size_t entry_weight = 128;
/// A larger Batch would gain nothing, and hold up the store's other users.
constexpr std::size_t most_items = 4096;

}  // namespace

Round::Round(Directory& directory, const Keys& keys, PendingPosts& pending, Head last, std::size_t items)
    : directory_(directory), keys_(keys), pending_(pending), head_(std::move(last)) {
  items_.reserve(std::min(items, most_items));
  writes_.reserve(2 * items_.capacity());
}

bool Round::try_reserve(std::size_t bytes) {
  if (bytes_ != 0 && (bytes_ + bytes > directory_.limits.batch || items_.size() >= most_items)) return false;
  bytes_ += bytes;
  return true;
}

std::size_t Round::weigh(const Outcome& outcome) const {
  const Post* post = outcome.error.empty() ? nullptr : pending_.deliveries.find(outcome.post);
  return post != nullptr ? post->weight() : entry_weight;
}

bool Round::try_add(StoreQueue::Item& item) {
  Write& write = item.write;
  std::size_t bytes = (1 + write.cancels.size()) * entry_weight;
  if (write.record) bytes += item.owner->full_name.size() + write.record->encoded().size();
  for (const Post& post : write.posts) bytes += post.weight() - Post::longest_error;
  for (const Outcome& outcome : write.outcomes) bytes += weigh(outcome);
  if (!try_reserve(bytes)) return false;

  if (write.record) add_record(*item.owner, write);
  for (Post& post : write.posts) posted_.emplace(PostId(post.id), std::move(post));
  for (const Outcome& outcome : write.outcomes) {
    if (!outcome.again) add_outcome(outcome);
  }
  items_.push_back(std::move(item));
  return true;
}

bool Round::try_add(const Outcome& failure) {
  if (!try_reserve(weigh(failure))) return false;
  add_outcome(failure);
  return true;
}

void Round::add_record(KeyOwner& owner, Write& write) {
  writes_.push_back({keys_.entity(owner.full_name), std::exchange(write.record, {}).value_or(Value())});
  ++owner.kind.saves;
  const SchemaId before = std::exchange(owner.stored_schema, write.schema);
  if (before == write.schema) return;
  if (write.schema != 0) ++head_.records[write.schema];
  if (const auto counted = head_.records.find(before); counted != head_.records.end() && --counted->second == 0)
    head_.records.erase(counted);
}

void Round::add_outcome(const Outcome& outcome) {
  const Post* post = pending_.deliveries.find(outcome.post);
  if (post == nullptr || !removed_.insert(post->id).second) return;  // a cancel has come too late to stop it
  if (outcome.error.empty()) {
    ++handled_;
    return;
  }
  Post failed = *post;
  failed.error = outcome.error.substr(0, Post::longest_error);
  directory_.parts.log(Level::warn, "a post from {} to {} is set aside: {}", failed.from, failed.to, failed.error);
  writes_.push_back({keys_.failed_post(failed.id), Value::of(failed)});
  set_aside_.insert(writes_.back().key);
  ++head_.failed_posts;
}

void Round::revive(Post post) {
  remove_failed(post.id);
  ++directory_.parts.queue.pending_posts;
  post.error.clear();
  bytes_ += post.weight();
  posted_.emplace(PostId(post.id), std::move(post));
}

bool Round::is_known(PostId id) const {
  const Post* delivering = pending_.deliveries.find(id.number);
  return posted_.contains(id) || pending_.window_for(id).has(id) || (delivering != nullptr && delivering->id == id);
}

std::vector<std::string> Round::doubtful_cancels() const {
  std::vector<std::string> keys;
  for (const StoreQueue::Item& item : items_) {
    for (const PostId id : item.write.cancels) {
      if (is_known(id)) continue;
      if (!pending_.window_for(id).covers(id)) keys.push_back(keys_.post(id));
      if (head_.failed_posts != 0) keys.push_back(keys_.failed_post(id));
    }
  }
  return keys;
}

void Round::cancel(std::set<std::string> stored) {
  stored.merge(set_aside_);
  for (const StoreQueue::Item& item : items_) {
    for (const PostId id : item.write.cancels) {
      if (posted_.erase(id) != 0) {
        --directory_.parts.queue.pending_posts;
      } else if (stored.erase(keys_.failed_post(id)) != 0) {
        remove_failed(id);
      } else if (is_known(id) || stored.contains(keys_.post(id))) {
        removed_.insert(id);
      }
    }
  }
}

void Round::remove_failed(PostId id) {
  writes_.push_back({keys_.failed_post(id), {}});
  head_.failed_posts -= std::min<std::uint64_t>(head_.failed_posts, 1);
}

bool Round::is_empty() const {
  return writes_.empty() && posted_.empty() && removed_.empty() && !directory_.parts.catalog.has_changes();
}

std::vector<store::Entry> Round::take_writes() {
  for (const auto& [id, schema] : directory_.parts.catalog.take_changes())
    writes_.push_back({keys_.schema(id), Value::of(schema)});
  for (const auto& [id, post] : posted_) writes_.push_back({keys_.post(id), Value::of(post)});
  for (const PostId id : removed_) writes_.push_back({keys_.post(id), {}});
  head_.posts += posted_.size();
  head_.posts -= std::min<std::uint64_t>(head_.posts, removed_.size());
  head_.next_post = directory_.parts.queue.next_post;
  ++head_.commit;
  writes_.push_back({keys_.head(), Value::of(head_)});
  // From here on, since a release must reckon with records that are about to be stored.
  directory_.parts.catalog.set_counts(head_);
  return std::move(writes_);
}

void Round::confirm() {
  StoreQueue& queue = directory_.parts.queue;
  queue.pending_posts -= std::min<std::uint64_t>(queue.pending_posts, removed_.size());
  queue.failed_posts = head_.failed_posts;
  queue.handled_posts += handled_;
  for (const PostId id : removed_) {
    if (!pending_.window_for(id).remove(id)) pending_.deliveries.remove(id.number);
  }
  for (auto& [id, post] : posted_) pending_.window_for(id).add(std::move(post));
  for (const StoreQueue::Item& item : items_) {
    for (const PostId id : item.write.cancels) queue.forget_cancel(id.number);
    for (const Outcome& outcome : item.write.outcomes) {
      if (outcome.again) pending_.deliveries.repeat(outcome.post, outcome.error);
    }
    if (item.owner) item.owner->saved(item.write.commit);
    if (!item.owner) directory_.parts.router.reply(item.waiter, nil, {});
  }
}

}  // namespace molt::host::entity
