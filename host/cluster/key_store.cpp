#include "cluster/key_store.hpp"

#include <openssl/evp.h>

#include "cluster/digest.hpp"
#include "cluster/wire.hpp"
#include "schema/json.hpp"

namespace molt::host::cluster {
namespace {

/// A subject must fit, with the rest of its line, in the 4096 bytes that a server allows.
constexpr std::size_t longest_plain_key = 512;
/// A timed bucket's description. One that was made without it keeps the revisions that it has.
constexpr std::string_view timed_mark = "revisions start at the time of creation";

std::string from_base64(const std::string& text) {
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()));
  const auto padding = std::ssize(text) - static_cast<std::ptrdiff_t>(text.find_last_not_of('=') + 1);
  if (size < padding) throw JetStream::unreachable("it has sent a value that is not base64");
  bytes.resize(static_cast<std::size_t>(size - padding));
  return bytes;
}

/// "2030-01-02T03:04:05.678Z", as nanoseconds since 1970.
Nanos time_in(const std::string& text) {
  std::tm parts{};
  char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr) throw JetStream::unreachable("it has sent a malformed time");
  const double fraction = *rest == '.' ? std::strtod(rest, nullptr) : 0;
  return nanos(std::chrono::seconds(timegm(&parts))) + static_cast<Nanos>(fraction * 1e9);
}

std::uint64_t number_at(const Json& answer, const char* pointer) {
  return answer.value(Json::json_pointer(pointer), std::uint64_t{0});
}

}  // namespace

// Subjects

std::string KeyStore::name_of(const Bucket& bucket) const {
  return fmt::format("molt_{}_{}", bucket.kind, settings_.name);
}

std::string KeyStore::api_subject(const Bucket& bucket, std::string_view verb) const {
  return fmt::format("$JS.API.STREAM.{}.KV_{}", verb, name_of(bucket));
}

