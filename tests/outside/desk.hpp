#pragma once

#include "system/common.hpp"

namespace molt::test {

/// A user's folder, far from the checkout.
struct Desk {
  std::string sh(const std::string& command) {
    const Ran ran = run_program({"sh", "-ec", command}, {.folder = dir.path()}, 1000s);
    BOOST_TEST_REQUIRE(ran.status == 0, command << "\n" << ran.out << ran.err);
    return ran.out;
  }

  TempDir dir;
};

/// What follows the first `open`, up to the next `close`. Empty if there is no `open`.
inline std::string between(std::string_view text, std::string_view open, std::string_view close) {
  const std::size_t at = text.find(open);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + open.size());
  return std::string(text.substr(0, text.find(close)));
}

}  // namespace molt::test
