#pragma once

#include <molt/abi.h>

#include <string>

namespace molt::host {

/// Appends what is written to `text`.
inline molt_sink sink_into(std::string& text) {
  return {&text, [](void* target, molt_bytes bytes) {
            static_cast<std::string*>(target)->append(std::string_view(bytes.data, bytes.size));
          }};
}

}  // namespace molt::host
