// Where an exception stops: nothing thrown in a module crosses the ABI.
#pragma once

#include <molt/detail/runtime.hpp>

namespace molt::detail {

inline bool is_node_code(std::string_view code) noexcept {
  for (molt_status status = MOLT_OK; status <= MOLT_CRASHED; ++status) {
    if (code == molt_status_code(status)) return true;
  }
  return false;
}

/// The exception being handled, as the caller of the handler that threw it should see it.
inline Error caught() {
  try {
    throw;
  } catch (const Received& error) {
    return is_node_code(error.code()) ? make_error(MOLT_HANDLER_FAILED, error.what()) : Error(error);
  } catch (const Error& error) {
    return error;
  } catch (const std::exception& error) {
    return make_error(MOLT_HANDLER_FAILED, error.what());
  } catch (...) {
    return make_error(MOLT_HANDLER_FAILED, "an exception that is not a std::exception");
  }
}

/// Who is told that a handler has failed.
struct Debt {
  bool owed = false;
  std::uint64_t kept = MOLT_CURRENT;
  /// Starting, stopping and moving report their own failures, so they are not faults as well.
  bool lifecycle = false;
};

/// Fails the call, if there is one. A code of the handler's own is an answer like any other; the rest, and
/// whatever nobody would otherwise hear of, are reported as faults.
[[gnu::noinline]] inline void settle_failure(Runtime& runtime, Debt debt, const Error& error) {
  if (debt.owed) host().fail(runtime.context(), debt.kept, to_abi(error.code()), to_abi(error.text()));
  const bool failed = error.code() == molt_status_code(MOLT_HANDLER_FAILED);
  if (debt.lifecycle || (debt.owed && !failed)) return;
  host().fault(runtime.context(), failed ? MOLT_HANDLER_FAILED : MOLT_REFUSED, to_abi(runtime.origin.handler),
               to_abi(failed ? error.text() : error.what()));
}

/// For a message that never reached a handler.
[[gnu::noinline]] inline void refuse(Runtime& runtime, molt_status status, std::string_view text) {
  host().fail(runtime.context(), MOLT_CURRENT, to_abi(molt_status_code(status)), to_abi(text));
  host().fault(runtime.context(), status, to_abi(runtime.origin.handler), to_abi(text));
}

/// Runs a callback of the descriptor that reports through a sink.
template <class Body>
molt_status guarded(const molt_sink* error, Body body) noexcept {  // NOLINT(bugprone-exception-escape)
  try {
    body();
    return MOLT_OK;
  } catch (...) {
    error->write(error->target, to_abi(caught().text()));
    return MOLT_HANDLER_FAILED;
  }
}

}  // namespace molt::detail
