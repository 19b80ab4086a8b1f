#include "core/recovery.hpp"

#include "core/core.hpp"

namespace molt::host {
namespace {

using Blame = Loss::Blame;

/// How long a commit stays open for more messages, unless committing takes longer still.
constexpr Nanos batch_time = nanos(std::chrono::microseconds(500));
/// What a service is handling while it has no message.
constexpr Envelope no_message{};

}  // namespace

Recovery::Recovery(Service& service) noexcept : service_(service), durability_(service.durability()) {}

// Commits

void Recovery::start(molt_address launcher) {
  launcher_ = launcher;
  down_ = detail::make_error(MOLT_REFUSED, "it has not started");
}

void Recovery::dispatch(const molt_message& message, OwedReply::To owed) {
  if (durability_ != nullptr && dispatch_without_commit(message, owed)) return;
  if (message.kind <= MOLT_CALL) {
    const std::uint64_t call = message.kind == MOLT_CALL ? service_.current_->id : 0;
    journal_.add({.type = message.type,
                  .from = message.from,
                  .id = call,
                  .kind = static_cast<Kind>(message.kind),
                  .trace = service_.trace_},
                 detail::view(message.payload));
    if (!is_down()) deliver_due(message, owed);
    return;
  }
  if (message.kind >= MOLT_START) commit();  // a crash in a hook must not take messages with it
  if (!is_down()) run(message, owed, message.kind == MOLT_STOP && is_stop_suspect_);
}

bool Recovery::is_withdrawn(const Envelope& call) {
  return durability_ != nullptr && Durability::is_own(Caller::of(call)) && !durability_->admit(call.id);
}

bool Recovery::dispatch_without_commit(const molt_message& message, OwedReply::To owed) {
  const bool is_request = message.kind <= MOLT_CALL;
  if (is_request && !service_.is_handling_timer()) durability_->used_at.set(service_.core().clock.coarse());
  if (message.kind == MOLT_CALL && is_withdrawn(*service_.current_)) return true;

  const Durability::Status& status = durability_->status;
  if (message.kind >= MOLT_START || status.is_waiting || status.awaits_answer || needs_turn() ||
      service_.instance().is_isolated() || service_.lifecycle().phase() != Phase::running)
    return false;
  if (status.lease_end != nullptr && service_.core().clock.coarse() >= *status.lease_end) return false;
  if (!is_request || !service_.generation()->const_messages.contains(message.type)) {
    if (!status.is_lazy || service_.generation()->posts) return false;
    if (!std::exchange(is_ahead_, true)) durability_->note_change();
  }
  service_.dispatch_uncommitted(message, owed);
  return true;
}

void Recovery::deliver_due(const molt_message& message, OwedReply::To owed) {
  const bool is_suspect = journal_.deliver().is_suspect;
  if (service_.commits()) return run(message, owed, is_suspect);
  service_.dispatch_slowly(message, owed);
  journal_.commit();
  tell_waiters();
}

void Recovery::deliver_again() {
  const Envelope next = journal_.next().message;
  const bool is_dropped = next.kind == Kind::call && is_withdrawn(next);
  if (is_down()) return;  // asking may have taken a commit
  if (is_dropped) {
    journal_.deliver();
    journal_.take_last();
    return;
  }
  const Journal::Entry& entry = journal_.next();
  Envelope envelope = entry.message;  // a copy, since keeping a call changes its envelope
  service_.current_ = &envelope;
  service_.trace_ = envelope.trace;
  service_.stats().handling.set(envelope.type);
  deliver_due({static_cast<std::uint32_t>(envelope.kind), envelope.type, envelope.from, detail::to_abi(entry.payload)},
              envelope.kind == Kind::call ? OwedReply::To::call : OwedReply::To::nothing);
  service_.current_ = &no_message;
}

void Recovery::run(const molt_message& message, OwedReply::To owed, bool is_suspect) {
  const Clock& clock = service_.core().clock;
  if (batch_.size++ == 0) batch_.due = clock.steady() + std::max(batch_time, commit_cost_);
  batch_.may_have_changed_state |=
      message.kind > MOLT_CALL || !service_.generation()->const_messages.contains(message.type);
  batch_.kind = message.kind;
  batch_.is_suspect = is_suspect;
  service_.needs_housekeeping_ = true;

  service_.hold_effects(&effects_);
  service_.dispatch_slowly(message, owed);
  service_.hold_effects(nullptr);
  if (const std::optional<Loss> loss = service_.instance().loss()) return lose(*loss, true);
  if (const std::optional<Error> error = effects_.take_reason_to_undo()) return lose({Blame::turn, *error}, true);
  if (message.kind >= MOLT_START || is_suspect || effects_.is_urgent() || clock.steady() > batch_.due) commit();
}

Result<Images> Recovery::save() {
  const Instance& instance = service_.instance();
  Result<Image> own = service_.save(instance, instance.generation()->state_version);
  if (!own) return own.error();
  Images images{std::move(own).value(), {}};
  if (const auto trial = instance.generation()->trial(); trial && trial->version != images.own.version) {
    Result<Image> previous = service_.save(instance, trial->version);
    if (!previous) return previous.error();
    images.previous = std::move(previous).value();
  }
  return images;
}

bool Recovery::take_images(bool& has_changed) {
  const Nanos began = service_.core().clock.steady();
  Result<Images> saved = save();
  std::optional<Error> error;
  if (!saved) {
    error = detail::make_error(MOLT_HANDLER_FAILED, saved.error().text());
  } else if (durability_ != nullptr) {
    has_changed = !images_ || images_->own.state != saved->own.state;
    if (has_changed) error = durability_->check(*saved);
  }
  if (error) {
    const std::optional<Loss> loss = service_.instance().loss();
    if (!loss) service_.core().log.write(Level::error, service_.id(), fmt::format("cannot commit: {}", error->text()));
    lose(loss.value_or(Loss{Blame::turn, *error}), false);
    return false;
  }
  images_ = std::move(saved).value();
  is_ahead_ = false;
  commit_cost_ = service_.core().clock.steady() - began;
  return true;
}

bool Recovery::commit() {
  if (batch_.size == 0) return false;
  const Lifecycle& lifecycle = service_.lifecycle();
  const bool is_killed = lifecycle.killed();
  // A kill may have refused a part of what a handler did, and the rest must not be stored without it.
  if (durability_ != nullptr && (is_killed || lifecycle.phase() >= Phase::ending)) return false;
  bool has_changed = false;
  if (batch_.may_have_changed_state && !is_killed && !take_images(has_changed)) return true;
  batch_ = {};
  has_started_ = true;
  is_reviving_ = is_revival_suspect_ = false;
  journal_.commit();
  if (durability_ != nullptr && images_) {
    durability_->take(*images_, has_changed, effects_);
  } else {
    effects_.release();
  }
  tell_waiters();
  return true;
}

void Recovery::flush() {
  if (is_down()) return;  // its revival commits
  batch_.may_have_changed_state |= is_ahead_;
  if (batch_.size == 0) batch_ = {.size = 1, .may_have_changed_state = is_ahead_, .kind = MOLT_REPLY};
  commit();
}

void Recovery::when_committed(std::function<void()> then) {
  waiters_.push_back(std::move(then));
  if (!commit()) tell_waiters();
}

void Recovery::tell_waiters() {
  if (waiters_.empty() || is_down() || journal_.has_due()) return;
  for (auto& waiter : std::exchange(waiters_, {})) {
    if (durability_ != nullptr) {
      durability_->when_released(std::move(waiter));
    } else {
      waiter();
    }
  }
}

std::vector<Caller> Recovery::close() {
  std::vector<Caller> callers;
  if (durability_ != nullptr) {
    effects_.roll_back();
    journal_.rewind(false);
    callers = durability_->close(has_started_ && images_ ? &*images_ : nullptr);
  }
  effects_.release();
  for (const auto& waiter : std::exchange(waiters_, {})) waiter();
  std::ranges::copy(journal_.close(), std::back_inserter(callers));
  return callers;
}

void Recovery::go_on_from(std::optional<Images> images, const std::string& restored, HeldEffects& effects) {
  images_ = std::move(images);
  has_started_ = true;
  if (durability_ != nullptr && images_) {
    durability_->restored();
    durability_->take(*images_, images_->own.state != restored, effects);
  } else {
    effects.release();
  }
  down_.reset();
  is_revival_suspect_ = false;
  tell_waiters();
}

Error Recovery::cause() const { return down_.value_or(Error("", "")); }

Result<Image> Recovery::last_image(std::uint32_t version) const {
  return images_ && images_->own.version == version ? Result<Image>(images_->own) : cause();
}

// Losses

void Recovery::check_for_loss() {
  if (is_down()) return;
  if (const std::optional<Loss> loss = service_.instance().loss()) lose(*loss, false);
}

void Recovery::lose(const Loss& loss, bool in_dispatch) {
  const Batch batch = std::exchange(batch_, {});
  const bool was_reviving = std::exchange(is_reviving_, false);
  const bool was_suspect = was_reviving ? is_revival_suspect_ : batch.is_suspect;
  const bool is_own = loss.blame == Blame::turn || (loss.blame != Blame::other && was_suspect);
  if (loss.error.code() == molt_status_code(MOLT_CRASHED) && (is_own || loss.blame == Blame::job)) crashes_.add(1);

  down_ = loss.error;
  is_ahead_ = false;
  service_.needs_housekeeping_ = true;
  effects_.roll_back();
  if (PendingCalls* waits = service_.pending_calls()) waits->remove_those_of_module();
  service_.instance_.abandon();

  // A crash in `save` may come of any message of the batch.
  const bool knows_culprit = is_own && (in_dispatch || batch.size == 1);
  if (knows_culprit && batch.kind <= MOLT_CALL) {
    const Envelope culprit = journal_.take_last().message;
    if (culprit.kind == Kind::call) fail_call(Caller::of(culprit), loss.error, true);
  }
  journal_.rewind(loss.blame != Blame::other && !knows_culprit);
  if (was_reviving) is_revival_suspect_ |= loss.blame != Blame::other;

  // A start() or a stop() that has let effects out cannot be run again.
  if (batch.kind == MOLT_STOP) {
    is_stop_due_ = !is_own;
    is_stop_suspect_ |= loss.blame != Blame::other;
  }
  const Lifecycle& lifecycle = service_.lifecycle();
  if ((was_reviving && is_own) || (lifecycle.is_starting() && has_started_) ||
      (lifecycle.phase() == Phase::stopping && !is_stop_due_))
    give_up(loss.error);
}

void Recovery::fail_call(const Caller& caller, const Error& error, bool is_culprit) {
  if (durability_ != nullptr) durability_->lost(caller, error, is_culprit);
  service_.core().router.fail(caller, error, service_.address());
}

void Recovery::give_up(const Error& error) {
  down_ = error;
  service_.current_ = &no_message;
  if (service_.lifecycle().is_starting()) return service_.finish_start(&error);
  const bool was_stopping = service_.lifecycle().phase() == Phase::stopping && !is_stop_due_;
  service_.abort(
      fmt::format("{}: {}", was_stopping ? "stop() failed" : "it cannot go on from its last commit", error.text()));
}

bool Recovery::catch_up() {
  if (service_.lifecycle().killed()) return false;
  service_.current_ = &no_message;
  if (is_down()) return revive();
  if (journal_.has_due()) {
    deliver_again();
    if (!journal_.has_due()) commit();  // or crashes that come often enough would keep it from ever getting further
    return true;
  }
  if (!std::exchange(is_stop_due_, false)) return false;
  service_.dispatch_slowly({MOLT_STOP}, OwedReply::To::stop);
  return true;
}

Result<std::shared_ptr<Generation>> Recovery::choose_generation() {
  std::shared_ptr<Generation> generation = service_.generation().shared();
  const std::shared_ptr<Trial> trial = generation->trial();
  if (!trial || !trial->failure()) return generation;
  if (images_) {
    Image& kept = images_->previous ? *images_->previous : images_->own;
    if (kept.version != trial->version) return generation;  // it has not committed since before the trial
    Result<Image> fitted = trial->fit(std::move(kept));
    if (!fitted) return fitted.error();
    images_ = Images{std::move(fitted).value(), {}};
  }
  if (service_.has_timers()) {
    service_.timers().cancel_types([&](std::uint64_t type) {
      return generation->message_name(type) != nullptr && trial->previous->message_name(type) == nullptr;
    });
  }
  return trial->previous;
}

bool Recovery::revive() {
  // Pins are counted for two instances only. What still has the one before last is about to let go.
  if (!service_.control().retired.empty()) return false;
  const bool had_failed = service_.generation()->has_failed_trial();
  std::optional<Result<Durability::Start>> loaded;
  if (durability_ != nullptr && !has_started_) {
    if (!(loaded = durability_->load(service_))) return false;
    if (!*loaded) {
      give_up(loaded->error());
      return true;
    }
    const std::optional<Image>& stored = loaded->value().image;
    images_ = stored ? std::optional(Images{*stored, {}}) : std::nullopt;
  }
  const Result<std::shared_ptr<Generation>> chosen = loaded ? loaded->value().generation : choose_generation();
  if (!chosen) {
    give_up(chosen.error());
    return true;
  }
  const std::shared_ptr<Generation>& generation = *chosen;

  const Nanos restart_at = generation->is_isolated ? generation->isolation->restart_at() : 0;
  const bool must_wait = restart_at > service_.core().clock.steady();
  if (must_wait && generation == service_.generation().shared()) {
    if (service_.find_wait(restart_wait_) == nullptr)
      restart_wait_ = service_.set_deadline(PendingCalls::Purpose::restart, restart_at);
    return false;
  }
  Instance other{Lease(generation)};
  service_.swap_instance(other);
  service_.retire(std::move(other), [&service = service_](Instance& lost) { service.release(lost); });
  if (must_wait) return true;

  const Error why = cause();
  down_.reset();
  is_reviving_ = true;
  Result<> outcome = make_instance(why);
  // The trial's own kill may have come just before this process was started.
  if (!had_failed && generation->has_failed_trial()) generation->isolation->kill("its trial has failed");
  if (outcome && has_started_) {
    outcome = service_.run_hook(MOLT_RESUME);
  } else if (outcome) {
    service_.dispatch_slowly({MOLT_START, service_.generation()->build_number, launcher_}, OwedReply::To::start);
  }
  check_for_loss();
  if (!outcome && !is_down()) give_up(outcome.error());
  is_reviving_ = false;
  if (!service_.commits()) images_.reset();
  return true;
}

Result<> Recovery::make_instance(const Error& cause) {
  service_.hold_effects(service_.commits() ? &effects_ : nullptr);
  Result<> made = images_ ? restore(images_->own, cause) : service_.instance_.init(service_.binding());
  service_.hold_effects(nullptr);
  if (!made || durability_ == nullptr) return made;
  // Changes count from here, so defaults, a migration or another order of a map's keys write nothing.
  Result<Images> restored = save();
  if (!restored) return restored.error();
  images_ = std::move(restored).value();
  durability_->restored();
  if (has_started_) return made;
  const Nanos deadline = later(service_.core().clock.steady(), service_.mailbox().policy().start_timeout);
  Service::Control& control = service_.control();
  service_.cancel_wait(control.start_deadline);
  control.start_deadline = service_.set_deadline(PendingCalls::Purpose::start_deadline, deadline);
  return made;
}

/// The image decides which kept replies are still owed: those of suspended handlers are not.
Result<> Recovery::restore(const Image& image, const Error& cause) {
  if (Result<> restored = service_.restore(service_.instance_, image); !restored) return restored;
  const std::vector<std::uint64_t> kept = service_.kept_replies();
  if (kept.empty()) return {};
  const Result<std::vector<std::uint64_t>> held = service_.replies_in(image, service_.generation().shared());
  if (!held) return held.error();
  for (const std::uint64_t id : kept) {
    if (std::ranges::binary_search(*held, id)) continue;
    if (const OwedReply owed = service_.owed_replies()->take(id); owed.to == OwedReply::To::call)
      fail_call(owed.caller, cause, false);
  }
  return {};
}

}  // namespace molt::host
