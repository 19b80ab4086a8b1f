// What the core knows of code that can be lost while the node goes on. isolation/ has the processes, and upgrade/ the
// trials.
#pragma once

#include <molt/abi.h>

#include <memory>
#include <molt/error.hpp>
#include <optional>

#include "base/clock.hpp"
#include "core/service/image.hpp"

namespace molt::host {

struct Generation;
class Runnable;

/// How an instance was lost.
struct Loss {
  enum class Blame : std::uint8_t {
    other,    ///< something else did it
    unknown,  ///< nobody knows what did, and the service was running
    job,      ///< the service's own offloaded job or signal()
    turn,     ///< what the service had just been asked to do
  };

  Blame blame = Blame::other;
  Error error;
};

/// The way back from a generation that has yet to prove itself. Thread-safe.
class Trial {
 public:
  virtual ~Trial() = default;

  /// Something of the generation has crashed.
  virtual void fail(const std::string& cause) = 0;
  /// Why it has failed, or nothing if it has not. A failure is final.
  [[nodiscard]] virtual std::optional<std::string> failure() const = 0;
  /// On the node's steady clock.
  [[nodiscard]] virtual Nanos ends_at() const = 0;
  /// An image in `version`, less what the previous generation has no place for.
  [[nodiscard]] virtual Result<Image> fit(Image image) const = 0;

  std::shared_ptr<Generation> previous;
  /// The state version in which the new generation saves for the previous one.
  std::uint32_t version = 0;
};

/// Runs one generation's instances in another process. Thread-safe.
class Isolation {
 public:
  virtual ~Isolation() = default;

  /// A table whose functions pass each call on, for the objects that create() makes. For an object that has been lost
  /// they do nothing, or fail.
  [[nodiscard]] virtual const molt_module& code() const noexcept = 0;
  virtual void* create() = 0;
  [[nodiscard]] virtual std::optional<Loss> loss_of(void* object) const = 0;
  /// In place of the table's, since the object may be lost before all that it has let go of is known.
  virtual std::optional<Loss> release(void* object) = 0;
  /// False while so many handlers are slow that no more may begin. The service is then made ready later.
  virtual bool admit(Runnable& service) = 0;
  /// Services that have lost their instances make no new ones before this time.
  [[nodiscard]] virtual Nanos restart_at() const noexcept = 0;

  /// Null unless the generation is on trial, or has failed one.
  [[nodiscard]] virtual std::shared_ptr<Trial> trial() const = 0;
  virtual void set_trial(std::shared_ptr<Trial> trial) = 0;

  /// Of its process, or 0 while there is none.
  [[nodiscard]] virtual int pid() const = 0;
  /// Lets the process end with its last instance.
  virtual void let_go() = 0;
  /// Ends the process now. It does not count as a crash, but its instances are lost as in one.
  virtual void kill(const std::string& cause) = 0;
};

}  // namespace molt::host
