#pragma once

#include <molt/abi.h>

#include <string>

namespace molt::host {

/// What every module is given.
extern const molt_host host_api;

/// Collects what a module writes.
struct StringSink {
  StringSink() = default;
  StringSink(const StringSink&) = delete;
  StringSink& operator=(const StringSink&) = delete;
  ~StringSink() = default;

  [[nodiscard]] const molt_sink* sink() const noexcept { return &sink_; }

  std::string text;

 private:
  molt_sink sink_{
      &text, [](void* target, molt_bytes bytes) { static_cast<std::string*>(target)->append(bytes.data, bytes.size); }};
};

}  // namespace molt::host
