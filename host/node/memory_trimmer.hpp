#pragma once

#include <thread>

namespace molt::host {

class ServiceTable;

/// Gives memory back to the system after a spike. By itself malloc returns only what is at the very end of a heap.
class MemoryTrimmer {
 public:
  /// It sets malloc's options, which are the whole process's.
  explicit MemoryTrimmer(ServiceTable& services);

 private:
  std::jthread thread_;
};

}  // namespace molt::host
