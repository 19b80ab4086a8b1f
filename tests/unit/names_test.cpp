#include "core/names.hpp"

#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(names_test)
using molt::test::Words;

BOOST_AUTO_TEST_CASE(names_keep_their_order_whichever_are_released) {
  molt::host::Names names;
  for (const char* name : {"a", "b", "c", "d"}) BOOST_TEST(names.claim(name, 1) == 1U);
  BOOST_TEST(names.claim("c", 2) == 1U);
  names.release("c", 2);
  names.release("b", 1);
  names.release("a", 1);
  names.claim("a", 1);
  BOOST_TEST(names.first_of(1) == "c");
  BOOST_TEST(names.release_all(1) == (Words{"c", "d", "a"}));
  BOOST_TEST(names.find("d") == 0U);
}

BOOST_AUTO_TEST_SUITE_END()
