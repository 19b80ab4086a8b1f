#pragma once

#include "net/text_server.hpp"

namespace molt::host {

class Node;

/// Serves /metrics, /healthz and /readyz, also with every worker stuck. Throws if it cannot listen.
std::unique_ptr<net::TextServer> serve_metrics(Node& node, const std::string& address);

}  // namespace molt::host
