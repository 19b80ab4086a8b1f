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
  /// The symbols that it leaves to others, and the libraries that it names.
  std::vector<std::string> imports;
  std::vector<std::string> needed;
  bool uses_origin = false;
  /// Its thread-locals need room at a fixed place in every thread.
  bool has_static_tls = false;
  bool is_nodelete = false;
};

/// Throws, with the cause, unless the bytes are a whole shared library for this machine.
ElfFacts read_elf(std::string_view file);

}  // namespace molt::host
