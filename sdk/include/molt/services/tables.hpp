// The messages of `tables`, which loads game data from TOML files, and the Snapshot that reads it without messages.
// Each file is a table, and each of its top-level keys a row.
#pragma once

#include <molt/blobs_abi.h>

#include <molt/service.hpp>

namespace molt::detail {

inline const molt_blobs& blobs(Service& service) {
  const void* table = host().extension(runtime_of(service).context(), to_abi(MOLT_BLOBS_NAME), MOLT_BLOBS_REVISION);
  if (table == nullptr) throw make_error(MOLT_REFUSED, "this node has no blobs extension");
  return *static_cast<const molt_blobs*>(table);
}

/// The blob that `tables` publishes: the number of rows, and then where each row starts, sorted by table and key; all
/// native 32-bit integers. A row is three MessagePack values: table, key and value. Another layout needs another key.
class TableRows {
 public:
  static constexpr std::string_view blob_key = "rows.1";

  struct Row {
    std::string_view table;
    std::string_view key;
    Reader value;
  };

  explicit TableRows(std::string_view blob) noexcept : blob_(blob) {}

  [[nodiscard]] std::size_t size() const { return word(0); }

  Row operator[](std::size_t index) const {
    Reader in(blob_.substr(word(index + 1)));
    const std::string_view table = in.string();
    const std::string_view key = in.string();
    return {table, key, in};
  }

  /// The index of the first row that is not before this one.
  [[nodiscard]] std::size_t lower_bound(std::string_view table, std::string_view key) const {
    std::size_t low = 0;
    for (std::size_t high = size(); low < high;) {
      const std::size_t middle = low + ((high - low) / 2);
      if (const Row row = (*this)[middle]; std::tie(row.table, row.key) < std::tie(table, key)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

 private:
  [[nodiscard]] std::uint32_t word(std::size_t index) const {
    std::uint32_t value = 0;
    blob_.copy(reinterpret_cast<char*>(&value), sizeof value, index * sizeof value);
    return value;
  }

  std::string_view blob_;
};

}  // namespace molt::detail

namespace molt::tables {

struct Loaded {
  std::uint32_t tables = 0;
  std::uint32_t rows = 0;
};
MOLT_STRUCT(Loaded, tables, rows)

/// Reads every file again, and replaces all the tables in one step. Fails with `bad_table`, and changes nothing, if
/// any file is bad.
struct Reload {
  using Reply = Loaded;
};
MOLT_MESSAGE(Reload)

/// One row, or null: for the command line and for other nodes.
struct Get {
  std::string table;
  std::string key;
  using Reply = Value;
};
MOLT_MESSAGE(Get, table, key)

/// Every table as it was when this was made; a reload does not change it. Make one in a handler, or keep one in
/// `transient` and make another when it is stale. Any thread may read it.
class Snapshot {
 public:
  /// Empty, and stale.
  Snapshot() = default;
  /// Throws no_service unless `source` is a `tables` service of this node that has started.
  explicit Snapshot(Service& reader, Target source = "tables") : blobs_(&detail::blobs(reader)) {
    const molt_blob* blob = blobs_->acquire(detail::runtime_of(reader).context(), source.raw(),
                                            detail::to_abi(detail::TableRows::blob_key));
    if (blob == nullptr) throw detail::Received(detail::make_error(MOLT_NO_SERVICE, source.text() + " has no tables"));
    blob_ = {blob, blobs_->release};
  }

  /// Whether the tables have been reloaded since, or their service has ended.
  [[nodiscard]] bool stale() const noexcept { return !blob_ || blobs_->is_current(blob_.get()) == 0; }

  /// Throws `bad_table` if the row does not fit a T.
  template <class T = Value>
  [[nodiscard]] std::optional<T> find(std::string_view table, std::string_view key) const {
    const detail::TableRows all = rows();
    const std::size_t index = all.lower_bound(table, key);
    if (index == all.size()) return std::nullopt;
    detail::TableRows::Row row = all[index];
    if (row.table != table || row.key != key) return std::nullopt;
    try {
      T value{};
      detail::read(row.value, value);
      return value;
    } catch (const detail::Misfit& misfit) {
      throw Error("bad_table", fmt::format("row '{}' of {}: {}", key, table, misfit.text()));
    }
  }

  /// A table's keys, in the order of their bytes. They live as long as the snapshot.
  [[nodiscard]] std::vector<std::string_view> keys(std::string_view table) const {
    const detail::TableRows all = rows();
    std::vector<std::string_view> found;
    for (std::size_t index = all.lower_bound(table, {}); index < all.size() && all[index].table == table; ++index)
      found.push_back(all[index].key);
    return found;
  }

 private:
  [[nodiscard]] detail::TableRows rows() const {
    return detail::TableRows(blob_ ? detail::view(blobs_->bytes(blob_.get())) : std::string_view());
  }

  const molt_blobs* blobs_ = nullptr;
  std::unique_ptr<const molt_blob, void (*)(const molt_blob*)> blob_{nullptr, nullptr};
};

}  // namespace molt::tables
