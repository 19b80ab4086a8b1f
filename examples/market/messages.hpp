// What the market's two kinds of entity are asked, and what they post to each other.
#pragma once

#include <molt/molt.hpp>

namespace market {

using Time = std::chrono::system_clock::time_point;

// Calls to a player

/// Gives a new player their first gold and items.
struct Join {};
MOLT_MESSAGE(Join)

struct Pay {
  std::string to;
  std::int64_t gold = 0;
};
MOLT_MESSAGE(Pay, to, gold)

/// The reply is the key of the new listing.
struct Sell {
  std::string item;
  std::int64_t price = 1;
  std::chrono::milliseconds lasts = std::chrono::minutes(1);
  using Reply = std::string;
};
MOLT_MESSAGE(Sell, item, price, lasts)

struct Bid {
  std::string listing;
  std::int64_t gold = 0;
};
MOLT_MESSAGE(Bid, listing, gold)

struct Belongings {
  std::int64_t gold = 0;
  std::map<std::string, std::uint32_t> items;
};
MOLT_STRUCT(Belongings, gold, items)

struct Inventory {
  using Reply = Belongings;
};
MOLT_MESSAGE(Inventory)

// Posts. Each carries gold or an item, which is in neither entity's state meanwhile.

struct Credit {
  std::int64_t gold = 0;
};
MOLT_MESSAGE(Credit, gold)

struct Deliver {
  std::string item;
};
MOLT_MESSAGE(Deliver, item)

struct Open {
  std::string seller;
  std::string item;
  std::int64_t price = 0;
  Time ends;
};
MOLT_MESSAGE(Open, seller, item, price, ends)

struct Offer {
  std::string bidder;
  std::int64_t gold = 0;
};
MOLT_MESSAGE(Offer, bidder, gold)

struct End {};
MOLT_MESSAGE(End)

}  // namespace market
