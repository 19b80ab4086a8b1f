#include "schema/peers.hpp"

#include <molt/molt.hpp>
#include <molt/services/datacenter.hpp>
#include <molt/services/store.hpp>
#include <molt/services/tables.hpp>

#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(peers_test)
using namespace molt::test;
using molt::host::ModuleSchema;
using molt::host::Peer;

/// A message of the global namespace, as a schema has it. `fields` is JSON without its braces.
std::string message(const std::string& fields, const std::string& reply = R"("null")") {
  return fmt::format(R"("scope":"","type":{{"struct":"M","fields":{{{}}}}},"reply":{})", fields, reply);
}
std::string record(const std::string& fields) { return fmt::format(R"({{"struct":"R","fields":{{{}}}}})", fields); }

template <class M>
std::string standard() {
  return molt::detail::describe_message<M, true>();
}

ModuleSchema sends(const std::string& body, const std::string& name = "Pay") {
  return ModuleSchema::parse(fmt::format(R"({{"sends":[{{"name":"{}",{}}}]}})", name, body));
}
ModuleSchema handles(const std::string& body, const std::string& name = "Pay") {
  return ModuleSchema::parse(fmt::format(R"({{"messages":{{"{}":{{{}}}}}}})", name, body));
}

/// The fields that are lost if the first of each pair becomes the second.
std::string lost(const std::vector<std::pair<ModuleSchema, std::optional<ModuleSchema>>>& modules) {
  std::vector<Peer> peers;
  for (const auto& [before, after] : modules)
    peers.push_back({std::to_string(peers.size()), &before, after ? &*after : &before});
  Words fields;
  for (const molt::host::Breach& breach : find_breaches(peers)) fields.push_back(breach.change.field);
  return fmt::format("{}", fmt::join(fields, " "));
}

const std::string gold = R"("gold":"i32")";

std::string sender_changes(const std::string& from, const std::string& to, const std::string& handled) {
  return lost({{sends(from), sends(to)}, {handles(handled), {}}});
}

BOOST_AUTO_TEST_CASE(a_sender_may_add_a_field_but_not_rename_remove_widen_or_retype_one) {
  const auto becomes = [](const std::string& fields) {
    return sender_changes(message(gold), message(fields), message(gold));
  };
  BOOST_TEST(becomes(gold + R"(,"note":"string")") == "");
  BOOST_TEST(becomes(R"("gold":"i16")") == "");
  for (const char* fields :
       {R"("coins":"i32")", "", R"("gold":"i64")", R"("gold":"string")", R"("gold":{"optional":"i32"})"})
    BOOST_TEST(becomes(fields) == "Pay.gold", fields);
}

BOOST_AUTO_TEST_CASE(a_pair_is_still_watched_after_each_side_has_added_a_field_of_its_own) {
  const std::string note = R"(,"note":"string")";
  const std::string handled = message(gold + R"(,"tag":"i32")");
  BOOST_TEST(sender_changes(message(gold + note), message(R"("coins":"i32")" + note), handled) == "Pay.gold");
  BOOST_TEST(sender_changes(message(gold + note), message(gold), handled) == "");
  BOOST_TEST(sender_changes(message(gold), message(gold + R"(,"tag":"string")"), handled) == "Pay.tag");
}

BOOST_AUTO_TEST_CASE(nested_fields_and_enumerators_count) {
  const auto items = [](const std::string& fields) { return message(R"("items":{"list":)" + record(fields) + "}"); };
  BOOST_TEST(sender_changes(items(gold), items(R"("coins":"i32")"), items(gold)) == "Pay.items.gold");
  const std::string two = message(R"("suit":{"enum":["a","b"]})");
  BOOST_TEST(sender_changes(two, message(R"("suit":{"enum":["a","b","c"]})"), two) == "Pay.suit.c");
  BOOST_TEST(sender_changes(two, message(R"("suit":{"enum":["a"]})"), two) == "");
}

