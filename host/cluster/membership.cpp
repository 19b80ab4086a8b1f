#include "cluster/membership.hpp"

#include "loader/folders.hpp"

namespace molt::host::cluster {
namespace {

constexpr std::size_t longest_hello = 4096;

/// Whether `own` must leave the name to `rival`. Both reach the same verdict.
bool yields(const Hello& own, const Hello& rival) {
  const auto standing = [](const Hello& hello) {
    return std::tuple(hello.since == 0, hello.since, hello.rank, hello.node);
  };
  return standing(rival) < standing(own);
}

}  // namespace

Membership::Membership(const CoreOptions& node, Log& log, const ClusterSettings& settings, Traffic& traffic,
                       Links& links)
    : node_(node),
      log_(log),
      settings_(settings),
      traffic_(traffic),
      links_(links),
      heartbeat_(std::min(settings.node_timeout.count() / 10, nanos(std::chrono::milliseconds(500)))),
      lease_length_(settings.node_timeout.count() - heartbeat_),
      dialer_(settings, node.node_name),
      own_{.version = wire_version, .node = node.node_id, .name = node.node_name, .rank = newcomer} {}

void Membership::stop() {
  {
    const std::lock_guard guard(mutex_);
    stopping_ = true;
    changed_.notify_all();
  }
  thread_ = {};
}

void Membership::start() {
  thread_ = std::jthread([this] { run(); });
  std::unique_lock lock(mutex_);
  // A server that never finishes its handshake must not keep local services from starting.
  changed_.wait_for(lock, settings_.node_timeout, [&] { return tried_; });
  if (own_.rank == was_refused) throw detail::make_error(MOLT_REFUSED, trouble_);
  lock.unlock();
  links_.settle(heartbeat_);
}

std::string Membership::trouble() {
  const std::lock_guard guard(mutex_);
  return trouble_;
}

void Membership::wake() {
  const std::lock_guard guard(mutex_);
  woken_ = true;
  changed_.notify_all();
}

/// With the mutex held.
void Membership::set_trouble(const std::string& trouble) {
  if (trouble != trouble_ && !trouble.empty() && !stopping_)
    log_(Level::warn, "outside the cluster, and trying to get in: {}", trouble);
  trouble_ = trouble;
  tried_ = true;
  changed_.notify_all();
}

void Membership::run() {
  pthread_setname_np(pthread_self(), "molt-cluster");
  for (;;) {
    std::shared_ptr<Connection> connection;
    std::string why;
    try {
      connection = std::make_shared<Connection>(dialer_);
      ++traffic_.connections;
      why = stay_connected(connection);
    } catch (const std::exception& error) {
      why = error.what();
    }
    std::unique_lock lock(mutex_);
    joined_.reset();
    own_.since = 0;
    set_trouble(why);
    links_.close();  // first: closing the connection may have to wait for a blocked write
    lock.unlock();
    if (connection) connection->close();
    lock.lock();
    if (changed_.wait_for(lock, std::chrono::nanoseconds(heartbeat_), [&] { return stopping_; })) return;
  }
}

std::string Membership::stay_connected(const std::shared_ptr<Connection>& connection) {
  const std::string subject = hello_subject(settings_.name);
  const std::string& server = connection->server();
  {
    const std::lock_guard guard(mutex_);
    links_.lease = steady_now() + lease_length_;
    own_.asks = true;
    heard_.clear();
    join_at_.reset();
    has_rival_ = false;
  }
  connection->subscribe(inbox_subject(settings_.name, node_.node_id, ">"),
                        [this](const Connection::Message& message) { links_.receive(message); }, {});
  connection->subscribe(
      subject, [this](const Connection::Message& message) { hear(message.data); }, [this] { wake(); });

  for (bool has_warned = false;;) {
    if (connection->closed()) return fmt::format("the connection to {} has closed: {}", server, connection->trouble());
    const std::string complaint = connection->trouble();
    std::unique_lock lock(mutex_);
    if (stopping_) break;
    if (!complaint.empty() && !joined_) return fmt::format("at {}, {}", server, complaint);
    if (!complaint.empty() && !std::exchange(has_warned, true)) log_(Level::warn, "at {}, {}", server, complaint);
    const Nanos now = steady_now();
    if (now > links_.lease) {
      // The leases of the server's other nodes may last one heartbeat more, and no caller is told before they end.
      changed_.wait_for(lock, std::chrono::nanoseconds(links_.lease + heartbeat_ - now), [&] { return stopping_; });
      return fmt::format("no heartbeat has come back from {} in time", server);
    }
    const bool was_in = joined_ != nullptr;
    step(connection, now);
    if (joined_ && !was_in) log_(Level::info, "joined cluster {} through {}", settings_.name, server);
    own_.sent = now;
    const std::string hello = detail::encode(own_);
    own_.asks = woken_ = false;
    const Nanos next = std::min(now + heartbeat_, !joined_ && join_at_ ? *join_at_ : INT64_MAX);
    lock.unlock();
    links_.tick();
    connection->publish(subject, hello);
    lock.lock();
    changed_.wait_for(lock, std::chrono::nanoseconds(next - steady_now()), [&] { return woken_ || stopping_; });
  }
  links_.drain();
  connection->flush();
  return "it is stopping";
}

/// With the mutex held: joins, or gives way.
void Membership::step(const std::shared_ptr<Connection>& connection, Nanos now) {
  if (std::exchange(has_rival_, false)) {
    joined_.reset();
    links_.close();
    own_.since = 0;
    own_.rank = was_refused;
    join_at_ = now + settings_.node_timeout.count();
    set_trouble(fmt::format("cluster {} already has a live node named '{}'", settings_.name, own_.name));
  }
  if (joined_ || !join_at_ || now < *join_at_) return;
  links_.open(joined_ = connection);
  for (const auto& [name, node] : std::exchange(heard_, {})) links_.meet(node, name);
  own_.since = read_clock(CLOCK_REALTIME);
  own_.rank = was_member;
  set_trouble({});
}

void Membership::hear(std::string_view data) {
  Hello hello;
  try {
    if (data.size() <= longest_hello) hello = detail::decode<Hello>(data);
  } catch (const Error&) {
    hello = {};
  }
  if (hello.version != wire_version || hello.node == 0 || !is_module_name(hello.name)) {
    ++traffic_.malformed;
    return;
  }
  std::unique_lock lock(mutex_);
  const Nanos now = steady_now();
  if (now > links_.lease) return;
  bool answer = hello.asks;
  if (hello.node == own_.node) {
    answer = false;
    if (hello.sent <= now) links_.lease = std::max(links_.lease.load(), hello.sent + lease_length_);
    // One that was refused lets the name's owner reconnect first.
    if (!join_at_) join_at_ = now + (own_.rank == was_refused ? settings_.node_timeout.count() : heartbeat_);
  } else if (hello.name == own_.name) {
    has_rival_ |= yields(own_, hello);
    answer |= has_rival_ && own_.rank != was_refused;
  } else if (hello.since != 0 && !joined_ && heard_.size() < most_peers) {
    heard_[hello.name] = hello.node;
  }
  if (answer) {
    woken_ = true;
    changed_.notify_all();
  }
  const bool meets = joined_ && hello.since != 0 && hello.name != own_.name && hello.node != own_.node;
  lock.unlock();
  if (meets) links_.meet(hello.node, hello.name);
}

}  // namespace molt::host::cluster
