// One child process of a generation, as the node's threads use it.
//
// A thread borrows a lane for each request, and waits for the answer. The lane that was used last is lent first, since
// its thread may still be spinning.
//
// Every way to fail leads to the same end: the keeper's thread sees the child gone, settles who was doing what, and has
// the owner act on that. Only then is the death published, and then the services are woken, and last the requests that
// were under way are let go. So whoever learns of a death finds the back-off set and a trial failed.
#pragma once

#include <condition_variable>
#include <deque>
#include <unordered_set>

#include "isolation/admission.hpp"
#include "isolation/backoff.hpp"
#include "isolation/blob_loans.hpp"
#include "isolation/keeper.hpp"

namespace molt::host {

/// Thread-safe.
class Process {
  struct Line;

 public:
  /// What a request throws when the process has died.
  struct Gone {};

  class Owner {
   public:
    virtual ~Owner() = default;
    virtual Admission& admission() = 0;
    [[nodiscard]] virtual Nanos hang_after() const = 0;
    virtual void on_death(Process& process, Death& death, Backoff::Life life) = 0;
    /// Gives the service a turn, in which it will notice the death.
    virtual void wake(ServiceId service) = 0;
  };

  /// One request, and its lane. Its functions throw Gone.
  class Request {
   public:
    Request(Process& process, const Activity& activity);
    Request(const Request&) = delete;
    Request& operator=(const Request&) = delete;
    ~Request();

    /// The next frame to send, empty at first.
    std::string& out() noexcept;
    /// Sends that, and returns the child's. It is valid until the next.
    std::string_view exchange();
    /// The child's frame was whole, but makes no sense.
    [[noreturn]] void reject(const char* why);
    [[nodiscard]] Nanos age() const noexcept { return read_clock(CLOCK_MONOTONIC) - began_; }

   private:
    /// Returns when it has to be called again.
    Nanos check_time();
    void become_slow();

    Process& process_;
    const bool is_turn_;
    Line* line_ = nullptr;
    Nanos began_ = 0;
    Nanos hang_after_ = never;
    std::optional<Admission::Slow> slow_;
    std::uint64_t exchanges_ = 0;
    std::size_t received_ = 0;
  };

  explicit Process(std::shared_ptr<Owner> owner) noexcept : owner_(std::move(owner)) {}

  /// On a thread of its own. Returns when the child has died, and all who need to know have been told.
  void run(const std::string& module, int module_file);
  /// In place of that.
  void fail_to_start(std::string cause) { publish(settle({{std::move(cause)}}), 0); }

  /// For the node's own reasons. No request begins afterwards, though the child takes a moment to die.
  void kill(const std::string& cause);

  /// A service is woken at the death for as long as it has an instance here.
  void add_instance(ServiceId service);
  void remove_instance(ServiceId service);
  void count_message() noexcept { messages_.fetch_add(1, std::memory_order_relaxed); }
  void add_start_cost(Nanos cost) noexcept { start_cost_.fetch_add(cost, std::memory_order_relaxed); }

  /// Null while it lives.
  [[nodiscard]] const Death* death() const noexcept {
    return is_dead_.load(std::memory_order_acquire) ? &death_ : nullptr;
  }
  Keeper& keeper() noexcept { return keeper_; }
  BlobLoans& blobs() noexcept { return blobs_; }

 private:
  struct Line {
    Line(const Descriptor& memory, std::uint32_t index) : lane(memory), number(index) {}

    Lane lane;
    const std::uint32_t number;
    std::string out;
    std::string in;
    /// Under the mutex. Nothing while it is idle.
    std::optional<Activity> activity;
  };

  /// With the mutex held. False if it cannot just now.
  bool add_line();
  Death settle(Keeper::Verdict verdict);
  void publish(Death death, Nanos life);
  [[noreturn]] void await_death();

  const std::shared_ptr<Owner> owner_;
  Keeper keeper_;
  BlobLoans blobs_;
  std::atomic<std::uint64_t> messages_{0};
  std::atomic<Nanos> start_cost_{0};

  std::mutex mutex_;
  std::condition_variable changed_;
  enum class Stage : std::uint8_t { starting, running, dying, gone } stage_ = Stage::starting;
  std::deque<Line> lines_;
  std::vector<Line*> idle_;
  std::unordered_multiset<ServiceId> services_;
  Death death_;
  std::atomic<bool> is_dead_{false};
};

}  // namespace molt::host
