#include "cluster/connection.hpp"

#include <nats/nats.h>

#include <mutex>

#include "base/files.hpp"

namespace molt::host::cluster {
namespace {

/// Far more than the windows of the links let in. Past it libnats drops packets, which shows as a gap.
constexpr int most_pending_bytes = 256 << 20;

void require_nats(natsStatus status, std::string_view doing) {
  if (status != NATS_OK) throw std::runtime_error(fmt::format("{}: {}", doing, nats_cause(status)));
}

void set_security(natsOptions* options, const ClusterSettings& settings) {
  if (!settings.user.empty())
    require_nats(natsOptions_SetUserInfo(options, settings.user.c_str(), settings.password.c_str()), "cluster.user");
  if (!settings.token.empty()) require_nats(natsOptions_SetToken(options, settings.token.c_str()), "cluster.token");
  if (!settings.credentials.empty()) {
    read_file(settings.credentials, 1U << 20U);  // libnats only looks when it connects
    require_nats(natsOptions_SetUserCredentialsFromFiles(options, settings.credentials.c_str(), nullptr),
                 "cluster.credentials");
  }
  // libnats pays no heed to the scheme, and would talk in the clear to a tls:// server that lets it.
  if (settings.tls || !settings.ca.empty() || !settings.key.empty() ||
      std::ranges::any_of(settings.servers, [](const std::string& url) { return url.starts_with("tls://"); }))
    require_nats(natsOptions_SetSecure(options, true), "cluster.tls");
  if (!settings.ca.empty())
    require_nats(natsOptions_LoadCATrustedCertificates(options, settings.ca.c_str()), "cluster.ca");
  if (!settings.key.empty()) {
    require_nats(natsOptions_LoadCertificatesChain(options, settings.certificate.c_str(), settings.key.c_str()),
                 "cluster.certificate");
  }
}

}  // namespace

std::string nats_cause(int status) {
  natsStatus last = NATS_OK;
  const char* text = nats_GetLastError(&last);
  if (text == nullptr || *text == 0 || static_cast<int>(last) != status)
    return natsStatus_GetText(static_cast<natsStatus>(status));
  const std::string_view cause = text;
  const std::size_t place = cause.starts_with('(') ? cause.find("): ") : std::string_view::npos;  // "(file.c:12): "
  return std::string(place != std::string_view::npos ? cause.substr(place + 3) : cause);
}

/// Shared with the subscription's thread, which may outlive the connection.
struct Connection::Subscriber {
  std::mutex mutex;
  std::function<void(const Message&)> on_message;
  std::function<void()> on_closed;
  natsSubscription* subscription = nullptr;
};

Connection::Options Connection::options(const ClusterSettings& settings, const std::string& node_name) {
  natsOptions* raw = nullptr;
  require_nats(natsOptions_Create(&raw), "cannot start libnats");
  Options options(raw, natsOptions_Destroy);
  std::vector<const char*> servers;
  for (const std::string& server : settings.servers) servers.push_back(server.c_str());
  const std::int64_t patience = std::chrono::ceil<std::chrono::milliseconds>(settings.node_timeout).count();
  require_nats(natsOptions_SetServers(raw, servers.data(), static_cast<int>(servers.size())), "cluster.servers");
  natsOptions_SetName(raw, fmt::format("molt {} {}", settings.name, node_name).c_str());
  natsOptions_SetAllowReconnect(raw, false);
  natsOptions_SetIgnoreDiscoveredServers(raw, true);
  natsOptions_SetSendAsap(raw, true);  // its own flusher waits a millisecond, and the links batch already
  natsOptions_SetTimeout(raw, std::min<std::int64_t>(patience / 2, 5000));
  // No sooner, or callers would be told `unreachable` while a frozen server can still thaw and deliver their calls.
  natsOptions_SetWriteDeadline(raw, patience);
  set_security(raw, settings);
  return options;
}

Connection::Connection(const Options& options) {
  require_nats(natsConnection_Connect(&raw_, options.get()), "cannot connect to NATS");
}

Connection::~Connection() {
  close();
  natsConnection_Destroy(raw_);
}

void Connection::subscribe(const std::string& subject, std::function<void(const Message&)> on_message,
                           std::function<void()> on_closed) {
  using Share = std::shared_ptr<Subscriber>;
  const auto deliver = [](natsConnection*, natsSubscription*, natsMsg* message, void* share) {
    const std::unique_ptr<natsMsg, void (*)(natsMsg*)> owned(message, natsMsg_Destroy);
    Subscriber& subscriber = **static_cast<Share*>(share);
    const std::lock_guard guard(subscriber.mutex);
    if (!subscriber.on_message) return;
    const auto size = static_cast<std::size_t>(natsMsg_GetDataLength(message));
    subscriber.on_message(
        {natsMsg_GetSubject(message), {natsMsg_GetData(message), size}, natsMsg_IsNoResponders(message)});
  };
  const auto complete = [](void* share) {
    const std::unique_ptr<Share> last(static_cast<Share*>(share));
    const std::lock_guard guard((*last)->mutex);
    if ((*last)->on_closed) (*last)->on_closed();
  };

  const Share subscriber = subscribers_.emplace_back(std::make_shared<Subscriber>());
  {
    const std::lock_guard guard(subscriber->mutex);
    subscriber->on_message = std::move(on_message);
    subscriber->on_closed = std::move(on_closed);
  }
  auto share = std::make_unique<Share>(subscriber);
  require_nats(natsConnection_Subscribe(&subscriber->subscription, raw_, subject.c_str(), deliver, share.get()),
               "cannot subscribe");
  // If the connection has closed in between, nothing says when the thread is done with its share, so that stays.
  require_nats(natsSubscription_SetOnCompleteCB(subscriber->subscription, complete, share.release()),
               "cannot subscribe");
  natsSubscription_SetPendingLimits(subscriber->subscription, 1 << 20, most_pending_bytes);
}

void Connection::publish(const std::string& subject, std::string_view data, const char* bounce) {
  // A failure needs no report: the connection closes, or else the receiver finds the gap.
  const auto size = static_cast<int>(data.size());
  if (bounce != nullptr) {
    natsConnection_PublishRequest(raw_, subject.c_str(), bounce, data.data(), size);
  } else {
    natsConnection_Publish(raw_, subject.c_str(), data.data(), size);
  }
}

void Connection::flush() { natsConnection_FlushTimeout(raw_, 500); }

void Connection::close() {
  for (const std::shared_ptr<Subscriber>& subscriber : subscribers_) {
    const std::lock_guard guard(subscriber->mutex);
    subscriber->on_message = nullptr;
    subscriber->on_closed = nullptr;
  }
  natsConnection_Close(raw_);
  for (const std::shared_ptr<Subscriber>& subscriber : subscribers_) natsSubscription_Destroy(subscriber->subscription);
  subscribers_.clear();
}

bool Connection::closed() const { return natsConnection_IsClosed(raw_); }

std::size_t Connection::max_payload() const { return static_cast<std::size_t>(natsConnection_GetMaxPayload(raw_)); }

std::string Connection::server() const {
  std::array<char, 1024> buffer{};
  natsConnection_GetConnectedUrl(raw_, buffer.data(), buffer.size());
  const std::string_view url = buffer.data();
  return std::string(url.substr(url.find_last_of("@/") + 1));
}

}  // namespace molt::host::cluster
