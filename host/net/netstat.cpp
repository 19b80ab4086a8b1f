#include "net/netstat.hpp"

#include <nlohmann/json.hpp>

#include "admin/standard_commands.hpp"
#include "net/network.hpp"

namespace molt::host::net {

Command netstat_command(Network& network) {
  return {"netstat [SERVICE]", "Show listeners and connections", [&network](const Request& request) {
            const ServiceId only = request.has("SERVICE") ? find_service(network.router, request.get("SERVICE")).id : 0;
            Json listeners = Json::array();
            Json connections = Json::array();
            for (const std::shared_ptr<Socket>& socket : network.sockets.all()) {
              const Socket::Report report = socket->report();
              if (only != 0 && report.owner != only) continue;
              const bool listens = report.peer.empty();
              Json& row = (listens ? listeners : connections).emplace_back();
              row["id"] = socket->id();
              row["owner"] = network.router.label(report.owner);
              row["scheme"] = report.scheme;
              row["local"] = report.local;
              if (listens) {
                row["clients"] = report.clients;
                row["refused"] = report.refused;
              } else {
                row["peer"] = report.peer;
                row["state"] = report.state;
              }
              // A listener's bytes are counted by its connections, unless it is UDP and has none.
              const auto bytes = [&](std::uint64_t count) {
                return listens && report.scheme != "udp" ? Json() : Json(count);
              };
              row["received"] = bytes(report.received);
              row["sent"] = bytes(report.sent);
              row["buffered_in"] = bytes(report.unhandled);
              row["buffered_out"] = bytes(report.unsent);
              row["age_s"] = socket->age() / nanos(std::chrono::seconds(1));
            }
            return Json{{"listeners", std::move(listeners)}, {"connections", std::move(connections)}};
          }};
}

}  // namespace molt::host::net
