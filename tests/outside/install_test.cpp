#include "system/common.hpp"

BOOST_AUTO_TEST_SUITE(install_test)
using namespace molt::test;

/// A user's folder, far from the checkout.
struct Desk {
  std::string sh(const std::string& command) {
    const Ran ran = run_program({"sh", "-ec", command}, {.folder = dir.path()}, 1000s);
    BOOST_TEST_REQUIRE(ran.status == 0, command << "\n" << ran.out << ran.err);
    return ran.out;
  }

  /// Runs the project of `molt new greeter`, edits it, and sees the rebuild go live with the count kept.
  void launch_call_and_upgrade(
      const std::string& molt,
      const std::string& edit = "sed -i s/Hello/Welcome/ greeter.cpp; cmake --build build --target greeter") {
    Process node({dir / molt, "run", dir / "greeter/node.toml"});
    const auto ctl = [&](const std::string& command) {
      return run_program({"sh", "-c", fmt::format("../{} ctl {}", molt, command)}, {.folder = dir / "greeter"}).out;
    };
    eventually([&] { return ctl("ping") == "pong\n"; });
    ctl("launch greeter --name second");
    BOOST_TEST(ctl("call second Greet") == "\"Hello, world! You are visitor 1.\"\n");
    sh("cd greeter; " + edit);
    eventually([&] { return node.err().find("2 moved to generation 2") != std::string::npos; });
    BOOST_TEST(ctl("call second Greet") == "\"Welcome, world! You are visitor 2.\"\n");
    ctl("shutdown");
    BOOST_TEST(node.wait() == 0);
  }

  TempDir dir;
};

BOOST_FIXTURE_TEST_CASE(a_new_project_works_with_an_installation_that_was_moved, Desk) {
  sh(fmt::format("cmake --install '{}' --prefix first; mv first prefix", build_dir().string()));
  sh("prefix/bin/molt new greeter; cd greeter; cmake -S . -B build; cmake --build build");
  BOOST_TEST(contains(sh("ctest --test-dir greeter/build"), "100% tests passed"));
  // The kit looks for the standard modules where this installation now is.
  BOOST_TEST(contains(sh("mv greeter/build/modules away; ! greeter/build/greeter_test; mv away greeter/build/modules"),
                      (dir / "prefix/lib/molt/modules").string()));
  launch_call_and_upgrade("prefix/bin/molt");

  sh("rm -r greeter; prefix/bin/molt new greeter --lua");
  launch_call_and_upgrade("prefix/bin/molt", "sed -i s/Hello/Welcome/ greeter.lua");

  sh(fmt::format(
      "cc -shared -fPIC '{}' -o tally.so $(PKG_CONFIG_PATH=prefix/lib/pkgconfig pkgconf --cflags --libs molt)",
      (source_dir() / "examples/tally/tally.c").string()));
  BOOST_TEST(contains(sh("prefix/bin/molt inspect tally.so"), "Bump"));
}

BOOST_FIXTURE_TEST_CASE(the_deb_depends_on_the_libraries_that_it_links, Desk) {
  sh(fmt::format("cpack --config '{}/CPackConfig.cmake' -G DEB -B . -D CPACK_DEBIAN_COMPRESSION_TYPE=zstd",
                 build_dir().string()));
  for (const char* package : {"libssl3", "libsqlite3-0", "liblua5.4-0", "lua-cjson", "libfmt-dev"})
    BOOST_TEST(contains(sh("dpkg-deb --field molt_*.deb Depends"), package));
  BOOST_TEST(contains(sh("dpkg-deb --contents molt_*.deb"), "./usr/lib/molt/modules/logger.so"));
}

BOOST_FIXTURE_TEST_CASE(a_project_can_fetch_molt_from_git_and_gets_no_tests_or_examples, Desk) {
  sh(
      fmt::format("mkdir repository; (cd '{}'; tar c CMakeLists.txt cmake host modules sdk) | tar x -C repository; "
                  "cd repository; git init -qb main; git add .; git -c user.name=t -c user.email=t commit -qm molt",
                  source_dir().string()));
  sh(fmt::format("'{}/bin/molt' new greeter", build_dir().string()));
  write_text(dir / "greeter/CMakeLists.txt", fmt::format(R"(cmake_minimum_required(VERSION 3.25)
project(greeter NONE)
include(FetchContent)
FetchContent_Declare(molt GIT_REPOSITORY "file://{}" GIT_TAG main)
FetchContent_MakeAvailable(molt)
enable_language(CXX)
molt_add_module(greeter greeter.cpp)
)",
                                                         (dir / "repository").string()));
  // The host library takes minutes to compile, and this build has just done that to the same sources. So its units are
  // only preprocessed, which shows that they find their headers. The program and the modules are compiled in full.
  write_text(dir / "compile.sh", fmt::format(R"(set -e
for word; do
  case $word in _deps/molt-build/host/*/CMakeFiles/molt_*.o) object=$word ;; esac
done
[ -n "$object" ] || exec "$@"
"$@" -E
cp '{}'/"${{object#_deps/molt-build/}}" "$object"
)",
                                             build_dir().string()));
  sh(R"(cmake -S greeter -B greeter/build -G Ninja "-DCMAKE_CXX_COMPILER_LAUNCHER=sh;$PWD/compile.sh")");
  sh("cmake --build greeter/build -j $(nproc) --target molt logger greeter");
  launch_call_and_upgrade("greeter/build/_deps/molt-build/bin/molt");
}

BOOST_AUTO_TEST_SUITE_END()
