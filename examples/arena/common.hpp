// What the login and the maps both do.
#pragma once

#include <molt/net.hpp>

namespace arena {

/// Adds a line to the audit trail. The service named "audit" is a second logger, with a file of its own.
inline void audit(molt::Service& service, std::string source, std::string text) {
  const molt::LogRecord record{service.wall_now(), molt::Level::info, std::move(source), std::move(text)};
  if (const auto sent = service.send("audit", record); !sent)
    service.log(molt::Level::warn, "not audited ({}): {}", sent.error().what(), record.text);
}

/// Tells a client why it is being closed. `code` is one of the protocol's, and never a player's text.
inline void turn_away(molt::NetService& service, molt::ConnectionId connection, std::string_view code) {
  service.write_text(connection, fmt::format(R"({{"type":"bye","why":"{}"}})", code));
  service.close(connection, code);
}

}  // namespace arena
