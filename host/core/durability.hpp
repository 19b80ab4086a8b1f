// What the core knows of a service whose commits must outlive the process. entity/ has the keys and the store.
#pragma once

#include "base/relaxed_atomic.hpp"
#include "core/service/generation.hpp"
#include "core/service/held_effects.hpp"

namespace molt::host {

class Service;

/// Takes each of a service's commits from its Recovery, and lets the effects out once the image is in a store. Unless
/// marked otherwise, its functions are for the service's turn.
class Durability {
 public:
  /// Marks the id of a call whose answer is for the Durability itself.
  static constexpr std::uint64_t own_call = std::uint64_t{1} << 63U;
  static bool is_own(const Caller& caller) noexcept { return caller.address.id == 0 && (caller.call & own_call) != 0; }

  /// What the first instance is made from.
  struct Start {
    std::shared_ptr<Generation> generation;
    /// Nothing for the module's defaults.
    std::optional<Image> image;
  };

  /// Plain data, since every message reads it.
  struct Status {
    /// Effects are waiting for the store, so a reply that shows the state has to wait behind them.
    bool is_waiting = false;
    /// The service may take no request until some of them have left.
    bool is_blocked = false;
    /// Effects do not wait for the store, and an image is needed only now and then.
    bool is_lazy = false;
    /// A call is open whose answer is a part of a commit.
    bool awaits_answer = false;
    /// Where the ids of timers and kept replies begin, so that none matches one in the stored state.
    std::uint64_t first_serial = 0;
    /// The steady time from which another node may have the service, so that no effect may leave; or null.
    const std::atomic<Nanos>* lease_end = nullptr;
  };

  virtual ~Durability() = default;

  /// Any thread: what the service is called, and what stands for it where there must be few names.
  [[nodiscard]] virtual const std::string& name() const noexcept = 0;
  [[nodiscard]] virtual const std::string& group() const noexcept = 0;
  /// Any thread: why its callers are kept waiting, or nothing.
  [[nodiscard]] virtual std::string obstacle() const = 0;

  /// Called before the functions below, and again if start() has to be run again. Nothing while the state is on its
  /// way.
  virtual std::optional<Result<Start>> load(Service& service) = 0;
  /// An instance has been made, of whichever generation.
  virtual void restored() = 0;
  /// Before each dispatch of a call of its own. False if that has been withdrawn.
  virtual bool admit(std::uint64_t call) = 0;
  /// The state may have changed outside any commit.
  virtual void note_change() = 0;
  /// Why these images cannot be stored, if they cannot.
  [[nodiscard]] virtual std::optional<Error> check(const Images& images) const = 0;
  /// A commit, which can no longer be undone. It empties `effects`.
  virtual void take(const Images& images, bool has_changed, HeldEffects& effects) = 0;
  /// Calls `then` once the effects that it has taken have left, or have been dropped.
  virtual void when_released(std::function<void()> then) = 0;
  /// A call has failed outside any commit. Unless it is the culprit, it may be made again.
  virtual void lost(const Caller& caller, const Error& error, bool is_culprit) = 0;
  /// For a wait of the purpose `durability`.
  virtual void on_deadline() = 0;

  /// It takes no more requests.
  virtual void leave() = 0;
  /// In its last turn. `images` is null if it never had any. Returns the callers whose answers will now never leave.
  virtual std::vector<Caller> close(const Images* images) = 0;
  /// Any thread: its instance has been released. `failure` is that of a start.
  virtual void ended(const std::optional<Error>& failure) = 0;

  Status status;
  /// The steady time of its latest request or socket event.
  RelaxedAtomic<Nanos> used_at;
};

}  // namespace molt::host
