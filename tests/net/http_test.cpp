#include <csignal>

#include "site.hpp"

BOOST_FIXTURE_TEST_SUITE(http_test, molt::test::SiteStage)
using namespace molt::test;

namespace {

std::string post_request(std::string_view target, std::string_view body) {
  return fmt::format("POST {} HTTP/1.1\r\nContent-Length: {}\r\n\r\n{}", target, body.size(), body);
}

constexpr std::string_view chunked_head = "POST /body HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";

}  // namespace

BOOST_AUTO_TEST_CASE(the_handler_sees_each_part_of_a_request) {
  launch();
  const Response response =
      ask("\r\nPUT /caf%C3%A9/a+b?x=%20&y HTTP/1.1\r\nX-Twice: 1\r\nCookie: a=1\r\nx-twice: 2\r\n"
          "Cookie: b=2\r\nContent-Length: 2\r\n\r\nhi");
  BOOST_TEST(response.body == R"({"method":"PUT","path":"/café/a+b","query":"x=%20&y","headers":{"content-length":"2",)"
                              R"("cookie":"a=1; b=2","x-twice":"1, 2"},"body":"aGk=","peer":"127.0.0.1"})");
  BOOST_TEST(response.head.starts_with("HTTP/1.1 200 OK\r\n"));
  BOOST_TEST(response.has("Content-Type: application/json"));
  BOOST_TEST(contains(response.head, " GMT\r\n"));
  BOOST_TEST(Json::parse(get("http://proxied.example/a?b").body)["path"] == "/a");
  BOOST_TEST(get("/count").has("Content-Type: text/plain; charset=utf-8"));
}

BOOST_AUTO_TEST_CASE(a_connection_is_kept_unless_the_client_says_otherwise) {
  launch();
  Peer peer(port);
  const Response head = molt::test::ask(peer, "HEAD /fill?size=5 HTTP/1.1\r\n\r\n");
  BOOST_TEST(head.has("Content-Length: 5"));
  BOOST_TEST(!contains(molt::test::ask(peer, get_request("/status?is=204")).head, "Content-Length"));
  std::string pipeline;
  for (int i = 0; i < 200; ++i) pipeline += get_request("/count");
  peer.send(pipeline + get_request("/count", "Connection: close\r\n") + get_request("/count"));
  for (int i = 3; i <= 203; ++i) BOOST_TEST_REQUIRE(read_response(peer).body == std::to_string(i));
  BOOST_TEST(peer.read().empty());

  Peer old(port);
  BOOST_TEST(
      molt::test::ask(old, "GET /count HTTP/1.0\r\nConnection: keep-alive\r\n\r\n").has("Connection: keep-alive"));
  BOOST_TEST(molt::test::ask(old, "GET /count HTTP/1.0\r\n\r\n").has("Connection: close"));
  BOOST_TEST(old.read().empty());

  Peer half(port);
  half.send(get_request("/count"));
  half.half_close();
  BOOST_TEST(half.read().ends_with("\r\n\r\n206"));
}

BOOST_AUTO_TEST_CASE(a_request_may_be_cut_anywhere) {
  launch();
  const std::string request =
      std::string(chunked_head) + "3;note=x\r\nabc\r\nA\r\n0123456789\r\n0\r\nX-Trailer: 1\r\n\r\n";
  Peer peer(port);
  std::size_t sent = 0;
  const auto await_read = [&] {
    eventually([&] { return connections(node).size() == 1 && connections(node)[0]["received"] == sent; });
  };
  for (std::size_t cut = 1; cut < request.size(); ++cut, sent += request.size() - cut + 1) {
    peer.send(request.substr(0, cut));
    sent += cut;
    await_read();
    BOOST_TEST_REQUIRE(molt::test::ask(peer, request.substr(cut)).body == "abc0123456789", cut);
  }
  for (const char byte : request) {
    peer.send({&byte, 1});
    ++sent;
    await_read();
  }
  BOOST_TEST(read_response(peer).body == "abc0123456789");
  BOOST_TEST(
      !contains(ask("PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nX-Admin: 1\r\n\r\n").body, "admin"));
}

