// What the SDK keeps for each service: its suspended coroutines, and what each waits for.
#pragma once

#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 13
#error "molt needs GCC 13 or Clang: older GCC destroys temporaries in co_await expressions twice"
#endif

#include <atomic>
#include <coroutine>
#include <ctime>
#include <molt/messages.hpp>
#include <new>
#include <source_location>

namespace molt::detail {

/// The same table for every service of the process; atomic only because each of them stores it.
[[gnu::visibility("hidden")]] inline std::atomic<const molt_host*> host_table{nullptr};

/// Likewise the same for all, since each build is a copy of its own.
[[gnu::visibility("hidden")]] inline std::atomic<std::uint32_t> build_number{0};

inline const molt_host& host() noexcept { return *host_table.load(std::memory_order_relaxed); }

/// A base for objects that come and go with each message. The pool is the host's: a thread-local one in the
/// module would either leak at each reload or, with a destructor, keep the module mapped.
struct Pooled {
  static void* operator new(std::size_t size) {  // NOLINT(misc-new-delete-overloads): the sized delete is below
    void* block = host().allocate(size);
    if (block == nullptr) throw std::bad_alloc();
    return block;
  }
  static void operator delete(void* block, std::size_t size) noexcept { host().deallocate(block, size); }
};

/// A place in a circular list, or the list's head. It leaves the list when it is destroyed.
class Link {
 public:
  Link() = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link() { unlink(); }

  [[nodiscard]] bool alone() const noexcept { return next_ == this; }
  [[nodiscard]] Link* next() const noexcept { return next_; }
  void push_back(Link& item) noexcept {
    item.previous_ = previous_;
    item.next_ = this;
    previous_->next_ = &item;
    previous_ = &item;
  }
  void unlink() noexcept {
    previous_->next_ = next_;
    next_->previous_ = previous_;
    previous_ = next_ = this;
  }

 private:
  Link* previous_ = this;
  Link* next_ = this;
};

/// On whose behalf code is running. A coroutine takes it along across each suspension.
struct Origin {
  Address sender;
  const char* handler = "";
};

class Runtime;

/// One place where a coroutine is, or may soon be, suspended.
struct Wait : Link {
  Wait(Runtime& owner, const char* waits_on, std::source_location place) noexcept
      : runtime(owner), what(waits_on), where(place) {}

  void suspend(std::coroutine_handle<> waiter) noexcept;
  /// Has the coroutine resumed once the running one has returned or suspended.
  void wake() noexcept;
  void resume();

  Runtime& runtime;
  const char* what;
  std::source_location where;
  std::coroutine_handle<> coroutine;
  Origin origin;
  std::int64_t since = 0;
};

/// A wait that the host ends. Its address is the tag.
struct HostWait : Wait {
  using Wait::Wait;
  HostWait(const HostWait&) = delete;
  HostWait& operator=(const HostWait&) = delete;
  virtual ~HostWait();

  [[nodiscard]] std::uint64_t tag() noexcept { return reinterpret_cast<std::uintptr_t>(this); }
  virtual void complete(const molt_message& outcome) = 0;

  /// The host's id for it, until it ends.
  std::uint64_t id = 0;
};

/// A coroutine that no other one owns.
struct Root : Link {
  std::coroutine_handle<> coroutine;
};

/// Cheap enough to read at every suspension, and only ever shown to people.
inline std::int64_t coarse_now() noexcept {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return (now.tv_sec * 1'000'000'000) + now.tv_nsec;
}

class Runtime {
 public:
  void bind(const molt_host* table, molt_context* context) noexcept {
    if (host_table.load(std::memory_order_relaxed) == nullptr) host_table.store(table, std::memory_order_relaxed);
    context_ = context;
  }

  [[nodiscard]] molt_context* context() const {
    if (context_ == nullptr) unbound();
    return context_;
  }

  void adopt(Root& root) noexcept { roots_.push_back(root); }

  void deliver(const molt_message& outcome) {
    auto& wait = *reinterpret_cast<HostWait*>(outcome.type);  // NOLINT(performance-no-int-to-ptr): see tag()
    wait.id = 0;
    wait.complete(outcome);
    if (wait.coroutine) wait.resume();
  }

  void run_woken() {
    while (!woken_.alone()) static_cast<Wait*>(woken_.next())->resume();
  }

  /// Before the service's members go, since the coroutines' locals may refer to them.
  void destroy_coroutines() noexcept {
    while (!roots_.alone()) static_cast<Root*>(roots_.next())->coroutine.destroy();
  }

  [[nodiscard]] std::vector<TaskReport> report() const {
    std::vector<TaskReport> reports;
    for (const Link* link = waiting_.next(); link != &waiting_; link = link->next()) {
      const auto& wait = static_cast<const Wait&>(*link);
      reports.push_back({wait.origin.handler, wait.what,
                         fmt::format("{}:{}", wait.where.file_name(), wait.where.line()),
                         std::chrono::nanoseconds(coarse_now() - wait.since)});
    }
    return reports;
  }

  Origin origin;
  molt_load load{};

 private:
  friend struct Wait;
  friend struct HostWait;

  [[noreturn]] static void unbound() {
    throw std::logic_error("a constructor cannot use the node; do that in start()");
  }

  molt_context* context_ = nullptr;
  Link roots_;
  Link waiting_;
  Link woken_;
};

inline void Wait::suspend(std::coroutine_handle<> waiter) noexcept {
  coroutine = waiter;
  origin = runtime.origin;
  since = coarse_now();
  runtime.waiting_.push_back(*this);
}

inline void Wait::wake() noexcept {
  unlink();
  runtime.woken_.push_back(*this);
}

inline void Wait::resume() {
  unlink();
  runtime.origin = origin;
  std::exchange(coroutine, nullptr).resume();
}

inline HostWait::~HostWait() {
  if (id != 0) host().cancel_wait(runtime.context_, id);
}

}  // namespace molt::detail
