#include "entity/entity.hpp"

namespace molt::host::entity {
namespace {

/// With this much waiting for the store, an instance takes no more requests.
constexpr Backlog most_waiting{1024, std::uint64_t{4} << 20U};
constexpr std::size_t cancel_weight = 128;
constexpr Nanos unused = -1;

Error unreadable(std::string_view cause) {
  return detail::make_error(MOLT_REFUSED, fmt::format("its stored state cannot be read: {}", cause));
}

}  // namespace

Entity::Entity(Directory& directory, Shard& own_shard, std::string_view own_name)
    : KeyOwner(own_shard, own_name, directory.term()), directory_(directory), parts_(directory.parts) {
  status.is_lazy = kind.save != 0;
  if (directory.is_clustered()) status.lease_end = &directory.lease_end;
  used_at.set(unused);
}

const ModuleSchema& Entity::schema() const noexcept { return Build::of(*service_->generation().shared()).schema(); }

std::string Entity::obstacle() const {
  switch (awaited_.get()) {
    case Awaited::last_instance:
      return fmt::format(
          "{} is waiting for its last instance to end{}", full_name,
          parts_.queue.has_trouble() ? ", and for " + parts_.queue.describe_trouble(StoreQueue::Side::writes) : "");
    case Awaited::load:
      return fmt::format("{} is waiting to be loaded from {}", full_name,
                         parts_.queue.describe_trouble(StoreQueue::Side::reads));
    case Awaited::save:
      return fmt::format("{} is waiting to be saved in {}", full_name,
                         parts_.queue.describe_trouble(StoreQueue::Side::writes));
    default: return {};
  }
}

// Starting

void Entity::loaded(Result<Value> value) {
  ++kind.loads;
  parts_.router.run_on(id_, [this, value = std::move(value)](Service* service) mutable {
    if (service == nullptr) return;
    awaited_.set(Awaited::nothing);
    stored_ = std::move(value);
  });
}

std::optional<Result<Durability::Start>> Entity::load(Service& service) {
  service_ = &service;
  if (!stored_) return std::nullopt;
  if (!*stored_) return unreadable(stored_->error().text());
  service.control().config = kind.config;
  // Not the build that it was launched with, since the last instance may have been upgraded after that.
  std::shared_ptr<Generation> generation = parts_.loader.find_current(kind.module);
  if (generation->has_failed_trial()) generation = generation->trial()->previous;
  if (stored_->value().is_null()) return Start{generation, {}};

  const std::optional<Record> record = read_as<Record>(stored_->value());
  if (!record || record->schema == 0) return unreadable("it is not an entity's record");
  Result<Image> image = parts_.catalog.read(kind.name, *record, Build::of(*generation).schema());
  if (!image) return unreadable(image.error().text());
  record_schema_ = record->schema;
  status.first_serial = record->serial;
  return Start{generation, std::move(image).value()};
}

void Entity::restored() {
  own_schema_ = 0;
  if (stored_) {
    idle_from_ = parts_.clock.steady();
    return arm();
  }
  // It has gone back to a build that could not load what a later one has stored.
  if (record_schema_ != 0 && record_schema_ != Catalog::id_of(kind.name, schema()) &&
      !parts_.catalog.can_read(record_schema_, schema()))
    is_dirty_ = is_save_due_ = true;
}

// Commits

std::optional<Error> Entity::check(const Images& images) const {
  const std::size_t size = std::max(images.own.state.size(), images.previous ? images.previous->state.size() : 0);
  if (size <= directory_.limits.state) return std::nullopt;
  return detail::make_error(MOLT_TOO_LARGE,
                            fmt::format("the state of {} would be {} bytes, and may have {}, a quarter of max_message",
                                        full_name, size, directory_.limits.state));
}

/// An orderly end waits for the store in either mode, so that whoever has asked for it knows that all is saved.
bool Entity::holds_effects() const noexcept {
  return !status.is_lazy || awaits_lease_ || service_->lifecycle().phase() >= Phase::stopping;
}

/// The lease is read first, since a later term's begins only after this one has ended.
bool Entity::has_lease() const noexcept { return directory_.has_lease() && term == directory_.term(); }

void Entity::await_lease(std::uint64_t stored) {
  if (stored == submitted_) parts_.queue.write(*this, {.commit = ++submitted_});
}

void Entity::take(const Images& images, bool has_changed, HeldEffects& effects) {
  stored_.reset();
  HeldEffects::Sealed sealed = effects.seal();
  for (const auto& [caller, error] : sealed.answers) note_outcome(caller, error ? &*error : nullptr, false);
  is_dirty_ |= has_changed;
  const bool lacks_lease = !has_lease();
  awaits_lease_ = lacks_lease || (awaits_lease_ && released_ != submitted_);
  const bool holds = holds_effects();
  if (open_.has_posts() || (is_dirty_ && (holds || is_save_due_))) submit(&images);
  if (lacks_lease && !sealed.effects.empty()) await_lease(released_);
  is_save_due_ = false;
  if (is_dirty_) note_change();

  Waiting waiting{submitted_, {}, std::exchange(open_post_bytes_, 0)};
  if (holds && released_ != submitted_) std::swap(waiting.sealed, sealed);
  if (!waiting.sealed.effects.empty() || waiting.post_bytes != 0) keep_waiting(std::move(waiting));
  update_status();
  for (const HeldEffects::Action& effect : sealed.effects) effect();
}

void Entity::keep_waiting(Waiting waiting) {
  const auto add_to = [&](Backlog& backlog) {
    backlog = {backlog.messages + waiting.sealed.effects.size(), backlog.bytes + waiting.sealed.bytes};
  };
  add_to(waiting_effects_);
  if (status.is_blocked) add_to(added_while_blocked_);
  waiting_urgent_ += waiting.sealed.is_urgent ? 1 : 0;
  waiting_post_bytes_ += waiting.post_bytes;
  waiting_.push_back(std::move(waiting));
  // Holding requests does not stop a coroutine that loops.
  if (!service_->mailbox().policy().fits_mailbox(added_while_blocked_))
    service_->abort("a mailbox's worth of its effects was waiting for " +
                    parts_.queue.describe_trouble(StoreQueue::Side::writes));
}

void Entity::when_released(std::function<void()> then) {
  if (waiting_.empty() || !holds_effects()) return then();
  waiting_.back().waiters.push_back(std::move(then));
}

void Entity::submit(const Images* images) {
  Write write = std::exchange(open_, {});
  write.commit = ++submitted_;
  if (images != nullptr && std::exchange(is_dirty_, false)) {
    if (own_schema_ == 0) own_schema_ = parts_.catalog.add(kind.name, schema());
    Record record{own_schema_, service_->next_serial(), images->own.state, {}};
    if (images->previous) record.previous = images->previous->state;
    write.record = Value::of(record);
    write.schema = record_schema_ = own_schema_;
  }
  parts_.queue.write(*this, std::move(write));
}

void Entity::saved(std::uint64_t commit) {
  std::unique_lock lock(mutex_);
  stored_commit_ = commit;
  const bool is_last = has_ended_ && commit == submitted_;
  lock.unlock();
  if (is_last) return finish();
  parts_.router.run_on(id_, [this, commit](Service* service) {
    if (service != nullptr) release_until(commit);
  });
}

void Entity::release_until(std::uint64_t commit) {
  if (!has_lease()) {
    if (term == directory_.term()) await_lease(commit);
    return;
  }
  released_ = commit;
  for (; !waiting_.empty() && waiting_.front().commit <= commit; waiting_.pop_front()) {
    const Waiting& waiting = waiting_.front();
    waiting_effects_.messages -= waiting.sealed.effects.size();
    waiting_effects_.bytes -= waiting.sealed.bytes;
    waiting_urgent_ -= waiting.sealed.is_urgent ? 1 : 0;
    waiting_post_bytes_ -= waiting.post_bytes;
    for (const HeldEffects::Action& effect : waiting.sealed.effects) effect();
    for (const auto& waiter : waiting.waiters) waiter();
  }
  update_status();
}

void Entity::update_status() {
  status.is_waiting = holds_effects() && released_ != submitted_;
  status.is_blocked = waiting_urgent_ != 0 || waiting_effects_.messages >= most_waiting.messages ||
                      waiting_effects_.bytes >= most_waiting.bytes ||
                      waiting_post_bytes_ >= directory_.limits.unsaved_posts / 4;
  if (!status.is_blocked) added_while_blocked_ = {};
  status.awaits_answer = !unanswered_posts_.empty();
  awaited_.set(status.is_waiting || status.is_blocked ? Awaited::save : Awaited::nothing);
}

// Posts

Result<> Entity::make_room(std::size_t bytes) {
  if (open_post_bytes_ + waiting_post_bytes_ + bytes > directory_.limits.unsaved_posts) {
    return detail::make_error(MOLT_MAILBOX_FULL,
                              fmt::format("{} has {} bytes of posts that are not stored yet, and can hold no more",
                                          full_name, open_post_bytes_ + waiting_post_bytes_));
  }
  open_post_bytes_ += bytes;
  service_->on_rollback([this, bytes] { open_post_bytes_ -= bytes; });
  // So that the next handler does not find the room gone.
  if (open_post_bytes_ >= directory_.limits.unsaved_posts / 4) service_->hurry_commit();
  return {};
}

Result<std::uint64_t> Entity::post(std::string_view to, std::uint64_t type, std::string_view payload, Nanos due) {
  StoreQueue& queue = parts_.queue;
  if (const molt_status misfit = directory_.check_name(to); misfit != MOLT_OK)
    return detail::make_error(misfit, directory_.explain(misfit, to));
  if (payload.size() > directory_.limits.post) {
    return detail::make_error(
        MOLT_TOO_LARGE, fmt::format("the post is {} bytes, and may have {}, a sixteenth of max_message", payload.size(),
                                    directory_.limits.post));
  }
  if (queue.pending_posts() >= directory_.options.max_posts)
    return detail::make_error(MOLT_MAILBOX_FULL,
                              fmt::format("{} posts are pending, which is max_posts", directory_.options.max_posts));
  Post made{{std::max<Nanos>(due, 0), queue.next_post++, std::string(to)}, full_name, type, std::string(payload), {}};
  if (const Result<> room = make_room(made.weight() - Post::longest_error); !room) return room.error();
  ++queue.unsaved_posts;
  service_->on_rollback([this] {
    open_.posts.pop_back();
    --parts_.queue.unsaved_posts;
  });
  return open_.posts.emplace_back(std::move(made)).id.number;
}

Result<> Entity::cancel(const PostId& post) {
  if (post.number == 0 || post.to.find('/') == std::string::npos || post.to.size() > longest_name) return {};
  if (const Result<> room = make_room(cancel_weight + post.to.size()); !room) return room;
  open_.cancels.push_back(post);
  service_->on_rollback([this] { open_.cancels.pop_back(); });
  return {};
}

bool Entity::admit(std::uint64_t call) {
  const std::uint64_t post = call & ~own_call;
  if (!open_.cancels.empty()) service_->recovery()->commit();  // they count only once they cannot be undone
  if (!parts_.queue.is_wanted(post)) {
    unanswered_posts_.erase(post);
    return false;
  }
  unanswered_posts_.insert(post);
  status.awaits_answer = true;
  return true;
}

void Entity::lost(const Caller& caller, const Error& error, bool is_culprit) {
  note_outcome(caller, &error, !is_culprit);
}

void Entity::note_outcome(const Caller& caller, const Error* error, bool again) {
  const std::uint64_t post = caller.call & ~own_call;
  if (is_own(caller) && unanswered_posts_.erase(post) != 0)
    open_.outcomes.push_back({post, error != nullptr ? error->what() : "", again});
}

// Time

void Entity::note_change() {
  if (save_at_ != never) return;
  save_at_ = later(parts_.clock.steady(), kind.save);
  arm();
}

void Entity::arm() {
  const Nanos due = std::min(save_at_, later(idle_from_, kind.idle));
  if (due >= armed_for_) return;
  service_->cancel_wait(deadline_wait_);
  deadline_wait_ = service_->set_deadline(PendingCalls::Purpose::durability, armed_for_ = due);
}

void Entity::on_deadline() {
  const Nanos now = parts_.clock.steady();
  armed_for_ = never;
  service_->recovery()->commit();
  if (now >= save_at_) {
    save_at_ = never;
    is_save_due_ = true;
    service_->recovery()->flush();
  }
  idle_from_ = std::max(idle_from_, used_at.get());
  if (now >= later(idle_from_, kind.idle)) {
    if (!status.is_waiting && stop_if_unused_since(idle_from_)) return;
    idle_from_ = now;
  }
  arm();
}

/// Its next instance would be of the current build.
bool Entity::is_canary() const {
  return service_->generation()->number > parts_.loader.find_current(kind.module)->number;
}

Entity::Tie Entity::tie() const {
  if (service_ == nullptr || service_->lifecycle().is_starting() || service_->is_down()) return {"it is starting"};
  if (service_->lifecycle().phase() != Phase::running) return {};
  if (service_->has_sockets()) return {"it owns a socket", true};
  if (is_canary()) return {"it is a canary", true};
  if (service_->instance().suspended_handlers() != 0) return {"a handler is suspended"};
  return service_->is_busy() ? Tie{"it owes a reply", true} : Tie();
}

bool Entity::stop_if_unused_since(Nanos time) {
  if (service_->lifecycle().phase() != Phase::running || service_->is_down() || service_->is_busy()) return false;
  if (kind.releases != 0 || is_canary()) return false;
  const auto is_unused = [&] { return used_at.get() <= time && service_->mailbox().refuse_requests_if_unused(); };
  if (!directory_.leave_if(*this, is_unused)) return false;
  service_->stop({});
  return true;
}

void Entity::migrate() {
  if (service_ == nullptr || service_->lifecycle().is_starting()) return;
  if (record_schema_ != 0 && record_schema_ != Catalog::id_of(kind.name, schema())) is_dirty_ = is_save_due_ = true;
  service_->recovery()->flush();
  stop_if_unused_since(unused);
}

// Ending

std::vector<Caller> Entity::close(const Images* images) {
  if (open_.has_posts() || (is_dirty_ && images != nullptr)) submit(images);
  std::vector<Caller> callers;
  for (const Waiting& waiting : std::exchange(waiting_, {})) {
    for (const HeldEffects::Answer& answer : waiting.sealed.answers) callers.push_back(answer.caller);
    for (const auto& waiter : waiting.waiters) waiter();
  }
  return callers;
}

void Entity::ended(const std::optional<Error>& failure) {
  std::unique_lock lock(mutex_);
  has_ended_ = true;
  start_failure_ = failure;
  const bool is_last = stored_commit_ == submitted_;
  lock.unlock();
  if (failure) ++kind.failed_starts;
  if (is_last) finish();
}

bool Entity::is_over() const {
  const std::lock_guard guard(mutex_);
  return has_ended_;
}

std::optional<Error> Entity::start_failure() const {
  const std::lock_guard guard(mutex_);
  return start_failure_;
}

void Entity::finish() {
  if (gets_posts_) parts_.queue.note_end({shared_from_this(), start_failure()});
  directory_.release(*this);
}

}  // namespace molt::host::entity
