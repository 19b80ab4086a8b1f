#include <csignal>

#include "common.hpp"

BOOST_AUTO_TEST_SUITE(config_test)
using namespace molt::test;

/// What `molt check` says of a file that begins with three lines of [node].
std::string complaint(const std::string& toml) {
  const IdleFolder folder(toml);
  const Ran ran = run_molt({"check", folder.file()});
  BOOST_TEST(ran.status == 1);
  return ran.err;
}

BOOST_AUTO_TEST_CASE(a_mistake_gives_its_file_its_line_and_the_nearest_name) {
  BOOST_TEST(contains(complaint("tik = '1ms'"), "node.toml:4: node.tik: unknown key 'tik'; did you mean 'tick'?"));
  BOOST_TEST(contains(complaint("\ntick = 5"), "node.toml:5: node.tick"));
  BOOST_TEST(contains(complaint("watch = 'upgarde'"), "did you mean 'upgrade'?"));
  BOOST_TEST(contains(complaint("socket_threads = 0"), "node.socket_threads: it must be from 1 to 64"));
  BOOST_TEST(contains(complaint("[[service]]\nmodule = 'pupet'"), "node.toml:5"));
  BOOST_TEST(contains(complaint("[[service]]\nmodule = 'pupet'"), "did you mean 'puppet'?"));
  BOOST_TEST(contains(complaint("[[service]]\nname = 'x'"), "a service needs a module"));
  BOOST_TEST(contains(complaint("[service]\nmodule = 'puppet'"), "two brackets"));
  const std::string in_config = complaint(puppet_entry("a", "[service.config]\ngreting = 'x'"));
  BOOST_TEST((contains(in_config, "node.toml:8") && contains(in_config, "did you mean 'greeting'?")), in_config);
  BOOST_TEST(contains(complaint(puppet_entry("a", "config.greeting = 5")), "expected a string"));
  BOOST_TEST(contains(complaint(puppet_entry("a") + puppet_entry("a")), "already named 'a'"));
  BOOST_TEST(contains(complaint("name = '${MOLT_TEST_UNSET}'"), "MOLT_TEST_UNSET is not set"));
  BOOST_TEST(contains(complaint("name = 'unclosed"), "node.toml:4"));
  BOOST_TEST(contains(complaint(std::string("name\0", 5)), "save it as UTF-8"));
  BOOST_TEST(contains(complaint("[admin]\nlisten = '1234'"), "needs a token"));
}

