#pragma once

#include <memory>
#include <string>
#include <vector>

namespace molt::host {

/// A part of a node that the core does not know, such as its sockets or its cluster. Its constructor adds its
/// extensions and commands, before any service runs.
class Feature {
 public:
  /// One series of /metrics. A name that ends in _total is a counter's.
  struct Measure {
    std::string name;
    std::string help;
    double value = 0;
    /// The value of its label `kind`, if it has one.
    std::string kind;
  };

  /// Every service has ended by now, and the core's workers have stopped.
  virtual ~Feature() = default;

  /// The core runs, and the configured services are about to start. Throwing fails the node's start.
  virtual void start() {}
  /// The first step of a shutdown. Services still run, and must be able to finish what they have begun.
  virtual void stop_accepting() {}
  /// Any thread, and with every worker stuck.
  [[nodiscard]] virtual std::vector<Measure> measures() { return {}; }
};

}  // namespace molt::host
