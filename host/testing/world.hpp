#pragma once

#include <molt/testing.hpp>

#include "base/files.hpp"
#include "blobs/feature.hpp"
#include "core/core.hpp"
#include "groups/lone_node.hpp"
#include "isolation/isolator.hpp"
#include "loader/loader.hpp"
#include "testing/clients.hpp"
#include "testing/manual_driver.hpp"
#include "testing/test_entities.hpp"
#include "upgrade/upgrade.hpp"

namespace molt::detail {

/// The parts of a node, on a manual clock and a driver without threads.
class TestWorld : public host::ModuleSource {
 public:
  /// No file can have this name.
  static constexpr const char* stand_in_module = "stand.in";

  explicit TestWorld(const testing::Options& options, std::uint64_t node_id = 1, const std::string& name = "test");
  TestWorld(const TestWorld&) = delete;
  TestWorld& operator=(const TestWorld&) = delete;
  ~TestWorld() override {
    core.launcher.kill_all();
    isolator.stop();
  }

  host::Lease current(std::string_view module) override {
    return module == stand_in_module ? host::Lease(stand_in_code_) : loader.current(module);
  }
  void load_then(std::string module, std::function<void(const Result<>&)> done) override {
    loader.load_then(std::move(module), std::move(done));
  }

  /// Runs for this long, by the manual clock.
  void advance(host::Nanos duration);
  /// Throws if there is none.
  host::ServiceId find(Target service);
  /// The same, but an entity is started.
  host::ServiceId wake(Target service);

  /// Searched for modules before any other folder.
  const host::TemporaryFolder folder;
  /// They outlive their services, which point to them.
  std::vector<std::shared_ptr<StandInState>> stand_ins;
  host::ManualClock clock;
  host::ManualDriver driver;
  host::Core core;
  host::Loader loader;
  host::Isolator isolator{{loader, core.router, driver, clock, core.log, core.message_names},
                          std::make_unique<host::InlineExecutor>()};
  host::Upgrader upgrader{loader, core.services, core.router, core.jobs, core.log};
  TestClients clients{core.extensions, core.router, driver};
  TestEntities entities;

 private:
  std::unique_ptr<host::Feature> blobs_ = host::make_blobs(core.extensions, core.router);
  host::LoneNode lone_node_{core.extensions, core.router, clock};
  std::shared_ptr<host::Generation> stand_in_code_;
};

}  // namespace molt::detail
