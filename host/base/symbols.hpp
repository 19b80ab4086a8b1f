#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace molt::host {

inline constexpr int most_frames = 48;

/// A place in a program's code.
struct Frame {
  /// Where the file can be read, and what people know it as.
  std::string path;
  std::string name;
  std::uintptr_t offset = 0;
};

/// Looks frames up, and remembers them: so its files must not change. Not thread-safe.
class Symbols {
 public:
  /// A line for each: file and offset, and with binutils installed, function and source line. Slow at first.
  std::vector<std::string> describe(const std::vector<Frame>& frames);

 private:
  void look_up(const std::string& path, const std::vector<std::uintptr_t>& offsets);

  std::map<std::pair<std::string, std::uintptr_t>, std::string> places_;
};

}  // namespace molt::host