BOOST_AUTO_TEST_CASE(input_that_would_overflow_the_parsers_stack_is_refused) {
  std::string key;
  for (int i = 0; i < 100'000; ++i) key += "a.";
  BOOST_TEST(contains(complaint(key + "a = 1"), "more than 64 parts"));
  BOOST_TEST(contains(complaint("name = " + std::string(100'000, '[')), "nest"));
}

BOOST_AUTO_TEST_CASE(variables_durations_sizes_and_includes_reach_the_service) {
  NodeProcess node;
  node("shutdown");
  node.process().wait();
  write_text(node.dir / "more.toml", "\xef\xbb\xbf[settings]\r\nmotd = 'included'\r\n\r\nrate = 1\r\n" +
                                         puppet_entry("a",
                                                      "config = { greeting = '${WHO} and ${NOBODY:-friends}', "
                                                      "stop_takes = '0.25 S', budget = '64MiB' }"));
  write_text(node.file(), "include = ['more.toml']\n" + read_text(node.file()) + "[settings]\nrate = 2\n");
  node.start({"WHO=Ada"});
  const Json config = node("call a GetConfig");
  BOOST_TEST(config["greeting"] == "Ada and friends");
  BOOST_TEST((config["stop_takes"] == 250'000'000 && config["budget"] == 64 << 20));
  BOOST_TEST(node(R"(call a Setting {"key": "settings.motd"})") == "included");
  BOOST_TEST(node(R"(call a Setting {"key": "settings.rate"})") == 2);

  write_text(node.dir / "more.toml", "include = ['node.toml']");
  BOOST_TEST(contains(run_molt({"check", node.file()}).err, "includes itself"));
}

BOOST_AUTO_TEST_CASE(a_failed_start_stops_what_had_started_and_exits_1) {
  const IdleFolder folder(puppet_entry("a") + puppet_entry("b", "config = {greeting = 'b', stop_tells = 'a'}") +
                          puppet_entry("c", "config.start_throws = 'no disk'"));
  const Ran ran = run_molt({"run", folder.file()});
  BOOST_TEST(ran.status == 1);
  BOOST_TEST(contains(ran.err, "c failed to start: no disk"));
  BOOST_TEST(contains(folder.log(), "stopped b"));
}

BOOST_AUTO_TEST_CASE(a_second_node_is_refused_and_a_stale_socket_is_not_in_the_way) {
  NodeProcess node;
  const Ran second = run_molt({"run", node.file()});
  BOOST_TEST((second.status == 1 && contains(second.err, "another node is running")));
  BOOST_TEST(node("ping") == "pong");
  node.process().signal(SIGKILL);
  node.process().wait();
  BOOST_TEST(fs::exists(node.dir / "run/admin.sock"));
  node.start();
}

BOOST_AUTO_TEST_CASE(apply_starts_stops_and_reconfigures_and_a_bad_file_changes_nothing) {
  TestNode node(puppet_entry("kept") + puppet_entry("dropped"));
  const auto names = [&] {
    std::string all;
    for (const Json& service : node("list")) all += service["name"].get<std::string>() + " ";
    return all;
  };
  node.configure(puppet_entry("added") + puppet_entry("kept", "config.greting = 'hi'"));
  BOOST_TEST(contains(node.error("apply"), "did you mean 'greeting'"));
  node.configure("tick = '2ms'\n" + puppet_entry("kept", "config.greeting = 'hi'") + puppet_entry("added"));
  BOOST_TEST(node("apply --dry-run")["changes"].size() == 3U);
  BOOST_TEST(names() == "logger kept dropped ");

  BOOST_TEST(node("apply")["needs_restart"].dump() == R"(["node.tick"])");
  BOOST_TEST(names() == "logger kept added ");
  BOOST_TEST(notes(node, "kept") == Words{"hello becomes hi"});

  node.configure(puppet_entry("kept", "config.greeting = 'rude'") + puppet_entry("added"));
  BOOST_TEST(contains(node.error("apply"), "that is no greeting"));
  BOOST_TEST(node("call kept GetConfig")["greeting"] == "hi");
}

BOOST_AUTO_TEST_CASE(the_sample_files_are_valid) {
  int checked = 0;
  for (const fs::path& file : fs::directory_iterator(source_dir() / "conf")) {
    if (file.extension() != ".toml") continue;
    const Ran ran = run_molt({"check", file});
    BOOST_TEST(ran.status == 0, ran.err);
    ++checked;
  }
  BOOST_TEST(checked >= 2);
}

BOOST_AUTO_TEST_CASE(a_file_that_a_failed_save_has_emptied_changes_nothing) {
  const IdleFolder other;
  TestNode node;
  const std::string whole =
      fmt::format("include = ['{}']\n{}", (other.dir / "local.toml").string(), read_text(node.file()));
  const auto is_refused = [&] {
    return contains(node.error("apply"), "is empty, as after a failed save") && node("list").size() == 2;
  };
  write_text(other.dir / "local.toml", puppet_entry("a"));
  write_text(node.file(), whole);
  node("apply");
  for (const char* blank : {"", "\xef\xbb\xbf\r\n"}) {
    write_text(node.file(), blank);
    BOOST_TEST(is_refused());
    BOOST_TEST(contains(run_molt({"run", node.file()}).err, "is empty"));
    BOOST_TEST(run_molt({"ctl", "--config", node.file(), "ping"}).out == "pong\n");
  }
  write_text(node.file(), whole);
  write_text(other.dir / "local.toml", "");
  BOOST_TEST(is_refused());
  BOOST_TEST(run_molt({"check", node.file()}).status == 0);  // at a start it replaces nothing
  write_text(other.dir / "local.toml", "# nothing for now\n");
  node("apply");
  BOOST_TEST(node("list").size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_setting_from_the_environment_can_be_a_number_or_a_bool) {
  const std::string limits = "[settings.limits]\nplayers = '${N}'\nrate = '${R:-0.5}'\nopen = '${O}'\ncode = '${N}'\n";
  NodeProcess node(limits + puppet_entry("a"), {}, {"N=007", "O=True"});
  BOOST_TEST(node("call a GetLimits") == Json({{"players", 7}, {"rate", 0.5}, {"open", true}, {"code", "007"}}));
  NodeProcess wrong(limits + puppet_entry("a"), {}, {"N=7up", "O=true"});
  BOOST_TEST(contains(wrong.error("call a GetLimits"), "players: expected an integer, found '7up'"));
}

BOOST_AUTO_TEST_SUITE_END()
