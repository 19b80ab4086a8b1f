// What the login and the maps both do.
#pragma once

#include <molt/client_api.hpp>

#include "messages.hpp"
#include "text_frames.hpp"

namespace arena {

/// Adds a line to the audit trail. The service named "audit" is a second logger, with a file of its own.
inline void audit(molt::Service& service, std::string source, std::string text) {
  const molt::LogRecord record{service.wall_now(), molt::Level::info, std::move(source), std::move(text)};
  if (const auto sent = service.send("audit", record); !sent)
    service.log(molt::Level::warn, "not audited ({}): {}", sent.error().what(), record.text);
}

/// Pushes a message to each client, in the form that it reads.
template <class Push>
void tell(molt::NetService& service, const std::vector<Client>& clients, const Push& push) {
  std::vector<molt::ConnectionId> binary;
  std::vector<molt::ConnectionId> text;
  for (const Client& client : clients) (client.speaks_text ? text : binary).push_back(client.connection);
  if (!binary.empty()) service.broadcast(binary, molt::ClientApi<>::push(push));
  if (!text.empty()) service.broadcast_text(text, text_frame(push));
}

/// Tells a client why it is being closed. `code` is one of the protocol's, and never a player's text.
inline void turn_away(molt::NetService& service, Client client, std::string_view code) {
  tell(service, {client}, Bye{std::string(code)});
  service.close(client.connection, code);
}

}  // namespace arena
