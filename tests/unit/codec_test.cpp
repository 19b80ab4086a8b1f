#include <boost/preprocessor/repetition/enum_params.hpp>
#include <molt/molt.hpp>
#include <random>

#include "schema/changes.hpp"
#include "schema/words.hpp"
#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(codec_test)
using namespace molt::test;
using molt::detail::decode;
using molt::detail::encode;
namespace host = molt::host;

enum class Suit : std::uint8_t { hearts, spades };
MOLT_ENUM(Suit, hearts, spades)

struct Card {
  Suit suit = Suit::hearts;
  std::uint8_t rank = 1;
  bool operator==(const Card&) const = default;
};
MOLT_STRUCT(Card, suit, rank)

struct Everything {
  bool flag = false;
  std::int64_t whole = 0;
  std::uint64_t natural = 0;
  double real = 0;
  std::string text;
  std::chrono::milliseconds pause{0};
  std::optional<int> maybe;
  std::vector<Card> hand;
  std::array<std::int16_t, 2> pair{};
  std::set<std::string> tags;
  std::map<std::string, int> by_name;
  std::map<int, bool> by_number;
  std::variant<int, Card> either;
  bool operator==(const Everything&) const = default;
};
MOLT_STRUCT(Everything, flag, whole, natural, real, text, pause, maybe, hand, pair, tags, by_name, by_number, either)

std::string pack(const Json& json) {
  const std::vector<std::uint8_t> bytes = Json::to_msgpack(json);
  return {bytes.begin(), bytes.end()};
}

template <class T>
host::Type type_of() {
  return host::Type::parse(molt::detail::schema_of<T>());
}

Everything random_value(std::mt19937_64& random) {
  const auto bits = [&] { return random() >> (random() % 64); };
  Everything value{.flag = random() % 2 == 0,
                   .whole = static_cast<std::int64_t>(random() % 2 == 0 ? bits() : ~bits()),
                   .natural = bits(),
                   .real = static_cast<double>(bits()) / 7,
                   .text = std::string(bits() % 300, 'x'),
                   .pause = std::chrono::milliseconds(bits() % 100'000),
                   .hand = std::vector<Card>(random() % 20, {Suit::spades, static_cast<std::uint8_t>(random())}),
                   .pair = {static_cast<std::int16_t>(random()), -1},
                   .tags = {"a", std::to_string(bits())},
                   .by_name = {{std::to_string(bits()), 1}},
                   .by_number = {{static_cast<int>(random()), true}}};
  if (value.flag) value.maybe = -129, value.either = Card{};
  return value;
}

BOOST_AUTO_TEST_CASE(an_independent_library_reads_and_writes_the_same_values) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 300; ++i) {
    const Everything value = random_value(random);
    const Json json = Json::from_msgpack(encode(value));
    BOOST_REQUIRE(json["whole"] == value.whole && json["natural"] == value.natural && json["text"] == value.text);
    BOOST_REQUIRE(json["real"] == value.real && json["hand"].size() == value.hand.size());
    BOOST_REQUIRE(decode<Everything>(pack(json)) == value);
    BOOST_REQUIRE(decode<Everything>(host::encode_json(json, type_of<Everything>(), host::Source::command)) == value);
  }
}

BOOST_AUTO_TEST_CASE(names_and_not_positions_travel) {
  const Json json = Json::from_msgpack(
      encode(Everything{.pause = 2ms, .hand = {{Suit::spades, 3}}, .by_number = {{4, true}}, .either = Card{}}));
  BOOST_TEST(json["hand"].dump() == R"([{"suit":"spades","rank":3}])");
  BOOST_TEST(json["pause"] == 2'000'000);
  BOOST_TEST(json["by_number"].dump() == "[[4,true]]");
  BOOST_TEST(json["either"].contains("Card"));
  BOOST_TEST((decode<Card>(pack({{"later", {1, {{"x", 2}}}}, {"rank", 9}})) == Card{Suit::hearts, 9}));
}

