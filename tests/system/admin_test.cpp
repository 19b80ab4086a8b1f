#include <csignal>

#include "admin/client.hpp"
#include "admin/server.hpp"
#include "admin/usage.hpp"
#include "common.hpp"
#include "node/node.hpp"

BOOST_AUTO_TEST_SUITE(admin_test)
using namespace molt::test;
namespace host = molt::host;

BOOST_AUTO_TEST_CASE(ctl_prints_tables_json_and_replies_and_has_three_statuses) {
  NodeProcess node(puppet_entry("a"));
  const Ran table = node.ctl({"list"});
  BOOST_TEST((table.status == 0 && contains(table.out, "MODULE") && contains(table.out, "puppet")), table.out);
  BOOST_TEST(Json::parse(node.ctl({"--json", "list"}).out).at(1)["name"] == "a");
  BOOST_TEST(node.ctl({"call", "a", "Echo", R"({"value": [1, "two words"]})"}).out == "[1,\"two words\"]\n");
  BOOST_TEST(contains(node.ctl({"help"}).out, "rollback MODULE"));
  BOOST_TEST(contains(node.ctl({"describe", "puppet"}).out, "NoteThenReply"));

  const Ran refused = node.ctl({"call", "nobody", "Echo"});
  BOOST_TEST((refused.status == 1 && refused.out.empty() && contains(refused.err, "no_service")));
  BOOST_TEST(contains(node.ctl({"call", "a", "Ecko"}).err, "did you mean 'Echo'"));
  BOOST_TEST(contains(node.ctl({"call", "a", "Nap", R"({"txt": ""})"}).err, "did you mean 'text'"));
  for (const Words& wrong : {Words{"lsit"}, {"stop"}, {"upgrade", "puppet", "--force"}, {"signal", "a", "x"}})
    BOOST_TEST(node.ctl(wrong).status == 2);
  BOOST_TEST(run_molt({"ctl", "--socket", node.dir / "none.sock", "ping"}).status == 1);
}

BOOST_AUTO_TEST_CASE(the_socket_is_private_and_socat_can_speak_to_it) {
  NodeProcess node;
  const fs::path socket = node.dir / "run/admin.sock";
  BOOST_TEST(((fs::status(socket).permissions() & ~fs::perms::owner_all) == fs::perms::none));
  const Ran ran = run_program({"socat", "-t", "30", "-", "UNIX-CONNECT:" + socket.string()},
                              {.input = "PING\r\n\nlaunch puppet --name p\ncall p Echo {\"value\": \"a b\"}\n'\n"});
  BOOST_TEST(ran.out.starts_with("{\"ok\":true,\"result\":\"pong\"}\n"));
  BOOST_TEST(contains(ran.out, "{\"ok\":true,\"result\":\"a b\"}\n{\"ok\":false,"));
  node.await_log("launch puppet --name p");
  BOOST_TEST(!contains(node.log(), "a b"));
}

BOOST_AUTO_TEST_CASE(the_prompt_completes_and_remembers_and_top_sorts) {
  NodeProcess node(puppet_entry("quiet") + puppet_entry("talkative"));
  BOOST_TEST(contains(node.ctl({"--complete", "call", "quiet"}).out, "GetConfig"));
  for (int i = 0; i < 50; ++i) node("call talkative Notes");
  const Ran ran = run_program({"/usr/bin/python3", source_dir() / "tests/system/terminal.py", build_dir() / "bin/molt"},
                              {.folder = node.dir.path(), .environment = {"HOME=" + node.dir.path().string()}});
  BOOST_TEST(ran.status == 0, ran.err);
  BOOST_TEST(node("stat --sort messages --limit 3")["services"].dump().find("talkative") <
             node("stat --sort messages --limit 3")["services"].dump().find("quiet"));
}

BOOST_AUTO_TEST_CASE(inspect_reads_a_file_without_a_node) {
  const Json described = Json::parse(run_molt({"inspect", "--json", fixture("renamed", "mover")}).out);
  BOOST_TEST((described["module"] == "mover" && described["state_version"] == 2 && described["upgradable"] == true));
  BOOST_TEST(contains(run_molt({"inspect", fixture("crashes", "faulty")}).err, "crashes while loading"));
}

