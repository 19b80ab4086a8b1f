#include "isolation/host_call_server.hpp"

#include <tuple>

#include "core/host_api.hpp"

namespace molt::host {
namespace {

/// One argument of a host function, read from a frame.
template <class T>
struct Argument {
  explicit Argument(wire::Reader& in) : value(in.get<T>()) {}
  T pass() { return value; }
  void answer(std::string& /*out*/) const {}

  T value;
};

template <>
struct Argument<const molt_target*> : Argument<molt_target> {
  using Argument<molt_target>::Argument;
  const molt_target* pass() { return &value; }
};

template <>
struct Argument<const molt_sink*> {
  explicit Argument(wire::Reader& /*in*/) {}
  const molt_sink* pass() { return &(sink = detail::sink_to(written)); }
  void answer(std::string& out) const { wire::put(out, detail::to_abi(written)); }

  std::string written;
  molt_sink sink{};
};

template <class Member>
struct Signature;

template <class Owner, class Result, class... Parameters>
struct Signature<Result (*Owner::*)(molt_context*, Parameters...)> {
  using Table = Owner;
  using Returned = Result;
  using Arguments = std::tuple<Argument<Parameters>...>;

  /// Braces, so that they are read in order.
  static Arguments read([[maybe_unused]] wire::Reader& in) { return Arguments{Argument<Parameters>(in)...}; }
};

}  // namespace

template <class Table>
const Table& HostCallServer::table() {
  const void* found = &host_api;
  const auto find = [&](const char* name, std::uint32_t revision) {
    found = host_api.extension(context_, detail::to_abi(name), revision);
  };
  if (std::same_as<Table, molt_net>) find(MOLT_NET_NAME, MOLT_NET_REVISION);
  if (std::same_as<Table, molt_blobs>) find(MOLT_BLOBS_NAME, MOLT_BLOBS_REVISION);
  if (std::same_as<Table, molt_cluster>) find(MOLT_CLUSTER_NAME, MOLT_CLUSTER_REVISION);
  if (std::same_as<Table, molt_entity>) find(MOLT_ENTITY_NAME, MOLT_ENTITY_REVISION);
  if (found == nullptr) throw Garbage("it has called an extension that the node does not have");
  return *static_cast<const Table*>(found);
}

template <class Begin>
std::uint64_t HostCallServer::begin_wait(std::uint64_t tag, Begin begin) {
  Wait* wait = waits_.add();
  if (wait == nullptr) return 0;
  *wait = {wait->id, tag, begin(wait->id), origin};
  if (wait->host_id != 0) return wait->id;
  waits_.remove(*wait);
  return 0;
}

HostCallServer::Wait HostCallServer::end_wait(std::uint64_t tag) {
  Wait& wait = *waits_.find(tag);
  const Wait ended = wait;
  waits_.remove(wait);
  return ended;
}

template <auto Function, bool BeginsWait>
void HostCallServer::forward(wire::Reader& in, std::string& answer) {
  using Of = Signature<decltype(Function)>;
  const auto function = table<typename Of::Table>().*Function;
  typename Of::Arguments arguments = Of::read(in);
  const auto call = [&] {
    return std::apply([&](auto&... each) { return function(context_, each.pass()...); }, arguments);
  };
  const auto add_written = [&] { std::apply([&](const auto&... each) { (each.answer(answer), ...); }, arguments); };
  if constexpr (BeginsWait) {
    std::uint64_t& tag = std::get<std::tuple_size_v<typename Of::Arguments> - 1>(arguments).value;
    wire::put(answer, begin_wait(tag, [&](std::uint64_t own_tag) {
                tag = own_tag;
                return call();
              }));
  } else if constexpr (std::is_void_v<typename Of::Returned>) {
    call();
    add_written();
  } else {
    const typename Of::Returned result = call();
    add_written();
    wire::put(answer, result);
  }
}

void HostCallServer::offload(wire::Reader& in, std::string& answer) {
  using Work = std::function<void()>;
  const auto function = in.get<std::uint64_t>();
  const auto argument = in.get<std::uint64_t>();
  wire::put(answer, begin_wait(in.get<std::uint64_t>(), [&](std::uint64_t tag) {
              Work* const job = new Work(make_job_(function, argument, origin));
              const auto run_once = [](void* given) { (*std::unique_ptr<Work>(static_cast<Work*>(given)))(); };
              const std::uint64_t id = host_api.offload(context_, run_once, job, tag);
              if (id == 0) delete job;
              return id;
            }));
}

void HostCallServer::write(wire::Reader& in, std::string& answer) {
  const std::string_view listed = detail::view(in.get<molt_bytes>());
  std::vector<std::uint64_t> ids(listed.size() / sizeof(std::uint64_t));
  listed.copy(reinterpret_cast<char*>(ids.data()), ids.size() * sizeof(std::uint64_t));
  const auto data = in.get<molt_bytes>();
  const auto flags = in.get<std::uint32_t>();
  const auto peer = in.get<molt_bytes>();
  wire::put(answer, table<molt_net>().write(context_, ids.data(), ids.size(), data, flags, peer));
}

bool HostCallServer::serve(wire::Reader& frame, std::string& answer) {
  while (!frame.empty()) {
    // Only a frame's last call has a result, so a frame cannot ask for much more than it has sent.
    if (!answer.empty()) throw Garbage("it has not waited for an answer");
    const auto call = frame.get<wire::Call>();
    if (call == wire::Call::done) return true;
    serve_any_thread(call, frame, answer);
  }
  return false;
}

void HostCallServer::serve_any_thread(wire::Call call, wire::Reader& in, std::string& answer) {
  switch (call) {
    case wire::Call::now: return wire::put(answer, host_api.now(context_, in.get<std::uint32_t>()));
    case wire::Call::log: {
      const auto level = in.get<std::uint32_t>();
      return host_api.log(context_, level, in.get<molt_bytes>());
    }
    case wire::Call::setting: return wire::put(answer, host_api.setting(context_, in.get<molt_bytes>()));
    case wire::Call::recall_blobs: return blobs_.recall_stale(answer);
    default:
      if (!make_job_) throw Garbage("it has called the node from an offloaded job or from signal()");
      return serve_turn(call, in, answer);
  }
}

void HostCallServer::serve_turn(wire::Call call, wire::Reader& in, std::string& answer) {
  static constexpr auto listed = []<auto... Plain, auto... Waiting>(wire::Functions<Plain...>,
                                                                    wire::Functions<Waiting...>) {
    return std::array<Handler, sizeof...(Plain) + sizeof...(Waiting)>{&HostCallServer::forward<Plain, false>...,
                                                                      &HostCallServer::forward<Waiting, true>...};
  }(wire::Forwarded(), wire::Waits());

  switch (call) {
    case wire::Call::offload: return offload(in, answer);
    case wire::Call::write: return write(in, answer);
    case wire::Call::cancel_wait:
      if (Wait* wait = waits_.find(in.get<std::uint64_t>())) host_api.cancel_wait(context_, end_wait(wait->id).host_id);
      return;
    case wire::Call::acquire_blob: {
      const auto& blobs = table<molt_blobs>();
      const auto publisher = in.get<molt_target>();
      const molt_blob* blob = blobs.acquire(context_, &publisher, in.get<molt_bytes>());
      return blob != nullptr ? blobs_.lend(blobs, blob, answer) : wire::put(answer, std::uint64_t{0});
    }
    default: {
      const std::size_t index = static_cast<std::size_t>(call) - static_cast<std::size_t>(wire::Call::listed);
      if (index >= listed.size()) throw Garbage("it has called a function that does not exist");
      return (this->*listed.at(index))(in, answer);
    }
  }
}

}  // namespace molt::host
