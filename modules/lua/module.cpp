// The descriptor of a script's module.
#include <molt/detail/failure.hpp>

#include "program.hpp"
#include "script.hpp"

namespace molt::lua {
namespace {

Script& script_of(void* instance) noexcept { return *static_cast<Script*>(instance); }

const char* schema() {
  static const std::string text = [] {
    try {
      return Script().describe();
    } catch (const std::exception& error) {
      return detail::script_failure_mark + std::string(error.what());
    }
  }();
  return text.c_str();
}

molt_module describe_module() {
  return {
      .abi_version = MOLT_ABI_VERSION,
      .size = sizeof(molt_module),
      .name = Program::get().sources.module.c_str(),
      .schema = schema,
      .create = []() -> void* { return new (std::nothrow) Script; },
      .init =
          [](void* instance, const molt_host* host, molt_context* context, molt_bytes config, const molt_sink* error) {
            return detail::guarded(error, [&] { script_of(instance).init({host, context}, detail::view(config)); });
          },
      .release = [](void* instance) { delete &script_of(instance); },
      .dispatch = [](void* instance, const molt_message* message) { return script_of(instance).dispatch(*message); },
      .signal = [](void* instance, std::int32_t /*number*/) { script_of(instance).interpreter.interrupt(); },
      .save =
          [](void* instance, std::uint32_t version, const molt_sink* out) {
            return detail::guarded(out, [&] { script_of(instance).save(version, out); });
          },
      .restore =
          [](void* instance, const molt_host* host, molt_context* context, molt_bytes config, std::uint32_t version,
             molt_bytes state, const molt_sink* error) {
            return detail::guarded(error, [&] {
              script_of(instance).restore({host, context}, detail::view(config), version, detail::view(state));
            });
          },
      .tasks =
          [](void* instance, const molt_sink* out) {
            out->write(out->target, detail::to_abi(detail::encode(script_of(instance).fibers.report())));
          },
  };
}

}  // namespace
}  // namespace molt::lua

extern "C" const molt_module* molt_module_entry() try {
  static const molt_module descriptor = molt::lua::describe_module();
  return &descriptor;
} catch (const std::exception&) {
  return nullptr;  // it has no script
}
