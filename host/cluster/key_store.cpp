#include "cluster/key_store.hpp"

#include <openssl/evp.h>

#include "cluster/digest.hpp"
#include "cluster/wire.hpp"
#include "schema/json.hpp"

namespace molt::host::cluster {
namespace {

/// A subject must fit, with the rest of its line, in the 4096 bytes that a server allows.
constexpr std::size_t longest_plain_key = 512;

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
    const Json config{{"name", "KV_" + name_of(bucket)},
                      {"subjects", {fmt::format("$KV.{}.>", name_of(bucket))}},
                      {"max_msgs_per_subject", 1},
                      {"max_age", bucket.lifetime},
                      {"num_replicas", settings_.replicas},
                      {"storage", "file"},
                      {"discard", "new"},
                      {"allow_rollup_hdrs", true}};
    Json made = jetstream_.request(api_subject(bucket, "CREATE"), dump_json(config), {}, deadline);
    return JetStream::outcome_of(made) == Outcome::done ? written : made;
  }
  Json info = jetstream_.request(api_subject(bucket, "INFO"), {}, {}, deadline);
  if (JetStream::outcome_of(info) != Outcome::done) return info;
  if (bucket.leaves_room && info.value("/config/max_bytes"_json_pointer, std::int64_t{0}) <= 0)
    limit_size(bucket, info, deadline);
  replicas_[bucket.kind] = number_at(info, "/config/num_replicas");
  return info;
}

/// A server that is full refuses every write, and so the renewal of leases too. It does not tell its limit, but
/// refuses a size that it cannot reserve. So this finds the largest that it can, and takes three quarters of it.
void KeyStore::limit_size(const Bucket& bucket, const Json& info, Nanos deadline) {
  Json config = info.value("config", Json::object());
  const auto set_size = [&](std::uint64_t bytes) {
    config["max_bytes"] = bytes;
    return JetStream::outcome_of(jetstream_.request(api_subject(bucket, "UPDATE"), dump_json(config), {}, deadline));
  };
  // A limit below what the bucket holds would make the server drop entries, so it stays well above that.
  const std::uint64_t least = std::max<std::uint64_t>(2 * number_at(info, "/state/bytes"), 1U << 19U);
  for (std::uint64_t size = std::uint64_t{2} << 30U; size >= least; size /= 2) {
    if (set_size(size) != Outcome::done) continue;
    set_size(size / 4 * 3);
    return;
  }
}

Json KeyStore::manage(const Bucket& bucket, std::string_view verb, const Json& body) {
  return ask(bucket, api_subject(bucket, verb), body.is_null() ? "" : dump_json(body));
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
    checked(bucket, manage(bucket, "MSG.DELETE", {{"seq", entry.revision}, {"no_erase", true}}));
    answer = write(bucket, subject, {}, 0);
  }
  if (const std::uint64_t revision = number_at(checked(bucket, answer, Outcome::wrong_revision), "/seq"))
    markers_.push_back({bucket, subject, revision, steady_now()});
  remove_old_markers();
}

/// More than an erase adds, so that they do not pile up.
void KeyStore::remove_old_markers() try {
  for (int i = 0; i < 2 && !markers_.empty() && steady_now() - markers_.front().written >= marker_lifetime_; ++i) {
    const Marker marker = std::move(markers_.front());
    markers_.pop_front();
    if (const Entry entry = read(marker.bucket, marker.subject);
        entry.revision == marker.revision && entry.value.empty())
      manage(marker.bucket, "MSG.DELETE", {{"seq", marker.revision}, {"no_erase", true}});
  }
} catch (const Error&) {
  return;  // a marker that stays only takes room
}

// Buckets

// A purge up to a revision that is still to come makes that the next. Every node that gets here asks for the same one,
// so a late purge removes nothing that another node has written since.
KeyStore::Origin KeyStore::origin(const Bucket& bucket) {
  const std::string subject = own_subject(bucket, "origin");
  for (;;) {
    if (const Entry entry = read(bucket, subject); entry.revision != 0)
      return {entry.revision, detail::decode<std::uint64_t>(entry.value)};
    const Json info = checked(bucket, manage(bucket, "INFO", {}));
    const auto made = static_cast<std::uint64_t>(time_in(info.value("created", "")) / 1000);
    bool is_timed = number_at(info, "/state/first_seq") >= made;
    if (!is_timed && number_at(info, "/state/messages") <= 1)  // that of prepare()
      is_timed = JetStream::outcome_of(manage(bucket, "PURGE", {{"seq", made}})) == Outcome::done;
    checked(bucket, write(bucket, subject, detail::encode(is_timed ? made : 0), 0), Outcome::wrong_revision);
  }
}

Nanos KeyStore::age(const Bucket& bucket) {
  checked(bucket, write(bucket, own_subject(bucket, "ready"), {}, std::nullopt));
  const Json info = checked(bucket, manage(bucket, "INFO", {}));
  return time_in(info.value("/state/last_ts"_json_pointer, "")) - time_in(info.value("created", ""));
}

}  // namespace molt::host::cluster
