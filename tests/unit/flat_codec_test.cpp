// Values made of numbers alone take a short way through the codec, which must give what the long way does.
#include <molt/molt.hpp>
#include <random>

#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(flat_codec_test)
using namespace molt::test;
using molt::detail::decode;
using molt::detail::encode;

struct Spot {
  float x = 0;
  std::int16_t height = 7;
  bool operator==(const Spot&) const = default;
};
MOLT_STRUCT(Spot, x, height)

struct Soldier {
  std::uint64_t id = 0;
  Spot spot;
  bool a_field_whose_name_needs_a_longer_header = false;
  double stamina = 0;
  std::int64_t seven77 = 0;
  std::uint8_t rank = 0;
  bool operator==(const Soldier&) const = default;
};
MOLT_STRUCT(Soldier, id, spot, a_field_whose_name_needs_a_longer_header, stamina, seven77, rank)
static_assert(molt::detail::Flat<Soldier>);

struct Camp {
  std::vector<Camp> inner;
  std::vector<Soldier> soldiers;
};
MOLT_STRUCT(Camp, inner, soldiers)

std::vector<Soldier> random_army(std::size_t count) {
  std::mt19937_64 random(count);
  const auto bits = [&] { return random() % 2 == 0 ? random() >> (random() % 64) : ~(random() >> (random() % 64)); };
  std::vector<Soldier> army(count);
  for (Soldier& each : army) {
    each = {bits(),
            {static_cast<float>(bits() % 999) / 8, static_cast<std::int16_t>(bits())},
            bits() % 2 == 0,
            static_cast<double>(bits()) / 7,
            static_cast<std::int64_t>(bits()),
            static_cast<std::uint8_t>(bits())};
  }
  return army;
}

/// From a block of exactly that size, so that a sanitizer sees any read past its end.
template <class T>
T decode_alone(std::string_view bytes) {
  const std::vector<char> block(bytes.begin(), bytes.end());
  return decode<T>({block.data(), block.size()});
}

template <class T>
std::string hex(const T& value) {
  BOOST_TEST((decode_alone<T>(encode(value)) == value));
  const std::string bytes = encode(value);
  return fmt::format("{:02x}", fmt::join(std::vector<std::uint8_t>(bytes.begin(), bytes.end()), ""));
}

BOOST_AUTO_TEST_CASE(numbers_keep_the_forms_of_encoding_1) {
  const std::map<std::int64_t, std::string> forms{{0, "00"},
                                                  {127, "7f"},
                                                  {128, "cd0080"},
                                                  {65'535, "cdffff"},
                                                  {65'536, "ce00010000"},
                                                  {UINT32_MAX, "ceffffffff"},
                                                  {UINT32_MAX + 1L, "cf0000000100000000"},
                                                  {INT64_MAX, "cf7fffffffffffffff"},
                                                  {-1, "ff"},
                                                  {-32, "e0"},
                                                  {-33, "d2ffffffdf"},
                                                  {INT32_MIN, "d280000000"},
                                                  {INT32_MIN - 1L, "d3ffffffff7fffffff"},
                                                  {INT64_MIN, "d38000000000000000"}};
  for (const auto& form : forms) {
    const auto check = [&]<class T>(T narrow) {
      if (std::cmp_equal(narrow, form.first)) {
        BOOST_TEST(hex(narrow) == form.second);
      } else {
        BOOST_TEST(contains(thrown_by([&] { decode_alone<T>(encode(form.first)); }), "out of range"));
      }
    };
    using Integers = boost::mp11::mp_list<std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                                          std::uint16_t, std::uint32_t, std::uint64_t>;
    boost::mp11::mp_for_each<Integers>([&]<class T>(T /*zero*/) { check(static_cast<T>(form.first)); });
  }
  BOOST_TEST(hex(UINT64_MAX) == "cfffffffffffffffff");
  BOOST_TEST(contains(thrown_by([] { decode<std::int64_t>(encode(UINT64_MAX)); }), "out of range"));
  BOOST_TEST(hex(true) == "c3");
  BOOST_TEST(hex(0.5) == "cb3fe0000000000000");
  BOOST_TEST(hex(Spot{0.5F, -40}) == "82a178ca3f000000a6686569676874d2ffffffd8");
}

BOOST_AUTO_TEST_CASE(runs_of_any_length_come_back_whole_in_this_and_in_another_librarys_forms) {
  for (const std::size_t count : {0, 1, 2, 3, 4, 5, 9, 10, 11, 15, 16, 17, 1365, 1366, 1367, 5000}) {
    const std::vector<Soldier> army = random_army(count);
    BOOST_TEST((decode_alone<std::vector<Soldier>>(encode(army)) == army));
    const std::vector<std::uint8_t> shortest = Json::to_msgpack(Json::from_msgpack(encode(army)));
    BOOST_TEST((decode_alone<std::vector<Soldier>>(std::string(shortest.begin(), shortest.end())) == army));
  }
}

BOOST_AUTO_TEST_CASE(keys_that_are_nearly_right_are_not_taken_for_fields) {
  const std::vector<Soldier> army(8, {1, {2, 3}, true, 4, 5, 6});
  const std::string whole = encode(army);
  for (const std::string key : {"id", "height", "a_field_whose_name_needs_a_longer_header", "seven77", "rank"}) {
    for (std::size_t letter = 0; letter < key.size(); ++letter) {
      std::string bytes = whole;
      bytes.at(bytes.find(key) + letter) = '?';
      const auto read = decode_alone<std::vector<Soldier>>(bytes);
      BOOST_REQUIRE(read.at(0) != army[0] && read.at(1) == army[1]);
    }
  }
  const std::vector<std::uint8_t> other = Json::to_msgpack(Json::parse(R"([{"height": 1, "x": 2}, {"x": 3}])"));
  BOOST_TEST((decode<std::vector<Spot>>(std::string(other.begin(), other.end())) == std::vector<Spot>{{2, 1}, {3, 7}}));
}

BOOST_AUTO_TEST_CASE(cut_or_overlong_input_is_refused) {
  const auto check = []<class T>(const T& value) {
    const std::string whole = encode(value);
    for (std::size_t size = 0; size < whole.size(); ++size)
      BOOST_REQUIRE(contains(thrown_by([&] { decode_alone<T>(whole.substr(0, size)); }), "bad_message"));
    BOOST_TEST(contains(thrown_by([&] { decode_alone<T>(whole + '\0'); }), "bad_message"));
  };
  check(random_army(1).front());
  check(random_army(6));
  check(1.5);
}

BOOST_AUTO_TEST_CASE(their_levels_count_towards_the_limit) {
  // Each camp is two levels, and a soldier with his spot two more.
  Camp camp{{}, random_army(3)};
  for (int camps = 1; camps < 63; ++camps) camp = {{camp}, {}};
  const std::string deepest = encode(camp);
  BOOST_TEST(encode(decode<Camp>(deepest)) == deepest);
  BOOST_TEST(contains(thrown_by([&] { encode(std::vector{camp}); }), "nests more than 128"));
  BOOST_TEST(contains(thrown_by([&] { decode<std::vector<Camp>>("\x91" + deepest); }), "nests more than 128"));
}

BOOST_AUTO_TEST_SUITE_END()
