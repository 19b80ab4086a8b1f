// What runs in the process of an isolated generation. Like a probe, it is the node's own program, caught before main().
// Its first thread loads the module and then opens lanes. Each lane has a thread, which serves the node's requests.
#include <dlfcn.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <thread>

#include "base/child.hpp"
#include "base/signals.hpp"
#include "isolation/child_crash.hpp"
#include "isolation/child_host.hpp"
#include "loader/probe.hpp"

namespace molt::host::child {
namespace {

using wire::Request;

class RequestServer {
 public:
  RequestServer(const molt_module& code, const Descriptor& memory) : code_(code), uplink_(memory) {}

  [[noreturn]] void run() {
    const Pool pool;
    Uplink::own = &uplink_;
    for (std::string frame;; wire::trim(frame), wire::trim(written_)) {
      uplink_.receive(frame);
      synchronize();
      wire::Reader in(frame);
      const auto request = in.get<Request>();
      uplink_.log_level = in.get<std::uint32_t>();
      forget_blobs(in.get<molt_bytes>());
      written_.clear();
      serve(request, std::bit_cast<Hosted*>(in.get<std::uint64_t>()), in);
      synchronize();
      uplink_.send();
    }
  }

 private:
  void serve(Request request, Hosted* instance, wire::Reader& in) {
    if (request == Request::init || request == Request::restore) instance = new Hosted;
    switch (request) {
      case Request::init:
      case Request::restore: make(*instance, request, in); break;
      case Request::release:
        if (instance->object != nullptr) code_.release(instance->object);
        delete instance;
        return done();
      case Request::dispatch: {
        const molt_message message{in.get<std::uint32_t>(), in.get<std::uint64_t>(), in.get<molt_address>(),
                                   in.get<molt_bytes>(), in.get<molt_bytes>()};
        done(code_.dispatch(instance->object, &message));
        break;
      }
      case Request::save: {
        const molt_status status = code_.save(instance->object, in.get<std::uint32_t>(), &sink_);
        done(status, detail::to_abi(written_));
        break;
      }
      case Request::tasks:
        if (code_.tasks != nullptr) code_.tasks(instance->object, &sink_);
        done(detail::to_abi(written_));
        break;
      case Request::signal:
        code_.signal(instance->object, in.get<std::int32_t>());
        done();
        break;
      case Request::job: {
        const auto job = std::bit_cast<void (*)(void*)>(in.get<std::uint64_t>());
        job(std::bit_cast<void*>(in.get<std::uint64_t>()));
        done();
        break;
      }
    }
  }

  void make(Hosted& instance, Request request, wire::Reader& in) {
    instance.address = in.get<molt_address>();
    instance.extensions = in.get<wire::Extensions>();
    const auto config = in.get<molt_bytes>();
    const auto version = in.get<std::uint32_t>();
    const auto state = in.get<molt_bytes>();
    instance.object = code_.create();
    molt_status status = MOLT_REFUSED;
    if (instance.object == nullptr) {
      written_ = "its constructor failed; a constructor cannot use the node";
    } else if (request == Request::init) {
      status = code_.init(instance.object, &host_table(), &instance, config, &sink_);
    } else {
      status = code_.restore(instance.object, &host_table(), &instance, config, version, state, &sink_);
    }
    done(std::bit_cast<std::uint64_t>(&instance), status, detail::to_abi(written_));
  }

  template <class... Results>
  void done(const Results&... results) {
    wire::put_all(uplink_.out, wire::Call::done, results...);
  }

  const molt_module& code_;
  Uplink uplink_;
  std::string written_;
  const molt_sink sink_ = detail::sink_to(written_);
};

[[noreturn]] void take_orders(const molt_module& code) {
  std::vector<std::thread> threads;
  for (wire::Order order;;) {
    Descriptor memory;
    if (!receive_with(wire::socket_to_node, &order, sizeof order, memory)) {
      synchronize();  // the module's static destructors come after every turn
      quit();
    }
    if (order.lane < threads.size()) {
      pthread_kill(threads[order.lane].native_handle(), SIGABRT);
    } else {
      threads.emplace_back([server = std::make_unique<RequestServer>(code, memory), lane = order.lane] {
        enter_lane(lane);
        server->run();
      });
    }
  }
}

[[gnu::constructor]] void run_if_isolated(int argc, char** argv) {
  if (argc != 2 || std::string_view(argv[0]) != wire::child_marker) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (char byte = 0; recv(wire::socket_to_node, &byte, 1, MSG_PEEK | MSG_DONTWAIT) == 0) _exit(0);  // too late for that
  prctl(PR_SET_NAME, wire::child_marker);
  // A terminal and systemd signal the whole group. The node needs its children until its services have stopped.
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ}) handle_signal(number);
  for (const int own : {wire::socket_to_node, wire::module_file}) fcntl(own, F_SETFD, FD_CLOEXEC);
  report_crashes();

  void* library = dlopen(fmt::format("/proc/self/fd/{}", wire::module_file).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) die_of(dlerror());  // NOLINT(concurrency-mt-unsafe): glibc has one for each thread
  const molt_module code = descriptor_of(library);
  report_exits();
  tell_ready();
  take_orders(code);
}

}  // namespace
}  // namespace molt::host::child
