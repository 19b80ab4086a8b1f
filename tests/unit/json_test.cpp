#include <molt/json.hpp>
#include <molt/net.hpp>

#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(json_test)
using namespace molt::test;
using molt::from_json;
using molt::to_json;

enum class Colour : std::uint8_t { red, green };
MOLT_ENUM(Colour, red, green)

struct Item {
  std::uint8_t count = 7;
  float weight = 0;
};
MOLT_STRUCT(Item, count, weight)

struct Everything {
  std::int64_t low = 0;
  std::uint64_t high = 0;
  double real = 0;
  std::string text;
  molt::Bytes bytes;
  Colour colour{};
  std::optional<bool> maybe;
  std::vector<Item> items;
  std::map<std::string, int> by_name;
  std::map<int, bool> by_number;
  std::variant<Item, std::string> either;
  std::chrono::milliseconds time{};
  molt::Address address;
  molt::Value any;
  molt::Unknown rest;
};
MOLT_STRUCT(Everything, low, high, real, text, bytes, colour, maybe, items, by_name, by_number, either, time, address,
            any, rest)

std::string refusal_of(std::string_view text) {
  return thrown_by([&] { from_json<Everything>(text); });
}

BOOST_AUTO_TEST_CASE(every_type_has_one_spelling_and_comes_back_exactly) {
  constexpr std::string_view text =
      R"({"low":-9223372036854775808,"high":18446744073709551615,"real":0.1,"text":"\"é\n\u0000","bytes":"AP8=",)"
      R"("colour":"green","maybe":null,"items":[{"count":255,"weight":0.1},{"count":0,"weight":3.4028235e+38}],)"
      R"("by_name":{"a":1},"by_number":[[2,true]],"either":{"string":"x"},"time":1000000,"address":":a.1",)"
      R"("any":{"b":[1.5,null]},"newer":9007199254740993})";
  const auto value = from_json<Everything>(text);
  BOOST_TEST(value.high == UINT64_MAX);
  BOOST_TEST(value.bytes == "\0\xff"s);
  BOOST_TEST(to_json(value) == text);
  BOOST_TEST(to_json(from_json<Everything>(to_json(Everything()))) == to_json(Everything()));
  for (const double real : {9007199254740994.0, 1e19, -1e18, 5e-324})
    BOOST_TEST(from_json<double>(to_json(real)) == real);
}

BOOST_AUTO_TEST_CASE(it_takes_text_as_people_save_it_and_what_newer_senders_add) {
  BOOST_TEST(to_json(from_json<Item>("\xef\xbb\xbf{\r\n  \"weight\": 2,\r\n  \"newer\": [{}]\r\n}\r\n\r\n")) ==
             R"({"count":7,"weight":2})");
  BOOST_TEST(to_json(from_json<std::vector<std::uint64_t>>(R"([2.0, 1e3, "18446744073709551615"])")) ==
             "[2,1000,18446744073709551615]");
  BOOST_TEST(from_json<molt::Bytes>(R"("aGk")") == "hi");
}

BOOST_AUTO_TEST_CASE(errors_name_the_field) {
  for (const auto& [text, error] : std::vector<std::pair<std::string, std::string>>{
           {R"({"items": [{}, {"count": 256}]})", "items[1].count: 256 is out of range"},
           {R"({"items": [{"weight": 1e39}]})", "items[0].weight: 1e+39 is out of range"},
           {R"({"low": 1.5})", "low: expected an integer, found 1.5"},
           {R"({"high": 18446744073709551616})", "high: expected an integer, found 1.8446744073709552e+19"},
           {R"({"high": 9007199254740993.0})", "high: expected an integer"},
           {R"({"real": "nan"})", "real: expected a number, found a string"},
           {R"({"high": -1})", "high: -1 is out of range"},
           {R"({"text": null})", "text: expected a string, found null"},
           {R"({"bytes": "a!"})", "bytes: expected base64"},
           {R"({"colour": "blue"})", "colour: 'blue' is not a Colour"},
           {R"({"by_name": {"ada": 1, "bo": true}})", "by_name.bo: expected an integer, found a bool"},
           {R"({"items": [{"count": 1, "count": 2}]})", "items[0].count: the key comes twice"},
           {R"({"items": [{}, tru]})", "items[1]: not JSON: parse error at line 1, column 19"},
           {"{\"text\": \"\xff\"}", "text: not JSON"},
           {"{}\0garbage"s, "not JSON"},
           {"{} {}", "not JSON"},
           {"", "not JSON"},
           {std::string(100'000, '['), "nests more than 128 deep"}})
    BOOST_TEST(contains(refusal_of(text), "bad_json: " + error));
}

BOOST_AUTO_TEST_CASE(what_json_cannot_hold_is_named_or_replaced) {
  BOOST_TEST(thrown_by([] { to_json(Everything{.items = {{.weight = NAN}}}); }) ==
             "bad_message: items[0].weight: JSON has no nan");
  BOOST_TEST(to_json("a\xff"s) == "\"a\uFFFD\"");
}

BOOST_AUTO_TEST_CASE(a_form_is_decoded_as_a_browser_would) {
  BOOST_TEST(to_json(molt::form_fields("a=1+%2B%262&&flag&a=second&%C3%A9=100%&b=c=d")) ==
             R"({"a":"1 +&2","b":"c=d","flag":"","é":"100%"})");
}

BOOST_AUTO_TEST_SUITE_END()
