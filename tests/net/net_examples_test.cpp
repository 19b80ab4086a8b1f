#include "peers.hpp"

BOOST_AUTO_TEST_SUITE(net_examples_test)
using namespace molt::test;
using namespace std::string_literals;

/// The services of one of the sample nodes.
std::string services_of(const std::string& sample) {
  const std::string text = read_text(source_dir() / "conf" / sample);
  return text.substr(text.find("[[service]]"));
}

BOOST_AUTO_TEST_CASE(the_key_value_node_serves_its_client) {
  const int port = free_port();
  NodeProcess node(services_of("kv.toml"), {}, {fmt::format("KV_PORT={}", port)});
  const auto client = [&](const std::string& input) {
    return run_program({build_dir() / "bin/kv-client", std::to_string(port)}, {.input = input});
  };
  BOOST_TEST(client("set colour sky blue\r\n\nGET colour\n").out == "(nothing)\nsky blue\n");
  const Ran second = client("del colour\nfrobnicate\nget colour");
  BOOST_TEST(second.out == "sky blue\n(nothing)\n");
  BOOST_TEST(second.status == 1);

  // By hand: a length that counts itself, a message's number, and MessagePack.
  Peer peer(port);
  peer.send("\x0b\0\1\0\x81\xa3key\xa1k"s);
  peer.half_close();
  BOOST_TEST(peer.read() == "\x13\0\x64\0\x82\xa5value\xc0\xa5"s + "error\xa0");
  for (const std::string& bad : {"\4\0\x64\0"s, "\3\0\1"s, "\5\0\1\0\xc1"s}) BOOST_TEST(Peer(port).ask(bad) == "");
  node.await_log("has left: bad_frame");
  eventually([&] { return node("list").size() == 4; });
}

BOOST_AUTO_TEST_CASE(the_redis_client_talks_to_redis_and_outlives_its_restart) {
  const int port = free_port();
  NodeProcess node(services_of("redis.toml"), {}, {fmt::format("REDIS=localhost:{}", port)});
  const auto redis = [&](const Words& words) { return node("call redis Command " + Json{{"words", words}}.dump()); };
  for (int run = 0; run < 2; ++run) {
    BOOST_TEST(contains(thrown_by([&] { redis({"PING"}); }), "unreachable"));
    {
      const Process server({"redis-server", "--bind", "127.0.0.1", "--port", std::to_string(port), "--save", ""},
                           {.folder = node.dir.path()});
      await_port(port);
      const std::string value = "two\r\nlines" + std::string(200'000, 'x');
      BOOST_TEST(redis({"SET", "key", value}) == "OK");
      BOOST_TEST((redis({"GET", "key"}) == value));
      BOOST_TEST(contains(thrown_by([&] { redis({"INCR", "key"}); }), "redis: ERR value is not an integer"));
      BOOST_TEST(redis({"INCR", "visits"}) == 1);
      BOOST_TEST(redis({"MGET", "visits", "missing"}) == Json::array({"1", nullptr}));
    }
    eventually([&] { return connections(node).empty(); });
  }
}

BOOST_AUTO_TEST_SUITE_END()
