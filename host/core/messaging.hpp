// The functions of molt_host that send, wait and answer. abi.h specifies them.
#pragma once

#include "core/service.hpp"

namespace molt::host {

namespace api {

molt_status send(molt_context* context, const molt_target* to, std::uint64_t type, molt_bytes payload);
std::uint64_t send_when_ready(molt_context* context, const molt_target* to, std::uint64_t type, molt_bytes payload,
                              Nanos timeout, std::uint64_t tag);
std::uint64_t call(molt_context* context, const molt_target* to, std::uint64_t type, molt_bytes payload, Nanos timeout,
                   std::uint64_t tag);
void reply(molt_context* context, std::uint64_t kept, molt_bytes payload);
void fail(molt_context* context, std::uint64_t kept, molt_bytes code, molt_bytes text);
void forward(molt_context* context, std::uint64_t kept, const molt_target* to, std::uint64_t type, molt_bytes payload);
void fault(molt_context* context, molt_status status, molt_bytes message, molt_bytes text);

}  // namespace api

/// Notes whom a wait is for, so that an upgrade or a report can follow a chain of calls.
inline void note_callee(Service& service, std::uint64_t wait, ServiceId callee) noexcept {
  if (PendingCalls::Wait* found = service.find_wait(wait)) found->callee = callee;
  service.stats().awaited.set(callee);
}

/// Fails a call that the service owes an answer, now or when its commit is confirmed.
void emit_failure(Service& service, const Caller& caller, Error error);

/// In the sender's turn: sends what was waiting for room in the target's mailbox, for as long as there is room.
void flush_blocked_sends(Service& sender, ServiceId target);

}  // namespace molt::host
