// The market and the arena on three nodes, through round after round of every fault, with an audit after each.
// MOLT_SOAK_SECONDS says for how long, and MOLT_SOAK_SEED with which seed.
#include "faults.hpp"
#include "load.hpp"
#include "usage.hpp"

BOOST_AUTO_TEST_SUITE(chaos_test)
using namespace molt::test;
using namespace molt::test::soak;

/// The arena's clients, which check their own frames.
class Players {
 public:
  Players(Site& site, unsigned seed)
      : site_(site),
        script_(run_node_js("tests/soak/players.mjs",
                            {fmt::format("PORTS={} {} {}", site.a.gate_port, site.b.gate_port, site.c.gate_port),
                             fmt::format("SEED={}", seed)})) {
    await_line("ready");
  }

  /// Each must be playing, and none may have lost a session but with its node.
  void audit() {
    script_.signal(SIGUSR2);
    for (const auto& [what, count] : await_line("counts").get<Counts>()) counts[what] = count;
  }

  Counts counts;

 private:
  Json await_line(const std::string& key) {
    Json line;
    eventually([&] {
      BOOST_TEST_REQUIRE(script_.running(), script_.err());
      const std::string out = script_.out();
      for (std::size_t end = 0; !line.contains(key) && (end = out.find('\n', read_)) != std::string::npos;) {
        line = Json::parse(out.substr(read_, end - read_));
        read_ = end + 1;
        if (line.contains("ended")) check_end(line["ended"]);
      }
      return line.contains(key);
    });
    return line[key];
  }

  void check_end(const Json& session) {
    const auto time = [&](const char* key) {
      return std::chrono::system_clock::time_point(std::chrono::milliseconds(session[key].get<std::int64_t>()));
    };
    const auto explains = [&](const auto& end) { return end.first <= time("to") + 1ms && end.second >= time("from"); };
    BOOST_TEST_REQUIRE(std::ranges::any_of(site_.member(session["node"]).ends, explains),
                       "a session has ended while its node ran: " << session);
    ++counts["sessions that ended with their node"];
  }

  Site& site_;
  Process script_;
  std::size_t read_ = 0;
};

/// The most that was read in one quarter of the rounds.
Usage peak(const std::vector<Usage>& readings, std::size_t quarter) {
  Usage most;
  for (std::size_t at = readings.size() * (quarter - 1) / 4; at * 4 < readings.size() * quarter; ++at) {
    for (const auto part : {&Usage::resident_kib, &Usage::descriptors, &Usage::mappings, &Usage::threads, &Usage::files,
                            &Usage::retained})
      most.*part = std::max(most.*part, readings[at].*part);
  }
  return most;
}

/// The folders are temporary, so what explains a failure is copied.
fs::path keep_evidence(Site& site, const Faults& faults) {
  fs::path folder = build_dir() / "soak-failure";
  write_text(folder / "faults", fmt::format("{}\n", fmt::join(faults.history, "\n")));
  for (Member* member : site.members)
    write_text(folder / (member->name + ".log"), member->node.log() + member->node.process().err());
  return folder;
}

BOOST_AUTO_TEST_CASE(gold_writes_and_frames_outlast_every_fault_and_resources_level_off) {
  const auto seed = static_cast<unsigned>(from_environment("MOLT_SOAK_SEED", 1));
  const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(from_environment("MOLT_SOAK_SECONDS", 0));
  Site site;
  Load load(site, seed);
  Players players(site, seed);
  Faults faults(site, seed);
  std::vector<Usage> readings;
  try {
    players.audit();
    while (readings.size() < (sanitized ? 1 : 2) || std::chrono::steady_clock::now() < end) {
      load.start();
      faults.round();
      load.stop();
      site.await_owners();
      load.audit();
      players.audit();
      readings.push_back(usage_of(site.a.node));
      BOOST_TEST_MESSAGE("after round " << readings.size() << ": " << readings.back().text());
    }
  } catch (...) {
    BOOST_ERROR("seed " << seed << " has failed; its faults and the nodes' logs are in "
                        << keep_evidence(site, faults));
    throw;
  }

  for (const Counts* counts : {&faults.counts, &load.counts, &players.counts}) {
    for (const auto& [what, count] : *counts) BOOST_TEST_MESSAGE(what << ": " << count);
  }
  for (const char* work : {"payments", "sales", "bids", "acknowledged writes"}) BOOST_TEST(load.counts[work] > 0U);
  for (const char* work : {"ticks", "answers", "client sockets cut"}) BOOST_TEST(players.counts[work] > 0U);

  if (sanitized) return;  // a sanitizer holds on to freed memory
  const Usage early = peak(readings, 2);
  const Usage late = peak(readings, 4);
  BOOST_TEST_MESSAGE("second quarter: " << early.text() << "\nlast quarter: " << late.text());
  // Pools of threads take some rounds to fill, so a short run can show only a gross leak.
  const double growth = readings.size() < 16 ? 3 : 1.15;
  // Each old build of postgres_store and of the login keeps its file open and mapped, as docs/libraries.md says.
  const std::size_t retained = late.retained - early.retained;
  BOOST_TEST(late.resident_kib <= (early.resident_kib * growth) + (512 * retained));
  BOOST_TEST(late.descriptors <= (early.descriptors * growth) + retained);
  BOOST_TEST(late.mappings <= (early.mappings * growth) + (5 * retained));
  BOOST_TEST(late.threads <= early.threads * growth);
}

BOOST_AUTO_TEST_SUITE_END()
