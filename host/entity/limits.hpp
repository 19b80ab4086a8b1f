#pragma once

#include <cstddef>

namespace molt::host::entity {

inline constexpr std::size_t longest_key = 190;
/// Of KIND/KEY.
inline constexpr std::size_t longest_name = 255;

/// Shares of `max_message`. Together they let any one commit fit a Batch: two images, its own posts, and the posts that
/// it sets aside.
struct Limits {
  explicit Limits(std::size_t max_message) noexcept
      : state(max_message / 4),
        post(max_message / 16),
        unsaved_posts(max_message / 4),
        unanswered_posts(max_message / 8),
        batch(max_message / 8 * 7) {}

  std::size_t state;
  std::size_t post;
  std::size_t unsaved_posts;
  std::size_t unanswered_posts;
  std::size_t batch;
};

}  // namespace molt::host::entity
