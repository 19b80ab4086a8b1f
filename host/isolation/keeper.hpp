#pragma once

#include <functional>
#include <mutex>

#include "base/child.hpp"
#include "isolation/death.hpp"
#include "isolation/wire.hpp"

namespace molt::host {

/// Starts one child, listens to it, and sees it to its end. Thread-safe.
class Keeper {
 public:
  /// What is known of the end, before it is known who was doing what.
  struct Verdict {
    Death death;
    /// Whose thread did it.
    std::optional<std::uint32_t> lane;
    /// It has called _exit(), which leaves no last words.
    bool has_exited = false;
  };

  /// Returns when the child has gone. The kernel kills a child whose starting thread ends, and so also one whose node
  /// dies. `on_ready` is called when the module has been loaded.
  Verdict run(const std::string& module, int module_file, Nanos time_to_load, const std::function<void()>& on_ready);

  /// Once it is ready. False if the child does not take it.
  bool open_lane(std::uint32_t lane, const Descriptor& memory) { return order(lane, memory.get()); }

  // The first reason for the end is the one that stands.

  void kill(Verdict verdict) { end(std::move(verdict), 0); }
  /// First asks where that lane's thread is.
  void kill_stuck(std::uint32_t lane, std::string cause);
  /// Gives it a moment to end in order.
  void dismiss();

  /// 0 unless it is running.
  [[nodiscard]] int pid() const noexcept { return pid_; }

 private:
  bool order(std::uint32_t lane, int memory);
  void end(Verdict verdict, Nanos grace);
  void watch(const Child& child, Nanos time_to_load, const std::function<void()>& on_ready);
  /// False when there is no more to read just now.
  bool read_note(const std::function<void()>& on_ready);

  std::mutex mutex_;
  Descriptor socket_;
  /// Has run() look at `kill_at_` again.
  Descriptor wake_;
  std::optional<Verdict> verdict_;
  Nanos kill_at_ = never;
  std::atomic<int> pid_{0};

  // Only for run().
  bool is_ready_ = false;
  bool has_hung_up_ = false;
  std::vector<Frame> stack_;
};

}  // namespace molt::host
