#include "cli/render.hpp"

#include <molt/detail/printable.hpp>

#include "schema/json.hpp"

namespace molt::cli {
namespace {

using host::Json;

bool is_table(const Json& json) { return json.is_array() && !json.empty() && json.front().is_object(); }

std::string cell(const Json& value) {
  if (value.is_null() || (value.is_array() && value.empty()) ||
      (value.is_string() && value.get_ref<const std::string&>().empty()))
    return "-";
  if (value.is_boolean()) return value.get<bool>() ? "yes" : "no";
  if (!value.is_structured()) return detail::printable(value.is_string() ? value.get<std::string>() : value.dump());
  std::vector<std::string> parts;
  for (const auto& [key, item] : value.items())
    parts.push_back(value.is_object() ? detail::printable(key) + " " + cell(item) : cell(item));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string table(const Json& rows) { return fmt::format("{}\n", fmt::join(table_lines(rows), "\n")); }

std::string fields(const Json& object) {
  std::string text;
  for (const auto& [key, value] : object.items()) {
    if (value.is_object() && key != "refused" && key != "entities") {
      text += fields(value);
    } else if (!is_table(value)) {
      text += fmt::format("{:<18} {}\n", key + ":", cell(value));
    }
  }
  return text;
}

}  // namespace

std::vector<std::string> table_lines(const Json& rows) {
  std::vector<std::string> lines(rows.size() + 1);
  if (rows.empty()) return lines;
  for (const auto& column : rows.front().items()) {
    std::vector<std::string> cells{column.key()};
    std::ranges::transform(cells[0], cells[0].begin(),
                           [](unsigned char c) { return static_cast<char>(std::toupper(c)); });
    bool numeric = false;
    for (const Json& row : rows) {
      const Json value = row.value(column.key(), Json());
      numeric |= value.is_number();
      cells.push_back(cell(value));
    }
    const std::size_t width = std::ranges::max(cells, {}, &std::string::size).size();
    for (std::size_t i = 0; i < lines.size(); ++i)
      lines[i] += numeric ? fmt::format("{:>{}}  ", cells[i], width) : fmt::format("{:<{}}  ", cells[i], width);
  }
  for (std::string& line : lines) line.erase(line.find_last_not_of(' ') + 1);
  return lines;
}

std::string render(const Json& result) {
  if (is_table(result)) return table(result);
  if (!result.is_object()) return (result.is_array() && result.empty() ? "none" : cell(result)) + "\n";
  std::string text = result.contains("summary") ? cell(result["summary"]) + "\n" : fields(result);
  for (const Json& value : result) {
    if (is_table(value)) text += "\n" + table(value);
  }
  return result.contains("warning") ? text + "warning: " + cell(result["warning"]) + "\n" : text;
}

}  // namespace molt::cli
