#include "base/symbols.hpp"

#include <fmt/format.h>

#include <sstream>

#include "base/child.hpp"

namespace molt::host {
namespace {

/// A template's name can run to pages. The source line at the end is what matters.
std::string shortened(std::string place) {
  constexpr std::size_t longest_name = 160;
  const std::size_t name = std::min(place.rfind(" at "), place.size());
  return name > longest_name ? place.replace(longest_name, name - longest_name, "...") : place;
}

}  // namespace

/// It runs addr2line: a library in this process would go on believing in modules that have been unmapped since it first
/// looked.
void Symbols::look_up(const std::string& path, const std::vector<std::uintptr_t>& offsets) try {
  std::vector<std::string> arguments{"addr2line", "-aCfip", "-e", path};
  for (const std::uintptr_t offset : offsets) arguments.push_back(fmt::format("{:#x}", offset));
  std::istringstream output(output_of("addr2line", arguments, nanos(std::chrono::seconds(5))));
  auto offset = offsets.begin();
  for (std::string line; offset != offsets.end() && std::getline(output, line);) {
    if (line.starts_with("0x")) places_[{path, *offset++}] = shortened(line.substr(line.find(' ') + 1));
  }
} catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the files and offsets are still worth having
}

std::vector<std::string> Symbols::describe(const std::vector<Frame>& frames) {
  std::map<std::string, std::vector<std::uintptr_t>> unknown;
  for (const Frame& frame : frames) {
    if (places_.try_emplace({frame.path, frame.offset}).second) unknown[frame.path].push_back(frame.offset);
  }
  for (const auto& [path, offsets] : unknown) look_up(path, offsets);
  std::vector<std::string> lines;
  for (const Frame& frame : frames) {
    lines.push_back(
        fmt::format("#{} {}+{:#x} {}", lines.size(), frame.name, frame.offset, places_[{frame.path, frame.offset}]));
  }
  return lines;
}

}  // namespace molt::host
