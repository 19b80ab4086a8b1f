// docs/tutorial.md, followed to the letter with the packages that a user gets.
#include <fnmatch.h>

#include <boost/algorithm/string/replace.hpp>
#include <csignal>

#include "desk.hpp"

BOOST_AUTO_TEST_SUITE(tutorial_test)
using namespace molt::test;

namespace {

/// Types what a page says to type, as a shell with one job in the background would take it.
class Reader {
 public:
  Reader(const fs::path& folder, const fs::path& prefix)
      : terminal_{.folder = folder,
                  .environment = {fmt::format("PATH={}/bin:{}", prefix.string(), secure_getenv("PATH")), "no_proxy=*",
                                  "npm_config_prefer_offline=true", "npm_config_audit=false"}} {}

  void follow(const std::string& page) {
    std::istringstream lines(page);
    std::string lead;  // the last line of prose
    for (std::string line; std::getline(lines, line);) {
      if (!line.starts_with("```")) {
        if (!line.empty() && !line.starts_with("<!--")) lead = line;
        continue;
      }
      const std::string language = line.substr(3);
      Words block;
      while (std::getline(lines, line) && line != "```") block.push_back(line);
      take(std::exchange(lead, {}), language, block);
    }
  }

 private:
  void take(const std::string& lead, const std::string& language, const Words& block) {
    if (language == "sh") {
      for (const std::string& command : block) type(command, {});
    } else if (language == "console") {
      for (auto line = block.begin(); line != block.end();) {
        const std::string command = line->substr(2);
        std::string shown;
        while (++line != block.end() && !line->starts_with("$ ")) shown += *line + "\n";
        type(command, shown);
      }
    } else if (language == "text") {
      await_log(block.at(0));
    } else if (const std::string file = between(lead, "Save as `", "`:"); !file.empty()) {
      write_text(terminal_.folder / file, fmt::format("{}\n", fmt::join(block, "\n")));
    } else if (const std::string longer = between(lead, "Add to `", "`:"); !longer.empty()) {
      const fs::path path = terminal_.folder / longer;
      write_text(path, fmt::format("{}\n{}\n", read_text(path), fmt::join(block, "\n")));
    }
  }

  /// A command must print what the page shows, or succeed if it shows nothing.
  void type(const std::string& command, const std::string& shown) {
    BOOST_TEST_MESSAGE("$ " << command);
    if (command.starts_with("cd ")) {
      terminal_.folder /= command.substr(3);
    } else if (command.ends_with(" &")) {
      node_ = std::make_unique<Process>(Words{"sh", "-c", "exec " + command.substr(0, command.size() - 2)}, terminal_);
      await_log("is ready");
    } else if (command == "kill -9 $!") {
      node_->signal(SIGKILL);
    } else if (command == "wait $!") {
      BOOST_TEST_REQUIRE(node_->wait() == 0, node_->err());
    } else {
      const Ran ran = run_program({"sh", "-c", command}, terminal_, 300s);
      const std::string printed = ran.out + ran.err;
      BOOST_TEST_REQUIRE((shown.empty() ? ran.status == 0 : printed == shown), command << "\n" << printed);
    }
  }

  void await_log(const std::string& line) {
    const std::string pattern = "*" + boost::replace_all_copy(line, "…", "*") + "*";
    const std::string failure =
        thrown_by([&] { eventually([&] { return fnmatch(pattern.c_str(), node_->err().c_str(), 0) == 0; }); });
    BOOST_TEST_REQUIRE(failure == "(nothing thrown)", line << " is not in:\n" << node_->err());
  }

  Process::Options terminal_;
  std::unique_ptr<Process> node_;
};

void check_that_it_names_the_libraries(const std::string& install, const std::string& depends) {
  for (const char* package : {"libssl3", "libsqlite3-0", "liblua5.4-0", "lua-cjson", "libpq5", "libfmt-dev"})
    BOOST_TEST(contains(depends, package));
  const std::set<std::string> on_every_debian{"libc6", "libgcc-s1", "libstdc++6", "libtinfo6"};
  std::istringstream list(depends);
  for (std::string entry; std::getline(list >> std::ws, entry, ',');) {
    const std::string package = entry.substr(0, entry.find_first_of(" \n"));
    if (!on_every_debian.contains(package)) BOOST_TEST(contains(install, package));
  }
}

}  // namespace

BOOST_AUTO_TEST_CASE(it_shows_the_whole_of_each_file_to_save) {
  const std::string page = read_text(source_dir() / "docs/tutorial.md");
  for (const fs::path& file : fs::directory_iterator(source_dir() / "docs/tutorial"))
    BOOST_TEST(contains(page, "\n" + read_text(file) + "```\n"));
}

BOOST_FIXTURE_TEST_CASE(it_works_with_the_packages, Desk) {
  sh(fmt::format("cpack --config '{}/CPackConfig.cmake' -B . -D CPACK_DEBIAN_COMPRESSION_TYPE=zstd",
                 build_dir().string()));
  // They hold the same files, so the compiling is done with only one of them.
  sh("dpkg-deb -x molt_*.deb deb; tar xf molt-*.tar.gz; mv molt-*-Linux moved; diff -r deb/usr moved");
  std::string page = read_text(dir / "deb/usr/share/doc/molt/docs/tutorial.md");
  check_that_it_names_the_libraries(between(page, "## Install", "\n## "), sh("dpkg-deb --field molt_*.deb Depends"));

  boost::replace_all(page, ":8000", fmt::format(":{}", free_port()));
  boost::replace_all(page, "/usr/share/", (dir / "deb/usr/share/").string());
  Reader(dir.path(), dir / "moved").follow(between(page, "## Make a module", "## Other ways to build"));
  BOOST_TEST(contains(sh("ctest --test-dir greeter/build"), "100% tests passed"));

  Reader(dir / "greeter", dir / "deb/usr").follow(R"(```console
$ molt run node.toml &
$ molt ctl launch web
$ molt ctl launch shouter --name shouter
$ molt ctl call shouter Shout '{"name": "Ada"}'
"WELCOME, ADA! YOU ARE VISITOR 6."
$ node client.js
Welcome, Ada! You are visitor 7.
```)");

  // The kit looks for the standard modules where this installation now is.
  BOOST_TEST(contains(sh("rm -r greeter/build/modules; ! greeter/build/greeter_test"),
                      (dir / "moved/lib/molt/modules").string()));
}

BOOST_AUTO_TEST_SUITE_END()
