#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace molt::host {

/// What can be learnt of a shared library without running any of it.
struct ElfFacts {
  /// In hexadecimal; empty if the linker wrote none.
  std::string build_id;
  /// Symbols that the dynamic linker would share between generations.
  std::vector<std::string> unique_symbols;
  bool uses_origin = false;
};

/// Throws, with the cause, unless the bytes are a whole shared library for this machine.
ElfFacts read_elf(std::string_view file);

}  // namespace molt::host
