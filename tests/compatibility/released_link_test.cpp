// A node of the release and one of today in one cluster, as in the middle of a rolling restart.
#include "release.hpp"

namespace molt::test {

struct MixedCluster {
  MixedCluster() {
    old_node.start(released_molt);
    new_node.start(todays_molt);
    for (const auto& [from, to] : both_ways)
      eventually([&] { return from->respond("call e@" + to + " Pass")["ok"] == true; });
  }

  [[nodiscard]] std::string file(const std::string& name) const {
    return fmt::format("{}name = '{}'\n[cluster]\nservers = [{}]\nremote_admin = true\nnode_timeout = '20s'\n{}{}{}",
                       bare_node, name, nats.url(), service_entry("envoy", "e"), service_entry("counter", "c"),
                       with_datacenter);
  }

  static Json order(const Deployment& node, const std::string& verb, const std::string& what) {
    return node(fmt::format("call e Do {} --timeout 60s", Json{{"verb", verb}, {"what", what}}.dump()));
  }

  NatsServer nats;
  Deployment old_node{file("old")};
  Deployment new_node{file("new") + "[[entity]]\nmodule = 'counter'\nname = 'total'\n"};
  /// Each node, and the other's name.
  const std::array<std::pair<Deployment*, std::string>, 2> both_ways{{{&old_node, "new"}, {&new_node, "old"}}};
};

}  // namespace molt::test

BOOST_FIXTURE_TEST_SUITE(released_link_test, molt::test::MixedCluster)
using namespace molt::test;

BOOST_AUTO_TEST_CASE(sends_calls_forwards_and_failures_cross_in_order) {
  for (const auto& [from, to] : both_ways) {
    const Json burst{{"to", "e@" + to}, {"how", "mixed"}, {"count", 600}, {"size", 500'000}, {"back", 100}};
    BOOST_TEST((*from)("call e Burst " + burst.dump() + " --timeout 60s") == Json({{"ok", 600}}));
    const Json state = (*from)("state e@" + to);
    BOOST_TEST(state["notes"] == 600);
    BOOST_TEST(state["disorder"] == 0);
    BOOST_TEST((*from)(R"(call e Pass {"via": ["e@old", "e@new", "e@old", "e@)" + to + R"("]})") == to);
    BOOST_TEST(from->respond("call nobody@" + to + " Pass")["code"] == "no_service");
  }
  BOOST_TEST(old_node(R"(call c AddLater {"target": "total/key@new"})") == 2);
  BOOST_TEST(new_node("call total/key Add") == 3);
}

BOOST_AUTO_TEST_CASE(a_name_has_one_holder_and_groups_and_values_are_shared) {
  for (const auto& [from, to] : both_ways) {
    Deployment& other = from == &old_node ? new_node : old_node;
    const std::string name = "not-" + to;
    const Json won = order(*from, "claim", name);
    BOOST_TEST(order(*from, "holds", name) == true);
    BOOST_TEST(order(other, "claim", name) == won);
    eventually([&] { return other.respond("call " + name + "@* Pass")["ok"] == true; });
    order(*from, "join", "all");
    (*from)("call dc Set " + Json{{"key", name}, {"value", to}}.dump());
    BOOST_TEST(other("call dc Get " + Json{{"key", name}}.dump()) == to);
  }
  for (const auto& [from, to] : both_ways) eventually([&] { return order(*from, "members", "all").size() == 2; });
}

BOOST_AUTO_TEST_CASE(each_runs_commands_on_the_other_and_watches_its_services) {
  for (const auto& [from, to] : both_ways) {
    for (const Json& row : (*from)("nodes")) BOOST_TEST(row["health"] == "up");
    for (Deployment* node : {&old_node, &new_node})
      write_text(node->dir / "build/modules/counter.so", read_text(released_module("counter")) + to);
    const auto generation = [&] { return (*from)("on " + to + " list").back()["generation"].get<int>(); };
    (*from)("on " + to + " launch counter --name watched");
    const int before = generation();
    (*from)("upgrade counter --cluster");
    BOOST_TEST(generation() > before);

    order(*from, "watch", "watched@" + to);
    (*from)("kill watched@" + to);
    eventually([&] { return (*from)("state e")["events"].size() == 1; });
  }
}

BOOST_AUTO_TEST_SUITE_END()
