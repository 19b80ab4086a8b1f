// A run of Batches, Deletes and Gets as one call of the procedure molt_store_write, and so with one commit.
//
// The requests are played through here, assuming that each expected key holds the very bytes that are expected of it.
// That gives each key's last value. The server locks all the keys, writes those values if the assumptions hold, and
// either way returns what the keys that are read did hold. If they do not hold, the requests are played again with what
// was returned, now comparing by value; and if anything is left to write, that is what the next attempt assumes.
//
// The procedure's parameters, in which an empty value is an absent key:
//   keys, early_values      every key, in order, with its last value if nothing reads it; an empty one only locks it
//   read_keys, assumed      what to return, and what each must hold, or NULL for anything
//   late_keys, late_values  what is written or deleted once that has been checked
//   most_read               none or one number: with more bytes than this to return, it fails
#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "connection.hpp"
#include "request.hpp"

namespace molt::postgres_store {

class MergedWrite {
 public:
  static void prepare(Connection& connection);

  /// No Scan may be among them.
  explicit MergedWrite(Requests requests);

  /// True if each request has its reply or its error. False if nothing has been written, and it should be tried again.
  bool attempt(Connection& connection);

 private:
  struct Key {
    bool is_read = false;
    /// Before the first request: what the server last returned, or else the first expectation.
    std::optional<std::string_view> initial;
    /// Whether a Batch depends on `initial`.
    bool is_assumed = false;
    std::optional<std::string_view> written;

    [[nodiscard]] std::string_view current() const { return written.value_or(initial.value_or("")); }
  };

  /// What a Get or a Delete finds, and whether a Batch is applied.
  struct Outcome {
    std::string_view found;
    bool applied = false;
  };

  void play();
  Outcome play(const Request& request);
  bool holds(const store::Entry& expected);
  Rows call(Connection& connection) const;
  void answer() const;

  Requests requests_;
  std::map<std::string_view, Key> keys_;
  std::vector<Outcome> outcomes_;
  /// The keys' initial values point into it.
  Rows last_result_;
};

}  // namespace molt::postgres_store
