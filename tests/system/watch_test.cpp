#include "movers.hpp"

BOOST_AUTO_TEST_SUITE(watch_test)
using namespace molt::test;

BOOST_AUTO_TEST_CASE(a_file_that_changes_in_any_way_goes_live_and_a_broken_one_is_logged_once) {
  Movers node("watch = 'upgrade'");
  const fs::path file = node.dir / "modules/mover.so";
  const auto becomes = [&](const char* build) { eventually([&] { return node.build_of("m") == build; }); };
  node.launch("m");
  node.put("renamed");
  becomes("renamed");
  write_text(file, read_text(fixture("first", "mover")));
  becomes("first");
  fs::create_symlink(fixture("renamed", "mover"), node.dir / "link");
  fs::rename(node.dir / "link", file);
  becomes("renamed");

  const std::size_t before = occurrences(node.log(), "not an ELF file");
  write_text(node.dir / "broken", "half a build");
  node.install(node.dir / "broken", "mover");
  node.await_log("not an ELF file");
  BOOST_TEST(node.build_of("m") == "renamed");
  node.put("first");
  becomes("first");
  BOOST_TEST(occurrences(node.log(), "not an ELF file") == before + 1);
}

BOOST_AUTO_TEST_CASE(a_file_that_a_linker_has_yet_to_write_is_no_error) {
  Movers node("watch = 'upgrade'");
  node("launch tally");
  node.launch("m");
  write_text(node.dir / "modules/mover.so", "");
  for (const int variant : {2, 3}) {  // by the second, the watcher has seen the empty file twice
    install_variant(node, build_dir() / "modules/tally.so", variant);
    node.await_log(fmt::format("tally: 1 moved to generation {}", variant));
  }
  BOOST_TEST(!contains(node.log(), "keeps its old code"));
}

BOOST_AUTO_TEST_CASE(a_rolled_back_file_is_left_alone_until_it_changes) {
  Movers node("watch = 'upgrade'");
  node.install(build_dir() / "modules/tally.so");
  node("launch tally");
  node.launch("m");
  node.put("renamed");
  eventually([&] { return node.build_of("m") == "renamed"; });
  node("rollback mover");
  install_variant(node, build_dir() / "modules/tally.so", 1);  // shows that the watcher has looked again
  node.await_log("tally: 1 moved");
  BOOST_TEST(node.build_of("m") == "first");
  node.put("widened");
  eventually([&] { return node.build_of("m") == "widened"; });
}

BOOST_AUTO_TEST_CASE(watch_reload_leaves_running_services_alone) {
  Movers node("watch = 'Reload'");
  node.launch("old");
  node.put("widened");
  node.await_log("new services get generation 2");
  node.launch("new");
  BOOST_TEST(node.build_of("old") + " " + node.build_of("new") == "first widened");
}

BOOST_AUTO_TEST_CASE(a_file_that_changes_during_its_first_load_is_not_missed) {
  TestNode node("watch = 'reload'", {fixture("slow", "faulty")});
  auto launched = std::async(std::launch::async, [&] { node("launch faulty"); });
  const fs::path copies = [&] {
    for (const fs::path& each : fs::directory_iterator(node.dir / "run")) {
      if (each.filename().string().starts_with("modules-")) return each;
    }
    throw std::runtime_error("there is no folder of copies");
  }();
  eventually([&] { return fs::exists(copies / "faulty.1.so"); });
  node.install(fixture("none", "faulty"));
  launched.get();
  eventually([&] { return contains(node.log(), "faulty: new services get generation 2"); });
  BOOST_TEST(mapped_generations("faulty") == 2U);
}

BOOST_AUTO_TEST_SUITE_END()
