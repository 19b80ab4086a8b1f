// Publishes a folder of TOML files as one blob. The host owns that, so an upgrade of this service leaves it in place.
#include <molt/molt.hpp>

#include "folder.hpp"

namespace molt::tables {
namespace {

struct Config {
  std::string folder = "tables";
};
MOLT_STRUCT(Config, folder)

struct Tables : Service {
  Config config;
  struct {
    /// Keeps a slow reload from replacing a later one.
    Lock loading;
  } transient;

  Task<> start() { co_await on(Reload{}); }

  Task<Loaded> on(Reload /*message*/) {
    const auto guard = co_await acquire(transient.loading);
    const Packed packed = co_await offload([folder = config.folder] { return pack_folder(folder); });
    const molt_status status = detail::blobs(*this).publish(
        detail::runtime_of(*this).context(), detail::to_abi(detail::TableRows::blob_key), detail::to_abi(packed.blob));
    if (status != MOLT_OK) throw detail::make_error(status, "the node did not take the tables");
    co_return packed.loaded;
  }

  Value on(const Get& get) { return Snapshot(*this, self()).find(get.table, get.key).value_or(Value()); }
};

}  // namespace

MOLT_MODULE(tables, Tables, Get, Reload)

}  // namespace molt::tables
