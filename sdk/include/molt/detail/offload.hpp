#pragma once

#include <molt/call.hpp>
#include <molt/task.hpp>

namespace molt::detail {

/// A function on its way through the node's offload pool. The waiting coroutine can be cancelled while the
/// function runs, so the two share this object, and whichever finishes last frees it.
template <class Function>
struct OffloadJob {
  using T = std::invoke_result_t<Function&>;

  static void run(void* argument) noexcept {
    const std::unique_ptr<std::shared_ptr<OffloadJob>> share(static_cast<std::shared_ptr<OffloadJob>*>(argument));
    OffloadJob& job = **share;
    try {
      if constexpr (std::is_void_v<T>) {
        job.function();
      } else {
        job.result.emplace(job.function());
      }
    } catch (...) {
      job.exception = std::current_exception();
    }
  }

  Function function;
  std::optional<Storable<T>> result;
  std::exception_ptr exception;
};

template <class Function>
Task<std::invoke_result_t<Function&>> offload(Runtime& runtime, Function function, std::source_location where) {
  using Job = OffloadJob<Function>;
  const auto job = std::make_shared<Job>(Job{std::move(function), {}, {}});
  co_await Pending<>(runtime, "an offloaded job", where, [&](molt_context* context, std::uint64_t tag) {
    auto* share = new std::shared_ptr<Job>(job);
    const std::uint64_t id = host().offload(context, &Job::run, share, tag);
    if (id != 0) return id;
    delete share;
    throw make_error(MOLT_REFUSED, "too many offloaded jobs are queued");
  });
  if (job->exception) std::rethrow_exception(std::exchange(job->exception, nullptr));
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): a function that did not throw has returned
  if constexpr (!std::is_void_v<typename Job::T>) co_return std::move(*job->result);
}

}  // namespace molt::detail
