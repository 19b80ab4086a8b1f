#include "net/reactor.hpp"

#include <boost/asio/post.hpp>
#include <future>

namespace molt::host::net {

Reactor::Reactor(Network& own_network) : network(own_network), thread_([this] { work(); }) {}

void Reactor::stop() {
  io.stop();
  if (thread_.joinable()) thread_.join();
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
  event.extension = network.extension;
  if (!io.get_executor().running_in_this_thread()) return router.post(service, event, payload);
  return router.post_unscheduled(service, event, payload, readied_);
}

void Reactor::work() {
  pthread_setname_np(pthread_self(), "molt-net");
  constexpr Nanos longest_batch = nanos(std::chrono::microseconds(200));
  constexpr int large_batch = 8;
  while (!io.stopped()) {
    int batch = 1;
    try {
      io.run_one();
      const Nanos until = time_now() + longest_batch;
      while (!readied_.empty() && time_now() < until && io.poll_one() > 0) ++batch;
    } catch (const std::exception& error) {
      log(Level::error, "the socket thread: {}", error.what());
    }
    for (Service* service : readied_) router.schedule(*service);
    readied_.clear();
    if (batch >= large_batch) std::this_thread::yield();
  }
}

}  // namespace molt::host::net
