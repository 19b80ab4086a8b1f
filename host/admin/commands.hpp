#pragma once

#include <functional>
#include <map>
#include <memory>
#include <molt/error.hpp>
#include <nlohmann/json_fwd.hpp>
#include <stop_token>
#include <vector>

#include "base/clock.hpp"

namespace molt::host {

class Log;
using Json = nlohmann::ordered_json;
using Words = std::vector<std::string>;
using Progress = std::function<void(const std::string&)>;

/// The code of an error in how a command was written.
inline constexpr std::string_view usage_error = "usage";

/// A command's words, matched against its usage.
struct Request {
  using Values = std::map<std::string, Words, std::less<>>;

  Words words;
  /// Who asks, for the log.
  std::string client;
  Progress progress;
  /// By placeholder ("MODULE") or option ("--name"). Only what is given is there.
  Values values;
  /// A command that is only waiting for an answer stops then, and frees its thread.
  std::stop_token client_gone;

  [[nodiscard]] bool has(std::string_view key) const { return values.contains(key); }
  [[nodiscard]] std::string get(std::string_view key, std::string_view otherwise = {}) const;
  [[nodiscard]] Words all(std::string_view key) const;
  [[nodiscard]] Nanos duration(std::string_view key, Nanos otherwise) const;
};

struct Command {
  /// Also its grammar: "launch MODULE [JSON] [--name NAME] [--flag] [--drop FIELD]... [REST...]".
  std::string usage;
  std::string summary;
  /// Runs on a thread of its own, and may block. It fails by throwing. `molt ctl` prints a "summary" member as a
  /// line, arrays of objects as tables, and the rest as keys and values.
  std::function<Json(const Request&)> run;
  /// It is logged.
  bool changes = false;
};

/// A failure that still has a report to show.
struct PartialFailure : Error {
  PartialFailure(std::string_view text, Json report);
  std::shared_ptr<const Json> result;
};

/// The admin's commands. They are all added before any is run.
class Commands {
 public:
  explicit Commands(Log& log);

  /// Replaces one of the same name, which the new one may wrap.
  void add(Command command);
  [[nodiscard]] const std::map<std::string, Command, std::less<>>& all() const noexcept { return commands_; }

  [[nodiscard]] Json run(const Words& words, const std::string& client, const Progress& progress = {},
                         const std::stop_token& client_gone = {}) const;
  /// The same, with the outcome as the protocol has it: "ok", and "result" or "code" and "error", or all of them.
  [[nodiscard]] Json respond(const Words& words, const std::string& client, const Progress& progress = {},
                             const std::stop_token& client_gone = {}) const;

 private:
  Log& log_;
  std::map<std::string, Command, std::less<>> commands_;
};

/// A line is a JSON array of strings, or words as people type them: JSON needs no quoting, and '...' holds anything.
Words split_words(std::string_view line);

}  // namespace molt::host
