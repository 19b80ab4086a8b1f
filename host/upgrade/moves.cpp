#include "upgrade/moves.hpp"

#include "upgrade/move.hpp"

namespace molt::host {

class Moves::Permit final : public MovePermit {
 public:
  Permit(Moves& moves, Move& move, const Service& service) noexcept : moves_(moves), move_(move), service_(service) {}

  [[nodiscard]] bool is_valid() const override { return advance_to(Stage::moving); }
  bool redeem() override { return advance_to(Stage::committed); }

 private:
  [[nodiscard]] bool advance_to(Stage stage) const {
    if (service_.lifecycle().killed() || service_.lifecycle().phase() == Phase::ending)
      moves_.advance(move_, Stage::moving, Stage::ended);
    return moves_.advance(move_, Stage::moving, stage);
  }

  Moves& moves_;
  Move& move_;
  const Service& service_;
};

void Moves::add(ServiceId id, std::uint32_t from, std::shared_ptr<const Crossing> crossing) {
  const std::lock_guard guard(lock_);
  moves_[id] = {.from = from, .crossing = std::move(crossing)};
  ++unfinished_;
}

std::vector<ServiceId> Moves::waiting() const {
  std::vector<ServiceId> ids;
  const std::lock_guard guard(lock_);
  for (const auto& [id, move] : moves_) {
    if (move.stage == Stage::waiting) ids.push_back(id);
  }
  std::ranges::sort(ids);
  return ids;
}

std::size_t Moves::moved() const {
  const std::lock_guard guard(lock_);
  return moved_;
}

bool Moves::all_finished() const {
  const std::lock_guard guard(lock_);
  return unfinished_ == 0;
}

void Moves::call_off_waiting() {
  const std::lock_guard guard(lock_);
  for (auto& [id, move] : moves_) {
    if (move.stage == Stage::waiting) set_stage(move, Stage::never_quiet);
  }
}

std::pair<std::map<ServiceId, Moves::Move>, std::vector<Nanos>> Moves::call_off_all() {
  call_off_waiting();
  const std::lock_guard guard(lock_);
  for (auto& [id, move] : moves_) {
    if (move.stage != Stage::moving && move.stage != Stage::committed) continue;
    set_stage(move, move.stage == Stage::moving ? Stage::interrupted : Stage::moved);
  }
  return {{moves_.begin(), moves_.end()}, pauses_};
}

bool Moves::move_when_quiet(ServiceId id, Service* service) {
  std::unique_lock lock(lock_);
  const auto found = moves_.find(id);
  if (found == moves_.end() || found->second.stage != Stage::waiting) return false;
  Move& move = found->second;  // it stays where it is when others are added
  if (service == nullptr) {
    set_stage(move, Stage::ended);
    return false;
  }
  lock.unlock();
  service->when_quiet([self = shared_from_this(), &move, service](bool quiet) {
    if (quiet) return self->carry_out(move, *service);
    self->advance(move, Stage::waiting, Stage::ended);
  });
  return true;
}

void Moves::carry_out(Move& move, Service& service) {
  const std::shared_ptr<Generation> target = target_.lock();
  {
    const std::lock_guard guard(lock_);
    if (move.stage != Stage::waiting) return;
    move.stage = Stage::moving;
    extend_pause(move, never);
  }
  // An entity that was waiting for its state has started on whichever build was current by then.
  if (service.generation().shared() == target && service.instance().is_isolated() == target->is_isolated)
    return static_cast<void>(advance(move, Stage::moving, Stage::moved));
  Permit permit(*this, move, service);
  const Result<> moved = service.generation()->number == move.from
                             ? move_service(service, target, *move.crossing, permit)
                             : detail::make_error(MOLT_REFUSED, "a failed trial has sent it back meanwhile");
  if (moved) {
    advance(move, Stage::committed, Stage::moved);
  } else {
    advance(move, Stage::moving, Stage::failed, &moved.error());
  }
}

void Moves::note_pause(Nanos length) {
  const std::lock_guard guard(lock_);
  pauses_.push_back(length);
}

void Moves::note_hold(ServiceId id, Nanos until) {
  const std::lock_guard guard(lock_);
  extend_pause(moves_.at(id), until);
}

bool Moves::advance(Move& move, Stage from, Stage to, const Error* failure) {
  const std::lock_guard guard(lock_);
  if (move.stage != from) return false;
  if (failure != nullptr) {
    move.failure = failure->text();
    move.target_failed = failure->code() == molt_status_code(MOLT_HANDLER_FAILED);
  }
  set_stage(move, to);
  return true;
}

/// Under the lock, for a move that is not finished yet.
void Moves::set_stage(Move& move, Stage stage) {
  move.stage = stage;
  if (stage == Stage::moved) ++moved_;
  if (stage <= Stage::committed) return;
  end_pause(move);
  if (--unfinished_ == 0) parker_.unpark();
}

/// A hold and the move that follows it are one pause.
void Moves::extend_pause(Move& move, Nanos until) {
  if (const Nanos now = clock_.steady(); move.paused_until <= now) {
    end_pause(move);
    move.paused_from = now;
  }
  move.paused_until = until;
}

void Moves::end_pause(Move& move) {
  if (move.paused_until != 0)
    pauses_.push_back(std::min(clock_.steady(), std::exchange(move.paused_until, 0)) - move.paused_from);
}

}  // namespace molt::host
