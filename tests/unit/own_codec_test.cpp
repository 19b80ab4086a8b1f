#include <molt/molt.hpp>
#include <random>
#include <sstream>

#include "support/support.hpp"

template <>
struct molt::Codec<std::mt19937> {
  static std::string encode(const std::mt19937& random) { return (std::ostringstream() << random).str(); }
  static std::mt19937 decode(const std::string& text) {
    std::mt19937 random;
    if (!(std::istringstream(text) >> random)) throw std::invalid_argument("it is no generator");
    return random;
  }
};

BOOST_AUTO_TEST_SUITE(own_codec_test)
using namespace molt::test;
using molt::Value;

struct Piece {
  int id = 0;
};

struct Table : Piece {
  std::mt19937 random;
  std::vector<std::pair<int, std::string>> seats;
  std::tuple<bool, double, std::optional<int>> turn;
};
MOLT_STRUCT(Table, id, random, seats, turn)

std::string from_json(const std::string& json) {
  using namespace molt::host;
  return encode_json(parse_json(json), Type::parse(molt::detail::schema_of<Table>()), Source::command);
}

BOOST_AUTO_TEST_CASE(a_generator_goes_on_where_it_was_and_tuples_are_arrays) {
  Table table{{7}, {}, {{1, "ann"}}, {true, 0.5, 3}};
  table.random.discard(1000);
  auto copy = Value::of(table).as<Table>();
  BOOST_TEST((copy.id == 7 && copy.random() == table.random() && copy.seats == table.seats && copy.turn == table.turn));
  BOOST_TEST(molt::host::decode_to_json(Value::of(table).encoded())["seats"].dump() == R"([[1,"ann"]])");
  BOOST_TEST(Value::from_encoded(from_json(R"({"seats": [[2, "bo"]]})")).as<Table>().seats.at(0).second == "bo");
}

BOOST_AUTO_TEST_CASE(what_does_not_fit_is_refused_by_its_field) {
  BOOST_TEST(thrown_by([] { static_cast<void>(Value::from_encoded(from_json(R"({"random": "x"})")).as<Table>()); }) ==
             "bad_message: random: it is no generator");
  BOOST_TEST(contains(thrown_by([] { from_json(R"({"seats": [[2]]})"); }), "seats[0]: expected 2 items, found 1"));
  BOOST_TEST(contains(thrown_by([] { static_cast<void>(Value::of(std::tuple(1, 2, 3)).as<std::pair<int, int>>()); }),
                      "3 items do not fit"));
}

struct OldCard {
  molt::Unknown rest;
  int rank = 0;
};
MOLT_STRUCT(OldCard, rest, rank)

struct NewCard {
  std::vector<std::string> effects;
  int rank = 0;
  bool foil = false;
  bool operator==(const NewCard&) const = default;
};
MOLT_STRUCT(NewCard, effects, rank, foil)

BOOST_AUTO_TEST_CASE(an_old_build_that_writes_a_record_back_keeps_the_new_builds_fields) {
  auto cards = Value::of(std::vector<NewCard>{{{"flying"}, 1, true}, {{}, 2, false}}).as<std::vector<OldCard>>();
  cards.front().rank = 9;
  const auto again = Value::of(Value::of(cards).as<std::vector<OldCard>>()).as<std::vector<NewCard>>();
  BOOST_TEST((again == std::vector<NewCard>{{{"flying"}, 9, true}, {{}, 2, false}}));
  BOOST_TEST(molt::host::Type::parse(molt::detail::schema_of<OldCard>()).text() == "{rank: i32, ...}");
}

struct RankedCard {
  static constexpr int state_version = 2;
  int level = 0;
  molt::Unknown rest;
};
MOLT_STRUCT(RankedCard, level, rest)

struct Collector : molt::Service {
  RankedCard state;
  using Earlier = molt::Versions<OldCard>;
  static void migrate(OldCard& from, RankedCard& to) { to.level = from.rank; }
};

BOOST_AUTO_TEST_CASE(a_migration_passes_on_what_was_unknown_but_not_what_it_has_renamed) {
  Collector collector;
  molt::detail::StateOf<Collector>::restore(collector, 1, Value::of(NewCard{{}, 4, true}).encoded());
  BOOST_TEST(molt::host::decode_to_json(Value::of(collector.state).encoded()).dump() ==
             R"({"level":4,"effects":[],"foil":true})");
}

BOOST_AUTO_TEST_SUITE_END()
