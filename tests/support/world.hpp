#pragma once

#include "support/support.hpp"
#include "testing/world.hpp"

namespace molt::test {

/// The test kit's node from inside, for tests that need its core. Link molt::testing.
struct World : detail::TestWorld {
  /// With `kinds`, the test calls `entities.start()`.
  explicit World(std::uint64_t seed = 0, const std::vector<testing::Entity>& kinds = {}, std::uint64_t node_id = 1,
                 const std::string& name = "test")
      : TestWorld({.modules = {build_dir() / "fixtures/common"},
                   .seed = seed,
                   .isolate = isolated_modules(),
                   .entities = kinds},
                  node_id, name) {
    stand_in("logger");
  }

  detail::StandInState& stand_in(const std::string& name) {
    detail::StandInState& state = *stand_ins.emplace_back(std::make_shared<detail::StandInState>());
    launch(stand_in_module, name, reinterpret_cast<std::uintptr_t>(&state));
    return state;
  }

  template <class Config>
  host::ServiceId launch(const std::string& module, const std::string& name, const Config& config) {
    return core.launcher.launch_and_wait({module, {name}, detail::encode(config)}).value().raw().id;
  }

  template <class M>
  Result<std::string> call(Target to, const M& message) {
    return core.router.call_and_wait(*to.raw(), detail::type_of<M>(), detail::encode(message), host::nanos(1h));
  }

  template <class M>
  void send(Target to, const M& message) {
    core.router.route(*to.raw(), {.type = detail::type_of<M>()}, detail::encode(message));
  }

  /// Makes this the file that the module's next upgrade loads.
  void install(const fs::path& module) {
    fs::copy_file(module, folder / module.filename(), fs::copy_options::overwrite_existing);
  }
};

}  // namespace molt::test
