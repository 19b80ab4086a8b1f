#include "folder.hpp"

#include <strings.h>

#include <sstream>

#include "base/files.hpp"
#include "config/toml.hpp"

namespace molt::tables {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t largest_file = std::uintmax_t{64} << 20U;
constexpr std::size_t largest_total = std::size_t{512} << 20U;

void write_toml(detail::Writer& out, const toml::node& node) {
  node.visit([&]<class T>(const T& value) {
    if constexpr (toml::is_table<T>) {
      out.map(value.size());
      for (const auto& [key, member] : value) {
        out.string(key.str());
        write_toml(out, member);
      }
    } else if constexpr (toml::is_array<T>) {
      out.array(value.size());
      for (const toml::node& item : value) write_toml(out, item);
    } else if constexpr (toml::is_date<T> || toml::is_time<T> || toml::is_date_time<T>) {
      std::ostringstream text;
      text << *value;
      out.string(text.str());
    } else {
      detail::write(out, *value);
    }
  });
}

/// By table. Hidden files are passed over, since editors leave them beside the real ones.
std::map<std::string, fs::path> list_tables(const std::string& folder, std::vector<std::string>& skipped) {
  std::map<std::string, fs::path> files;
  std::error_code error;
  for (const fs::path& file : fs::directory_iterator(folder, error)) {
    if (file.filename().string().starts_with('.')) continue;
    if (strcasecmp(file.extension().c_str(), ".toml") != 0) {
      skipped.push_back(file);
    } else if (const auto [first, added] = files.emplace(file.stem(), file); !added) {
      throw std::runtime_error(fmt::format("{} and {} name the same table", first->second.string(), file.string()));
    }
  }
  if (error) throw std::system_error(error, "cannot list the folder " + folder);
  return files;
}

/// Nothing if the file is blank.
std::optional<toml::table> read_table(const fs::path& file) {
  const std::string text = host::read_file(file, largest_file);
  return host::is_blank(text) ? std::nullopt : std::optional(host::parse_toml(text, file));
}

}  // namespace

Packed pack_folder(const std::string& folder) try {
  Packed packed;
  const std::map<std::string, fs::path> files = list_tables(folder, packed.skipped);
  detail::Writer rows;
  std::vector<std::uint32_t> starts;
  for (const auto& [name, file] : files) {
    std::optional<toml::table> table = read_table(file);
    if (!table) {
      packed.blank[name] = file;
      continue;
    }
    // A toml::table is sorted by key, as the blob must be. Each row is freed while it is still in the cache.
    for (auto row = table->begin(); row != table->end(); row = table->erase(row)) {
      const auto& [key, value] = *row;
      starts.push_back(static_cast<std::uint32_t>(rows.bytes().size()));
      rows.string(name);
      rows.string(key.str());
      write_toml(rows, value);
      if (rows.bytes().size() > largest_total) throw std::runtime_error("the tables come to more than 512 MiB");
    }
  }
  const auto count = static_cast<std::uint32_t>(starts.size());
  const std::uint32_t index_size = (count + 1) * std::uint32_t{sizeof count};
  for (std::uint32_t& start : starts) start += index_size;
  starts.insert(starts.begin(), count);
  packed.loaded = {static_cast<std::uint32_t>(files.size()), count};
  packed.blob.reserve(index_size + rows.bytes().size());
  packed.blob.append(reinterpret_cast<const char*>(starts.data()), index_size).append(rows.bytes());
  return packed;
} catch (const std::runtime_error& error) {
  throw Error("bad_table", error.what());
}

void refuse_emptied_tables(const Packed& packed, const Snapshot& before) {
  for (const auto& [table, file] : packed.blank) {
    if (!before.keys(table).empty()) throw Error("bad_table", host::blank_file_cause(file));
  }
}

}  // namespace molt::tables
