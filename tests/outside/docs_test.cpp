#include "system/common.hpp"

BOOST_AUTO_TEST_SUITE(docs_test)
using namespace molt::test;

std::vector<fs::path> pages() {
  std::vector<fs::path> found{source_dir() / "README.md"};
  for (const fs::path& file : fs::directory_iterator(source_dir() / "docs")) {
    if (file.extension() == ".md") found.push_back(file);
  }
  return found;
}

/// The text between each `open` and the next `close`, with where it begins.
std::map<std::size_t, std::string> spans(const std::string& text, const std::string& open, const std::string& close) {
  std::map<std::size_t, std::string> found;
  for (std::size_t at = 0; (at = text.find(open, at)) != std::string::npos; at += open.size())
    found[at] = text.substr(at + open.size(), text.find(close, at + open.size()) - at - open.size());
  return found;
}

BOOST_AUTO_TEST_CASE(each_piece_of_code_is_an_excerpt_of_the_file_that_it_names) {
  int checked = 0;
  for (const fs::path& page : pages()) {
    const std::string text = read_text(page);
    for (const auto& [at, code] : spans(text, "\n```cpp\n", "```")) {
      const std::size_t line = text.rfind('\n', at - 1);
      const auto source = spans(text.substr(line, at - line), "<!-- from: ", " -->");
      BOOST_TEST_REQUIRE(source.size() == 1U, page << " does not say where this is from: " << code);
      BOOST_TEST(read_text(source_dir() / source.begin()->second).find(code) != std::string::npos, page << code);
      ++checked;
    }
  }
  BOOST_TEST(checked > 10);
}

/// As GitHub makes them from the headings.
std::set<std::string> anchors_of(const fs::path& page) {
  std::set<std::string> anchors;
  for (const auto& [at, heading] : spans("\n" + read_text(page), "\n#", "\n")) {
    std::string anchor;
    for (const unsigned char each : heading.substr(heading.find(' ') + 1)) {
      if (each == ' ') anchor += '-';
      if (std::isalnum(each) != 0 || each == '-' || each == '_') anchor += static_cast<char>(std::tolower(each));
    }
    anchors.insert(anchor);
  }
  return anchors;
}

BOOST_AUTO_TEST_CASE(each_link_leads_somewhere) {
  for (const fs::path& page : pages()) {
    for (const auto& [at, link] : spans(read_text(page), "](", ")")) {
      if (link.find_first_of(" :") != std::string::npos || link.empty()) continue;
      const std::size_t hash = link.find('#');
      const fs::path target = hash == 0 ? page : page.parent_path() / link.substr(0, hash);
      BOOST_TEST(fs::exists(target), page << ": " << link);
      if (hash != std::string::npos)
        BOOST_TEST(anchors_of(target).contains(link.substr(hash + 1)), page << ": " << link);
    }
  }
}

BOOST_AUTO_TEST_CASE(every_command_and_config_key_is_described) {
  TestNode node;
  const std::string commands = read_text(source_dir() / "docs/admin.md");
  for (const Json& row : node("help")) {
    const std::string usage = row["command"];
    BOOST_TEST(commands.find("`" + usage.substr(0, usage.find(' '))) != std::string::npos, usage);
  }
  const std::string keys = read_text(source_dir() / "docs/configuration.md");
  for (const auto& [at, list] : spans(read_text(source_dir() / "host/config/settings.hpp"), "MOLT_STRUCT(", ")")) {
    std::istringstream words(list.substr(list.find(',') + 1) + ",");
    for (std::string key; words >> key;) {
      key.pop_back();
      BOOST_TEST((contains(keys, "`" + key + "`") || contains(keys, "[" + key + "]")), key);
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()
