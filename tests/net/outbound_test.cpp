#include <future>
#include <molt/net.hpp>

#include "peers.hpp"

BOOST_AUTO_TEST_SUITE(outbound_test)
using namespace molt::test;

struct Served : Stage {
  int port = free_port();
  Peer server = Peer::listening(port);
  std::string url = fmt::format("http://127.0.0.1:{}", port);
  std::string heard;

  Peer connect_manually() {
    puppet.call("Connect",
                {{"address", fmt::format("localhost:{}", port)}, {"net", {{"framing", "manual"}, {"max_frame", 100}}}});
    return server.accept();
  }

  /// The outcome of a Fetch that the server answers so.
  std::string fetch(const Json& fields, const std::string& response, const std::string& request_end = "\r\n\r\n") {
    auto serving = std::async(std::launch::async, [&] {
      Peer client = server.accept();
      heard = client.read_until(request_end);
      client.send(response);
    });
    const Json outcome = node.respond("call puppet Fetch " + fields.dump());
    serving.get();
    return outcome["ok"] == true ? outcome["result"] : outcome["error"];
  }
};

BOOST_FIXTURE_TEST_CASE(reads_take_lines_and_bytes_even_after_the_peer_has_gone, Served) {
  connect_manually().send("line\r\nab\ncdrest");
  BOOST_TEST(puppet("line") == "line");
  BOOST_TEST(puppet("read 5") == "ab\ncd");
  BOOST_TEST(contains(puppet.error("Do", {{"what", "read 5"}}), "closed: the connection has closed: peer_closed"));
  BOOST_TEST(puppet.events(1) == "closed peer_closed");
  await_no_connections();
}

BOOST_FIXTURE_TEST_CASE(a_read_that_is_late_or_too_long_closes_the_connection, Served) {
  Peer silent = connect_manually();
  BOOST_TEST(contains(puppet.error("Do", {{"what", "line 20"}}), "timeout"));
  BOOST_TEST(silent.read() == "");
  Peer wordy = connect_manually();
  wordy.send(std::string(101, 'x'));
  BOOST_TEST(contains(puppet.error("Do", {{"what", "line"}}), "too_large"));
  BOOST_TEST(wordy.read() == "");
  BOOST_TEST(puppet.events(2) == "closed timeout, closed frame_too_large");
}

BOOST_FIXTURE_TEST_CASE(a_connect_fails_with_its_cause_or_at_its_deadline_or_with_its_service, Served) {
  BOOST_TEST(contains(puppet.error("Connect", {{"address", std::to_string(free_port())}}), "Connection refused"));
  BOOST_TEST(contains(puppet.error("Connect", {{"address", "no port"}}), "bad_message"));
  const std::string mute = fmt::format("ws://127.0.0.1:{}", port);
  node("send puppet Connect " + Json{{"address", mute}, {"timeout", "10m"}}.dump());
  Peer waiting = server.accept();
  BOOST_TEST(contains(puppet.error("Connect", {{"address", mute}, {"timeout", "50ms"}}), "timeout: " + mute));
  BOOST_TEST(connections(node).size() == 1U);
  BOOST_TEST(connections(node)[0]["state"] == "connecting");
  waiting.read_until("\r\n\r\n");
  node("kill puppet");
  BOOST_TEST(waiting.read() == "");
  await_no_connections();
}

BOOST_FIXTURE_TEST_CASE(http_requests_and_each_way_that_a_body_ends, Served) {
  const Json post{
      {"url", url + "/pay?for=" + molt::url_encode("a&b é")}, {"method", "POST"}, {"headers", {{"X-Key", "k"}}}};
  BOOST_TEST(
      fetch({{"request", post}, {"body", "coins"}},
            "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 402 No\r\nX-Test: a\r\nx-test: b\r\nContent-Length: 2\r\n\r\nno",
            "coins") == "402 [a, b] no");
  BOOST_TEST(heard == fmt::format("POST /pay?for=a%26b%20%C3%A9 HTTP/1.1\r\nX-Key: k\r\nhost: 127.0.0.1:{}\r\n"
                                  "user-agent: molt\r\ncontent-length: 5\r\nconnection: close\r\n\r\ncoins",
                                  port));
  const Json get{{"request", {{"url", url}, {"max_response", 5}}}};
  const std::string chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n3\r\ncde\r\n";
  BOOST_TEST(fetch(get, chunked + "0\r\n\r\n") == "200 [] abcde");
  BOOST_TEST(fetch(get, "HTTP/1.0 200 OK\r\n\r\nabc") == "200 [] abc");
  BOOST_TEST(contains(fetch(get, chunked + "1\r\nf\r\n0\r\n\r\n"), "longer than 5 bytes"));
  BOOST_TEST(contains(fetch(get, "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nabcdef"), "longer than 5 bytes"));
  BOOST_TEST(contains(fetch(get, "HTTP/1.0 200 OK\r\n\r\nabcdef"), "longer than 5 bytes"));
  BOOST_TEST(contains(fetch(get, "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nab"), "no whole HTTP response"));
  BOOST_TEST(contains(puppet.error("Fetch", {{"request", {{"url", url}}}, {"timeout", "50ms"}}), "timeout"));
  BOOST_TEST(
      contains(puppet.error("Fetch", {{"request", {{"url", url}, {"headers", {{"a", "b\r\nc: d"}}}}}}), "bad_message"));
  await_no_connections();
}