BOOST_AUTO_TEST_CASE(tcp_needs_the_token_and_tls_off_loopback) {
  const std::string token = "0123456789abcdef";
  const std::string port = std::to_string(free_port());
  const auto admin = [&](const std::string& host) {
    return fmt::format("[admin]\nlisten = '{}:{}'\ntoken = '{}'\n", host, port, token);
  };
  const auto ping = [&](const std::string& scheme, const Words& environment) {
    return run_molt({"ctl", "--socket", scheme + "://localhost:" + port, "ping"}, {.environment = environment});
  };
  BOOST_TEST(contains(thrown_by([&] { const TestNode open(admin("0.0.0.0")); }), "TLS"));
  {
    const TestNode node(admin("127.0.0.1"));
    BOOST_TEST(ping("tcp", {"MOLT_TOKEN=" + token}).out == "pong\n");
    BOOST_TEST(contains(ping("tcp", {"MOLT_TOKEN=guess"}).err, "wrong or missing token"));
    node.await_log("wrong or missing token");
  }
  const TempDir keys;
  const std::string certificate = keys / "cert.pem";
  const std::string key = keys / "key.pem";
  const auto make_certificate = [&] {
    run_program({"openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=localhost", "-keyout", key,
                 "-out", certificate});
  };
  make_certificate();
  const TestNode node(admin("127.0.0.1") + fmt::format("certificate = '{}'\nkey = '{}'\n", certificate, key));
  BOOST_TEST(ping("tls", {"MOLT_TOKEN=" + token, "SSL_CERT_FILE=" + certificate}).out == "pong\n");
  BOOST_TEST(contains(ping("tls", {"MOLT_TOKEN=" + token}).err, "certificate"));
  const Ran orderly =
      run_program({"openssl", "s_client", "-quiet", "-connect", "127.0.0.1:" + port}, {.input = "auth no\n"});
  BOOST_TEST((orderly.status == 0 && contains(orderly.out, "wrong or missing token")), orderly.err);

  make_certificate();
  BOOST_TEST(ping("tls", {"MOLT_TOKEN=" + token, "SSL_CERT_FILE=" + certificate}).out == "pong\n");
  write_text(key, "half a renewal");
  BOOST_TEST(ping("tls", {"MOLT_TOKEN=" + token, "SSL_CERT_FILE=" + certificate}).out == "pong\n");
  node.await_log("admin keeps the certificate that it has");
}

BOOST_AUTO_TEST_CASE(long_lines_idle_clients_and_crowds_are_cut_off) {
  TestNode node;
  const auto serve = [&](const char* name, const host::AdminLimits& limits) {
    return std::make_unique<host::AdminServer>(node.node().commands(), node.node().core().log,
                                               host::AdminSettings{.socket = node.dir / name}, limits);
  };
  const auto strict = serve("strict.sock", {.line = 100, .clients = 1});
  const auto listen_to = [&](const char* name) {
    return Words{"socat", "-u", "UNIX-CONNECT:" + (node.dir / name).string(), "-"};
  };
  host::AdminClient first(node.dir / "strict.sock");
  BOOST_TEST(first.ask({"ping"})["result"] == "pong");
  BOOST_TEST(contains(run_program(listen_to("strict.sock")).out, "already 1 admin clients"));
  BOOST_TEST(first.ask({std::string(200, 'x')})["code"] == "too_large");
  BOOST_TEST(contains(thrown_by([&] { first.ask({"ping"}); }), "closed the connection"));

  const auto impatient = serve("impatient.sock", {.idle = host::nanos(10ms)});
  const Ran idle = run_program(listen_to("impatient.sock"));
  BOOST_TEST((idle.status == 0 && idle.out.empty()));
}

BOOST_AUTO_TEST_CASE(a_last_line_without_its_ending_is_run_and_then_the_node_hangs_up) {
  const TestNode node;
  const Ran ran = run_program({"socat", "-t", "3600", "-", "UNIX-CONNECT:" + (node.dir / "run/admin.sock").string()},
                              {.input = "ping"});
  BOOST_TEST(ran.out == "{\"ok\":true,\"result\":\"pong\"}\n");
}

