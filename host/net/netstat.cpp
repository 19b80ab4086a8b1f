#include "net/netstat.hpp"

#include <nlohmann/json.hpp>

#include "admin/standard_commands.hpp"
#include "net/hub.hpp"

namespace molt::host::net {

Command netstat_command(Hub& hub) {
  return {"netstat [SERVICE]", "Show listeners and connections", [&hub](const Request& request) {
            const ServiceId only = request.has("SERVICE") ? find_service(hub.core, request.get("SERVICE")).id : 0;
            Json listeners = Json::array();
            Json connections = Json::array();
            for (const std::shared_ptr<Socket>& socket : hub.sockets.all()) {
              const Socket::Report report = socket->report();
              if (only != 0 && report.owner != only) continue;
              const bool listens = report.peer.empty();
              Json& row = (listens ? listeners : connections).emplace_back();
              row["id"] = socket->id();
              row["owner"] = hub.core.label(report.owner);
              row["scheme"] = report.scheme;
              row["local"] = report.local;
              if (listens) {
                row["clients"] = report.clients;
                row["refused"] = report.refused;
              } else {
                row["peer"] = report.peer;
                row["state"] = report.state;
              }
              row["received"] = report.received;
              row["sent"] = report.sent;
              row["buffered_in"] = report.unhandled;
              row["buffered_out"] = report.unsent;
              row["age_s"] = socket->age() / nanos(std::chrono::seconds(1));
            }
            return Json{{"listeners", std::move(listeners)}, {"connections", std::move(connections)}};
          }};
}

}  // namespace molt::host::net
