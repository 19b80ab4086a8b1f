#include "folder.hpp"

#include <strings.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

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
std::map<std::string, fs::path> list_tables(const std::string& folder) {
  std::map<std::string, fs::path> files;
  std::error_code error;
  for (const fs::path& file : fs::directory_iterator(folder, error)) {
    if (strcasecmp(file.extension().c_str(), ".toml") != 0 || file.filename().string().starts_with('.')) continue;
    if (const auto [first, added] = files.emplace(file.stem(), file); !added)
      throw std::runtime_error(fmt::format("{} and {} name the same table", first->second.string(), file.string()));
  }
  if (error) throw std::system_error(error, "cannot list the folder " + folder);
  return files;
}

toml::table read_table(const fs::path& file) {
  std::error_code error;
  const std::uintmax_t size = fs::file_size(file, error);
  if (error) throw std::system_error(error, "cannot read " + file.string());
  if (size > largest_file) throw std::runtime_error(file.string() + " is larger than 64 MiB");
  std::string text(size, '\0');
  std::ifstream in(file, std::ios::binary);
  if (!in) throw std::system_error(errno, std::generic_category(), "cannot read " + file.string());
  if (!in.read(text.data(), std::ssize(text)) || in.peek() != EOF)
    throw std::runtime_error(file.string() + " changed while it was being read");
  return host::parse_toml(text, file);
}

}  // namespace

Packed pack_folder(const std::string& folder) try {
  const std::map<std::string, fs::path> files = list_tables(folder);
  detail::Writer rows;
  std::vector<std::uint32_t> starts;
  for (const auto& [name, file] : files) {
    // A toml::table is sorted by key, as the blob must be.
    for (const auto& [key, value] : read_table(file)) {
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
  Packed packed{{static_cast<std::uint32_t>(files.size()), count},
                {reinterpret_cast<const char*>(starts.data()), index_size}};
  packed.blob += rows.bytes();
  return packed;
} catch (const std::runtime_error& error) {
  throw Error("bad_table", error.what());
}

}  // namespace molt::tables
