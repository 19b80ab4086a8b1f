#include "compile.hpp"

BOOST_AUTO_TEST_SUITE(compiler_test)
using namespace molt::test;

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

BOOST_AUTO_TEST_CASE(a_field_of_any_base_must_be_listed) {
  const Ran ran = compile(MOLT_CXX, R"(#include <molt/molt.hpp>
    struct Tag {};
    struct Thing { int id, hp; };
    struct Creature : Tag, Thing { std::optional<int> age; };
    struct Built { Built(); long a, b; };
    struct Whole : Creature, Built { Thing pet; int gold; }; MOLT_STRUCT(Whole, id, hp, age, a, b, pet, gold)
    struct Near : Thing { int gold; }; MOLT_STRUCT(Near, id, gold)
    struct Far : Creature { int gold; }; MOLT_STRUCT(Far, id, age, gold)
    struct Own : Thing { int gold; }; MOLT_STRUCT(Own, id, hp)
    struct Owner : Creature { Thing pet; int gold; }; MOLT_STRUCT(Owner, id, hp, age, pet)
    struct Opaque : Built {}; MOLT_STRUCT(Opaque, a))",
                          {"-fsyntax-only"});
  for (const char* name : {"Near", "Far", "Own", "Owner", "Opaque"})
    BOOST_TEST(contains(ran.err, fmt::format("a field of {} is missing", name)));
  BOOST_TEST(occurrences(ran.err, "error: ") == 5U, ran.err);
}

BOOST_AUTO_TEST_CASE(an_unlisted_handler_is_named_by_the_compiler_and_again_when_its_message_is_refused) {
  const std::string source = R"(#include <molt/molt.hpp>
    struct Go { using Reply = std::string; }; MOLT_MESSAGE(Go)
    struct ByValue {}; MOLT_MESSAGE(ByValue)
    struct ByReference {}; MOLT_MESSAGE(ByReference)
    struct Later {}; MOLT_MESSAGE(Later)
    struct Forgetful : molt::Service {
      molt::Task<molt::ReplyOf<Go>> on(Go) { co_return (co_await try_call(self(), Later{})).error().what(); }
      void on(ByValue) {}
      void on(const ByReference&) {}
      void on(Later, molt::Reply<>) {}
    };
    MOLT_MODULE(forgetful, Forgetful, Go)
    struct Generic : molt::Service { auto on(const auto& go) { return std::string(go.text); } };
    struct Say { std::string text; using Reply = std::string; }; MOLT_MESSAGE(Say, text)
    const molt_module generic = molt::detail::Module<Generic, Say>::describe("generic");)";
  const Ran ran = compile(MOLT_CXX, source, {"-fsyntax-only"});
  for (const char* name : {"ByValue", "ByReference", "Later"})
    BOOST_TEST(contains(ran.err, fmt::format("'unlisted_message<{}>' is deprecated", name)));
  BOOST_TEST(occurrences(ran.err, "warning: ") == 3U, ran.err);

  TestNode node;
  build_into(node, "forgetful", source);
  node("launch forgetful --name f");
  BOOST_TEST(contains(node("call f Go").get<std::string>(), "unhandled: Later: the service has no handler"));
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
  build_into(node, "shared", "inline int& count() { static int n; return n; } int bump() { return ++count(); }", {},
             "g++");
  BOOST_TEST(contains(node.error("launch shared"), "-fno-gnu-unique"));
}

BOOST_AUTO_TEST_SUITE_END()
