#include "config/document.hpp"

#include <fmt/format.h>

#include "base/files.hpp"
#include "config/toml.hpp"

namespace molt::host {

namespace fs = std::filesystem;

namespace {

constexpr std::uintmax_t largest_config = std::uintmax_t{16} << 20U;
constexpr std::size_t most_files = 256;

/// `${NAME}`, `${NAME:-default}`, and `$${` for a literal `${`.
std::string expand_variables(std::string_view text) {
  std::string expanded;
  for (std::size_t start = 0; (start = text.find("${")) != std::string_view::npos;) {
    if (start > 0 && text[start - 1] == '$') {
      expanded.append(text.substr(0, start)).append("{");
      text.remove_prefix(start + 2);
      continue;
    }
    const std::size_t end = text.find('}', start);
    if (end == std::string_view::npos)
      throw std::runtime_error("'${' is not closed; write '$${' for the characters themselves");
    const std::string_view inside = text.substr(start + 2, end - start - 2);
    if (inside.find("${") != std::string_view::npos) throw std::runtime_error("one ${...} cannot be inside another");
    const std::size_t split = inside.find(":-");
    const std::string name(inside.substr(0, split));
    const char* value = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): nothing sets variables
    const bool use_default = split != std::string_view::npos && (value == nullptr || *value == '\0');
    if (value == nullptr && !use_default)
      throw std::runtime_error(
          fmt::format("the variable {0:.100} is not set; set it, or write ${{{0:.100}:-default}}", name));
    expanded.append(text.substr(0, start)).append(use_default ? inside.substr(split + 2) : value);
    text.remove_prefix(end + 1);
  }
  return expanded.append(text);
}

}  // namespace

/// Included files come first, so the including one overrides their values and lists its services after theirs.
class TomlReader {
 public:
  TomlReader(Document& document, const std::vector<std::string>& only) : document_(document), only_(only) {}

  void read(const fs::path& file) {
    const std::string text = read_file(file, largest_config);
    if (is_blank(text)) {
      // A client goes on, since it may still find the node where the defaults put it.
      if (open_.empty() && only_.empty()) throw std::runtime_error(blank_file_cause(file.string()));
      document_.blank_includes.insert(fs::canonical(file));
    }
    const toml::table table = parse_toml(text, file.string());
    open_.push_back(fs::canonical(file));
    if (const toml::node* includes = table.get("include")) {
      if (!includes->is_array()) reject(*includes, "include: expected an array of file names");
      for (const toml::node& name : *includes->as_array()) include(name, file.parent_path());
    }
    for (const auto& [key, value] : table) {
      if (key == "include" || (!only_.empty() && std::ranges::find(only_, key.str()) == only_.end())) continue;
      path_ = {std::string(key.str())};
      merge(value, document_.root[path_[0]]);
    }
    open_.pop_back();
  }

 private:
  static std::string place_of(const toml::node& node) {
    return fmt::format("{}:{}", node.source().path ? *node.source().path : "", node.source().begin.line);
  }

  [[noreturn]] static void reject(const toml::node& node, std::string_view cause) {
    throw std::runtime_error(fmt::format("{}: {}", place_of(node), cause));
  }

  static std::string text_of(const toml::node& node) try {
    return expand_variables(node.ref<std::string>());
  } catch (const std::runtime_error& error) {
    reject(node, error.what());
  }

  void include(const toml::node& name, const fs::path& folder) {
    if (!name.is_string()) reject(name, "include: expected a file name");
    const fs::path file = folder / text_of(name);
    if (!fs::is_regular_file(file)) reject(name, fmt::format("include: there is no file {}", file.string()));
    if (std::ranges::find(open_, fs::canonical(file)) != open_.end())
      reject(name, fmt::format("include: {} includes itself", file.string()));
    if (++files_ > most_files) reject(name, fmt::format("include: more than {} files", most_files));
    read(file);
  }

  void merge(const toml::node& node, Json& into) {
    document_.places_[path_] = place_of(node);
    if (const toml::table* table = node.as_table()) {
      const bool fresh = !into.is_object();
      if (fresh) into = Json::object();
      for (const auto& [key, value] : *table) {
        path_.emplace_back(key.str());
        if (fresh) append_member(into, path_.back(), nullptr);
        merge(value, fresh ? into.back() : into[path_.back()]);
        path_.pop_back();
      }
    } else if (const toml::array* array = node.as_array()) {
      if (path_ != Document::Path{"service"} || !into.is_array()) into = Json::array();
      for (const toml::node& item : *array) {
        path_.push_back(std::to_string(into.size()));
        merge(item, into.emplace_back());
        path_.pop_back();
      }
    } else {
      into = scalar(node);
    }
  }

  static Json scalar(const toml::node& node) {
    if (node.is_string()) return text_of(node);
    if (node.is_integer()) return node.ref<std::int64_t>();
    if (node.is_floating_point()) return node.ref<double>();
    if (node.is_boolean()) return node.ref<bool>();
    std::ostringstream date;
    date << toml::node_view(node);
    return date.str();
  }

  Document& document_;
  const std::vector<std::string>& only_;
  Document::Path path_;
  std::vector<fs::path> open_;
  std::size_t files_ = 0;
};

Document::Document(const fs::path& file, const std::vector<std::string>& only) : file_(file) {
  TomlReader(*this, only).read(file);
}

void Document::refuse_emptied_includes(const Document& before) const {
  for (const fs::path& file : blank_includes) {
    if (!before.blank_includes.contains(file)) throw std::runtime_error(blank_file_cause(file.string()));
  }
}

void Document::reject(const Path& path, std::string_view cause) const {
  Path around = path;
  while (!around.empty() && !places_.contains(around)) around.pop_back();
  throw std::runtime_error(
      fmt::format("{}: {}", around.empty() ? file_ : places_.at(around), BadInput(path, std::string(cause)).text()));
}

}  // namespace molt::host
