#include "isolation/proxy.hpp"

#include "core/host_api.hpp"
#include "core/service.hpp"

namespace molt::host {
namespace {

void take_nothing(wire::Reader& /*result*/) {}

const char* step_of(std::uint32_t kind) {
  switch (kind) {
    case MOLT_START: return "start()";
    case MOLT_STOP: return "stop()";
    case MOLT_SUSPEND: return "suspend()";
    case MOLT_RESUME: return "resume()";
    case MOLT_CONFIGURE: return "reconfigure()";
    case MOLT_REPLY:
    case MOLT_FAILURE: return "a coroutine";
    default: return nullptr;
  }
}

}  // namespace

const molt_module& Proxy::table(bool takes_signals) noexcept {
  static constexpr auto of = [](void* object) -> Proxy& { return *static_cast<Proxy*>(object); };
  static constexpr molt_module with_signal{
      .init =
          [](void* object, const molt_host*, molt_context* context, molt_bytes config, const molt_sink* error) {
            return of(object).make(wire::Request::init, context, config, 0, {}, *error);
          },
      .dispatch = [](void* object, const molt_message* message) { return of(object).dispatch(*message); },
      .signal = [](void* object, std::int32_t number) { of(object).signal(number); },
      .save = [](void* object, std::uint32_t version, const molt_sink* out) { return of(object).save(version, *out); },
      .restore =
          [](void* object, const molt_host*, molt_context* context, molt_bytes config, std::uint32_t version,
             molt_bytes state, const molt_sink* error) {
            return of(object).make(wire::Request::restore, context, config, version, state, *error);
          },
      .tasks = [](void* object, const molt_sink* out) { of(object).tasks(*out); },
  };
  static constexpr molt_module without_signal = [] {
    molt_module table = with_signal;
    table.signal = nullptr;
    return table;
  }();
  return takes_signals ? with_signal : without_signal;
}

template <class Take, class... Arguments>
bool Proxy::Link::ask(HostCallServer& server, const Activity& activity, wire::Request kind, Take take,
                      const Arguments&... arguments) const try {
  if (process->death() != nullptr) return false;
  Process::Request request(*process, activity);
  wire::put_all(request.out(), kind, host_api.log_level(context));
  process->blobs().recall_stale(request.out());
  wire::put_all(request.out(), handle, arguments...);
  try {
    wire::Reader frame(request.exchange());
    while (!server.serve(frame, request.out())) frame = wire::Reader(request.exchange());
    take(frame);
  } catch (const Garbage& garbage) {
    request.reject(garbage.what());
  }
  if (kind == wire::Request::restore) process->add_start_cost(request.age());
  return true;
} catch (const Process::Gone&) {
  return false;
}

std::optional<Loss> Proxy::loss() const {
  const Death* death = link_.process->death();
  if (death == nullptr) return std::nullopt;
  return Loss{death->blame_of(link_.service), detail::make_error(MOLT_CRASHED, death->cause)};
}

molt_status Proxy::fail_as_lost(const molt_sink& error) const {
  error.write(error.target, detail::to_abi(link_.process->death()->cause));
  return MOLT_CRASHED;
}

molt_status Proxy::make(wire::Request request, molt_context* context, molt_bytes config, std::uint32_t version,
                        molt_bytes state, const molt_sink& error) {
  const molt_address address = host_api.self(context);
  link_.context = context;
  link_.service = address.id;
  link_.process->add_instance(address.id);
  HostCallServer& server = server_.emplace(context, link_.process->blobs(), std::bind_front(&Proxy::make_job, this));

  const auto has = [&](const char* name) { return host_api.extension(context, detail::to_abi(name), 1) != nullptr; };
  const wire::Extensions extensions{has(MOLT_NET_NAME), has(MOLT_BLOBS_NAME), has(MOLT_CLUSTER_NAME),
                                    has(MOLT_ENTITY_NAME)};
  molt_status status = MOLT_OK;
  const auto take = [&](wire::Reader& result) {
    link_.handle = result.get<std::uint64_t>();
    status = result.get<molt_status>();
    error.write(error.target, result.get<molt_bytes>());
  };
  const Activity activity{address.id, 0, request == wire::Request::init ? "its constructor" : "restoring its state"};
  return link_.ask(server, activity, request, take, address, extensions, config, version, state) ? status
                                                                                                 : fail_as_lost(error);
}

std::optional<Loss> Proxy::release() {
  if (!server_) return std::nullopt;
  const bool is_done = link_.ask(*server_, {link_.service, 0, "its destructor"}, wire::Request::release, take_nothing);
  link_.process->remove_instance(link_.service);
  return is_done ? std::nullopt : loss();
}

// NOLINTBEGIN(bugprone-unchecked-optional-access): the core makes an instance before it uses it
molt_load Proxy::dispatch(const molt_message& message) {
  std::uint64_t type = message.type;
  server_->origin = message.kind <= MOLT_CALL ? type : 0;
  if (message.kind == MOLT_REPLY || message.kind == MOLT_FAILURE) {
    const HostCallServer::Wait wait = server_->end_wait(message.type);
    type = wait.tag;
    server_->origin = wait.origin;
  }
  const Activity activity{link_.service, server_->origin, step_of(message.kind), true,
                          message.kind <= MOLT_CALL && !Service::from(link_.context).is_handling_timer()};
  molt_load load{};
  const bool is_done = link_.ask(
      *server_, activity, wire::Request::dispatch, [&](wire::Reader& result) { load = result.get<molt_load>(); },
      message.kind, type, message.from, message.payload, message.code);
  if (is_done && message.kind <= MOLT_CALL) link_.process->count_message();
  return load;
}

molt_status Proxy::save(std::uint32_t version, const molt_sink& out) {
  molt_status status = MOLT_OK;
  const auto take = [&](wire::Reader& result) {
    status = result.get<molt_status>();
    out.write(out.target, result.get<molt_bytes>());
  };
  const Activity activity{link_.service, 0, "saving its state"};
  return link_.ask(*server_, activity, wire::Request::save, take, version) ? status : fail_as_lost(out);
}

void Proxy::tasks(const molt_sink& out) {
  link_.ask(*server_, {link_.service, 0, "listing its tasks"}, wire::Request::tasks,
            [&](wire::Reader& result) { out.write(out.target, result.get<molt_bytes>()); });
}
// NOLINTEND(bugprone-unchecked-optional-access)

void Proxy::signal(std::int32_t number) {
  HostCallServer server(link_.context, link_.process->blobs());
  link_.ask(server, {link_.service, 0, "signal()", false}, wire::Request::signal, take_nothing, number);
}

std::function<void()> Proxy::make_job(std::uint64_t function, std::uint64_t argument, std::uint64_t origin) {
  return [link = link_, function, argument, origin] {
    HostCallServer server(link.context, link.process->blobs());
    link.ask(server, {link.service, origin, "an offloaded job", false}, wire::Request::job, take_nothing, function,
             argument);
  };
}

}  // namespace molt::host
