// Where each service's move stands, shared between the upgrade's thread and the services' turns.
//
// A move goes from `waiting` to `moving` to `committed` in the service's turn, and the upgrade's thread calls it off at
// the deadline. Each change is made under one lock, so for each service exactly one side wins: either the move is
// committed and reported as such, or it is called off and never takes effect, however long its hooks go on running.
#pragma once

#include <map>
#include <mutex>

#include "base/parker.hpp"
#include "core/service.hpp"

namespace molt::host {

class Crossing;

class Moves : public std::enable_shared_from_this<Moves> {
 public:
  enum class Stage : std::uint8_t { waiting, moving, committed, moved, failed, ended, never_quiet, interrupted };

  struct Move {
    Stage stage = Stage::waiting;
    /// The generation that the crossing starts from.
    std::uint32_t from = 0;
    std::shared_ptr<const Crossing> crossing;
    std::string failure;
    /// The failure is the new build's own.
    bool target_failed = false;
    /// Its latest pause, until that has been counted.
    Nanos paused_from = 0;
    Nanos paused_until = 0;
  };

  /// The target is not kept loaded by this, since a stuck service may keep this alive.
  Moves(std::weak_ptr<Generation> target, const Clock& clock) : target_(std::move(target)), clock_(clock) {}

  // The upgrade's thread

  void add(ServiceId id, std::uint32_t from, std::shared_ptr<const Crossing> crossing);
  [[nodiscard]] std::vector<ServiceId> waiting() const;
  [[nodiscard]] std::size_t moved() const;
  [[nodiscard]] bool all_finished() const;
  /// Unparked when all_finished() comes true.
  Parker& parker() noexcept { return parker_; }

  /// Of a service that held only to help others move.
  void note_pause(Nanos length);

  /// No further move begins.
  void call_off_waiting();
  /// Nor does one that has begun take effect. Returns every outcome, and how long each hold and move paused its
  /// service.
  std::pair<std::map<ServiceId, Move>, std::vector<Nanos>> call_off_all();

  // A service's turn

  /// Has the service move at the first moment when it is quiet. False if it is not waiting to move. `service` is null
  /// if it has ended.
  bool move_when_quiet(ServiceId id, Service* service);
  /// For the pauses.
  void note_hold(ServiceId id, Nanos until);

 private:
  class Permit;

  void carry_out(Move& move, Service& service);
  /// False, with no change, unless the move is at `from`.
  bool advance(Move& move, Stage from, Stage to, const Error* failure = nullptr);
  void set_stage(Move& move, Stage stage);
  void extend_pause(Move& move, Nanos until);
  void end_pause(Move& move);

  const std::weak_ptr<Generation> target_;
  const Clock& clock_;
  Parker parker_;

  mutable SpinLock lock_;
  std::unordered_map<ServiceId, Move> moves_;
  std::vector<Nanos> pauses_;
  std::size_t unfinished_ = 0;
  std::size_t moved_ = 0;
};

}  // namespace molt::host
