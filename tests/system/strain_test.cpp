// A node on a machine that runs short of something.
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "admin/client.hpp"
#include "admin/server.hpp"
#include "common.hpp"
#include "node/node.hpp"

BOOST_AUTO_TEST_SUITE(strain_test)
using namespace molt::test;
namespace host = molt::host;

void set_limit(NodeProcess& node, decltype(RLIMIT_FSIZE) what, rlim_t soft) {
  rlimit limit{};
  BOOST_REQUIRE(prlimit(node.process().pid(), what, nullptr, &limit) == 0);
  limit.rlim_cur = std::min(soft, limit.rlim_max);
  BOOST_REQUIRE(prlimit(node.process().pid(), what, &limit, nullptr) == 0);
}

BOOST_AUTO_TEST_CASE(a_log_line_that_did_not_fit_is_not_joined_by_the_next) {
  NodeProcess node(puppet_entry("a"));
  node.await_log("is ready");
  set_limit(node, RLIMIT_FSIZE, 20'000);
  node(fmt::format(R"(call a Say {{"text": "{}"}})", std::string(30'000, 'x')));
  eventually([&] { return contains(node.process().err(), "cannot write the log: File too large"); });
  set_limit(node, RLIMIT_FSIZE, RLIM_INFINITY);
  node(R"(call a Say {"text": "next"})");
  node.await_log("log lines were dropped");
  BOOST_TEST(node.log().substr(19'998, 4) == "xx\n2");

  node("shutdown");
  node.process().wait();
  write_text(node.dir / "log", "torn");
  node.start();
  node.await_log("is ready");
  BOOST_TEST(node.log().starts_with("torn\n2"));
}

#ifndef MOLT_SANITIZED  // UBSan needs descriptors of its own, and both sanitizers keep freed memory
BOOST_AUTO_TEST_CASE(the_admin_and_health_checks_get_in_with_no_descriptor_left) {
  const int port = free_port();
  NodeProcess node(fmt::format("[metrics]\nlisten = '{}'\n", port));
  const fs::path open = fmt::format("/proc/{}/fd", node.process().pid());
  int lowest_free = 0;
  while (fs::is_symlink(open / std::to_string(lowest_free))) ++lowest_free;
  set_limit(node, RLIMIT_NOFILE, lowest_free - 1);  // the last ping's may still be open
  for (int i = 0; i < 5; ++i) {
    BOOST_TEST(node("ping") == "pong");
    BOOST_TEST(run_program({"curl", "-s", "--noproxy", "*", fmt::format("127.0.0.1:{}/healthz", port)}).out == "ok\n");
  }
  set_limit(node, RLIMIT_NOFILE, RLIM_INFINITY);
}

BOOST_AUTO_TEST_CASE(memory_comes_back_after_a_spike_of_services) {
  NodeProcess node(puppet_entry("a"));
  const std::size_t before = node.process().resident_bytes();
  node(R"(call a Crowd {"count": 100000, "bytes": 200} --timeout 60s)");
  const std::size_t spike = node.process().resident_bytes() - before;
  BOOST_TEST(spike > 100'000'000U);
  node("call a Crowd --timeout 60s");
  eventually([&] { return node.process().resident_bytes() < before + (spike / 5); });
}
#endif

BOOST_AUTO_TEST_CASE(old_addresses_stay_dead_while_their_slots_are_given_back_and_used_again) {
  TestNode node(puppet_entry("a"));
  host::Core& core = node.node().core();
  std::set<std::string> used;
  std::vector<molt::Address> dead;
  for (int round = 0; round < 3; ++round) {
    std::atomic<int> reached{0};
    const std::jthread sender([&, old = dead](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        for (const molt::Address address : old)
          reached += core.router.post(address.raw().id, {}, {}).status == MOLT_OK ? 1 : 0;
        std::this_thread::sleep_for(1ms);
      }
    });
    const host::ServiceId old_id = dead.empty() ? 0 : dead[1500].raw().id;
    host::Service* found_before_trim = core.services.slot(old_id);
    core.services.trim();
    if (old_id != 0) {
      BOOST_TEST(core.services.slot(old_id) == nullptr);
      BOOST_TEST(host::Service::mailbox_in(found_before_trim).push(old_id, {}, {}).status == MOLT_NO_SERVICE);
    }
    const Words crowd = node(R"(call a Crowd {"count": 3100} --timeout 60s)");
    dead.clear();
    for (const std::string& address : crowd) {
      BOOST_REQUIRE(used.insert(address).second);
      dead.push_back(molt::Address::parse(address).value_or(molt::Address()));
    }
    BOOST_TEST(node("call " + crowd[1500] + R"( Nap {"text": "awake"})") == "awake");
    BOOST_TEST(node("list --module puppet").size() == 3101U);
    node("call a Crowd --timeout 60s");
    eventually([&] { return core.services.live() == 2; });
    BOOST_TEST(reached == 0);
  }
}

BOOST_AUTO_TEST_CASE(a_census_counts_once_the_services_that_end_while_it_is_taken) {
  TestNode node(puppet_entry("a"));
  const auto handled = [&] { return node.node().core().census.take().by_module["puppet"].messages; };
  node(R"(call a Crowd {"count": 3000} --timeout 60s)");
  auto ending = std::async(std::launch::async, [&] { node("call a Crowd --timeout 60s"); });
  std::uint64_t last = 0;
  eventually([&] {
    const bool ended = node.node().core().services.live() == 2;
    const std::uint64_t now = handled();
    BOOST_REQUIRE(now >= std::exchange(last, now));
    return ended;
  });
  ending.get();
}

BOOST_AUTO_TEST_CASE(a_services_series_end_with_it) {
  TestNode node(puppet_entry("a"));
  BOOST_TEST(node(R"(call a Measure {"name": "wins_total"})") == true);
  BOOST_TEST(node.node().core().series.all().size() == 1U);
  node("stop a");
  BOOST_TEST(node.node().core().series.all().empty());
}

BOOST_AUTO_TEST_CASE(admin_clients_that_have_gone_give_up_their_places_and_their_calls) {
  TestNode node(puppet_entry("a"));
  const std::string port = std::to_string(free_port());
  const fs::path socket = node.dir / "few.sock";
  const host::AdminServer server(node.node().commands(), node.node().core().log,
                                 {.socket = socket, .listen = port, .token = "t"}, {.clients = 2});
  const std::string login = "auth t\n";
  std::size_t kept = 0;
  for (const auto& [address, first] :
       {std::pair("UNIX-CONNECT:" + socket.string(), ""s), {"TCP:127.0.0.1:" + port, login}}) {
    for (int i = 0; i < 5; ++i) {
      const Process client({"socat", "-t", "3600", "-", address}, {.input = first + "call a Keep {} --timeout 2min\n"});
      ++kept;
      eventually([&] { return node("state a")["kept"].size() == kept; });
    }
    BOOST_TEST(contains(run_program({"socat", "-t", "3600", "-", address}, {.input = first + "ping\n"}).out, "pong"));
  }
  // A call that is still waited for has a thread.
  const auto waited_for = [&] {
    int count = 0;
    for (std::uint64_t call = 1; call < 100; ++call)
      count += node.node().core().router.host_calls().is_pending(call) ? 1 : 0;
    return count;
  };
  eventually([&] { return waited_for() <= 2; });
  node("kill a");
}

/// A node whose stderr, and so its log, is a full pipe.
struct Unread {
  explicit Unread(const std::string& timeout)
      : folder("shutdown_timeout = '" + timeout + "'\n[log]\n" + puppet_entry("a")) {
    eventually([&] { return thrown_by([&] { ask({"ping"}).at("result"); }) == "(nothing thrown)"; });
    ask({"call", "a", "Say", Json{{"text", std::string(1000, 'x')}, {"times", 200}}.dump()});
  }
  Json ask(const Words& command) const { return host::AdminClient(folder.dir / "run/admin.sock").ask(command); }

  IdleFolder folder;
  const std::string pipe = folder.dir / "pipe";
  const int made = mkfifo(pipe.c_str(), 0600);
  Process process{{"sh", "-c", R"(exec "$0" run "$1" 2<>"$2")", build_dir() / "bin/molt", folder.file(), pipe}};
};

BOOST_AUTO_TEST_CASE(a_stderr_that_nobody_reads_holds_up_neither_signal) {
  Unread brief("1s");
  brief.process.signal(SIGTERM);
  BOOST_TEST(brief.process.wait() == 1);

  Unread patient("1h");
  patient.process.signal(SIGTERM);
  eventually([&] { return patient.ask({"ping"})["ok"] == false; });
  patient.process.signal(SIGTERM);
  BOOST_TEST(patient.process.wait() == 128 + SIGTERM);
}

BOOST_AUTO_TEST_CASE(a_modules_child_inherits_no_signal_setting_and_cannot_speak_to_systemd) {
  NodeProcess node(puppet_entry("a"), {}, {"NOTIFY_SOCKET=/nowhere"});
  const auto shell = [&](const std::string& command) {
    return node("call a Shell " + Json{{"command", command}}.dump()).get<std::string>();
  };
  BOOST_TEST(shell("exec grep SigBlk /proc/self/status") == "SigBlk:\t0000000000000000\n");
  const std::uint64_t ignored = std::stoull(shell("exec grep SigIgn /proc/self/status").substr(7), nullptr, 16);
  for (const int number : {SIGHUP, SIGINT, SIGTERM, SIGPIPE, SIGXFSZ})
    BOOST_TEST(((ignored >> (number - 1)) & 1U) == 0U);
  BOOST_TEST(shell("echo ${NOTIFY_SOCKET:-none}") == "none\n");
}

BOOST_AUTO_TEST_SUITE_END()
