#include "loader/script.hpp"

#include <fmt/ranges.h>

#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <molt/detail/script_build.hpp>

#include "loader/build_file.hpp"
#include "loader/requires.hpp"

namespace molt::host {

namespace fs = std::filesystem;

namespace {

constexpr std::uintmax_t largest_script = std::uintmax_t{256} << 20U;
constexpr std::size_t most_script_files = 100'000;

/// Follows `require` from a script to all the files that it leads to.
class SourceFinder {
 public:
  SourceFinder(fs::path script, const LuaOptions& lua)
      : script_(std::move(script)),
        patterns_(search_patterns(folder(), ".lua")),
        shared_patterns_(std::ssize(lua.path)) {
    patterns_.insert(patterns_.end(), lua.path.begin(), lua.path.end());
  }

  [[nodiscard]] std::string folder() const { return fs::absolute(script_).lexically_normal().parent_path(); }
  [[nodiscard]] const std::vector<std::string>& patterns() const { return patterns_; }

  detail::ScriptSources find() {
    sources_.module = script_.stem();
    sources_.main = read(script_, script_.filename());
    if (boost::trim_copy(sources_.main.text).empty())
      throw std::runtime_error("it is empty, as after a failed save; if it is meant to be, put a comment in it");
    // skynet keeps libraries apart from services, and so one of each may have the same name.
    if (sources_.is_for_skynet()) std::ranges::rotate(patterns_, patterns_.end() - shared_patterns_);
    while (!wanted_.empty()) {
      const std::string name = std::move(wanted_.back());
      wanted_.pop_back();
      look_for(name);
    }
    return std::move(sources_);
  }

  /// All that it has looked at, also if it has thrown.
  std::vector<fs::path> inputs;

 private:
  static std::string as_path(std::string name) {
    std::ranges::replace(name, '.', '/');
    return name;
  }

  detail::ScriptFile read(const fs::path& file, std::string label) {
    inputs.push_back(file);
    std::string text = read_file(file, largest_script);
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
      throw std::runtime_error(label + " is in UTF-16; save it as UTF-8");
    if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
    if (text.starts_with('#')) text.erase(0, text.find_first_of("\r\n"));  // as `lua` does

    Requires found = find_requires(text);
    sources_.required.insert(found.names.begin(), found.names.end());
    found.names.merge(found.guesses);
    for (const std::string& name : found.names) want(name);
    for (const std::string& prefix : found.prefixes) want_all_with(prefix);
    return {std::move(label), std::move(text)};
  }

  void want(const std::string& name) {
    if (seen_.insert(name).second) wanted_.push_back(name);
  }

  void want_all_with(const std::string& prefix) {
    const std::string start = as_path(prefix);
    for (const std::string& pattern : patterns_) {
      const std::size_t mark = pattern.find('?');
      const std::string root = pattern.substr(0, mark);
      const std::string_view ending = std::string_view(pattern).substr(mark + 1);
      const fs::path top = inputs.emplace_back(fs::path(root + start).parent_path());
      std::error_code missing;
      for (fs::recursive_directory_iterator entries(top, fs::directory_options::skip_permission_denied, missing), end;
           entries != end; ++entries) {
        const std::string file = entries->path();
        if (!file.starts_with(root + start)) {
          entries.disable_recursion_pending();
          continue;
        }
        if (entries->is_directory(missing)) inputs.emplace_back(file);
        if (!file.ends_with(ending)) continue;
        const std::size_t from = root.size() + start.size();
        if (file.size() < from + ending.size()) continue;
        std::string rest = file.substr(from, file.size() - from - ending.size());
        if (rest.find('.') != std::string::npos) continue;  // no name leads there
        std::ranges::replace(rest, '/', '.');
        want(prefix + rest);
      }
    }
  }

  void look_for(const std::string& name) {
    for (const std::string& pattern : patterns_) {
      const fs::path file = boost::replace_all_copy(pattern, "?", as_path(name));
      if (std::error_code missing; !fs::is_regular_file(file, missing)) {
        inputs.push_back(file);
        continue;
      }
      if (sources_.files.size() == most_script_files)
        throw std::runtime_error(fmt::format("it requires more than {} files", most_script_files));
      refuse_if_replaceable(file);
      // Without the folder, which may differ from node to node.
      const std::size_t root = pattern.rfind('/', pattern.find('?')) + 1;
      sources_.files[name] = read(file, file.string().substr(root));
      return;
    }
  }

  fs::path script_;
  std::vector<std::string> patterns_;
  std::ptrdiff_t shared_patterns_;
  detail::ScriptSources sources_;
  std::set<std::string> seen_;
  std::vector<std::string> wanted_;
};

/// The standard modules' folder comes last.
fs::path find_runtime(const Folders& folders) {
  for (auto folder = folders.rbegin(); folder != folders.rend(); ++folder) {
    fs::path runtime = *folder / "lua/runtime.so";
    if (std::error_code missing; !fs::exists(runtime, missing)) continue;
    refuse_if_replaceable(runtime);
    return runtime;
  }
  throw std::runtime_error("this molt has no Lua: lua/runtime.so is missing from the folder of its standard modules");
}

}  // namespace

std::vector<std::string> search_patterns(std::string_view entry, std::string_view extension) {
  std::vector<std::string> patterns;
  for (std::size_t start = 0, end = 0; start < entry.size(); start = end + 1) {
    end = std::min(entry.find(';', start), entry.size());
    const fs::path part = boost::trim_copy(std::string(entry.substr(start, end - start)));
    if (part.native().find('?') != std::string::npos) {
      patterns.push_back(part);
    } else if (!part.empty()) {
      patterns.push_back(part / fmt::format("?{}", extension));
      if (extension == ".lua") patterns.push_back(part / "?/init.lua");
    }
  }
  return patterns;
}

std::string read_build(const fs::path& file, const Folders& folders, const LuaOptions& lua) {
  if (!is_script(file)) return read_file(file, largest_module);
  SourceFinder finder(file, lua);
  const std::string sources = detail::encode(finder.find());
  const detail::ScriptPlace place{finder.folder(), fmt::format("{}", fmt::join(finder.patterns(), ";")),
                                  fmt::format("{}", fmt::join(lua.cpath, ";")), lua.memory};
  std::string build = read_file(find_runtime(folders), largest_module);
  detail::append_script(build, {detail::encode(place), sources});
  return build;
}

std::vector<fs::path> inputs_of(const fs::path& file, const LuaOptions& lua) {
  if (!is_script(file)) return {file};
  SourceFinder finder(file, lua);
  try {
    finder.find();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): loading it says what is wrong
  }
  return std::move(finder.inputs);
}

std::string_view identity_of(std::string_view build) {
  const std::optional<detail::ScriptParts> script = detail::find_script(build);
  return script ? script->sources : build;
}

}  // namespace molt::host
