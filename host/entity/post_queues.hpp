// The posts to this node's shards, from the store to their Deliveries.
//
// Each shard has two queues in the store: of posts that are due at once, and of timed ones. Any node adds to them, but
// only the owner removes from them, in the commit of the post's receiver. Of a queue, memory has only the posts that
// are being delivered, and the time at which to read it again.
//
// Another node's word that it has posted may be lost, or come late. So it is only a reason to read, and a read always
// takes a queue from its start, in one page: what shows a sender's post then also shows all its earlier ones. This
// node's own posts skip the read, if nothing can be ahead of them.
#pragma once

#include "entity/deliveries.hpp"
#include "entity/store_calls.hpp"

namespace molt::host::entity {

/// For the Worker's turn.
class PostQueues {
 public:
  PostQueues(StoreCalls& store, Directory& directory);

  /// Whether its receiver's shard is this node's.
  [[nodiscard]] bool owns(const PostId& id) const;
  /// This node has just stored it. False, with the post untouched, if it is for another node's shard.
  bool add(Post& post);
  /// Another node says that it has stored this one. False if it is not for this node's shards.
  bool expect(const PostId& id);
  /// Its removal has been stored.
  void remove(const PostId& id);
  /// Another node's cancel has been carried out, and that is stored.
  void forget_cancel(const PostId& id);

  /// Has every queue read again.
  void reread_all();
  /// Forgets those of shards that are no longer owned.
  void drop_others();

  /// The wall time at which read() is due.
  [[nodiscard]] Nanos next_read() const;
  /// No Batch may be under way meanwhile, or it could bring back a post that has just been handled.
  Task<> read();

  Deliveries deliveries;
  /// What other nodes' entities have cancelled, of the posts to this one's shards.
  std::set<PostId> cancels;

 private:
  struct Queue {
    /// The wall time at which it is next to be read.
    Nanos read_at = never;
    /// The earliest time asked for since the latest read began. That read may have missed the post.
    Nanos read_again_at = never;
    /// How many entries the last read had a use for.
    std::uint32_t length = 0;
    /// It has more than a page shows, and is read again when one of those is gone.
    bool is_blocked = false;
  };

  /// One kind's queues of one sort. They lie side by side in the store, so that one page can answer for many.
  struct Lane {
    EntityKind* kind = nullptr;
    bool is_timed = false;
    std::vector<Queue> queues{shard_count};
    /// No later than any of theirs.
    Nanos read_at = never;
    /// How many pages are asked for at once, and how long, as the last read has shown to pay.
    std::uint32_t pages = 1;
    std::uint32_t page_size = 0;
    std::uint32_t turn = 0;
  };

  Lane& lane_of(const Shard& shard, const PostId& id) {
    return lanes_[(2 * shard.kind->index) + (id.due != 0 ? 1 : 0)];
  }
  void unblock(const PostId& id);
  static void read_by(Lane& lane, const Shard& shard, Nanos time);
  Task<> read(Lane& lane);
  /// Returns how many entries were of use.
  std::uint32_t take_page(Lane& lane, std::uint32_t first, const store::Page& page, std::uint32_t limit, Nanos now);
  /// Takes the start of one queue. Returns when to read it again, or nothing if it may have more that is due.
  std::optional<Nanos> take_entries(std::span<const store::Entry> entries, Nanos now, Queue& queue, bool& has_news);

  StoreCalls& store_;
  Directory& directory_;
  std::vector<Lane> lanes_;
};

}  // namespace molt::host::entity
