#include "system/common.hpp"

BOOST_AUTO_TEST_SUITE(compiler_test)
using namespace molt::test;

Ran compile(const std::string& compiler, const std::string& source, const Words& more) {
  Words command{compiler, "-std=c++20", "-fPIC", "-I" + (source_dir() / "sdk/include").string(), "-xc++", "-"};
  command.insert(command.end(), more.begin(), more.end());
  return run_program(command, {.input = source}, 300s);
}

void build_into(NodeFolder& node, const std::string& module, const std::string& source,
                const std::string& compiler = MOLT_CXX) {
  const Ran ran = compile(compiler, source, {"-shared", "-o", node.dir / "modules" / (module + ".so"), "-lfmt"});
  BOOST_TEST_REQUIRE(ran.status == 0, ran.err);
}

BOOST_AUTO_TEST_CASE(the_counter_builds_with_a_bare_compiler_command) {
  TestNode node;
  build_into(node, "counter", read_text(source_dir() / "examples/counter/counter.cpp"));
  node("launch counter --name c");
  BOOST_TEST(node(R"(call c AddLater {"target": "c"})") == 2);
}

BOOST_AUTO_TEST_CASE(each_common_mistake_has_its_own_short_message) {
  const Ran ran = compile(MOLT_CXX, R"(#include <molt/molt.hpp>
    struct Unhandled {}; MOLT_MESSAGE(Unhandled)
    struct Mistyped { using Reply = int; }; MOLT_MESSAGE(Mistyped)
    struct Pointing { int* at; }; MOLT_MESSAGE(Pointing, at)
    struct Forgetful { int a; int b; }; MOLT_MESSAGE(Forgetful, a)
    struct Sloppy : molt::Service {
      std::string on(Mistyped) { return {}; }
      void on(Pointing) {}
    };
    MOLT_MODULE(sloppy, Sloppy, Unhandled, Mistyped, Pointing))",
                          {"-fsyntax-only"});
  for (const char* message :
       {"has no handler", "return type does not match", "unsupported field type", "a field of Forgetful is missing"})
    BOOST_TEST(contains(ran.err, message));
  BOOST_TEST(occurrences(ran.err, "error: ") == 4U, ran.err);
}

BOOST_AUTO_TEST_CASE(a_hidden_member_is_never_moved_and_a_thread_local_is_shown_as_retained) {
  NodeProcess node;
  build_into(node, "sticky", R"(#include <molt/molt.hpp>
    struct Touch {}; MOLT_MESSAGE(Touch)
    struct Flag { bool set; }; MOLT_STRUCT(Flag, set)
    struct Sticky : molt::Service {
      Flag state;
      int in_the_padding = 0;
      void on(Touch) { thread_local std::string text; text += "x"; }
    };
    MOLT_MODULE(sticky, Sticky, Touch))");
  node("launch sticky --name s");
  node("call s Touch");
  install_variant(node, node.dir / "modules/sticky.so", 1);
  BOOST_TEST(contains(node.error("upgrade sticky"), "data members besides config, state and transient"));
  node("reload sticky");
  node("stop s");
  eventually([&] { return node("modules").dump().find("retained") != std::string::npos; });
}

BOOST_AUTO_TEST_CASE(symbols_that_gcc_would_share_between_generations_are_refused_with_the_mend) {
  TestNode node;
  build_into(node, "shared", "inline int& count() { static int n; return n; } int bump() { return ++count(); }", "g++");
  BOOST_TEST(contains(node.error("launch shared"), "-fno-gnu-unique"));
}

BOOST_AUTO_TEST_SUITE_END()
