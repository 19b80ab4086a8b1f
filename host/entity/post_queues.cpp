#include "entity/post_queues.hpp"

namespace molt::host::entity {
namespace {

constexpr std::uint32_t most_pages = 64;
constexpr std::uint32_t shortest_page = 16;
/// The most that a store gives.
constexpr std::uint32_t longest_page = 10'000;

}  // namespace

PostQueues::PostQueues(StoreCalls& store, Directory& directory)
    : deliveries(directory), store_(store), directory_(directory) {
  for (const std::unique_ptr<EntityKind>& kind : directory.kinds.declared()) {
    for (const bool is_timed : {false, true}) lanes_.push_back({kind.get(), is_timed});
  }
}

bool PostQueues::owns(const PostId& id) const {
  const Shard* shard = directory_.kinds.shard_of(id.to);
  return shard != nullptr && shard->is_owned;
}

void PostQueues::read_by(Lane& lane, const Shard& shard, Nanos time) {
  Queue& queue = lane.queues[shard.number];
  queue.read_at = std::min(queue.read_at, time);
  queue.read_again_at = std::min(queue.read_again_at, time);
  lane.read_at = std::min(lane.read_at, time);
}

bool PostQueues::add(Post& post) {
  const Shard* shard = directory_.kinds.shard_of(post.id.to);
  if (shard == nullptr || !shard->is_owned) return false;
  Lane& lane = lane_of(*shard, post.id);
  const Queue& queue = lane.queues[shard->number];
  if (queue.is_blocked) return true;
  if (lane.is_timed || queue.read_at != never || !deliveries.has_room() || directory_.parts.queue.holds_posts) {
    read_by(lane, *shard, post.id.due);
  } else {
    deliveries.add(std::move(post), *shard);
  }
  return true;
}

bool PostQueues::expect(const PostId& id) {
  const Shard* shard = directory_.kinds.shard_of(id.to);
  if (shard == nullptr || !shard->is_owned) return false;
  read_by(lane_of(*shard, id), *shard, id.due);
  return true;
}

void PostQueues::remove(const PostId& id) {
  deliveries.remove(id.number);
  unblock(id);
}

void PostQueues::forget_cancel(const PostId& id) {
  cancels.erase(id);
  unblock(id);
}

void PostQueues::unblock(const PostId& id) {
  const Shard& shard = *directory_.kinds.shard_of(id.to);
  Lane& lane = lane_of(shard, id);
  if (std::exchange(lane.queues[shard.number].is_blocked, false)) read_by(lane, shard, 0);
}

void PostQueues::reread_all() {
  for (Lane& lane : lanes_) {
    for (const Shard& shard : lane.kind->shards) {
      if (shard.is_owned) read_by(lane, shard, 0);
    }
  }
}

void PostQueues::drop_others() {
  deliveries.drop_others();
  std::erase_if(cancels, [&](const PostId& id) { return !owns(id); });
  for (Lane& lane : lanes_) {
    for (const Shard& shard : lane.kind->shards) {
      if (!shard.is_owned) lane.queues[shard.number] = {};
    }
  }
}

Nanos PostQueues::next_read() const {
  if (directory_.parts.queue.holds_posts || !deliveries.has_room()) return never;
  Nanos next = never;
  for (const Lane& lane : lanes_) next = std::min(next, lane.read_at);
  return next;
}

Task<> PostQueues::read() {
  for (Lane& lane : lanes_) {
    if (lane.read_at <= directory_.parts.clock.wall() && deliveries.has_room()) co_await read(lane);
  }
}

Task<> PostQueues::read(Lane& lane) {
  const Nanos now = directory_.parts.clock.wall();
  std::vector<std::uint32_t> due;
  for (std::uint32_t shard = 0; shard < shard_count; ++shard) {
    lane.queues[shard].read_again_at = never;
    if (lane.queues[shard].read_at <= now) due.push_back(shard);
  }
  struct Read {
    std::uint32_t first = 0;
    std::uint32_t limit = 0;
    Task<store::Page> page;
  };
  std::vector<Read> reads;
  const std::size_t count = std::min<std::size_t>(due.size(), lane.pages);
  // The first try begins at the lowest, and often does for all. Later ones take turns, so that no queue starves.
  lane.turn = lane.pages > 1 ? lane.turn + 1 : 0;
  for (std::size_t i = 0; i < count; ++i) {
    const std::uint32_t first = due[((i * due.size() / count) + lane.turn) % due.size()];
    const std::uint32_t limit =
        std::min(shortest_page + lane.page_size + (2 * lane.queues[first].length), longest_page);
    reads.push_back({first, limit,
                     store_.insist(store::Scan{store_.keys.posts(lane.is_timed, *lane.kind),
                                               store_.keys.posts(lane.is_timed, lane.kind->shards[first]), limit})});
  }
  std::uint32_t most_used = 0;
  for (Read& each : reads) {
    const store::Page page = co_await each.page;
    most_used = std::max(most_used, take_page(lane, each.first, page, each.limit, now));
  }
  lane.read_at = std::ranges::min(lane.queues, {}, &Queue::read_at).read_at;
  lane.pages = lane.read_at <= now ? std::min(4 * lane.pages, most_pages) : 1;
  lane.page_size = std::min(2 * most_used, StoreCalls::page_size);
}

std::uint32_t PostQueues::take_page(Lane& lane, std::uint32_t first, const store::Page& page, std::uint32_t limit,
                                    Nanos now) {
  const std::size_t number_at = store_.keys.posts(lane.is_timed, *lane.kind).size();
  const auto shard_in = [&](const store::Entry& entry) {
    std::uint32_t number = shard_count;
    const std::string_view digits = std::string_view(entry.key).substr(number_at, 3);
    std::from_chars(digits.begin(), digits.end(), number, 16);
    return number;
  };
  std::uint32_t used = 0;
  std::span<const store::Entry> rest = page.entries;
  for (std::uint32_t shard = first; shard < shard_count && (!rest.empty() || !page.next); ++shard) {
    const auto end = std::ranges::find_if(rest, [&](const store::Entry& entry) { return shard_in(entry) > shard; });
    const std::span<const store::Entry> entries(rest.begin(), end);
    rest = rest.subspan(entries.size());
    Queue& queue = lane.queues[shard];
    if (queue.read_at > now || !lane.kind->shards[shard].is_owned) continue;
    bool has_news = false;
    const std::optional<Nanos> next = take_entries(entries, now, queue, has_news);
    used += queue.length;
    const bool is_whole = !rest.empty() || !page.next;
    const bool cannot_grow = page.entries.size() < limit || limit == longest_page;
    queue.is_blocked = !next && !is_whole && !has_news && shard == first && cannot_grow;
    if (next || is_whole || queue.is_blocked) queue.read_at = std::min(next.value_or(never), queue.read_again_at);
  }
  return used;
}

std::optional<Nanos> PostQueues::take_entries(std::span<const store::Entry> entries, Nanos now, Queue& queue,
                                              bool& has_news) {
  queue.length = 0;
  for (const store::Entry& entry : entries) {
    std::optional<Post> post = read_as<Post>(entry.value);
    const bool is_own = post && owns(post->id);
    if (is_own && entry.key == store_.keys.cancel(post->id)) {
      has_news |= cancels.insert(post->id).second;
    } else if (!is_own || entry.key != store_.keys.post(post->id)) {
      directory_.parts.log(Level::error, "the store's entry {} is no post, and is passed over", entry.key);
    } else if (deliveries.find(post->id.number) == nullptr && !cancels.contains(post->id)) {
      if (post->id.due > now) return post->id.due;
      if (!deliveries.has_room()) return 0;
      const Shard& shard = *directory_.kinds.shard_of(post->id.to);
      deliveries.add(std::move(*post), shard);
      has_news = true;
    }
    ++queue.length;
  }
  return std::nullopt;
}

}  // namespace molt::host::entity