BOOST_AUTO_TEST_CASE(a_client_that_expects_100_gets_it_or_the_refusal) {
  launch({{"max_body", 10}});
  Peer peer(port);
  BOOST_TEST(
      molt::test::ask(peer, "POST /body HTTP/1.1\r\nExpect: 100-Continue\r\nContent-Length: 10\r\n\r\n").status == 100);
  BOOST_TEST(molt::test::ask(peer, "0123456789").body == "0123456789");
  BOOST_TEST(
      molt::test::ask(peer, "POST /body HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 11\r\n\r\n").status == 413);
  BOOST_TEST(ask("POST /body HTTP/1.1\r\nExpect: miracles\r\nContent-Length: 1\r\n\r\n").status == 417);
}

BOOST_AUTO_TEST_CASE(what_is_too_long_or_ambiguous_is_refused_and_reaches_no_handler) {
  launch({{"max_body", 1000}});
  std::string many_headers;
  for (int i = 0; i < 4000; ++i) many_headers += fmt::format("x-{}: y\r\n", i);
  const std::vector<std::pair<std::string, int>> requests{
      {get_request("/", "Cookie: " + std::string(33'000, 'x') + "\r\n"), 431},
      {get_request("/", many_headers), 431},
      {post_request("/body", std::string(1001, 'x')), 413},
      {std::string(chunked_head) + "3e8\r\n" + std::string(1000, 'x') + "\r\n1\r\nx\r\n", 413},
      {std::string(chunked_head) + "1;" + std::string(40'000, 'x'), 431},
      {std::string(chunked_head) + "zz\r\n", 400},
      {"POST / HTTP/1.1\r\nContent-Length: 3\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400},
      {"POST / HTTP/1.1\r\nContent-Length: 3\r\nContent-Length: 4\r\n\r\nabcd", 400},
      {"POST / HTTP/1.1\r\nContent-Length: -1\r\n\r\n", 400},
      {"POST / HTTP/1.1\r\nTransfer-Encoding: gzip\r\n\r\n" + get_request("/smuggled"), 501},
      {"GET / HTTP/1.1\nHost: x\n\n", 400},
      {get_request("/a%00b"), 400},
      {get_request("nowhere"), 400},
      {"\x16\x03\x01", 400}};
  for (const auto& [request, status] : requests) {
    Peer peer(port);
    const Response response = molt::test::ask(peer, request);
    BOOST_TEST(response.status == status, request.substr(0, 80) << " gave " << response.head);
    BOOST_TEST(peer.read().empty());
  }
  BOOST_TEST(node("state site")["requests"] == 0);
  BOOST_TEST(contains(ask(post_request("/body", std::string(1001, 'x'))).body, "may have 1000 bytes"));
  BOOST_TEST(get("/count", "Cookie: " + std::string(32'000, 'x') + "\r\n").status == 200);
  await_no_connections();
}

BOOST_AUTO_TEST_CASE(json_is_exact_and_a_body_that_does_not_fit_gives_400) {
  launch();
  constexpr std::string_view order = R"({"id":18446744073709551615,"counts":[1,-2]})";
  BOOST_TEST(ask(post_request("/order", order)).body == order);
  const Response refused = ask(post_request("/order", R"({"counts": [1, "two"]})"));
  BOOST_TEST(refused.body == "400 Bad Request\ncounts[1]: expected an integer, found 'two'\n");
  BOOST_TEST(ask(post_request("/order", "{")).status == 400);
}

BOOST_AUTO_TEST_CASE(other_failures_tell_the_log_and_not_the_client) {
  launch();
  for (const char* what : {"throw", "store", "call", "refuse"})
    BOOST_TEST(get(fmt::format("/act?what={}", what)).body == "500 Internal Server Error\n");
  node.await_log("HttpIncoming failed: the secret is 42");
  node.await_log("gets 500: too_poor: not enough gold");
  BOOST_TEST(get("/status?is=99").status == 500);
  BOOST_TEST(get("/status?is=599").status == 599);
}

BOOST_AUTO_TEST_CASE(a_users_text_cannot_split_a_header) {
  launch();
  for (const char* target :
       {"/header?name=X&value=a%0D%0AEvil:+1", "/header?name=X&value=a%0AEvil:+1", "/header?name=X&value=%00",
        "/header?name=Evil:+1%0D%0AX&value=a", "/header?name=&value=a", "/cookies?more=a%0D%0AEvil:+1"}) {
    const Response response = get(target);
    BOOST_TEST(response.status == 500, target);
    BOOST_TEST(!contains(response.head, "Evil"));
  }
  BOOST_TEST(get("/header?name=content-LENGTH&value=1").body == "body");
  const Response cookies = get("/cookies?more=b%3D2");
  BOOST_TEST(cookies.has("Set-Cookie: a=1; Expires=Wed, 21 Oct 2099 07:28:00 GMT\r\nSet-Cookie: b=2"));
}

BOOST_AUTO_TEST_CASE(slow_and_idle_clients_are_cut_off) {
  launch({{"handshake_timeout", "1s"}, {"body_timeout", "200ms"}, {"idle_timeout", "200ms"}});
  Peer silent(port);
  Peer header(port);
  header.send("GET / HTTP/1.1\r\n");
  Peer body(port);
  body.send("POST / HTTP/1.1\r\nContent-Length: 2\r\n\r\nx");
  BOOST_TEST(read_response(body).status == 408);
  BOOST_TEST(read_response(header).status == 408);
  BOOST_TEST(silent.read().empty());
  Peer idle(port);
  idle.send(get_request("/count"));
  BOOST_TEST(idle.read().ends_with("\r\n\r\n1"));
  Peer deaf(port);
  deaf.send(get_request("/fill?size=16000000"));
  await_requests(2);
  for (Peer* peer : {&header, &body}) peer->close();
  await_no_connections();
  BOOST_TEST(deaf.read().size() < 16'000'000U);
}

BOOST_AUTO_TEST_CASE(a_steady_reader_is_not_cut_off_while_the_kernels_buffer_drains) {
  launch({{"body_timeout", "1s"}});
  Peer peer(port);
  peer.send(get_request("/fill?size=16000000", "Connection: close\r\n"));
  read_response(peer, false);
  std::size_t size = 0;
  // Ten times the least rate, and too slow to free a third of that buffer within the timeout.
  for (int i = 0; i < 30; ++i, std::this_thread::sleep_for(100ms)) size += peer.read(65'536).size();
  BOOST_TEST(size + peer.read().size() == 16'000'000U);
}

BOOST_AUTO_TEST_CASE(a_handler_that_is_late_gives_504_and_its_answer_goes_nowhere) {
  SiteStage hasty("call_timeout = '200ms'\n");
  hasty.launch();
  Peer peer(hasty.port);
  BOOST_TEST(molt::test::ask(peer, get_request("/act?what=wait")).status == 504);
  hasty.await_requests(1);
  hasty.node("send site Release");
  hasty.events(1);
  peer.send(get_request("/count", "Connection: close\r\n"));
  BOOST_TEST(!contains(peer.read(), "done"));
}

BOOST_AUTO_TEST_CASE(an_owner_that_ends_gives_503_and_takes_its_connections_with_it) {
  launch();
  Peer idle(port);
  BOOST_TEST(molt::test::ask(idle, get_request("/count")).status == 200);
  Peer waiting(port);
  waiting.send(get_request("/act?what=wait"));
  await_requests(2);
  node("kill site");
  BOOST_TEST(read_response(waiting).status == 503);
  BOOST_TEST(waiting.read().empty());
  BOOST_TEST(idle.read().empty());
}

BOOST_AUTO_TEST_CASE(an_upgrade_drops_no_connection_and_no_request) {
  launch();
  Peer idle(port);
  BOOST_TEST(molt::test::ask(idle, get_request("/count")).body == "1");
  idle.send("POST /body HTTP/1.1\r\nContent-Length: 4\r\n\r\nha");
  std::atomic<bool> done{false};
  const auto hammer = [&] {
    Peer peer(port);
    std::vector<std::string> answers;
    while (!done || answers.empty()) answers.push_back(molt::test::ask(peer, get_request("/count")).body);
    return answers;
  };
  std::array clients{std::async(std::launch::async, hammer), std::async(std::launch::async, hammer)};
  const std::string failure = thrown_by([&] {
    for (int i = 0; i < 5; ++i) upgrade();
  });
  done = true;
  BOOST_TEST(failure == "(nothing thrown)");
  std::multiset<int> counts;
  for (auto& client : clients) {
    for (const std::string& answer : client.get()) counts.insert(std::stoi(answer));
  }
  int expected = 1;
  for (const int count : counts) BOOST_TEST_REQUIRE(count == ++expected);
  BOOST_TEST(molt::test::ask(idle, "lf").body == "half");
}

BOOST_AUTO_TEST_CASE(a_node_that_stops_answers_what_it_has_begun) {
  const int own_port = free_port();
  NodeProcess process(
      fmt::format("[[service]]\nmodule = 'site'\nname = 'site'\nconfig.listen = 'http://{}'\n", own_port),
      {fixture("net", "site")});
  Peer peer(own_port);
  peer.send(get_request("/fill?size=16000000"));
  BOOST_TEST(read_response(peer, false).status == 200);
  process.process().signal(SIGTERM);
  BOOST_TEST(peer.read().size() == 16'000'000U);
  BOOST_TEST(process.process().wait() == 0);
}

BOOST_AUTO_TEST_CASE(the_gate_passes_requests_to_its_watchdog) {
  launch();
  const int gate_port = free_port();
  node(fmt::format(R"(launch gate --config {{"listen": "http://{}", "watchdog": "site"}})", gate_port));
  Peer peer(gate_port);
  BOOST_TEST(molt::test::ask(peer, post_request("/body", "through")).body == "through");
}

BOOST_AUTO_TEST_CASE(files_are_served_from_their_folder_and_from_nowhere_else) {
  const fs::path folder = node.dir / "public";
  fs::create_directories(folder / "sub dir");
  fs::create_directories(folder / ".well-known");
  for (const char* name : {"index.html", "sub dir/index.html", "App.JS", ".env", ".well-known/proof", "../secret"})
    write_text(folder / name, name);
  fs::create_symlink("../secret", folder / "outside");
  fs::create_symlink("App.JS", folder / "inside");
  mkfifo((folder / "pipe").c_str(), 0600);
  std::string large;
  for (int i = 0; large.size() < 3'000'000; ++i) large += std::to_string(i);
  write_text(folder / "large.bin", large);
  write_text(folder / "empty", "");
  launch({{"files", folder}});

  Peer peer(port);
  const auto fetch = [&](std::string_view target, const std::string& more = {}) {
    return molt::test::ask(peer, get_request(target, more));
  };
  BOOST_TEST(fetch("/").body == "index.html");
  BOOST_TEST(fetch("/sub%20dir/").body == "sub dir/index.html");
  BOOST_TEST(fetch("/sub%20dir?a=1").has("Location: sub%20dir/?a=1"));
  BOOST_TEST(fetch("/inside").body == "App.JS");
  BOOST_TEST(fetch("/.well-known/proof").body == ".well-known/proof");
  BOOST_TEST(fetch("/empty").has("Content-Length: 0"));
  BOOST_TEST((fetch("/large.bin").body == large));
  BOOST_TEST(
      molt::test::ask(peer, "HEAD /large.bin HTTP/1.1\r\n\r\n").has(fmt::format("Content-Length: {}", large.size())));
  BOOST_TEST(fetch("/large.bin", "Range: bytes=10-13\r\n").body == "1011");
  BOOST_TEST(fetch("/App.JS", "Range: bytes=-2\r\n").has("Content-Range: bytes 4-5/6"));
  BOOST_TEST(fetch("/App.JS", "Range: bytes=6-\r\n").status == 416);
  BOOST_TEST(fetch("/App.JS", "Range: bytes=1-\r\nIf-Range: \"old\"\r\n").status == 200);

  const Response script = fetch("/App.JS");
  BOOST_TEST(script.has("Content-Type: text/javascript; charset=utf-8"));
  const std::size_t tag = script.head.find("ETag: ") + 6;
  const std::string condition = "If-None-Match: " + script.head.substr(tag, script.head.find('\n', tag) + 1 - tag);
  BOOST_TEST(fetch("/App.JS", condition).status == 304);
  write_text(folder / "App.JS", "changed");
  BOOST_TEST(fetch("/App.JS", condition).body == "changed");

  BOOST_TEST(node("state site")["requests"] == 0);
  for (const std::string& target :
       Words{"/../secret", "/%2e%2e/secret", "/sub%20dir/..%2f..%2fsecret", "/outside", "/.env", "/pipe", "/missing",
             "/" + (node.dir / "secret").string(), "/" + std::string(5000, 'x')})
    BOOST_TEST(fetch(target).body.starts_with(R"({"method":"GET")"), target);
  BOOST_TEST(molt::test::ask(peer, post_request("/App.JS", "")).body.starts_with(R"({"method":"POST")"));
}

BOOST_AUTO_TEST_CASE(a_connection_can_go_on_as_a_websocket) {
  launch();
  Peer peer(port);
  BOOST_TEST(molt::test::ask(peer, get_request("/count")).status == 200);
  BOOST_TEST(molt::test::ask(peer, upgrade_request()).status == 101);
  peer.send("\x81\x82\0\0\0\0hi"s);
  BOOST_TEST(peer.read(4) == "\x81\x02hi");
  BOOST_TEST(connections(node).size() == 1U);
}

BOOST_AUTO_TEST_CASE(an_owner_that_takes_no_frames_gets_no_websocket) {
  node.install(fixture("bench", "hello"));
  node(fmt::format(R"(launch hello --config {{"listen": "http://{}"}})", port));
  BOOST_TEST(ask(upgrade_request()).body == "hello /play");
}

BOOST_AUTO_TEST_CASE(requests_past_max_rate_wait_and_none_is_lost) {
  launch({{"max_rate", 10}});
  const auto began = std::chrono::steady_clock::now();
  Peer peer(port);
  for (int i = 1; i <= 13; ++i) BOOST_TEST(molt::test::ask(peer, get_request("/count")).body == std::to_string(i));
  BOOST_TEST((std::chrono::steady_clock::now() - began >= 300ms));
}

BOOST_AUTO_TEST_CASE(options_that_cannot_work_are_refused_with_the_cause) {
  for (const auto& [net, cause] :
       std::vector<std::pair<Json, std::string>>{{{{"files", "/no/such/folder"}}, "is not a folder"},
                                                 {{{"max_body", "1GiB"}}, "max_message"},
                                                 {{{"subprotocols", {"a b"}}}, "name of a subprotocol"},
                                                 {{{"subprotocols", {"molt.1"}}}, "set resume"},
                                                 {{{"keepalive", "1s"}}, "keepalive must be"}})
    BOOST_TEST(contains(thrown_by([&] { launch(net); }), cause));
  BOOST_TEST(contains(thrown_by([&] { launch({{"resume", "1s"}}, "tcp"); }), "need an address that begins with ws://"));
}

BOOST_AUTO_TEST_CASE(curl_python_and_node_are_answered_over_tls) {
  Json net = make_certificate(node.dir.path(), "server");
  net["files"] = node.dir.path();
  write_text(node.dir / "upload", std::string(600'000, 'u'));
  launch(net, "https");
  const std::string url = fmt::format("https://localhost:{}", port);
  const std::string authority = net["certificate"];

  const Ran curl = run_program({"curl", "-sSv", "--noproxy", "*", "--cacert", authority, "-H", "Expect: 100-continue",
                                "-H", "Transfer-Encoding: chunked", "--data-binary",
                                "@" + (node.dir / "upload").string(), url + "/body", url + "/body"});
  BOOST_TEST(curl.out.size() == 1'200'000U);
  BOOST_TEST(occurrences(curl.err, "< HTTP/1.1 100 Continue") == 2U, curl.err);
  BOOST_TEST(occurrences(curl.err, "SSL connection using") == 1U);

  const std::string expected =
      "201 {\"id\":9007199254740993,\"counts\":[]}\n200 chunks\n200 \n200 600000\n400\n1 connection\n";
  const Ran python = run_program({source_dir() / "tests/net/http_peer.py", std::to_string(port), authority});
  BOOST_TEST(python.out + python.err == expected);
  const Ran javascript =
      run_program({"node", source_dir() / "tests/net/http_peer.mjs", std::to_string(port), authority});
  BOOST_TEST(javascript.out + javascript.err == expected);
}

BOOST_AUTO_TEST_SUITE_END()
