#pragma once

#include "entity/records.hpp"

namespace molt::host::entity {

/// The earliest of the stored posts that wait for delivery, so that memory does not depend on how many there are. It
/// has every one up to some id, and the store is asked for more when it runs empty. Not thread-safe.
class PostWindow {
 public:
  static constexpr std::size_t most_posts = 4096;
  static constexpr std::size_t most_bytes = std::size_t{16} << 20U;

  /// For one that has just been stored.
  void add(Post post) {
    if (!covers(post.id)) return;
    insert(std::move(post));
    while (posts_.size() > 1 && (posts_.size() > most_posts || bytes_ > most_bytes)) {
      remove(posts_.rbegin()->first);
      last_ = posts_.rbegin()->first;
      is_whole_ = false;
    }
  }

  /// Nothing if it is not here.
  std::optional<Post> remove(PostId id) {
    auto found = posts_.extract(id);
    if (!found) return std::nullopt;
    bytes_ -= found.mapped().weight();
    return std::move(found.mapped());
  }

  [[nodiscard]] bool has(PostId id) const { return posts_.contains(id); }
  /// Whether such a post would be here, if it were waiting.
  [[nodiscard]] bool covers(PostId id) const noexcept { return is_whole_ || id <= last_; }
  /// Null if it is empty.
  [[nodiscard]] const Post* first() const noexcept { return posts_.empty() ? nullptr : &posts_.begin()->second; }

  [[nodiscard]] bool needs_more() const noexcept { return posts_.empty() && !is_whole_; }
  /// The store's posts after this one are not here.
  [[nodiscard]] PostId last() const noexcept { return last_; }
  /// The next of the store's, in order: all up to `through`, and with `is_whole` all that it has.
  void extend(std::vector<Post> posts, PostId through, bool is_whole) {
    for (Post& post : posts) insert(std::move(post));
    last_ = through;
    is_whole_ = is_whole;
  }

 private:
  void insert(Post post) {
    bytes_ += post.weight();
    posts_.emplace(PostId(post.id), std::move(post));
  }

  std::map<PostId, Post> posts_;
  std::size_t bytes_ = 0;
  PostId last_;
  bool is_whole_ = false;
};

}  // namespace molt::host::entity