BOOST_AUTO_TEST_CASE(a_caller_may_stop_reading_a_field_of_the_reply_but_not_look_for_it_under_another_name) {
  const std::string both = message(gold, record(R"("a":"i32","b":"i32")"));
  BOOST_TEST(sender_changes(both, message(gold, record(R"("a":"i32")")), both) == "");
  BOOST_TEST(sender_changes(both, message(gold), both) == "");
  BOOST_TEST(sender_changes(both, message(gold, record(R"("a":"i32","b":"i32","c":"i32")")), both) == "");
  BOOST_TEST(sender_changes(both, message(gold, record(R"("a":"i32","c":"i32")")), both) == "Pay.reply.b");
}

BOOST_AUTO_TEST_CASE(a_handler_may_not_widen_a_reply_past_what_its_caller_reads_unless_both_change) {
  const std::string narrow = message(gold, R"("i32")");
  const std::string wide = message(gold, R"("i64")");
  BOOST_TEST(lost({{sends(narrow), {}}, {handles(narrow), handles(wide)}}) == "Pay.reply");
  BOOST_TEST(lost({{sends(narrow), {}}, {handles(narrow), handles(message(gold))}}) == "Pay.reply");
  BOOST_TEST(lost({{sends(message(gold)), {}}, {handles(narrow), handles(wide)}}) == "");
  BOOST_TEST(lost({{sends(narrow), sends(wide)}, {handles(narrow), handles(wide)}}) == "");
}

BOOST_AUTO_TEST_CASE(a_message_that_is_renamed_past_its_handler_is_lost_and_one_that_is_given_up_is_not) {
  const ModuleSchema pay = sends(message(gold));
  BOOST_TEST(lost({{pay, sends(message(gold), "Payment")}, {handles(message(gold)), {}}}) == "Pay");
  BOOST_TEST(lost({{pay, sends(message(R"("text":"string")"), "Chat")}, {handles(message(gold)), {}}}) == "");
}

BOOST_AUTO_TEST_CASE(a_name_that_several_modules_use_proves_nothing) {
  const auto beside_the_standard_ones = [](const std::string& from, const std::string& to, const std::string& own_from,
                                           const std::string& own_to) {
    return lost({{sends(from, "Get"), sends(to, "Get")},
                 {handles(own_from, "Get"), handles(own_to, "Get")},
                 {handles(standard<molt::store::Get>(), "Get"), {}},
                 {handles(standard<molt::tables::Get>(), "Get"), {}},
                 {handles(standard<molt::datacenter::Get>(), "Get"), {}}});
  };
  const std::string key = message(R"("key":"string")", R"("any")");
  const std::string item = message(R"("item":"string")", R"("any")");
  BOOST_TEST(beside_the_standard_ones(key, item, key, item) == "");
  BOOST_TEST(beside_the_standard_ones(key, item, key, key) == "Get.key");
  BOOST_TEST(beside_the_standard_ones(standard<molt::tables::Get>(), standard<molt::store::Get>(), key, key) == "");
  BOOST_TEST(beside_the_standard_ones(message(gold), message(R"("coins":"i32")"), item, item) == "");
}

BOOST_AUTO_TEST_CASE(a_module_without_a_list_is_checked_as_a_handler_only) {
  const std::string released = R"("type":)" + record(gold);
  BOOST_TEST(sender_changes(message(gold), message(R"("coins":"i32")"), released) == "Pay.gold");
  BOOST_TEST(lost({{ModuleSchema::parse("{}"), sends(message(R"("coins":"i32")"))}, {handles(released), {}}}) == "");
}

BOOST_AUTO_TEST_CASE(a_handler_moves_first_when_it_gains_and_last_when_it_loses) {
  const std::string more = message(gold + R"(,"note":"string")");
  const ModuleSchema sends_less = sends(message(gold));
  const ModuleSchema sends_more = sends(more);
  const ModuleSchema handles_less = handles(message(gold));
  const ModuleSchema handles_more = handles(more);
  const Peer sender_up{"s", &sends_less, &sends_more};
  const Peer handler_up{"h", &handles_less, &handles_more};
  BOOST_TEST((must_move_before(handler_up, sender_up) && !must_move_before(sender_up, handler_up)));
  const Peer sender_down{"s", &sends_more, &sends_less};
  const Peer handler_down{"h", &handles_more, &handles_less};
  BOOST_TEST((must_move_before(sender_down, handler_down) && !must_move_before(handler_down, sender_down)));
}

BOOST_AUTO_TEST_SUITE_END()
