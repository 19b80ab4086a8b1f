#pragma once

#include <molt/net_messages.hpp>

#include "tls/context.hpp"

namespace molt::host::net {

inline TlsFiles tls_files_of(const NetOptions& options) {
  return {options.certificate, options.key, options.ca_file, options.verify};
}

}  // namespace molt::host::net
