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

// Commits

void Recovery::start(molt_address launcher) {
  launcher_ = launcher;
  down_ = detail::make_error(MOLT_REFUSED, "it has not started");
}

void Recovery::dispatch(const molt_message& message, OwedReply::To owed) {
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

void Recovery::deliver_due(const molt_message& message, OwedReply::To owed) {
  const bool is_suspect = journal_.deliver().is_suspect;
  if (service_.instance().is_isolated()) return run(message, owed, is_suspect);
  service_.dispatch_slowly(message, owed);
  journal_.commit();
  tell_waiters();
}

void Recovery::deliver_again() {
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

  service_.hold_effects(&effects_);
  service_.dispatch_slowly(message, owed);
  service_.hold_effects(nullptr);
  if (const std::optional<Loss> loss = service_.instance().loss()) return lose(*loss, true);
  if (message.kind >= MOLT_START || is_suspect || effects_.is_urgent() || clock.steady() > batch_.due) commit();
}

Result<Recovery::Images> Recovery::save() {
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

bool Recovery::commit() {
  if (batch_.size == 0) return false;
  if (batch_.may_have_changed_state && !service_.lifecycle().killed()) {
    const Nanos began = service_.core().clock.steady();
    Result<Images> saved = save();
    if (!saved) {
      const Error error = detail::make_error(MOLT_HANDLER_FAILED, saved.error().text());
      const std::optional<Loss> loss = service_.instance().loss();
      if (!loss) service_.core().log.write(Level::error, service_.id(), fmt::format("cannot commit: {}", error.text()));
      lose(loss.value_or(Loss{Blame::turn, error}), false);
      return true;
    }
    images_ = std::move(saved).value();
    commit_cost_ = service_.core().clock.steady() - began;
  }
  batch_ = {};
  is_reviving_ = is_revival_suspect_ = false;
  journal_.commit();
  effects_.release();
  tell_waiters();
  return true;
}

void Recovery::when_committed(std::function<void()> then) {
  waiters_.push_back(std::move(then));
  if (!commit()) tell_waiters();
}

void Recovery::tell_waiters() {
  if (waiters_.empty() || is_down() || journal_.has_due()) return;
  for (const auto& waiter : std::exchange(waiters_, {})) waiter();
}

std::vector<Caller> Recovery::close() {
  effects_.release();
  for (const auto& waiter : std::exchange(waiters_, {})) waiter();
  return journal_.close();
}

void Recovery::go_on_from(std::optional<Images> images) {
  images_ = std::move(images);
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
  effects_.roll_back();
  if (PendingCalls* waits = service_.pending_calls()) waits->remove_those_of_module();
  service_.instance_.abandon();

  // A crash in `save` may come of any message of the batch.
  const bool knows_culprit = is_own && (in_dispatch || batch.size == 1);
  if (knows_culprit && batch.kind <= MOLT_CALL) {
    const Envelope culprit = journal_.take_last().message;
    if (culprit.kind == Kind::call) service_.core().router.fail(Caller::of(culprit), loss.error, service_.address());
  }
  journal_.rewind(loss.blame != Blame::other && !knows_culprit);
  if (was_reviving) is_revival_suspect_ |= loss.blame != Blame::other;

  // A start() or a stop() that has let effects out cannot be run again.
  if (batch.kind == MOLT_STOP) {
    is_stop_due_ = !is_own;
    is_stop_suspect_ |= loss.blame != Blame::other;
  }
  const Lifecycle& lifecycle = service_.lifecycle();
  if ((was_reviving && is_own) || (lifecycle.is_starting() && images_) ||
      (lifecycle.phase() == Phase::stopping && !is_stop_due_))
    give_up(loss.error);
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
  const Result<std::shared_ptr<Generation>> chosen = choose_generation();
  if (!chosen) return give_up(chosen.error()), true;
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
  const bool is_isolated = service_.instance().is_isolated();
  service_.hold_effects(is_isolated ? &effects_ : nullptr);
  Result<> outcome = images_ ? restore(images_->own, why) : service_.instance_.init(service_.binding());
  service_.hold_effects(nullptr);
  // The trial's own kill may have come just before this process was started.
  if (!had_failed && generation->has_failed_trial()) generation->isolation->kill("its trial has failed");
  if (outcome && images_) {
    outcome = service_.run_hook(MOLT_RESUME);
  } else if (outcome) {
    service_.dispatch_slowly({MOLT_START, 0, launcher_}, OwedReply::To::start);
  }
  check_for_loss();
  if (!outcome && !is_down()) give_up(outcome.error());
  is_reviving_ = false;
  if (!is_isolated) images_.reset();
  return true;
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
    service_.core().router.fail(service_.owed_replies()->take(id).caller, cause, service_.address());
  }
  return {};
}

}  // namespace molt::host