BOOST_FIXTURE_TEST_CASE(cookies_stay_apart_and_a_trailer_is_no_header, Served) {
  const Json get{{"request", {{"url", url}}}};
  const std::string head = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nX-Test: a\r\n";
  const std::string body = "\r\n2\r\nhi\r\n0\r\n";
  BOOST_TEST(fetch(get, head + "Set-Cookie: a=1; Expires=Wed, 21 Oct 2037\r\nset-cookie: b=2\r\n" + body +
                            "X-Test: b\r\nSet-Cookie: c=3\r\n\r\n") == "200 [a] hi");
  BOOST_TEST(puppet.events() == "cookie a=1; Expires=Wed, 21 Oct 2037, cookie b=2");
  BOOST_TEST(contains(fetch(get, head + body + "X: " + std::string(66'000, 'y') + "\r\n\r\n"), "longer than 64 KiB"));
}

BOOST_FIXTURE_TEST_CASE(a_websocket_answer_may_have_64_kib_of_headers_and_frames_right_behind_it, Served) {
  const auto shake = [&](std::size_t padding, const std::string& status = "101") {
    auto outcome = std::async(std::launch::async, [&] {
      return puppet.error("Connect", {{"address", fmt::format("ws://127.0.0.1:{}", port)}});
    });
    Peer client = server.accept();
    const std::string request = client.read_until("\r\n\r\n");
    const std::string key = request.substr(request.find("Key: ") + 5, 24) + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
    const std::string proof =
        run_program({"sh", "-c", "openssl sha1 -binary | base64"}, {.input = key}).out.substr(0, 28);
    client.send(fmt::format(
        "HTTP/1.1 {} OK\r\nSet-Cookie: {}\r\nUpgrade: websocket\r\nConnection: keep-alive\r\nConnection: Upgrade\r\n"
        "Sec-WebSocket-Accept: {}\r\n\r\n\x81\x7e\x10\x01{}",
        status, std::string(padding, 'c'), proof, std::string(0x1001, 'f')));
    return std::pair(outcome.get(), std::move(client));
  };
  const auto [outcome, client] = shake(60'000);
  BOOST_TEST(outcome == "(nothing thrown)");
  BOOST_TEST(puppet.events(1) == std::string(0x1001, 'f'));
  BOOST_TEST(contains(shake(66'000).first, "header limit exceeded"));
  BOOST_TEST(contains(shake(9000, "403").first, "declined"));
}

BOOST_AUTO_TEST_CASE(slow_names_share_their_lookups_and_hold_up_no_other) {
  const TempDir folder;
  const fs::path lookups = folder / "lookups";
  write_text(lookups, "");
  NodeProcess node({}, {Puppet::module()},
                   {"LD_PRELOAD=" + fixture("net", "slow_resolver").string(), "SLOW_LOOKUPS=" + lookups.string()});
  Puppet puppet(node, "puppet");
  const int port = launch_echo(node);
  for (int i = 0; i < 60; ++i)
    node("send puppet Connect " +
         Json{{"address", fmt::format("slow{}.test:{}", i % 20, port)}, {"timeout", "10m"}}.dump());
  puppet.call("Connect", {{"address", fmt::format("quick.test:{}", port)}});
  eventually([&] { return fs::file_size(lookups) == 20; });
  fs::remove(lookups);
  eventually([&] { return node("netstat")["listeners"][0]["clients"] == 61; });
}

BOOST_AUTO_TEST_SUITE_END()
