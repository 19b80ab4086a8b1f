#include "net/network.hpp"

#include "net/reactor.hpp"

namespace molt::host::net {

Network::Network(Router& node_router, Log& node_log, std::uint8_t own_extension, unsigned threads)
    : router(node_router), log(node_log), extension(own_extension) {
  while (reactors_.size() < threads) reactors_.push_back(std::make_unique<Reactor>(*this));
}

Network::~Network() {  // NOLINT(bugprone-exception-escape): only running out of memory
  // The services have ended, and what they wrote last is still worth sending. Each close has its own deadline too.
  const Nanos deadline = time_after(std::chrono::seconds(5));
  first().run([this] { first().sessions.stop_resuming(); });
  const auto is_sending = [this] {
    wait_for_posts();
    bool sending = false;
    first().run([&] { sending = totals.unflushed > 0 || first().sessions.is_any_closing(); });
    return sending;
  };
  while (is_sending() && time_now() < deadline) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  wait_for_posts();
  for (const auto& reactor : reactors_) reactor->stop();
  resolver.stop();
  helpers.stop();
  sockets.clear();
  // The first goes last, since another's clients may hold their listeners.
  while (!reactors_.empty()) reactors_.pop_back();
}

void Network::wait_for_posts() {
  for (const auto& reactor : reactors_) reactor->run([] {});
}

}  // namespace molt::host::net