/// Any bytes become one token of a subject.
std::string KeyStore::subject_of(const Bucket& bucket, std::string_view key) const {
  std::string token;
  for (const char c : key) {
    const bool plain =
        (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '-';
    token += plain ? std::string(1, c) : fmt::format("={:02x}", static_cast<unsigned char>(c));
  }
  if (token.empty() || token.size() > longest_plain_key) return own_subject(bucket, sha256(key));
  return fmt::format("$KV.{}.{}", name_of(bucket), token);
}

std::string KeyStore::own_subject(const Bucket& bucket, std::string_view name) const {
  return fmt::format("$KV.{}./{}", name_of(bucket), name);
}

// Requests

Json KeyStore::checked(const Bucket& bucket, Json answer, Outcome tolerated) const {
  const Outcome outcome = JetStream::outcome_of(answer);
  if (outcome == Outcome::done || outcome == tolerated) return answer;
  throw detail::make_error(MOLT_REFUSED,
                           fmt::format("JetStream's bucket {}: {}", name_of(bucket), JetStream::cause_of(answer)));
}

/// Tries again only after an answer that shows that nothing was done.
Json KeyStore::ask(const Bucket& bucket, const std::string& subject, std::string_view body, std::string_view headers) {
  const Nanos deadline = std::min(deadline_, steady_now() + settings_.node_timeout.count());
  std::string cause = "no answer in time";
  while (steady_now() < deadline) {
    if (const std::string trouble = trouble_(); !trouble.empty()) throw JetStream::unreachable(trouble);
    if (jetstream_.connect()) replicas_.clear();
    const bool ready = replicas_.contains(bucket.kind);
    Json answer = ready ? jetstream_.request(subject, body, headers, deadline) : prepare(bucket, deadline);
    const Outcome outcome = JetStream::outcome_of(answer);
    if (outcome == Outcome::no_listener || outcome == Outcome::not_yet) {
      cause = JetStream::cause_of(answer);
      replicas_.erase(bucket.kind);
      // The last try must have time for its answer, which says more than a timeout.
      constexpr std::chrono::milliseconds pause(20);
      if (steady_now() + (2 * nanos(pause)) > deadline) break;
      std::this_thread::sleep_for(pause);
    } else if (ready) {
      return answer;
    } else {
      checked(bucket, std::move(answer));
    }
  }
  throw JetStream::unreachable(cause);
}

/// Reading a bucket while another client is making it crashes nats-server 2.9.10. A write is safe, since nothing
/// listens for one until the bucket is whole. So a write comes first, and the bucket is made if that finds no listener.
Json KeyStore::prepare(const Bucket& bucket, Nanos deadline) {
  Json written = jetstream_.request(own_subject(bucket, "ready"), {}, {}, deadline);
  if (JetStream::outcome_of(written) == Outcome::no_listener) {
    Json config{{"name", "KV_" + name_of(bucket)},
                {"subjects", {fmt::format("$KV.{}.>", name_of(bucket))}},
                {"max_msgs_per_subject", 1},
                {"max_age", bucket.lifetime},
                {"num_replicas", settings_.replicas},
                {"storage", "file"},
                {"discard", "new"},
                {"allow_rollup_hdrs", true}};
    if (bucket.is_timed) config.update({{"first_seq", read_clock(CLOCK_REALTIME) / 1000}, {"description", timed_mark}});
    Json made = jetstream_.request(api_subject(bucket, "CREATE"), dump_json(config), {}, deadline);
    return JetStream::outcome_of(made) == Outcome::done ? written : made;
  }
  Json info = jetstream_.request(api_subject(bucket, "INFO"), {}, {}, deadline);
  if (JetStream::outcome_of(info) != Outcome::done) return info;
  replicas_[bucket.kind] = number_at(info, "/config/num_replicas");
  return info;
}

Json KeyStore::manage(const Bucket& bucket, std::string_view verb, const Json& body) {
  return ask(bucket, api_subject(bucket, verb), body.is_null() ? "" : dump_json(body));
}

Json KeyStore::info_of(const Bucket& bucket) { return checked(bucket, manage(bucket, "INFO", {})); }

Json KeyStore::delete_message(const Bucket& bucket, std::uint64_t revision) {
  return manage(bucket, "MSG.DELETE", {{"seq", revision}, {"no_erase", true}});
}

KeyStore::Entry KeyStore::read(const Bucket& bucket, const std::string& subject) {
  const Json answer = checked(bucket, manage(bucket, "MSG.GET", {{"last_by_subj", subject}}), Outcome::no_message);
  return {from_base64(answer.value("/message/data"_json_pointer, "")), number_at(answer, "/message/seq")};
}

Json KeyStore::write(const Bucket& bucket, const std::string& subject, std::string_view value,
                     std::optional<std::uint64_t> expected) {
  return ask(bucket, subject, value,
             expected ? fmt::format("Nats-Expected-Last-Subject-Sequence: {}\r\n", *expected) : "");
}

// Keys

KeyStore::Entry KeyStore::get(const Bucket& bucket, std::string_view key) {
  return read(bucket, subject_of(bucket, key));
}

// The leader answers a read alone, even if the others have replaced it by now. A write needs most of them.
KeyStore::Entry KeyStore::get_latest(const Bucket& bucket, std::string_view key) {
  if (const auto known = replicas_.find(bucket.kind); known == replicas_.end() || known->second > 1)
    checked(bucket, write(bucket, own_subject(bucket, "ready"), {}, std::nullopt), Outcome::full);
  return get(bucket, key);
}

std::uint64_t KeyStore::put(const Bucket& bucket, std::string_view key, std::string_view value,
                            std::optional<std::uint64_t> expected) {
  const Outcome tolerated = expected ? Outcome::wrong_revision : Outcome::done;
  return number_at(checked(bucket, write(bucket, subject_of(bucket, key), value, expected), tolerated), "/seq");
}

// It writes an empty value as a marker. Deleting the message would not do: a server that is killed soon after has it
// again, or the one before it.
void KeyStore::erase(const Bucket& bucket, std::string_view key, std::optional<std::uint64_t> expected) {
  const std::string subject = subject_of(bucket, key);
  Json answer = write(bucket, subject, {}, expected);
  if (JetStream::outcome_of(answer) == Outcome::full) {
    const Entry entry = read(bucket, subject);
    if (entry.value.empty() || entry.revision != expected.value_or(entry.revision)) return;
    checked(bucket, delete_message(bucket, entry.revision));
    answer = write(bucket, subject, {}, 0);
  }
  if (const std::uint64_t revision = number_at(checked(bucket, answer, Outcome::wrong_revision), "/seq"))
    markers_.push_back({bucket, subject, revision, steady_now()});
  remove_old_markers(2);  // more than it has added, so that they do not pile up
}

void KeyStore::remove_old_markers(int most) try {
  for (int i = 0; i < most && !markers_.empty() && steady_now() - markers_.front().written >= marker_lifetime_; ++i) {
    const Marker marker = std::move(markers_.front());
    markers_.pop_front();
    if (const Entry entry = read(marker.bucket, marker.subject);
        entry.revision == marker.revision && entry.value.empty())
      delete_message(marker.bucket, marker.revision);
  }
} catch (const Error&) {
  return;  // a marker that stays only takes room
}

// Buckets

Origin KeyStore::origin(const Bucket& bucket) {
  const std::string subject = own_subject(bucket, "origin");
  for (;;) {
    if (const Entry entry = read(bucket, subject); entry.revision != 0) return detail::decode<Origin>(entry.value);
    const Json info = info_of(bucket);
    Origin origin{time_in(info.value("created", "")), number_at(info, "/config/first_seq")};
    // Servers before 2.10 have no first_seq. But a purge up to a revision that is still to come makes that the next,
    // and since all nodes ask for the same, a late one removes nothing. With replicas it would, at the next restart.
    if (origin.first_revision == 0 && info.value("/config/description"_json_pointer, "") == timed_mark &&
        number_at(info, "/config/num_replicas") == 1) {
      const auto made = static_cast<std::uint64_t>(origin.id / 1000);
      const bool is_unused = number_at(info, "/state/messages") <= 1;  // prepare() has written one
      if (number_at(info, "/state/first_seq") >= made ||
          (is_unused && JetStream::outcome_of(manage(bucket, "PURGE", {{"seq", made}})) == Outcome::done))
        origin.first_revision = made;
    }
    checked(bucket, write(bucket, subject, detail::encode(origin), 0), Outcome::wrong_revision);
  }
}

std::uint64_t KeyStore::bytes(const Bucket& bucket) { return number_at(info_of(bucket), "/state/bytes"); }

// The server does not tell its limit, but it refuses a size that it cannot reserve.
bool KeyStore::could_grow_to(const Bucket& bucket, std::uint64_t bytes) {
  Json config = info_of(bucket).value("config", Json::object());
  const auto reserve = [&](std::uint64_t size) {
    config["max_bytes"] = size;
    return JetStream::outcome_of(manage(bucket, "UPDATE", config));
  };
  const Outcome outcome = reserve(bytes);
  reserve(4096);
  return outcome != Outcome::full;
}

Nanos KeyStore::age(const Bucket& bucket) {
  checked(bucket, write(bucket, own_subject(bucket, "ready"), {}, std::nullopt));
  const Json info = info_of(bucket);
  return time_in(info.value("/state/last_ts"_json_pointer, "")) - time_in(info.value("created", ""));
}

}  // namespace molt::host::cluster
