// `molt top`. The node sorts and cuts the list, so a screenful costs the same to send however many services it has.
#include <fmt/format.h>
#define NCURSES_NOMACROS
#include <curses.h>

#include <clocale>

#include "admin/client.hpp"
#include "cli/cli.hpp"
#include "cli/render.hpp"
#include "schema/json.hpp"

namespace molt::cli {
namespace {

constexpr std::array<std::pair<char, const char*>, 10> sort_keys{{{'l', "load"},
                                                                  {'b', "busy_ms"},
                                                                  {'m', "mailbox"},
                                                                  {'p', "peak"},
                                                                  {'n', "messages"},
                                                                  {'r', "refused"},
                                                                  {'e', "errors"},
                                                                  {'x', "crashes"},
                                                                  {'c', "calls"},
                                                                  {'t', "timers"}}};

std::vector<std::string> top_screen(host::AdminClient& client, const Endpoint& endpoint, const char* column, int rows) {
  host::Json outcome =
      client.ask(endpoint.address({"stat", "--sort", column, "--limit", std::to_string(std::max(rows, 1))}));
  if (outcome["ok"] != true) throw Error(outcome.value("code", ""), outcome.value("error", ""));
  const host::Json& node = outcome["result"]["node"];
  host::Json& services = outcome["result"]["services"];
  for (host::Json& service : services) {
    const std::string address = service["address"];
    if (service["name"].get<std::string>().empty()) service["name"] = address.substr(address.find('.'));
    service.erase("address");
  }
  std::string keys;
  for (const auto& [key, name] : sort_keys) keys += fmt::format("{} {}  ", key, name);
  std::string entities;
  const host::Json kinds = node.value("entities", host::Json::object());
  for (const auto& [kind, live] : kinds.items()) entities += fmt::format("{} {}/*, ", live.dump(), kind);
  std::vector<std::string> lines = table_lines(services);
  lines.insert(lines.begin(), {fmt::format("{}: {} services, {}{} workers, {} crashes, sorted by {}",
                                           node.value("name", ""), node.value("services", 0), entities,
                                           node.value("workers", 0), node.value("crashes", 0), column),
                               keys + "q quit"});
  return lines;
}

}  // namespace

int top(const Endpoint& endpoint) {
  host::AdminClient client(endpoint.resolve());
  const char* column = sort_keys.front().second;
  if (isatty(STDOUT_FILENO) == 0 || isatty(STDIN_FILENO) == 0) {
    fmt::print("{}\n", fmt::join(top_screen(client, endpoint, column, 20), "\n"));
    return 0;
  }
  std::setlocale(LC_CTYPE, "");  // NOLINT(concurrency-mt-unsafe): there is one thread
  const std::unique_ptr<WINDOW, void (*)(WINDOW*)> screen(initscr(), [](WINDOW* /*screen*/) { endwin(); });
  cbreak();
  noecho();
  curs_set(0);
  wtimeout(screen.get(), 1000);
  for (int key = 0; key != 'q'; key = wgetch(screen.get())) {
    for (const auto& [letter, name] : sort_keys) column = key == letter ? name : column;
    const std::vector<std::string> lines = top_screen(client, endpoint, column, LINES - 3);
    werase(screen.get());
    for (int row = 0; const std::string& line : lines) {
      wattrset(screen.get(), row == 2 ? A_REVERSE : A_NORMAL);
      mvwaddnstr(screen.get(), row++, 0, line.c_str(), COLS);
    }
  }
  return 0;
}

}  // namespace molt::cli
