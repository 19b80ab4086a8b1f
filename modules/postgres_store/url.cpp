#include "url.hpp"

#include <fmt/format.h>
#include <libpq-fe.h>

#include <memory>
#include <molt/error.hpp>
#include <string_view>

namespace molt::postgres_store {
namespace {

[[noreturn]] void refuse_url(std::string_view why) {
  throw Error("bad_config", fmt::format("url {}: write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with any of "
                                        "@ / ? & = % in a name or password percent-encoded",
                                        why));
}

}  // namespace

// libpq quotes a URL that it cannot parse. It also takes the pieces of a password with a stray delimiter for a host, a
// port or a database, and quotes those.
void check_url(const std::string& url) {
  if (url.empty()) refuse_url("is missing");
  if (!url.starts_with("postgresql://") && !url.starts_with("postgres://")) refuse_url("is not a PostgreSQL URL");
  const std::string_view rest = std::string_view(url).substr(url.find("//") + 2);
  if (const std::size_t at = rest.rfind('@'); at != std::string_view::npos && at != rest.find_first_of("@/?"))
    refuse_url("has an @ that does not end its user and password");

  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> options(PQconninfoParse(url.c_str(), nullptr),
                                                                               PQconninfoFree);
  if (!options || url.find('\0') != std::string::npos) refuse_url("is malformed, or has an unknown parameter");
  bool has_host = false;
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    const std::string_view name = option->keyword;
    const std::string_view value = option->val != nullptr ? option->val : "";
    if (name == "port" && value.find_first_not_of("0123456789,") != std::string_view::npos)
      refuse_url("has a port that is not a number");
    if (!name.ends_with("password") && value.find("password=") != std::string_view::npos)
      refuse_url(fmt::format("has a password inside its {}", name));
    if (name == "host" || name == "hostaddr") has_host = has_host || !value.empty();
  }
  // libpq would try whichever server this machine has.
  if (!has_host) refuse_url("names no host");
}

}  // namespace molt::postgres_store
