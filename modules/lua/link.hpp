#pragma once

#include <molt/error.hpp>

namespace molt::lua {

/// A service's way to its node. A script that is only being described has none.
struct Link {
  void fail(std::uint64_t kept, std::string_view code, std::string_view text) const {
    host->fail(context, kept, detail::to_abi(code), detail::to_abi(text));
  }
  void fault(molt_status status, std::string_view message, std::string_view text) const {
    host->fault(context, status, detail::to_abi(message), detail::to_abi(text));
  }

  const molt_host* host = nullptr;
  molt_context* context = nullptr;
};

}  // namespace molt::lua
