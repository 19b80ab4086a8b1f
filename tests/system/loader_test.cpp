#include "common.hpp"

BOOST_AUTO_TEST_SUITE(loader_test)
using namespace molt::test;

Json generations(NodeFolder& node, const std::string& module) {
  Json rows = Json::array();
  for (const Json& row : node("modules")) {
    if (row["module"] == module) rows.push_back({row["generation"], row["status"], row["services"]});
  }
  return rows;
}

BOOST_AUTO_TEST_CASE(new_services_get_the_reloaded_code_and_old_ones_keep_theirs) {
  TestNode node;
  BOOST_TEST(contains(node.error("launch mover"), "module 'mover' not found"));
  node.install(fixture("first", "mover"));
  node("launch mover --name old");
  BOOST_TEST(contains(node("reload mover")["summary"].get<std::string>(), "unchanged"));

  write_text(node.dir / "modules/mover.so", read_text(fixture("widened", "mover")));  // in place, as cp does
  BOOST_TEST(node("reload mover")["generation"] == 2);
  fs::remove(node.dir / "modules/mover.so");
  node("launch mover --name new");
  BOOST_TEST(node("call old Build") == "first 0");
  BOOST_TEST(node("call new Build") == "widened 0");
  BOOST_TEST(generations(node, "mover").dump() == R"([[1,"old",1],[2,"current",1]])");
  BOOST_TEST(mapped_generations("mover") == 2U);

  node("stop old");
  eventually([&] { return mapped_generations("mover") == 1; });
  BOOST_TEST(generations(node, "mover").dump() == R"([[2,"current",1]])");
}

BOOST_AUTO_TEST_CASE(each_bad_file_is_refused_with_its_cause_and_the_current_generation_goes_on) {
  TestNode node({}, {fixture("none", "faulty")});
  node("launch faulty --name survivor");
  const auto refused = [&](const std::string& bytes, const char* cause) {
    write_text(node.dir / "modules/faulty.so", bytes);
    BOOST_TEST(contains(node.error("reload faulty"), cause));
    BOOST_TEST(generations(node, "faulty").dump() == R"([[1,"current",1]])");
  };
  const auto built = [](const char* fault) { return read_text(fixture(fault, "faulty")); };
  refused("", "empty");
  refused("#!/bin/sh\n", "not an ELF file");
  refused(built("none").substr(0, built("none").size() / 2), "truncated");
  refused(built("unresolved"), "undefined symbol: nowhere_defined");
  refused(built("wrong_abi"), "ABI version 999");
  refused(built("wrong_name"), "calls itself 'other'");
  refused(built("no_entry"), "does not export molt_module_entry");
  refused(built("incomplete"), "descriptor is incomplete");
  refused(built("bad_schema"), "schema is malformed");
  refused(built("crashes"), "crashes while loading (SIGSEGV)");
  refused(built("nameless_signal"), "crashes while loading (signal 35)");
  refused(built("exits"), "exits with status 3");
  refused(built("needs_library"), "$ORIGIN does not work");
  refused(built("hangs"), "hangs while loading");
  fs::remove(node.dir / "modules/faulty.so");
  BOOST_TEST(contains(node.error("reload faulty"), "not found"));
  BOOST_TEST(contains(node.error("launch ../modules/faulty"), "not a module name"));
  BOOST_TEST(node.error("launch faulty") == "(it succeeded)");
}

BOOST_AUTO_TEST_CASE(a_changed_shared_dependency_refuses_the_reload) {
  const TempDir libraries;
  fs::copy_file(fixture("dependency_1", "libdependency"), libraries / "libdependency.so");
  NodeProcess node({}, {fixture("needs_library", "faulty")}, {"LD_LIBRARY_PATH=" + libraries.path().string()});
  node("launch faulty");
  fs::remove(libraries / "libdependency.so");
  fs::copy_file(fixture("dependency_2", "libdependency"), libraries / "libdependency.so");
  BOOST_TEST(contains(node.error("reload faulty"), "libdependency.so has changed"));
}

BOOST_AUTO_TEST_CASE(a_folder_that_anyone_can_write_to_is_refused) {
  TestNode node({}, {fixture("none", "faulty")});
  fs::permissions(node.dir / "modules", fs::perms::others_write, fs::perm_options::add);
  BOOST_TEST(contains(node.error("launch faulty"), "chmod o-w"));
  BOOST_TEST(contains(run_molt({"check", node.file()}).err, "anyone can write"));
}

BOOST_AUTO_TEST_CASE(a_file_that_cannot_be_read_is_named_also_when_its_module_has_a_history) {
  const IdleFolder node("[[service]]\nmodule = 'blank'\n");
  write_text(node.dir / "modules/blank.lua", "");
  fs::create_directories(node.dir / "run/builds/blank");
  for (const char* command : {"check", "run"})
    BOOST_TEST(contains(run_molt({command, node.file()}).err, "modules/blank.lua: it is empty"));
}

BOOST_AUTO_TEST_CASE(a_thousand_reloads_under_load_lose_nothing_and_leak_nothing) {
  const fs::path tally = build_dir() / "modules/tally.so";
  TestNode node({}, {tally});
  node("launch tally --name steady");
  std::atomic<bool> done{false};
  auto load = std::async(std::launch::async, [&] {
    int calls = 0;
    while (!done && node("call steady Bump") == calls + 1) ++calls, std::this_thread::sleep_for(100us);
    return done ? calls : -1;
  });
  const auto reload = [&](int variant) {
    install_variant(node, tally, variant);
    BOOST_CHECK_EQUAL(node("reload tally")["generation"], variant + 1);
    const std::string address = node("launch tally");
    BOOST_CHECK_EQUAL(node("call " + address + " Bump"), 1);
    node("stop " + address);
  };
  const auto footprint = [&] {
    return fmt::format("{} mapped, {} descriptors, {} files", mapped_generations("tally"), files_below("/proc/self/fd"),
                       files_below(node.dir / "run"));
  };
  for (int i = 1; i <= 3; ++i) reload(i);
  const std::string early = footprint();
  for (int i = 4; i <= (sanitized ? 50 : 1000); ++i) reload(i);
  BOOST_TEST(footprint() == early);
  done = true;
  BOOST_TEST(load.get() > 0);
}

BOOST_AUTO_TEST_SUITE_END()
