#include "core/series.hpp"

#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(series_test)
using molt::host::Series;

BOOST_AUTO_TEST_CASE(a_named_series_ends_with_its_last_writer) {
  Series series;
  for (const int writer : {1, 2}) series.record(MOLT_METRIC_COUNTER, {"wins", "m", "ann"}, writer, 1);
  series.writer_ended(1);
  BOOST_TEST(series.all().at(0).value == 2);
  series.writer_ended(2);
  BOOST_TEST(series.all().empty());
}

BOOST_AUTO_TEST_CASE(a_modules_series_outlives_its_writers_until_its_room_is_needed) {
  Series series;
  const auto add = [&](const std::string& name, int writer) {
    return series.record(MOLT_METRIC_COUNTER, {name, "m", ""}, writer, 1);
  };
  add("a", 1);
  series.writer_ended(1);
  add("a", 2);
  add("b", 3);
  series.writer_ended(3);
  BOOST_TEST(series.record(MOLT_METRIC_GAUGE, {"a", "other", ""}, 4, 1) == MOLT_REFUSED);
  for (std::size_t i = 0; i < Series::limit - 1; ++i) BOOST_REQUIRE(add("c" + std::to_string(i), 4) == MOLT_OK);
  BOOST_TEST(add("d", 4) == MOLT_REFUSED);
  const std::vector<Series::Sample> all = series.all();
  BOOST_TEST(all.size() == Series::limit);
  BOOST_TEST((all.at(0).key.name == "a" && all.at(0).value == 2 && all.at(1).key.name == "c0"));
}

BOOST_AUTO_TEST_SUITE_END()
