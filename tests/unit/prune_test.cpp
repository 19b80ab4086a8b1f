#include "schema/prune.hpp"

#include <molt/molt.hpp>

#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(prune_test)
using namespace molt::test;

/// What is left of a struct whose field `it` goes from one type to another, and then the misfits and the cuts.
template <class To, class From>
std::string pruned(const From& value) {
  const auto type = [](const std::string& field) {
    return molt::host::Type::parse(fmt::format(R"({{"struct":"Box","fields":{{"it":{}}}}})", field));
  };
  const molt::host::Pruned result =
      molt::host::prune(molt::detail::encode(std::map<std::string, From>{{"it", value}}),
                        type(molt::detail::schema_of<From>()), type(molt::detail::schema_of<To>()), {});
  molt::detail::decode<std::map<std::string, To>>(result.encoded);  // which throws unless the rest fits
  std::string text = molt::host::decode_to_json(result.encoded).dump();
  for (const std::string& field : result.misfits) text += " misfit " + field;
  for (const auto& [field, values] : result.cut) text += " cut " + field;
  return text;
}

enum class Few : std::uint8_t { a };
MOLT_ENUM(Few, a)
enum class More : std::uint8_t { a, b };
MOLT_ENUM(More, a, b)

struct Plain {
  std::vector<Plain> children;
};
MOLT_STRUCT(Plain, children)
struct Named {
  std::vector<Named> children;
  std::string name;
};
MOLT_STRUCT(Named, children, name)
struct Open {
  molt::Unknown rest;
};
MOLT_STRUCT(Open, rest)

BOOST_AUTO_TEST_CASE(a_number_is_lost_only_if_it_does_not_fit) {
  BOOST_TEST(pruned<std::int8_t>(-128) == R"({"it":-128})");
  BOOST_TEST(pruned<std::int8_t>(128) == "{} misfit it");
  BOOST_TEST(pruned<std::uint64_t>(-1) == "{} misfit it");
  BOOST_TEST(pruned<std::int64_t>(UINT64_MAX) == "{} misfit it");
  BOOST_TEST(pruned<float>(0.5) == R"({"it":0.5})");
  BOOST_TEST(contains(pruned<float>(0.1), "misfit it"));
  BOOST_TEST(pruned<float>(1e300) == "{} misfit it");
  BOOST_TEST(pruned<int>(2.0) == R"({"it":2})");
  BOOST_TEST(pruned<int>(2.5) == "{} misfit it");
  BOOST_TEST(pruned<int>("text"s) == "{} misfit it");
}

BOOST_AUTO_TEST_CASE(so_is_an_optional_that_is_empty_and_a_choice_that_is_taken) {
  BOOST_TEST(pruned<int>(std::optional(3)) == R"({"it":3})");
  BOOST_TEST(pruned<int>(std::optional<int>()) == "{} misfit it");
  BOOST_TEST(pruned<Few>(More::a) == R"({"it":"a"})");
  BOOST_TEST(pruned<Few>(More::b) == "{} misfit it.b");
  using Either = std::variant<int, std::string>;
  BOOST_TEST(pruned<std::variant<int>>(Either(1)) == R"({"it":{"i32":1}})");
  BOOST_TEST(pruned<std::variant<int>>(Either("x")) == "{} misfit it.string");
}

BOOST_AUTO_TEST_CASE(a_container_keeps_the_items_that_fit_unless_their_places_matter) {
  BOOST_TEST(pruned<std::vector<Few>>(std::vector{More::b, More::a}) == R"({"it":["a"]} misfit it.b)");
  BOOST_TEST((pruned<std::map<Few, int>>(std::map<More, int>{{More::a, 1}, {More::b, 2}})) ==
             R"({"it":[["a",1]]} misfit it.b)");
  BOOST_TEST((pruned<std::array<Few, 2>>(std::array{More::b, More::a})) == "{} misfit it.b");
  BOOST_TEST((pruned<std::array<int, 1>>(std::array{1, 2})) == R"({"it":[1]} cut it)");
  BOOST_TEST(pruned<std::tuple<int>>(std::pair(1, 2)) == R"({"it":[1]} cut it.1)");
  BOOST_TEST(pruned<std::set<int>>(std::vector{1, 1}) == R"({"it":[1,1]} misfit it)");
}

BOOST_AUTO_TEST_CASE(a_field_is_cut_at_every_depth_under_one_name_unless_it_can_be_kept) {
  const Named tree{{{{}, "leaf"}}, "root"};
  BOOST_TEST(pruned<Plain>(tree) == R"({"it":{"children":[{"children":[]}]}} cut it.name)");
  BOOST_TEST(contains(pruned<Open>(tree), R"("name":"root"}})"));
  BOOST_TEST(pruned<Plain>(molt::Value::of(tree).as<Open>()).ends_with("cut it.Unknown"));
}

BOOST_AUTO_TEST_SUITE_END()
