// The messages of `store`, which keeps values on disk. It answers in the order asked, and a write only once it is on
// disk. Null stands for an absent key throughout, so writing null deletes.
#pragma once

#include <molt/value.hpp>

namespace molt::store {

struct Entry {
  std::string key;
  Value value;
};
MOLT_STRUCT(Entry, key, value)

struct Put {
  std::string key;
  Value value;
};
MOLT_MESSAGE(Put, key, value)

struct Get {
  std::string key;
  using Reply = Value;
};
MOLT_MESSAGE(Get, key)

/// Replies whether the key was there.
struct Delete {
  std::string key;
  using Reply = bool;
};
MOLT_MESSAGE(Delete, key)

/// Writes `value` only if the key holds `expected`, and replies whether it did. Pass the Value that Get gave: a
/// struct that is decoded and encoded again may have gained or lost fields.
struct CompareAndSwap {
  std::string key;
  Value expected;
  Value value;
  using Reply = bool;
};
MOLT_MESSAGE(CompareAndSwap, key, expected, value)

/// Makes all of `writes` if every key in `expected` holds its value, or else none. Replies whether it did.
struct Batch {
  std::vector<Entry> writes;
  std::vector<Entry> expected;
  using Reply = bool;
};
MOLT_MESSAGE(Batch, writes, expected)

struct Page {
  std::vector<Entry> entries;
  /// The `after` of the next page, if there is one.
  std::optional<std::string> next;
};
MOLT_STRUCT(Page, entries, next)

/// The keys that begin with `prefix`, in the order of their bytes. A page of large values may be short of `limit`.
struct Scan {
  std::string prefix;
  std::optional<std::string> after;
  std::uint32_t limit = 100;
  using Reply = Page;
};
MOLT_MESSAGE(Scan, prefix, after, limit)

/// Copies the store, as it is at one moment, to a new file while writes go on.
struct Backup {
  std::string path;
};
MOLT_MESSAGE(Backup, path)

}  // namespace molt::store
