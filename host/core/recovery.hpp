// Commits for a service that is isolated or durable, and the way on from the last one when its instance is lost.
//
// Each dispatch adds to the open commit: its effects are held, and its message goes into the journal. The commit is
// confirmed once the node has the image that follows. That is before the turn takes the mailbox's next batch, so no
// timer and no answer that an open commit has asked for can be delivered within it. The effects of a durable service
// then pass to its Durability, and wait there for the store.
//
// A loss is a crash, or a commit that cannot be made. It drops the open commit, and the service is then down: it holds
// its messages, but runs jobs, and so can be moved to another generation from its image. Otherwise it is revived: a new
// instance is restored and resumed, and gets the journal's messages again, but for the one to blame. If that one is not
// known, each gets a commit of its own, and one that meets a second loss is blamed. So no message can crash a service
// for ever.
#pragma once

#include "base/relaxed_atomic.hpp"
#include "core/durability.hpp"
#include "core/service/isolation.hpp"
#include "core/service/journal.hpp"
#include "core/service/owed_replies.hpp"

namespace molt::host {

class Service;

/// Unless marked otherwise, its functions are for the service's turn.
class Recovery {
 public:
  explicit Recovery(Service& service) noexcept;

  /// For a service that has no instance yet: catch_up() will start one.
  void start(molt_address launcher);
  void dispatch(const molt_message& message, OwedReply::To owed);
  /// False if there was nothing to commit.
  bool commit();
  /// The same, but its Durability gets a commit in any case, with all changes so far.
  void flush();
  /// Calls `then` once the messages so far have been committed or blamed.
  void when_committed(std::function<void()> then);
  /// For a loss that no dispatch has met.
  void check_for_loss();
  /// Takes one step towards handling new messages. False if there is none to take just now.
  bool catch_up();
  /// At the service's end: lets out what is held, and returns the callers who will now never be answered.
  std::vector<Caller> close();

  /// The images of the service's instance.
  Result<Images> save();
  /// The service has moved to another instance, which has these images if it commits. For a durable one, `restored` is
  /// its state before resume(). It empties `effects`.
  void go_on_from(std::optional<Images> images, const std::string& restored, HeldEffects& effects);

  [[nodiscard]] bool is_down() const noexcept { return down_.has_value(); }
  /// Why it is down.
  [[nodiscard]] Error cause() const;
  [[nodiscard]] Result<Image> last_image(std::uint32_t version) const;
  /// Whether its service's turn has more to do than to take the next message.
  [[nodiscard]] bool needs_turn() const noexcept {
    return is_down() || journal_.has_due() || is_stop_due_ || batch_.size != 0 ||
           (durability_ != nullptr && durability_->status.is_blocked);
  }

  /// Any thread.
  [[nodiscard]] bool holds(const HeldEffects* effects) const noexcept { return effects == &effects_; }
  /// Any thread: the losses that this service has caused.
  [[nodiscard]] std::uint64_t crashes() const noexcept { return crashes_.get(); }

 private:
  /// The dispatches since the last commit.
  struct Batch {
    std::uint32_t size = 0;
    Nanos due = 0;
    bool may_have_changed_state = false;
    /// These two are the latest dispatch's.
    std::uint32_t kind = 0;
    bool is_suspect = false;
  };

  bool is_withdrawn(const Envelope& call);
  /// For a durable service. True if the message needs nothing more.
  bool dispatch_without_commit(const molt_message& message, OwedReply::To owed);
  /// Dispatches the journal's next entry, which `message` must be.
  void deliver_due(const molt_message& message, OwedReply::To owed);
  void deliver_again();
  void run(const molt_message& message, OwedReply::To owed, bool is_suspect);
  /// False if that has failed, and the service is down.
  bool take_images(bool& has_changed);
  void tell_waiters();
  void fail_call(const Caller& caller, const Error& error, bool is_culprit);
  void lose(const Loss& loss, bool in_dispatch);
  /// As catch_up(), for a service that is down.
  bool revive();
  /// Where the service goes on: a trial that has failed leads back, and changes the images to suit.
  Result<std::shared_ptr<Generation>> choose_generation();
  Result<> make_instance(const Error& cause);
  Result<> restore(const Image& image, const Error& cause);
  void give_up(const Error& error);

  Service& service_;
  Durability* const durability_;
  HeldEffects effects_;
  Batch batch_;
  Journal journal_;
  /// Nothing before the first commit or the load, and while the service has no commits.
  std::optional<Images> images_;
  /// start() has been dispatched, and that cannot be undone.
  bool has_started_ = false;
  /// The state may have changed since `images_`, in dispatches that were part of no commit.
  bool is_ahead_ = false;
  Nanos commit_cost_ = 0;
  std::vector<std::function<void()>> waiters_;

  std::optional<Error> down_;
  molt_address launcher_{};
  std::uint64_t restart_wait_ = 0;
  /// From the making of an instance until its start() or resume() is committed.
  bool is_reviving_ = false;
  bool is_revival_suspect_ = false;
  /// stop() has to be dispatched again.
  bool is_stop_due_ = false;
  bool is_stop_suspect_ = false;
  RelaxedAtomic<std::uint64_t> crashes_;
};

}  // namespace molt::host
