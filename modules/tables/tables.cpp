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

  Task<> start() { co_await load(false); }
  Task<Loaded> on(Reload /*message*/) { return load(true); }
  Value on(const Get& get) { return Snapshot(*this, self()).find(get.table, get.key).value_or(Value()); }

 private:
  Task<Loaded> load(bool replaces) {
    const auto guard = co_await acquire(transient.loading);
    const Packed packed = co_await offload([folder = config.folder] { return pack_folder(folder); });
    if (replaces) refuse_emptied_tables(packed, Snapshot(*this, self()));
    const molt_status status = detail::blobs(*this).publish(
        detail::runtime_of(*this).context(), detail::to_abi(detail::TableRows::blob_key), detail::to_abi(packed.blob));
    if (status != MOLT_OK) throw detail::make_error(status, "the node did not take the tables");
    for (const auto& [table, file] : packed.blank) log(Level::warn, "{} is empty, so its table has no rows", file);
    for (const std::string& file : packed.skipped) log(Level::warn, "{} is skipped: a table is a file NAME.toml", file);
    co_return packed.loaded;
  }
};

}  // namespace

MOLT_MODULE(tables, Tables, Get, Reload)

}  // namespace molt::tables
