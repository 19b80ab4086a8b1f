#pragma once

#include "cluster/links.hpp"
#include "cluster/node_calls.hpp"

namespace molt::host::cluster {

/// Makes the calls that another node's NodeCalls answers. It blocks, and so is for a command's thread.
class NodeClient {
 public:
  NodeClient(Router& router, Links& links) noexcept : router_(router), links_(links) {}

  template <class M>
  typename M::Reply ask(NodeId node, const M& message, Nanos timeout, const std::stop_token& client_gone = {}) {
    return detail::decode<typename M::Reply>(
        await(node, detail::type_of<M>(), detail::encode(message), timeout, client_gone));
  }
  /// Runs a command there for the request's client, and throws what it throws.
  Json run(NodeId node, Words words, const Request& request, const std::stop_token& client_gone = {});

  /// Ends the waits for other nodes' commands, which have no deadline of their own.
  void give_up() noexcept { stopping_ = true; }
  [[nodiscard]] bool has_given_up() const noexcept { return stopping_; }

 private:
  std::string await(NodeId node, std::uint64_t type, std::string_view payload, Nanos timeout,
                    const std::stop_token& client_gone);

  Router& router_;
  Links& links_;
  std::atomic<bool> stopping_{false};
};

}  // namespace molt::host::cluster
