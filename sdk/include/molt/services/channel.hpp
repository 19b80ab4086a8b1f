// The messages of `channel`, which passes what is published on a topic to the topic's subscribers, on any node.
#pragma once

#include <molt/value.hpp>

namespace molt::channel {

/// Lasts until it is withdrawn, or the subscriber ends or becomes unreachable. Subscribing again changes nothing.
struct Subscribe {
  std::string topic;
  /// The sender, if left out.
  Address subscriber;
};
MOLT_MESSAGE(Subscribe, topic, subscriber)

struct Unsubscribe {
  std::string topic;
  /// The sender, if left out.
  Address subscriber;
};
MOLT_MESSAGE(Unsubscribe, topic, subscriber)

/// Replies how many subscribers it was queued for. One whose mailbox is full misses it.
struct Publish {
  std::string topic;
  Value value;
  using Reply = std::uint64_t;
};
MOLT_MESSAGE(Publish, topic, value)

/// What a subscriber handles.
struct Published {
  std::string topic;
  Value value;
  Address publisher;
};
MOLT_MESSAGE(Published, topic, value, publisher)

}  // namespace molt::channel
