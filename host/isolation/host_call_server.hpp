#pragma once

#include "base/slots.hpp"
#include "isolation/blob_loans.hpp"
#include "isolation/wire.hpp"

namespace molt::host {

/// Makes the host calls that an instance in a child sends, for its service. It trusts nothing in them. Not thread-safe.
class HostCallServer {
 public:
  /// Is given the child's function and argument, and the type of the message that the job is for. Returns what the
  /// node's offload thread is to do.
  using MakeJob = std::function<std::function<void()>(std::uint64_t, std::uint64_t, std::uint64_t)>;

  /// A wait, as the module has begun it.
  struct Wait {
    /// The host has this as the tag, and the module as the id. So a child can reach no wait but its own.
    std::uint64_t id = 0;
    std::uint64_t tag = 0;
    std::uint64_t host_id = 0;
    /// The type of the message that it is for: a crash report names that.
    std::uint64_t origin = 0;
  };

  /// Without `make_job` it is for a job or a signal, and so takes only what any thread may call.
  HostCallServer(molt_context* context, BlobLoans& blobs, MakeJob make_job = {})
      : context_(context), blobs_(blobs), make_job_(std::move(make_job)) {}

  /// Makes the calls of one frame, and adds their results to `answer`. True if it ends the request, and `frame` is then
  /// at the result. Throws Garbage.
  bool serve(wire::Reader& frame, std::string& answer);

  /// For an answer that the host dispatches with this tag.
  Wait end_wait(std::uint64_t tag);

  /// The type of the message that the instance is working for.
  std::uint64_t origin = 0;

 private:
  using Handler = void (HostCallServer::*)(wire::Reader&, std::string&);

  void serve_any_thread(wire::Call call, wire::Reader& in, std::string& answer);
  void serve_turn(wire::Call call, wire::Reader& in, std::string& answer);
  template <auto Function, bool BeginsWait>
  void forward(wire::Reader& in, std::string& answer);
  void offload(wire::Reader& in, std::string& answer);
  void write(wire::Reader& in, std::string& answer);
  template <class Begin>
  std::uint64_t begin_wait(std::uint64_t tag, Begin begin);
  template <class Table>
  const Table& table();

  molt_context* const context_;
  BlobLoans& blobs_;
  const MakeJob make_job_;
  Slots<Wait> waits_;
};

}  // namespace molt::host