BOOST_AUTO_TEST_CASE(a_client_that_is_interrupted_by_a_signal_goes_on_waiting) {
  TestNode node(puppet_entry("a"));
  struct sigaction interrupt{};
  interrupt.sa_handler = [](int /*signal*/) {};
  sigaction(SIGWINCH, &interrupt, nullptr);
  std::atomic<bool> done{false};
  std::string outcome;
  std::jthread asker([&] {
    outcome = thrown_by(
        [&] { host::AdminClient(node.dir / "run/admin.sock").ask({"call", "a", "Nap", R"({"time": "200ms"})"}); });
    done = true;
  });
  eventually([&] { return pthread_kill(asker.native_handle(), SIGWINCH), done.load(); });
  BOOST_TEST(outcome == "(nothing thrown)");
}

BOOST_AUTO_TEST_CASE(the_metrics_port_takes_requests_as_people_type_them) {
  const int port = free_port();
  const TestNode node(fmt::format("[metrics]\nlisten = 'localhost:{}'\n", port));
  const auto ask = [&](const std::string& request) {
    return run_program({"socat", "-t", "60", "-", fmt::format("TCP4:127.0.0.1:{}", port)}, {.input = request}).out;
  };
  for (const std::string& request : {"GET /healthz HTTP/1.0\n\n"s, "\r\nGET //healthz?x=1 HTTP/1.1\r\n\r\n"s,
                                     "GET /healthz HTTP/1.1\r\nCookie: " + std::string(9000, 'x') + "\r\n\r\n"}) {
    BOOST_TEST(ask(request).ends_with("\r\n\r\nok\n"), request.substr(0, 30));
  }
  BOOST_TEST(ask("HEAD /healthz HTTP/1.1\r\n\r\n").ends_with("Content-Length: 3\r\n\r\n"));
  BOOST_TEST(contains(ask("POST /metrics HTTP/1.1\r\n\r\n"), " 405 "));
  BOOST_TEST(contains(ask("hello\n\n"), " 400 "));
}

BOOST_AUTO_TEST_CASE(only_long_options_are_special_among_a_commands_words) {
  using Values = host::Request::Values;
  const auto parse = [](const Words& words) {
    return host::parse_arguments("try A [B] [--flag] [--one X] [--many Y]...", words);
  };
  for (const char* text : {"-x", "-1", "++", "[1,2]", "a=b", "", "'quoted'", "%"}) {
    BOOST_CHECK((parse({text}) == Values{{"A", {text}}}));
    BOOST_CHECK((parse({"--many", text, "a", "--many="s + text, text}) ==
                 Values{{"A", {"a"}}, {"B", {text}}, {"--many", {text, text}}}));
  }
  BOOST_CHECK((parse({"a", "--one", "--b=c"}).at("--one") == Words{"--b=c"}));
  BOOST_TEST(parse({"--flag", "a"}).contains("--flag"));
  BOOST_CHECK((host::parse_arguments("on NODE COMMAND...", Words{"b", "stat", "--sort", "[x]"}) ==
               Values{{"NODE", {"b"}}, {"COMMAND", {"stat", "--sort", "[x]"}}}));

  const auto refusal = [&](const Words& words) { return thrown_by([&] { parse(words); }); };
  BOOST_TEST(contains(refusal({}), "A is required; usage: try A"));
  BOOST_TEST(contains(refusal({"a", "b", "surplus"}), "not expected: surplus"));
  BOOST_TEST(contains(refusal({"a", "--help"}), "unknown option --help"));
  BOOST_TEST(contains(refusal({"--", "a"}), "unknown option --"));
  BOOST_TEST(contains(refusal({"a", "--one"}), "usage: --one"));
  BOOST_TEST(contains(refusal({"a", "--one", "x", "--one", "y"}), "usage: --one"));
  BOOST_TEST(contains(refusal({"a", "--flag=no"}), "usage: flag"));
}

BOOST_AUTO_TEST_SUITE_END()
