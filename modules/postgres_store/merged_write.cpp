#include "merged_write.hpp"

#include <algorithm>
#include <utility>

namespace molt::postgres_store {
namespace {

/// The values come back as one array, which the server must be able to allocate.
constexpr std::size_t most_read_when_shared = std::size_t{32} << 20U;

}  // namespace

void MergedWrite::prepare(Connection& connection) {
  connection.prepare("write", "CALL molt_store_write($1, $2, $3, $4, $5, $6, $7, NULL, NULL)");
}

MergedWrite::MergedWrite(Requests requests) : requests_(requests) { play(); }

bool MergedWrite::attempt(Connection& connection) {
  Rows result = call(connection);
  const bool applied = result.at(0, 0) == "\1";
  const std::vector<std::string_view> actual = decode_array(result.at(0, 1));
  last_result_ = std::move(result);
  std::size_t next = 0;
  for (auto& [name, key] : keys_) {
    if (key.is_read) key.initial = actual.at(next++);
  }
  play();
  // The values were read under their locks, so requests that turn out to write nothing took place at that moment.
  if (!applied && std::ranges::any_of(keys_, [](const auto& pair) { return pair.second.written.has_value(); }))
    return false;
  answer();
  return true;
}

void MergedWrite::play() {
  // A key that only an earlier play wrote needs no lock, and nothing would delete the row that locking it makes.
  std::erase_if(keys_, [](const auto& pair) { return !pair.second.is_read; });
  for (auto& [name, key] : keys_) key = {.is_read = true, .initial = key.initial};
  outcomes_.clear();
  for (const auto& request : requests_) outcomes_.push_back(play(*request));
}

// Which keys are read does not depend on which Batches are applied, so one call returns all that any play needs.
MergedWrite::Outcome MergedWrite::play(const Request& request) {
  if (const auto* batch = request.as<store::Batch>()) {
    bool applied = true;
    for (const store::Entry& entry : batch->expected) applied = holds(entry) && applied;
    if (applied) {
      for (const store::Entry& entry : batch->writes) keys_[entry.key].written = to_stored(entry.value);
    }
    return {.applied = applied};
  }
  const auto* erase = request.as<store::Delete>();
  Key& key = keys_[erase != nullptr ? erase->key : request.as<store::Get>()->key];
  key.is_read = true;
  const std::string_view found = key.current();
  if (erase != nullptr) key.written = "";
  return {.found = found};
}

bool MergedWrite::holds(const store::Entry& expected) {
  Key& key = keys_[expected.key];
  key.is_read = true;
  if (!key.written) {
    key.is_assumed = true;
    if (!key.initial) key.initial = to_stored(expected.value);
  }
  try {
    return key.current() == to_stored(expected.value) || from_stored(key.current()) == expected.value;
  } catch (const Error&) {
    return false;  // another program has put something there that is no value
  }
}

Rows MergedWrite::call(Connection& connection) const {
  Array keys;
  Array early_values;
  Array read_keys;
  Array assumed;
  Array late_keys;
  Array late_values;
  for (const auto& [name, key] : keys_) {
    const std::string_view early = key.is_read ? "" : key.written.value_or("");
    keys.add(name);
    early_values.add(early);
    if (key.is_read) {
      read_keys.add(name);
      assumed.add(key.is_assumed ? key.initial : std::nullopt);
    }
    if (key.written && early.empty()) {
      late_keys.add(name);
      late_values.add(key.written);
    }
  }
  Array most_read(Array::Of::integer);
  if (requests_.size() > 1) most_read.add_integer(most_read_when_shared);
  return connection.run("write", {&keys, &early_values, &read_keys, &assumed, &late_keys, &late_values, &most_read});
}

void MergedWrite::answer() const {
  for (std::size_t i = 0; i < requests_.size(); ++i) {
    Request& request = *requests_[i];
    const Outcome& outcome = outcomes_[i];
    if (request.writes()) {
      request.reply = request.as<store::Batch>() != nullptr ? outcome.applied : !outcome.found.empty();
      continue;
    }
    try {
      request.reply = from_stored(outcome.found);
    } catch (const Error& error) {
      request.error = error;
    }
  }
}

}  // namespace molt::postgres_store
