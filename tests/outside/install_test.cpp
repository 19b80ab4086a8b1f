// molt built from source: installed, or as a subproject. tutorial_test.cpp has the packages.
#include <boost/algorithm/string/replace.hpp>

#include "desk.hpp"

BOOST_AUTO_TEST_SUITE(install_test)
using namespace molt::test;

struct Greeter : Desk {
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
};

BOOST_FIXTURE_TEST_CASE(a_new_project_works_with_an_installation_that_was_moved, Greeter) {
  sh(fmt::format("cmake --install '{}' --prefix first; mv first prefix", build_dir().string()));
  sh("prefix/bin/molt new greeter --lua");
  launch_call_and_upgrade("prefix/bin/molt", "sed -i s/Hello/Welcome/ greeter.lua");

  sh(fmt::format(
      "cc -shared -fPIC '{}' -o tally.so $(PKG_CONFIG_PATH=prefix/lib/pkgconfig pkgconf --cflags --libs molt)",
      (source_dir() / "examples/tally/tally.c").string()));
  BOOST_TEST(contains(sh("prefix/bin/molt inspect tally.so"), "Bump"));
}

BOOST_FIXTURE_TEST_CASE(a_project_can_fetch_molt_from_git_without_tests_examples_lua_or_postgres, Greeter) {
  sh(
      fmt::format("mkdir repository; (cd '{}'; tar c CMakeLists.txt cmake host modules sdk) | tar x -C repository; "
                  "cd repository; git init -qb main; git add .; git -c user.name=t -c user.email=t commit -qm molt",
                  source_dir().string()));
  sh(fmt::format("'{}/bin/molt' new greeter", build_dir().string()));
  const std::string project = between(read_text(source_dir() / "docs/tutorial.md"), "examples:\n\n```cmake", "```");
  write_text(dir / "greeter/CMakeLists.txt",
             boost::replace_all_copy(project, " URL ", " file://" + (dir / "repository").string() + " "));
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
  const std::string configured = sh(R"(cmake -S greeter -B greeter/build -G Ninja -DMOLT_LUA=OFF \
      -DCMAKE_DISABLE_FIND_PACKAGE_PostgreSQL=ON "-DCMAKE_CXX_COMPILER_LAUNCHER=sh;$PWD/compile.sh")");
  for (const char* part : {"leaving out Lua", "leaving out postgres_store"}) BOOST_TEST(contains(configured, part));
  sh("cmake --build greeter/build -j $(nproc) --target molt logger greeter");
  const std::string molt = "greeter/build/_deps/molt-build/bin/molt";
  launch_call_and_upgrade(molt);

  BOOST_TEST(contains(sh(fmt::format("{0} new script --lua; ! {0} check script/node.toml 2>&1", molt)), "has no Lua"));
  sh(molt + " new second; cmake -S second -B second/build");
  BOOST_TEST(contains(read_text(dir / "second/build/CMakeCache.txt"), "_deps/molt-build/lib/cmake/molt"));
}

BOOST_AUTO_TEST_SUITE_END()
