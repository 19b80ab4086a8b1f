// The manual's networking examples, in the test kit. It is not told where any of their modules are.
#include <molt/services/gate.hpp>
#include <molt/testing.hpp>

#include "kv/protocol.hpp"
#include "support/support.hpp"

struct NetKit : molt::testing::Node {
  NetKit() : Node({.isolate = molt::test::isolated_modules()}) {}
};

BOOST_FIXTURE_TEST_SUITE(kit_net_test, NetKit)
using namespace molt::test;
using molt::testing::Client;

struct EchoConfig {
  std::string listen;
};
MOLT_STRUCT(EchoConfig, listen)

struct Command {
  Words words;
  using Reply = molt::Value;
};
MOLT_MESSAGE(Command, words)

BOOST_AUTO_TEST_CASE(echo_answers_a_connection_and_each_peer_of_a_udp_listener) {
  for (const char* address : {"7000", "udp://7000"}) {
    const molt::Address echo = launch("echo", EchoConfig{address});
    Client one = connect(echo);
    Client other = connect(echo);
    one.write("hello");
    other.write("there");
    run();
    BOOST_TEST((one.frames() == Words{"hello"} && other.frames() == Words{"there"}), address);
  }
  BOOST_TEST(contains(thrown_by([&] { launch("echo", EchoConfig{"nowhere"}); }), "needs a port"));
}

BOOST_AUTO_TEST_CASE(the_gate_gives_a_client_an_agent_that_speaks_its_protocol) {
  launch("kv_table", "table");
  launch("kv_watchdog", "watchdog");
  Client client = connect(launch("gate"));
  client.write(kv::Protocol::encode(kv::Set{"colour", "blue"}));
  client.write(kv::Protocol::encode(kv::Get{"colour"}));
  run();
  BOOST_TEST(kv::Protocol::decode<kv::Answer>(client.frames().at(1)).value_or(kv::Answer()).value.value_or("") ==
             "blue");
}

BOOST_AUTO_TEST_CASE(redis_connects_and_reads_lines_and_bytes_however_they_are_cut) {
  const molt::Address redis = launch("redis");
  BOOST_TEST(contains(thrown_by([&] { call(redis, Command{{"PING"}}); }), "serves nothing at tcp://127.0.0.1:6379"));
  int opened = 0;
  serve(
      "6379",
      [](Client peer, std::string_view request) {
        BOOST_TEST(request == "*1\r\n$4\r\nKEYS\r\n");
        for (const char byte : "*2\r\n$4\r\na\r\nb\r\n+c\r\n"sv) peer.write({&byte, 1});
      },
      [&](Client /*peer*/) { ++opened; });
  for (int i = 0; i < 2; ++i) BOOST_TEST(call(redis, Command{{"KEYS"}}).as<Words>() == (Words{"a\r\nb", "c"}));
  advance(1min);  // past the timeouts of reads that have ended
  call(redis, Command{{"KEYS"}});
  BOOST_TEST(opened == 1);
}

BOOST_AUTO_TEST_CASE(a_read_that_is_late_or_cut_short_fails_and_closes_its_connection) {
  const molt::Address redis = launch("redis");
  std::optional<Client> silent;
  serve("6379", [&](Client peer, std::string_view /*request*/) { silent = peer; });
  BOOST_TEST(contains(thrown_by([&] { call(redis, Command{{"PING"}}, 1h); }), "did not send it in time"));
  BOOST_TEST((silent && silent->closed() == "timeout"));

  serve("6379", [](Client peer, std::string_view request) {
    peer.write(contains(request, "PING") ? "+PONG\r\n" : "$9\r\nshort");
    peer.close();
  });
  BOOST_TEST(call(redis, Command{{"PING"}}).as<std::string>() == "PONG");
  BOOST_TEST(contains(thrown_by([&] { call(redis, Command{{"GET"}}); }), "the connection has closed: peer_closed"));
}

struct Open {
  std::string address;
  molt::NetOptions net;
};
MOLT_MESSAGE(Open, address, net)

struct Do {
  std::string what;
  using Reply = std::string;
};
MOLT_MESSAGE(Do, what)

struct Fetch {
  molt::HttpRequest request;
  using Reply = std::string;
};
MOLT_MESSAGE(Fetch, request)

BOOST_AUTO_TEST_CASE(a_listener_with_manual_framing_is_read_and_a_fetch_is_answered) {
  Node node({.modules = {build_dir() / "fixtures/net"}, .isolate = isolated_modules()});
  const molt::Address puppet = node.launch("puppet");
  node.call(puppet, Open{"7000", {.framing = molt::Framing::manual}});
  node.connect(puppet).write("one\ntwo");
  BOOST_TEST(node.call(puppet, Do{"line"}) + node.call(puppet, Do{"read 3"}) == "onetwo");

  const Fetch fetch{{.url = "https://example.com/news"}};
  BOOST_TEST(contains(thrown_by([&] { node.call(puppet, fetch); }), "unreachable"));
  node.serve_http([](const molt::HttpRequest& request) { return molt::HttpResponse{200, {}, request.url}; });
  BOOST_TEST(node.call(puppet, fetch) == "200 [] https://example.com/news");
}

BOOST_AUTO_TEST_CASE(a_connection_is_not_handed_to_a_service_that_is_stopping) {
  Node node({.modules = {build_dir() / "fixtures/net"}, .isolate = isolated_modules()});
  const molt::Address puppet = node.launch("puppet");
  const molt::Address heir = node.launch("puppet", "heir");
  node.call(puppet, Open{"7000", {}});
  const Client client = node.connect(puppet);
  node.run();
  node.send(heir, Do{"sleep 5000"});  // which its stop waits for
  node.send(puppet, Do{"hand heir"});
  node.stop(heir);
  node.run();
  BOOST_TEST(client.closed().value_or("open") == "open");
  BOOST_TEST(node.call(puppet, Do{"pause"}) == "1");
}

BOOST_AUTO_TEST_CASE(a_client_api_answers_through_a_gate_that_relays_and_http_is_a_plain_call) {
  using Added = std::map<std::string, std::string>;
  const molt::Address notes = launch("notes");
  stand_in("watchdog");
  const molt::Address gate = launch("gate");
  Client client = connect(gate);
  run();
  call(gate, molt::GateForward{client.id(), notes, true});
  client.write(molt::Value::of(std::tuple(0, 9, "AddNote"s, Added{{"text", "hi"}})).encoded());
  client.write("\xc1");
  run();
  BOOST_TEST(molt::host::decode_to_json(client.frames().back()).dump() == R"([1,9,null,{"number":1,"text":"hi"}])");
  BOOST_TEST(client.closed().value_or("") == "bad_frame");
  BOOST_TEST(call(notes, molt::HttpIncoming{.method = "GET", .path = "/notes"}).body ==
             R"([{"number":1,"text":"hi"}])");
}

BOOST_AUTO_TEST_SUITE_END()
