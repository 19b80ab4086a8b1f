// Boost.Describe's loop over a list of names ends at 52. This one takes its place, and goes past 256.
#pragma once

#include <boost/describe/detail/pp_for_each.hpp>

#undef BOOST_DESCRIBE_PP_FOR_EACH
#define BOOST_DESCRIBE_PP_FOR_EACH(F, T, ...) __VA_OPT__(MOLT_DETAIL_SCAN_27(MOLT_DETAIL_EACH_1(F, T, __VA_ARGS__)))

// A macro cannot call itself, so the last of these leaves the rest of the list for the next scan of its output.
#define MOLT_DETAIL_EACH_1(F, T, x, ...) MOLT_DETAIL_ONE(F, T, x) __VA_OPT__(MOLT_DETAIL_EACH_2(F, T, __VA_ARGS__))
#define MOLT_DETAIL_EACH_2(F, T, x, ...) MOLT_DETAIL_ONE(F, T, x) __VA_OPT__(MOLT_DETAIL_EACH_3(F, T, __VA_ARGS__))
#define MOLT_DETAIL_EACH_3(F, T, x, ...) MOLT_DETAIL_ONE(F, T, x) __VA_OPT__(MOLT_DETAIL_EACH_4(F, T, __VA_ARGS__))
#define MOLT_DETAIL_EACH_4(F, T, x, ...) MOLT_DETAIL_ONE(F, T, x) __VA_OPT__(MOLT_DETAIL_EACH_5(F, T, __VA_ARGS__))
#define MOLT_DETAIL_EACH_5(F, T, x, ...) MOLT_DETAIL_ONE(F, T, x) __VA_OPT__(MOLT_DETAIL_EACH_6(F, T, __VA_ARGS__))
#define MOLT_DETAIL_EACH_6(F, T, x, ...) MOLT_DETAIL_ONE(F, T, x) __VA_OPT__(MOLT_DETAIL_EACH_7(F, T, __VA_ARGS__))
#define MOLT_DETAIL_EACH_7(F, T, x, ...) \
  MOLT_DETAIL_ONE(F, T, x) __VA_OPT__(MOLT_DETAIL_EACH_AGAIN MOLT_DETAIL_NO_ARGUMENTS(F, T, __VA_ARGS__))
#define MOLT_DETAIL_EACH_AGAIN() MOLT_DETAIL_EACH_1
#define MOLT_DETAIL_NO_ARGUMENTS ()

// The item is empty after a comma at the end of a list.
#define MOLT_DETAIL_ONE(F, T, ...) __VA_OPT__(F(T, __VA_ARGS__))

#define MOLT_DETAIL_SCAN_27(...) MOLT_DETAIL_SCAN_9(MOLT_DETAIL_SCAN_9(MOLT_DETAIL_SCAN_9(__VA_ARGS__)))
#define MOLT_DETAIL_SCAN_9(...) MOLT_DETAIL_SCAN_3(MOLT_DETAIL_SCAN_3(MOLT_DETAIL_SCAN_3(__VA_ARGS__)))
#define MOLT_DETAIL_SCAN_3(...) MOLT_DETAIL_SCAN(MOLT_DETAIL_SCAN(MOLT_DETAIL_SCAN(__VA_ARGS__)))
#define MOLT_DETAIL_SCAN(...) __VA_ARGS__
