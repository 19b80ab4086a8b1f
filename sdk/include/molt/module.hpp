// MOLT_MODULE, and the descriptor that it makes from a service's type.
#pragma once

#include <molt/detail/handlers.hpp>
#include <molt/detail/state.hpp>
#include <molt/detail/unlisted.hpp>

namespace molt::detail {

template <class S, class... M>
class Module {
  static_assert(std::derived_from<S, Service>, "molt: a service derives publicly from molt::Service");

 public:
  static constexpr molt_module describe(const char* name) {
    static_assert(types_differ(), "molt: two messages listed in MOLT_MODULE have the same name");
    warn_of_unlisted_handlers<S, M...>();
    molt_module module{MOLT_ABI_VERSION,
                       sizeof(molt_module),
                       name,
                       schema,
                       create,
                       init,
                       release,
                       dispatch,
                       nullptr,
                       save,
                       restore,
                       tasks};
    if constexpr (requires(S& service) { service.signal(0); }) module.signal = signal;
    return module;
  }

 private:
  static constexpr bool types_differ() {
    std::array<std::uint64_t, sizeof...(M)> types{type_of<M>()...};
    std::sort(types.begin(), types.end());
    return std::adjacent_find(types.begin(), types.end()) == types.end();
  }

  static S& self(void* instance) noexcept { return *static_cast<S*>(instance); }

  static const char* schema() {
    static const std::string text = [] {
      Schema out{.text = R"({"messages":{)", .open = {}};
      ((out.separate(), out.add(fmt::format(R"("{}":{{{}{}}})", Codec<M>::name, describe_message<M, true>(),
                                            is_const_handler<S, M>() ? R"(,"const":true)" : ""))),
       ...);
      out.add("}");
      describe_sent(out);
      describe_client_api(out);
      if constexpr (HasConfig<S>) out.add(R"(,"config":)" + schema_of<decltype(S::config)>());
      if constexpr (HasState<S>) StateOf<S>::describe(out);
      if (!carries_everything<S>()) out.add(R"(,"other_members":true)");
      return out.text + "}";
    }();
    return text.c_str();
  }

  static void* create() noexcept {
    try {
      return new S();
    } catch (...) {
      return nullptr;
    }
  }

  static void configure([[maybe_unused]] S& service, [[maybe_unused]] molt_bytes config) {
    if constexpr (HasConfig<S>) {
      if (config.size != 0) decode_into(Reader(view(config)), service.config);
    }
  }

  static molt_status init(void* instance, const molt_host* table, molt_context* context, molt_bytes config,
                          const molt_sink* error) noexcept {
    runtime_of(self(instance)).bind(table, context);
    return guarded(error, [&] { configure(self(instance), config); });
  }

  static molt_status restore(void* instance, const molt_host* table, molt_context* context, molt_bytes config,
                             [[maybe_unused]] std::uint32_t version, [[maybe_unused]] molt_bytes state,
                             const molt_sink* error) noexcept {
    runtime_of(self(instance)).bind(table, context);
    return guarded(error, [&] {
      configure(self(instance), config);
      if constexpr (HasState<S>) StateOf<S>::restore(self(instance), version, view(state));
    });
  }

  static molt_status save([[maybe_unused]] void* instance, [[maybe_unused]] std::uint32_t version,
                          const molt_sink* sink) noexcept {
    return guarded(sink, [&] {
      Writer out;
      if constexpr (HasState<S>) {
        StateOf<S>::save(self(instance), version, out);
      } else {
        out.map(0);
      }
      sink->write(sink->target, out.abi());
    });
  }

  static void release(void* instance) noexcept {
    runtime_of(self(instance)).destroy_coroutines();
    delete &self(instance);
  }

  static void signal(void* instance, std::int32_t number) noexcept {
    try {
      self(instance).signal(number);
    } catch (...) {  // NOLINT(bugprone-empty-catch): off the service's turn there is nobody to tell
    }
  }

  static void tasks(void* instance, const molt_sink* sink) {
    sink->write(sink->target, to_abi(encode(runtime_of(self(instance)).report())));
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): handlers' exceptions are caught, so only running out of memory is left
  static molt_load dispatch(void* instance, const molt_message* message) noexcept {
    S& service = self(instance);
    Runtime& runtime = runtime_of(service);
    if (message->kind <= MOLT_CALL) {
      runtime.origin.sender = Address(message->from);
      if (!((message->type == type_of<M>() && (handle<S, M>(service, *message), true)) || ...)) {
        runtime.origin.handler = "";
        refuse(runtime, MOLT_UNHANDLED, "the service has no handler for this message, or MOLT_MODULE does not list it");
      }
    } else if (message->kind <= MOLT_FAILURE) {
      runtime.deliver(*message);
    } else {
      lifecycle(service, *message);
    }
    runtime.run_woken();
    return runtime.load;
  }

  [[gnu::noinline]] static void lifecycle(S& service, const molt_message& message) {
    if (build_number.load(std::memory_order_relaxed) != message.type)
      build_number.store(static_cast<std::uint32_t>(message.type), std::memory_order_relaxed);
    const auto on = [&](std::uint32_t kind, const char* name, auto body) {
      if (message.kind != kind) return;
      static_assert(std::is_void_v<Outcome<decltype(body())>>, "molt: start() and the like return void; throw to fail");
      runtime_of(service).origin = {Address(message.from), name};
      run_handler<void>(runtime_of(service), {.owed = true, .lifecycle = true}, body);
    };
    if constexpr (requires { service.start(); }) on(MOLT_START, "start", [&service] { return service.start(); });
    if constexpr (requires { service.stop(); }) on(MOLT_STOP, "stop", [&service] { return service.stop(); });
    if constexpr (requires { service.suspend(); }) {
      static_assert(std::is_void_v<decltype(service.suspend())>,
                    "molt: suspend() returns void, and cannot be a coroutine");
      on(MOLT_SUSPEND, "suspend", [&] { service.suspend(); });
    }
    if constexpr (requires { service.resume(); }) {
      static_assert(std::is_void_v<decltype(service.resume())>, "molt: resume() returns void; fork() what has to wait");
      on(MOLT_RESUME, "resume", [&] { service.resume(); });
    }
    if constexpr (HasConfig<S>) on(MOLT_CONFIGURE, "reconfigure", [&] { reconfigure(service, message.payload); });
  }

  static void reconfigure(S& service, molt_bytes config) {
    using Config = decltype(S::config);
    Config before = std::exchange(service.config, decode<Config>(view(config)));
    try {
      if constexpr (requires { service.reconfigure(before); }) service.reconfigure(std::as_const(before));
    } catch (...) {
      service.config = std::move(before);
      throw;
    }
  }
};

}  // namespace molt::detail

/// Makes this file the module `name`, whose services are `Type`s that handle the listed messages.
#define MOLT_MODULE(name, ...)                                                                      \
  extern "C" const molt_module* molt_module_entry() {                                               \
    static constexpr molt_module descriptor = ::molt::detail::Module<__VA_ARGS__>::describe(#name); \
    return &descriptor;                                                                             \
  }
