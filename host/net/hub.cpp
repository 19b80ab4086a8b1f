#include "net/hub.hpp"

#include <boost/asio/post.hpp>
#include <future>

namespace molt::host::net {

void Timer::set(Nanos when, std::function<void()> then) {
  timer_.expires_at(std::chrono::steady_clock::time_point(std::chrono::nanoseconds(when)));
  timer_.async_wait([then = std::move(then)](ErrorCode cancelled) {
    if (!cancelled) then();
  });
}

Hub::Hub(Core& node, std::uint8_t extension) : core(node), sockets(node.node_id()), extension_(extension) {
  const Timer first(io);  // makes Asio open its descriptors now, while there are some to be had
  thread_ = std::thread([this] { work(); });
}

Hub::~Hub() {  // NOLINT(bugprone-exception-escape): only running out of memory
  // The services have ended, and what they wrote last is still worth sending. Each close has its own deadline too.
  const Nanos deadline = time_after(std::chrono::seconds(5));
  const auto catch_up = [this] { run([] {}); };
  for (catch_up(); totals.unflushed > 0 && time_now() < deadline;)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  catch_up();
  io.stop();
  thread_.join();
  helpers.stop();
  sockets.clear();
}

void Hub::post(std::function<void()> work) { asio::post(io, std::move(work)); }

void Hub::run(const std::function<void()>& work) {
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

Mailbox::Pushed Hub::ring(ServiceId service, Envelope event) {
  event.kind = Kind::event;
  event.extension = extension_;
  Context* context = core.services().slot(service);
  if (context == nullptr || !io.get_executor().running_in_this_thread()) return core.post(service, event, {});
  const Mailbox::Pushed pushed = context->mailbox.push(service, event, {});
  if (pushed.schedule) readied_.push_back(context);
  if (pushed.grown != 0)
    core.log()(Level::warn, "the mailbox of {} has grown to {} messages", core.label(service), 1ULL << pushed.grown);
  return pushed;
}

void Hub::work() {
  pthread_setname_np(pthread_self(), "molt-net");
  constexpr Nanos longest_batch = nanos(std::chrono::microseconds(200));
  while (!io.stopped()) {
    try {
      io.run_one();
      const Nanos until = time_now() + longest_batch;
      while (!readied_.empty() && time_now() < until && io.poll_one() > 0) continue;
    } catch (const std::exception& error) {
      core.log()(Level::error, "the socket thread: {}", error.what());
    }
    for (Context* service : readied_) core.scheduler().ready(*service);
    readied_.clear();
  }
}

}  // namespace molt::host::net
