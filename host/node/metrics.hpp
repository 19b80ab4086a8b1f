#pragma once

#include <string>

struct mg_context;

namespace molt::host {

class Node;

/// HTTP /metrics, /healthz and /readyz. It has threads of its own, so it answers with every worker stuck.
class MetricsServer {
 public:
  /// Throws if it cannot listen.
  MetricsServer(Node& node, const std::string& address);
  MetricsServer(const MetricsServer&) = delete;
  MetricsServer& operator=(const MetricsServer&) = delete;
  ~MetricsServer();

 private:
  Node& node_;
  mg_context* server_ = nullptr;
};

}  // namespace molt::host
