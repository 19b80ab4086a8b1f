#include "entity/round.hpp"

namespace molt::host::entity {
namespace {

/// At least the size of an entry's key and framing.
constexpr std::size_t entry_weight = 192;
/// A larger Batch would gain nothing, and hold up the store's other users.
constexpr std::size_t most_items = 4096;

}  // namespace

void finish_item(StoreQueue& queue, const StoreQueue::Item& item, bool is_stored) {
  if (!item.owner) return item.waiter->wake_one();
  queue.unsaved_posts -= item.write.posts.size();
  for (const PostId& id : item.write.cancels) queue.forget_cancel(id.number);
  if (is_stored) {
    item.owner->saved(item.write.commit);
  } else {
    item.owner->dropped(item.write.commit);
  }
}

Round::Round(Directory& directory, const Keys& keys, PostQueues& posts, Counts counts, std::size_t items)
    : directory_(directory), keys_(keys), posts_(posts), counts_(std::move(counts)) {
  items_.reserve(std::min(items, most_items));
  writes_.reserve(2 * items_.capacity());
}

bool Round::try_reserve(std::size_t bytes) {
  if (bytes_ != 0 && (bytes_ + bytes > directory_.limits.batch || items_.size() >= most_items)) return false;
  bytes_ += bytes;
  return true;
}

std::size_t Round::weigh(const Outcome& outcome) const {
  const Post* post = outcome.error.empty() ? nullptr : posts_.deliveries.find(outcome.post);
  return post != nullptr ? post->weight() : entry_weight;
}

bool Round::try_add(StoreQueue::Item& item) {
  Write& write = item.write;
  std::size_t bytes = entry_weight;
  for (const PostId& id : write.cancels) bytes += Post{id}.weight() - Post::longest_error;
  if (write.record) bytes += item.owner->full_name.size() + write.record->encoded().size();
  for (const Post& post : write.posts) bytes += post.weight() - Post::longest_error;
  for (const Outcome& outcome : write.outcomes) bytes += weigh(outcome);
  if (!try_reserve(bytes)) return false;

  if (write.record) add_record(*item.owner, write);
  for (Post& post : write.posts) posted_.emplace(std::uint64_t{post.id.number}, std::move(post));
  cancels_.insert(write.cancels.begin(), write.cancels.end());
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

bool Round::try_add(const PostId& cancel) {
  if (!try_reserve(2 * entry_weight)) return false;
  writes_.push_back({keys_.cancel(cancel), {}});
  cancels_.insert(cancel);
  others_cancels_.push_back(cancel);
  return true;
}

void Round::add_record(KeyOwner& owner, Write& write) {
  writes_.push_back({keys_.entity(owner.full_name), std::exchange(write.record, {}).value_or(Value())});
  ++owner.kind.saves;
  const SchemaId before = std::exchange(owner.stored_schema, write.schema);
  if (before == write.schema) return;
  if (write.schema != 0) counts_.add_records(write.schema, 1);
  if (before != 0) counts_.add_records(before, -1);
}

void Round::add_outcome(const Outcome& outcome) {
  const Post* post = posts_.deliveries.find(outcome.post);
  if (post == nullptr || !removed_.emplace(post->id.number, post->id).second)
    return;  // a cancel has come too late to stop it
  if (outcome.error.empty()) {
    ++handled_;
    return;
  }
  Post failed = *post;
  failed.error = outcome.error.substr(0, Post::longest_error);
  directory_.parts.log(Level::warn, "a post from {} to {} is set aside: {}", failed.from, failed.id.to, failed.error);
  writes_.push_back({keys_.failed_post(failed.id), Value::of(failed)});
  set_aside_.insert(writes_.back().key);
  ++counts_.failed_posts;
}

void Round::revive(Post post) {
  remove_failed(post.id);
  post.error.clear();
  bytes_ += post.weight();
  posted_.emplace(std::uint64_t{post.id.number}, std::move(post));
}

bool Round::is_known(const PostId& id) const {
  const Post* delivering = posts_.deliveries.find(id.number);
  return delivering != nullptr && delivering->id == id;
}

std::vector<std::string> Round::doubtful_cancels() const {
  std::vector<std::string> keys;
  for (const PostId& id : cancels_) {
    if (posted_.contains(id.number) || !posts_.owns(id) || is_known(id)) continue;
    keys.push_back(keys_.post(id));
    keys.push_back(keys_.failed_post(id));
  }
  return keys;
}

void Round::cancel(std::set<std::string> stored) {
  stored.merge(set_aside_);
  for (const PostId& id : cancels_) {
    if (const auto made = posted_.find(id.number); made != posted_.end() && made->second.id == id) {
      posted_.erase(made);
    } else if (!posts_.owns(id)) {  // only the owner can tell whether it is too late
      writes_.push_back({keys_.cancel(id), Value::of(Post{id})});
      news_.cancels.push_back(id);
    } else if (stored.erase(keys_.failed_post(id)) != 0) {
      remove_failed(id);
    } else if (is_known(id) || stored.contains(keys_.post(id))) {
      removed_.emplace(id.number, id);
    }
  }
}

void Round::remove_failed(const PostId& id) {
  writes_.push_back({keys_.failed_post(id), {}});
  --counts_.failed_posts;
}

std::vector<store::Entry> Round::take_writes() {
  for (const auto& [number, post] : posted_) writes_.push_back({keys_.post(post.id), Value::of(post)});
  for (const auto& [number, id] : removed_) writes_.push_back({keys_.post(id), {}});
  counts_.posts += std::ssize(posted_) - std::ssize(removed_);
  return std::move(writes_);
}

Posted Round::confirm() {
  StoreQueue& queue = directory_.parts.queue;
  queue.handled_posts += handled_;
  for (const auto& [number, id] : removed_) posts_.remove(id);
  for (const PostId& id : others_cancels_) posts_.forget_cancel(id);
  for (auto& [number, post] : posted_) {
    if (!posts_.add(post)) news_.posts.push_back(std::move(post.id));
  }
  for (const StoreQueue::Item& item : items_) {
    for (const Outcome& outcome : item.write.outcomes) {
      if (outcome.again) posts_.deliveries.repeat(outcome.post, outcome.error);
    }
    finish_item(queue, item, true);
  }
  return std::move(news_);
}

void Round::drop() {
  for (const StoreQueue::Item& item : items_) finish_item(directory_.parts.queue, item, false);
}

}  // namespace molt::host::entity
