#include "entity/store_queue.hpp"

namespace molt::host::entity {
namespace {

template <class Container>
void move_to_back(Container& from, Container& to) {
  std::ranges::move(from, std::back_inserter(to));
  from.clear();
}

}  // namespace

void StoreQueue::wake_if_asleep(std::unique_lock<std::mutex>& lock) {
  is_woken_ = true;
  const bool was_asleep = std::exchange(is_asleep_, false);
  lock.unlock();
  if (was_asleep) tell_worker(Wake{});
}

void StoreQueue::load(std::shared_ptr<KeyOwner> owner) {
  std::unique_lock lock(mutex_);
  loads_.push_back(std::move(owner));
  if (loads_.size() > 1) return;  // a Wake is on its way, or every loader is busy and will look again
  lock.unlock();
  tell_worker(Wake{});
}

void StoreQueue::write(KeyOwner& owner, Write write) {
  std::unique_lock lock(mutex_);
  for (const PostId& id : write.cancels) cancelled_.insert(id.number);
  if (!owner.queued) {
    owner.queued = std::move(write);
    work_.items.push_back({owner.shared_from_this()});
    return wake_if_asleep(lock);
  }
  Write& queued = *owner.queued;
  queued.commit = write.commit;
  if (write.record) {
    queued.record.swap(write.record);
    queued.schema = write.schema;
  }
  move_to_back(write.posts, queued.posts);
  move_to_back(write.cancels, queued.cancels);
  move_to_back(write.outcomes, queued.outcomes);
}

void StoreQueue::flush(Condition& waiter) {
  std::unique_lock lock(mutex_);
  work_.items.push_back({.waiter = &waiter});
  wake_if_asleep(lock);
}

void StoreQueue::note_end(Ending ending) {
  std::unique_lock lock(mutex_);
  work_.endings.push_back(std::move(ending));
  wake_if_asleep(lock);
}

void StoreQueue::wake() {
  std::unique_lock lock(mutex_);
  wake_if_asleep(lock);
}

bool StoreQueue::is_wanted(std::uint64_t post) const {
  const std::lock_guard guard(mutex_);
  return delivering_.contains(post) && !cancelled_.contains(post);
}

std::string StoreQueue::describe_trouble(Side side) const {
  const std::lock_guard guard(mutex_);
  const std::string& trouble = trouble_.at(static_cast<std::size_t>(side));
  return fmt::format("the store '{}'{}", store_, trouble.empty() ? ", which has not answered" : ": " + trouble);
}

bool StoreQueue::has_trouble() const {
  const std::lock_guard guard(mutex_);
  return !trouble_[0].empty() || !trouble_[1].empty();
}

std::shared_ptr<KeyOwner> StoreQueue::take_load() {
  const std::lock_guard guard(mutex_);
  if (loads_.empty()) return nullptr;
  std::shared_ptr<KeyOwner> owner = std::move(loads_.front());
  loads_.pop_front();
  return owner;
}

void StoreQueue::take(Work& work) {
  const std::lock_guard guard(mutex_);
  is_asleep_ = is_woken_ = false;
  move_to_back(work_.endings, work.endings);
  if (!work.items.empty()) return;
  work.items.swap(work_.items);
  for (Item& item : work.items) {
    if (item.owner) item.write = std::exchange(item.owner->queued, std::nullopt).value_or(Write());
  }
}

std::size_t StoreQueue::count_items() const {
  const std::lock_guard guard(mutex_);
  return work_.items.size();
}

bool StoreQueue::try_sleep() {
  const std::lock_guard guard(mutex_);
  return is_asleep_ = !is_woken_ && work_.items.empty();
}

bool StoreQueue::set_trouble(Side side, std::string trouble) {
  if (has_given_up_) return false;
  const std::lock_guard guard(mutex_);
  std::string& known = trouble_.at(static_cast<std::size_t>(side));
  known.swap(trouble);
  return known != trouble;
}

void StoreQueue::set_delivering(std::uint64_t post, bool is_delivering) {
  const std::lock_guard guard(mutex_);
  if (is_delivering) delivering_.insert(post);
  if (!is_delivering) delivering_.erase(post);
}

void StoreQueue::forget_cancel(std::uint64_t post) {
  const std::lock_guard guard(mutex_);
  cancelled_.extract(post);
}

}  // namespace molt::host::entity
