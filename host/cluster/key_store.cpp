#include "cluster/key_store.hpp"

#include <nats/nats.h>

#include "cluster/digest.hpp"

namespace molt::host::cluster {
namespace {

/// A subject must fit, with the rest of its line, in the 4096 bytes that a server allows.
constexpr std::size_t longest_plain_key = 512;

Error store_error(std::string_view cause) {
  return detail::make_error(MOLT_UNREACHABLE, fmt::format("JetStream cannot be reached: {}", cause));
}

}  // namespace

std::string KeyStore::name_of(const Bucket& bucket) const {
  return fmt::format("molt_{}_{}", bucket.kind, settings_.name);
}

/// Any bytes become one token of a subject.
std::string KeyStore::subject_of(const Bucket& bucket, std::string_view key) const {
  std::string token;
  for (const char c : key) {
    const bool plain =
        (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '-';
    token += plain ? std::string(1, c) : fmt::format("={:02x}", static_cast<unsigned char>(c));
  }
  if (token.empty() || token.size() > longest_plain_key) token = "/" + sha256(key);
  return fmt::format("$KV.{}.{}", name_of(bucket), token);
}

KeyStore::Outcome KeyStore::create(const Bucket& bucket, jsCtx* context) const {
  const std::string stream = "KV_" + name_of(bucket);
  const std::string all_keys = fmt::format("$KV.{}.>", name_of(bucket));
  const char* subject = all_keys.c_str();
  jsStreamConfig config;
  jsStreamConfig_Init(&config);
  config.Name = stream.c_str();
  config.Subjects = &subject;
  config.SubjectsLen = 1;
  config.MaxMsgsPerSubject = 1;
  config.MaxAge = bucket.lifetime;
  config.Replicas = settings_.replicas;
  config.Discard = js_DiscardNew;
  config.AllowRollup = true;
  jsErrCode code{};
  const natsStatus status = js_AddStream(nullptr, context, &config, nullptr, &code);
  return {status, code};
}

/// Reading a bucket while another client is making it crashes nats-server 2.9.10. A write is safe, since nothing
/// listens for one until the bucket is whole. So a write comes first, and the bucket is made if that finds no listener.
KeyStore::Outcome KeyStore::prepare(const Bucket& bucket, jsCtx* context) {
  const std::string subject = fmt::format("$KV.{}./ready", name_of(bucket));
  jsErrCode code{};
  const natsStatus status = js_Publish(nullptr, context, subject.c_str(), nullptr, 0, nullptr, &code);
  if (status == NATS_NO_RESPONDERS) {
    const Outcome made = create(bucket, context);
    return made.status == NATS_OK ? Outcome{NATS_NO_RESPONDERS} : made;  // so that it is asked again, after a pause
  }
  if (status != NATS_OK && code == 0) return {status, code};
  ready_.insert(bucket.kind);  // even if it is full
  return {};
}

void KeyStore::connect() try {
  if (connection_ && !connection_->closed()) return;
  ready_.clear();
  connection_ = std::make_unique<Connection>(membership_.options());
} catch (const std::runtime_error& error) {
  throw store_error(error.what());
}

/// Tries again only after an answer that shows that nothing was done. Returns an outcome that JetStream has given.
KeyStore::Outcome KeyStore::ask(const Bucket& bucket, const std::function<Outcome(jsCtx*)>& request) {
  const Nanos deadline = std::min(deadline_, steady_now() + settings_.node_timeout.count());
  std::string cause = "no answer in time";
  while (steady_now() < deadline) {
    if (const std::string trouble = membership_.trouble(); !trouble.empty()) throw store_error(trouble);
    connect();
    jsOptions options;
    jsOptions_Init(&options);
    options.Wait = (deadline - steady_now()) / 1'000'000;
    jsCtx* raw = nullptr;
    if (options.Wait <= 0 || natsConnection_JetStream(&raw, connection_->raw(), &options) != NATS_OK) break;
    const std::unique_ptr<jsCtx, void (*)(jsCtx*)> context(raw, jsCtx_Destroy);

    const bool ready = ready_.contains(bucket.kind);
    const auto [status, code] = ready ? request(raw) : prepare(bucket, raw);
    if (status == NATS_OK && !ready) continue;
    if (status == NATS_OK || code == JSNoMessageFoundErr || code == JSStreamWrongLastSequenceErr ||
        code == JSSequenceNotFoundErr || code == JSStreamMsgDeleteFailed)
      return {status, code};
    if (status == NATS_MAX_PAYLOAD)
      throw detail::make_error(MOLT_TOO_LARGE, "the value is over the NATS server's max_payload");
    if (status != NATS_TIMEOUT)  // an earlier answer says more
      cause = status == NATS_NO_RESPONDERS ? "it does not answer; is it enabled on the server?" : nats_cause(status);
    if (status == NATS_NO_RESPONDERS || code == JSClusterNotAvailErr || code == JSStreamNotFoundErr ||
        code == JSStreamNameExistErr || code == JSStreamSubjectOverlapErr) {
      ready_.erase(bucket.kind);
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    } else if (code == 0) {
      connection_.reset();  // the next one may find a better server
      break;
    } else {
      throw detail::make_error(MOLT_REFUSED, fmt::format("JetStream's bucket {}: {}", name_of(bucket), cause));
    }
  }
  throw store_error(cause);
}

KeyStore::Entry KeyStore::get(const Bucket& bucket, std::string_view key) {
  const std::string stream = "KV_" + name_of(bucket);
  const std::string subject = subject_of(bucket, key);
  Entry entry;
  ask(bucket, [&](jsCtx* context) -> Outcome {
    natsMsg* message = nullptr;
    jsErrCode code{};
    const natsStatus status = js_GetLastMsg(&message, context, stream.c_str(), subject.c_str(), nullptr, &code);
    const std::unique_ptr<natsMsg, void (*)(natsMsg*)> owned(message, natsMsg_Destroy);
    if (status != NATS_OK) return {status, code};
    entry.revision = natsMsg_GetSequence(message);
    if (const int size = natsMsg_GetDataLength(message); size > 0)
      entry.value.assign(natsMsg_GetData(message), static_cast<std::size_t>(size));
    return {};
  });
  return entry;
}

std::uint64_t KeyStore::put(const Bucket& bucket, std::string_view key, std::string_view value,
                            std::optional<std::uint64_t> expected) {
  const std::string subject = subject_of(bucket, key);
  jsPubOptions options;
  jsPubOptions_Init(&options);
  options.ExpectNoMessage = expected == 0U;
  options.ExpectLastSubjectSeq = expected.value_or(0);
  std::uint64_t revision = 0;
  ask(bucket, [&](jsCtx* context) -> Outcome {
    jsPubAck* ack = nullptr;
    jsErrCode code{};
    const natsStatus status =
        js_Publish(&ack, context, subject.c_str(), value.data(), static_cast<int>(value.size()), &options, &code);
    if (status == NATS_OK) revision = ack->Sequence;
    jsPubAck_Destroy(ack);
    return {status, code};
  });
  return revision;
}

void KeyStore::erase(const Bucket& bucket, std::uint64_t revision) {
  const std::string stream = "KV_" + name_of(bucket);
  ask(bucket, [&](jsCtx* context) -> Outcome {
    jsErrCode code{};
    const natsStatus status = js_DeleteMsg(context, stream.c_str(), revision, nullptr, &code);
    return {status, code};
  });
}

}  // namespace molt::host::cluster