BOOST_AUTO_TEST_CASE(a_value_that_does_not_fit_is_named_and_never_misread) {
  const auto misfit = [](const char* json) { return thrown_by([&] { decode<Everything>(pack(Json::parse(json))); }); };
  BOOST_TEST(misfit(R"({"hand": [{}, {"rank": 256}]})") == "bad_message: hand[1].rank: 256 is out of range");
  BOOST_TEST(contains(misfit(R"({"natural": -1})"), "natural: -1 is out of range"));
  BOOST_TEST(contains(misfit(R"({"whole": 1.5})"), "expected an integer"));
  BOOST_TEST(contains(misfit(R"({"hand": [{"suit": "clubs"}]})"), "'clubs' is not a Suit"));
  BOOST_TEST(contains(misfit(R"({"pause": 1500})"), "does not fit the field's unit"));
  BOOST_TEST(contains(misfit(R"({"pair": [1, 2, 3]})"), "bad_message: pair"));
}

BOOST_AUTO_TEST_CASE(cut_oversized_and_deep_input_is_refused) {
  std::mt19937_64 random(2);
  const std::string whole = encode(random_value(random));
  for (std::size_t size = 0; size < whole.size(); ++size)
    BOOST_REQUIRE(contains(thrown_by([&] { decode<Everything>(whole.substr(0, size)); }), "bad_message"));
  BOOST_TEST(contains(thrown_by([] { decode<std::vector<Card>>("\xdd\xff\xff\xff\xff"); }), "cut short"));
  const std::string deep = std::string(200'000, '\x91') + "\x01";
  BOOST_TEST(contains(thrown_by([&] { decode<molt::Value>(deep); }), "nests more than 128"));
  BOOST_TEST(contains(thrown_by([&] { host::decode_to_json(deep); }), "nests more than 256"));
  BOOST_TEST(contains(thrown_by([] { host::parse_json(std::string(200'000, '[')); }), "nests"));
}

BOOST_AUTO_TEST_CASE(invalid_utf8_is_carried_whole_and_replaced_only_for_display) {
  const std::string bytes = encode(std::string("a\xff"));
  BOOST_TEST(decode<std::string>(bytes) == "a\xff");
  BOOST_TEST(host::dump_json(host::decode_to_json(bytes)) == "\"a\xef\xbf\xbd\"");
}

BOOST_AUTO_TEST_CASE(what_people_type_is_strict_about_names_and_easy_about_spelling) {
  const auto typed = [](const char* json) {
    return decode<Everything>(host::encode_json(host::parse_json(json), type_of<Everything>(), host::Source::command));
  };
  BOOST_TEST(contains(thrown_by([&] { typed(R"({"txet": ""})"); }), "did you mean 'text'"));
  BOOST_TEST(contains(thrown_by([&] { typed(R"({"whole": 1, "whole": 2})"); }), "whole"));
  BOOST_TEST((typed(R"({"pause": "1.5 s"})").pause == 1500ms));
  BOOST_TEST((typed(R"({"hand": [{"suit": "Spades"}]})").hand.at(0).suit == Suit::spades));
  BOOST_TEST(host::parse_duration("1h 30m").value_or(0) == 5'400'000'000'000);
  BOOST_TEST(host::parse_size("64MiB").value_or(0) == 64U << 20U);
  for (const char* wrong : {"", "5", "-1s", "5 parsecs", "1e99s"}) BOOST_TEST(!host::parse_duration(wrong), wrong);
}

BOOST_AUTO_TEST_CASE(the_largest_float_can_be_typed_as_to_json_spells_it) {
  const auto typed = [](const char* json) {
    return host::encode_json(host::parse_json(json), type_of<float>(), host::Source::command);
  };
  BOOST_TEST(decode<float>(typed("3.4028235e+38")) == std::numeric_limits<float>::max());
  BOOST_TEST(contains(thrown_by([&] { typed("-3.4028236e+38"); }), "out of range"));
}

template <class From, class To>
bool loses() {
  host::ModuleSchema from;
  host::ModuleSchema to;
  from.state = type_of<From>();
  to.state = type_of<To>();
  return std::ranges::any_of(host::compare(from, to).changes, &host::Change::loses);
}

BOOST_AUTO_TEST_CASE(only_changes_that_keep_every_value_pass_as_lossless) {
  BOOST_TEST((!loses<std::int32_t, std::int64_t>() && !loses<std::uint32_t, std::int64_t>()));
  BOOST_TEST((!loses<float, double>() && !loses<std::int32_t, double>() && !loses<Card, std::optional<Card>>()));
  BOOST_TEST((loses<std::int64_t, std::int32_t>() && loses<std::int32_t, std::uint64_t>()));
  BOOST_TEST((loses<std::int64_t, double>() && loses<std::optional<Card>, Card>()));
  BOOST_TEST((loses<std::vector<int>, std::set<int>>() && loses<std::variant<int, Card>, std::variant<int>>()));
}

struct Boxed {
  std::vector<molt::Value> values;
};
MOLT_STRUCT(Boxed, values)

BOOST_AUTO_TEST_CASE(a_value_has_its_own_128_levels_wherever_it_is) {
  const auto nested = [](int depth) { return molt::Value::from_encoded(std::string(depth, '\x91') + "\x01"); };
  const Boxed boxed{{nested(128)}};
  BOOST_TEST((decode<Boxed>(encode(boxed)).values == boxed.values));
  BOOST_TEST((decode<Card>(encode(boxed)) == Card()));  // as a field that is skipped
  const std::string shown = host::dump_json(host::decode_to_json(encode(boxed)));
  BOOST_TEST(host::encode_json(host::parse_json(shown), type_of<Boxed>(), host::Source::command) == encode(boxed));
  BOOST_TEST(contains(thrown_by([&] { nested(129); }), "nests more than 128"));
  BOOST_TEST(contains(thrown_by([&] { molt::Value::of(boxed); }), "nests more than 128"));
  BOOST_TEST((molt::Value::of(Boxed{{nested(126)}}).as<Boxed>().values.at(0) == nested(126)));
}

BOOST_AUTO_TEST_CASE(values_are_equal_whatever_their_widths_and_the_order_of_their_keys) {
  const auto same = [](const std::string& a, const std::string& b) {
    return molt::Value::from_encoded(a) == molt::Value::from_encoded(b);
  };
  BOOST_TEST(same("\xcc\x80", "\xd3\0\0\0\0\0\0\0\x80"s));
  BOOST_TEST(same("\xd0\xdf", "\xd2\xff\xff\xff\xdf"));
  BOOST_TEST(same("\xcf\0\0\0\0\0\0\0\5"s, "\5"));
  BOOST_TEST(same(encode(0.5F), encode(0.5)));
  BOOST_TEST(same("\x91\xa1x", "\xdc\0\1\xd9\1x"s));
  BOOST_TEST(same("\x82\xa1x\1\xa1y\2", "\xde\0\2\xa1y\xcc\2\xa1x\1"s));
  BOOST_TEST(!same(encode(UINT64_MAX), encode(-1)));
  BOOST_TEST(!same(encode(1), encode(1.0)));
  BOOST_TEST(!same(encode(0.1F), encode(0.1)));
  BOOST_TEST(!same("\x92\1\2", "\x92\2\1"));
  BOOST_TEST(!same("\x82\xa1x\1\xa1y\2", "\x82\xa1x\2\xa1y\1"));
}

struct Wide {
  int BOOST_PP_ENUM_PARAMS(256, field);
};
MOLT_STRUCT(Wide, BOOST_PP_ENUM_PARAMS(256, field))

BOOST_AUTO_TEST_CASE(a_struct_may_have_256_fields) {
  const std::string bytes = encode(Wide{.field0 = 1, .field255 = 2});
  BOOST_TEST(host::decode_to_json(bytes).size() == 256U);
  BOOST_TEST(host::decode_to_json(bytes)["field0"] == 1);
  BOOST_TEST(decode<Wide>(bytes).field255 == 2);
}

BOOST_AUTO_TEST_SUITE_END()
