#include "net/reactor.hpp"

#include <boost/asio/post.hpp>
#include <future>

namespace molt::host::net {

Reactor::Reactor(Router& node_router, Log& node_log, std::uint8_t extension)
    : router(node_router), log(node_log), sockets(router.node_id()), extension_(extension) {
  const Timer first(io);  // makes Asio open its descriptors now, while there are some to be had
  thread_ = std::thread([this] { work(); });
}

Reactor::~Reactor() {  // NOLINT(bugprone-exception-escape): only running out of memory
  // The services have ended, and what they wrote last is still worth sending. Each close has its own deadline too.
  const Nanos deadline = time_after(std::chrono::seconds(5));
  run([this] { sessions.stop_resuming(); });
  const auto is_sending = [this] {
    bool sending = false;
    run([&] { sending = totals.unflushed > 0 || sessions.is_any_closing(); });
    return sending;
  };
  while (is_sending() && time_now() < deadline) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  run([] {});
  io.stop();
  thread_.join();
  resolver.stop();
  helpers.stop();
  sockets.clear();
}

void Reactor::post(std::function<void()> work) { asio::post(io, std::move(work)); }

void Reactor::run(const std::function<void()>& work) {
  // As a value, since ThreadSanitizer cannot see the counting in an exception_ptr.
  const auto outcome = std::make_shared<std::promise<std::optional<std::string>>>();
  auto failure = outcome->get_future();
  post([outcome, &work] {
    try {
      work();
      outcome->set_value({});
    } catch (const std::exception& error) {
      outcome->set_value(error.what());
    }
  });
  if (const std::optional<std::string> cause = failure.get()) throw std::runtime_error(*cause);
}

Mailbox::Pushed Reactor::notify(ServiceId service, Envelope event, std::string_view payload) {
  event.kind = Kind::event;
  event.extension = extension_;
  if (!io.get_executor().running_in_this_thread()) return router.post(service, event, payload);
  return router.post_unscheduled(service, event, payload, readied_);
}

void Reactor::work() {
  pthread_setname_np(pthread_self(), "molt-net");
  constexpr Nanos longest_batch = nanos(std::chrono::microseconds(200));
  while (!io.stopped()) {
    try {
      io.run_one();
      const Nanos until = time_now() + longest_batch;
      while (!readied_.empty() && time_now() < until && io.poll_one() > 0) continue;
    } catch (const std::exception& error) {
      log(Level::error, "the socket thread: {}", error.what());
    }
    for (Service* service : readied_) router.schedule(*service);
    readied_.clear();
  }
}

}  // namespace molt::host::net
