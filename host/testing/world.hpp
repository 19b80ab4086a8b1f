#pragma once

#include <molt/testing.hpp>
#include <random>

#include "blobs/feature.hpp"
#include "core/core.hpp"
#include "core/files.hpp"
#include "loader/loader.hpp"
#include "testing/clients.hpp"
#include "timer/ticker.hpp"

namespace molt::detail {

/// The parts of a node, without its threads.
class TestWorld final : public host::ModuleSource {
 public:
  /// No file can have this name.
  static constexpr const char* stand_in_module = "stand.in";

  explicit TestWorld(const testing::Options& options);
  TestWorld(const TestWorld&) = delete;
  TestWorld& operator=(const TestWorld&) = delete;
  ~TestWorld() override { core.stop(); }

  host::Lease current(std::string_view module) override {
    return module == stand_in_module ? host::Lease(stand_in_code_) : loader.current(module);
  }
  void load_then(std::string module, std::function<void(const Result<>&)> done) override {
    loader.load_then(std::move(module), std::move(done));
  }

  /// Runs, letting time pass, until `done` or the deadline.
  void run_until(host::Nanos deadline, const std::function<bool()>& done = {});
  /// Makes a call with `begin`, and runs until it is answered. Throws its error.
  std::string await(host::Nanos timeout, const std::function<void(const host::Caller&)>& begin);
  /// Throws if there is none.
  host::ServiceId find(Target service);

  /// Searched for modules before any other folder.
  const host::TemporaryFolder folder;
  /// They outlive their services, which point to them.
  std::vector<std::shared_ptr<StandInState>> stand_ins;
  host::Core core;
  host::Ticker ticker;
  host::Loader loader;
  TestClients clients{core};

 private:
  std::unique_ptr<host::Feature> blobs_ = host::make_blobs(core);
  std::shared_ptr<host::Generation> stand_in_code_;
  std::optional<std::mt19937_64> shuffle_;
};

}  // namespace molt::detail
