#include "admin/commands.hpp"

#include "admin/usage.hpp"
#include "core/log.hpp"
#include "schema/json.hpp"
#include "schema/words.hpp"

namespace molt::host {
namespace {

constexpr std::string_view blanks = " \t\r\n";

/// Where the JSON value that `text` starts with ends, or the end of the text if it does not.
std::size_t json_length(std::string_view text) {
  std::size_t depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') in_string = !in_string;
    if (in_string) {
      at += text[at] == '\\' ? 1 : 0;
      continue;
    }
    depth += text[at] == '{' || text[at] == '[' ? 1 : 0;
    depth -= text[at] == '}' || text[at] == ']' ? 1 : 0;
    if (depth == 0) return at + 1;
  }
  return text.size();
}

}  // namespace

Words split_words(std::string_view line) {
  Words words;
  for (std::size_t start = 0; (start = line.find_first_not_of(blanks)) != std::string_view::npos;) {
    line.remove_prefix(start);
    if (words.empty() && line[0] == '[') {
      const Json list = parse_json(line);
      if (!std::all_of(list.begin(), list.end(), std::mem_fn(&Json::is_string)))
        throw Error(usage_error, "a command in JSON is an array of strings");
      return list.get<Words>();
    }
    if (line[0] == '\'') {
      const std::size_t end = line.find('\'', 1);
      if (end == std::string_view::npos) throw Error(usage_error, "a quote is not closed");
      words.emplace_back(line.substr(1, end - 1));
      line.remove_prefix(end + 1);
    } else {
      const bool is_json = line[0] == '{' || line[0] == '[' || line[0] == '"';
      line.remove_prefix(
          words.emplace_back(line.substr(0, is_json ? json_length(line) : line.find_first_of(blanks))).size());
    }
  }
  return words;
}

std::string Request::get(std::string_view key, std::string_view otherwise) const {
  const auto found = values.find(key);
  return found != values.end() ? found->second.front() : std::string(otherwise);
}

Words Request::all(std::string_view key) const {
  const auto found = values.find(key);
  return found != values.end() ? found->second : Words();
}

Nanos Request::duration(std::string_view key, Nanos otherwise) const {
  if (!has(key)) return otherwise;
  const Nanos given = parse_duration(get(key)).value_or(0);
  if (given == 0)
    throw Error(usage_error,
                fmt::format("{} needs a duration above zero with its unit, such as 5s, not '{:.64}'", key, get(key)));
  return given;
}

PartialFailure::PartialFailure(std::string_view text, Json report)
    : Error(molt_status_code(MOLT_REFUSED), text), result(std::make_shared<Json>(std::move(report))) {}

Commands::Commands(Log& log) : log_(log) {
  add({"help [COMMAND]", "List the commands", [this](const Request& request) {
         Json rows = Json::array();
         for (const auto& [name, command] : commands_) {
           if (request.get("COMMAND", name) == name)
             rows.push_back({{"command", command.usage}, {"purpose", command.summary}});
         }
         if (rows.empty()) throw Error(usage_error, fmt::format("unknown command '{:.64}'", request.get("COMMAND")));
         return rows;
       }});
}

void Commands::add(Command command) {
  const std::string name = command.usage.substr(0, command.usage.find(' '));
  commands_[name] = std::move(command);
}

Json Commands::run(const Words& words, const std::string& client, const Progress& progress,
                   const std::stop_token& client_gone) const {
  const std::string name = words.empty() ? "" : lower_case(words.front());
  const auto found = commands_.find(name);
  if (found == commands_.end()) {
    Words names;
    for (const auto& [known, command] : commands_) names.push_back(known);
    throw Error(usage_error, fmt::format("unknown command '{:.64}'{}", name, suggestion(name, names)));
  }
  const Request request{words, client, progress, parse_arguments(found->second.usage, std::span(words).subspan(1)),
                        client_gone};
  if (found->second.changes) {
    // A message's or a config's JSON may hold a password.
    Words shown = words;
    for (std::string& word : shown)
      word = word.find('{') != std::string::npos ? word.substr(0, word.find('{')) + "{...}"
                                                 : without_url(word.substr(0, 200));
    log_.write_always(Level::info, 0, fmt::format("admin ({}): {}", client, fmt::join(shown, " ")));
  }
  return found->second.run(request);
}

Json Commands::respond(const Words& words, const std::string& client, const Progress& progress,
                       const std::stop_token& client_gone) const {
  try {
    return {{"ok", true}, {"result", run(words, client, progress, client_gone)}};
  } catch (const PartialFailure& error) {
    return {{"ok", false}, {"code", error.code()}, {"error", error.text()}, {"result", *error.result}};
  } catch (const Error& error) {
    return {{"ok", false}, {"code", error.code()}, {"error", error.text()}};
  } catch (const std::exception& error) {
    return {{"ok", false}, {"code", molt_status_code(MOLT_REFUSED)}, {"error", error.what()}};
  }
}

}  // namespace molt::host
