// What the soak does to its site. A round has each kind of fault once, in an order drawn from the seed. An outage lasts
// through up to two of the faults that follow it, so that they meet.
#pragma once

#include <fmt/chrono.h>

#include <random>

#include "site.hpp"
#include "system/common.hpp"

namespace molt::test::soak {

class Faults {
 public:
  Faults(Site& site, unsigned seed) : site_(site), random_(seed) {}
  Faults(const Faults&) = delete;
  Faults& operator=(const Faults&) = delete;
  ~Faults() {
    for (Member* member : site_.members) member->node.process().signal(SIGCONT);
  }

  void round() {
    std::vector<std::pair<const char*, void (Faults::*)()>> deck{
        {"upgrades of the cluster", &Faults::upgrade},
        {"upgrades of the cluster", &Faults::upgrade},
        {"upgrades that were rolled back", &Faults::upgrade_and_roll_back},
        {"trials of good builds", &Faults::good_trial},
        {"trials that crashed and went back", &Faults::crashing_trial},
        {"nodes killed during a bad build's trial", &Faults::kill_during_trial},
        {"isolated processes killed", &Faults::kill_child},
        {"nodes killed", &Faults::kill_node},
        {"nodes drained and restarted", &Faults::drain_node},
        {"nodes stopped", &Faults::stop_node},
        {"nodes frozen", &Faults::freeze_node},
        {"cuts between a node and NATS", &Faults::cut_nats},
        {"cuts between a node and PostgreSQL", &Faults::cut_postgres},
        {"restarts of NATS", &Faults::restart_nats},
        {"restarts of PostgreSQL", &Faults::restart_postgres}};
    std::ranges::shuffle(deck, random_);
    for (const auto& [name, fault] : deck) {
      history.push_back(fmt::format("{:%T} {}", std::chrono::system_clock::now(), name));
      (this->*fault)();
      ++counts[name];
      std::this_thread::sleep_for(std::chrono::milliseconds(pick(8) == 0 ? 3000 : pick(800)));  // some outlast a lease
      std::vector<std::string> due;
      for (auto& [what, outage] : outages_) {
        if (outage.faults_left-- == 0) due.push_back(what);
      }
      for (const std::string& what : due) mend(what);
    }
    mend_all();
  }

  Counts counts;
  /// For the report of a failure.
  Words history;

 private:
  struct Outage {
    unsigned faults_left;
    std::function<void()> mend;
  };

  unsigned pick(unsigned choices) { return random_() % choices; }
  void note(const std::string& text) { history.push_back("  " + text); }

  void begin_outage(const std::string& what, std::function<void()> mend) {
    note(what + " is out");
    outages_[what] = {pick(3), std::move(mend)};
  }

  void mend(const std::string& what) {
    if (const auto outage = outages_.extract(what)) {
      outage.mapped().mend();
      note(what + " is back");
    }
  }

  void mend_all() {
    while (!outages_.empty()) mend(std::string(outages_.begin()->first));
  }

  /// A node that runs.
  Member& any_member(unsigned first = 0) {
    Member& member = site_.member(first + pick(3 - first));
    mend(member.name);
    return member;
  }
  Member& mortal_member() { return any_member(1); }

  /// An outage may keep something from happening. But once all is mended, it must.
  void await(const std::function<bool()>& condition, std::source_location where = std::source_location::current()) {
    if (condition()) return;
    mend_all();
    eventually(condition, where);
  }

  void insist(Member& member, const std::string& command) {
    await([&] {
      const Json outcome = member.node.respond(command);
      note(fmt::format("{}: {}: {:.600}", member.name, command, outcome["ok"] == true ? "done" : outcome.dump()));
      if (outcome["ok"] != true) ++counts["commands that had to be repeated"];
      return outcome["ok"] == true;
    });
  }

  // Builds

  static fs::path good_build(const std::string& module) {
    return fs::exists(script(module)) ? script(module) : build_dir() / "modules" / (module + ".so");
  }

  /// Each time it is another build, as far as the loader can tell.
  void install(const std::vector<Member*>& members, const fs::path& name, const std::string& content) {
    const fs::path file = scratch_ / name.filename();
    write_text(file, fmt::format("{}\n-- {}", content, ++builds_));
    for (Member* member : members) member->node.install(file);
  }

  std::string next_module() {
    if (to_upgrade_.empty()) {
      to_upgrade_ = {"market_player", "market_listing", "arena_account", "arena_map",     "arena_login",
                     "gate",          "journal",        "trader",        "postgres_store"};
      std::ranges::shuffle(to_upgrade_, random_);
    }
    std::string module = std::move(to_upgrade_.back());
    to_upgrade_.pop_back();
    return module;
  }

  /// Gives the module. It is installed everywhere, so a node that is down will start on it.
  std::string install_good_build(const std::string& module) {
    install({site_.members.begin(), site_.members.end()}, good_build(module), read_text(good_build(module)));
    return module;
  }

  /// Gives the module. The build stays in the node's folder, where a restart must pass it over.
  std::string try_bad_build(Member& member) {
    mend_all();
    site_.await_owners();  // a node with no shards would give the build nothing to crash on
    std::string module = std::array{"arena_map", "market_player", "journal"}.at(bad_builds_++ % 3);
    await_service(member, module);
    if (module == "journal") {
      std::string text = read_text(script(module));
      text.insert(text.find("-- a broken build crashes here"), "if entry.number % 5 == 0 then os.exit(1) end ");
      install({&member}, script(module), text);
    } else {
      const fs::path file = fixture(module == "arena_map" ? "arena_broken" : "market_broken", module);
      install({&member}, file, read_text(file));
    }
    eventually([&] {
      const Json outcome = member.node.respond("upgrade " + module + " --trial 1h");
      note(fmt::format("{}: a bad {}: {:.600}", member.name, module, outcome.dump()));
      // It may crash before the last service has moved.
      return outcome["ok"] == true || contains(outcome.value("error", ""), "the trial has failed");
    });
    return module;
  }

  static Json current(Member& member, const std::string& module) {
    for (const Json& row : member.node("modules")) {
      if (row["module"] == module && row["status"] == "current") return row;
    }
    return {};
  }

  /// A trial or a rollback goes back to a build that has run, and on a new node none may have.
  void await_service(Member& member, const std::string& module) {
    await([&] { return current(member, module)["services"] > 0; });
  }

  void upgrade() {
    Member& member = any_member();
    insist(member, "upgrade " + install_good_build(next_module()) + " --cluster");
  }

  void upgrade_and_roll_back() {
    const std::string module = next_module();
    Member& member = any_member();
    await_service(member, module);
    insist(member, "upgrade " + install_good_build(module));
    insist(member, "rollback " + module);
  }

  void good_trial() {
    Member& member = any_member();
    insist(member, "upgrade " + install_good_build(next_module()) + " --trial 2s");
  }

  void crashing_trial() {
    Member& member = any_member();
    const auto went_back = [&] { return occurrences(member.node.log(), "go back to the previous build"); };
    const std::size_t before = went_back();
    const std::string module = try_bad_build(member);
    eventually([&] { return went_back() > before && current(member, module)["trial"].is_null(); });
  }

  void kill_during_trial() {
    Member& member = mortal_member();
    try_bad_build(member);
    end(member, SIGKILL);
  }

  // Processes

  void kill_child() {
    Member& member = any_member();
    Json pid;
    await([&] { return !(pid = current(member, member.isolated)["pid"]).is_null(); });
    kill(pid.get<int>(), SIGKILL);
  }

  void end(Member& member, int signal) {
    const auto began = std::chrono::system_clock::now();
    member.node.process().signal(signal);
    const int status = member.node.process().wait();
    member.ends.emplace_back(began, std::chrono::system_clock::now());
    note(fmt::format("{} has ended with {}", member.name, status));
    if (status == 1) ++counts["stops that an outage kept from saving"];
    BOOST_TEST_REQUIRE((signal == SIGKILL ? status == -SIGKILL : status == 0 || status == 1),
                       member.name << " has ended with " << status);
    BOOST_TEST_REQUIRE(!contains(member.node.process().err(), "Sanitizer"), member.node.process().err());
    begin_outage(member.name, [this, &member] {
      mend("PostgreSQL");  // a node does not start without its store
      mend(member.name + " to PostgreSQL");
      member.node.start();
    });
  }

  void kill_node() { end(mortal_member(), SIGKILL); }
  void stop_node() { end(mortal_member(), SIGTERM); }

  void drain_node() {
    Member& member = mortal_member();
    insist(member, "drain --timeout 5s");
    end(member, SIGTERM);
  }

  void freeze_node() {
    Member& member = any_member();
    member.node.process().signal(SIGSTOP);
    begin_outage(member.name, [&member] { member.node.process().signal(SIGCONT); });
  }

  // Servers

  void cut(const std::string& what, TcpProxy& proxy) {
    if (pick(2) == 0)
      proxy.cut();
    else
      proxy.mute();
    begin_outage(what, [&proxy] { proxy.mend(); });
  }

  void cut_nats() {
    Member& member = site_.member(pick(3));
    cut(member.name + " to NATS", member.to_nats);
  }

  void cut_postgres() {
    Member& member = site_.member(pick(3));
    cut(member.name + " to PostgreSQL", member.to_postgres);
  }

  void restart_nats() {
    site_.nats.signal(SIGKILL);
    begin_outage("NATS", [this] { site_.nats.start(); });
  }

  void restart_postgres() {
    site_.postgres.stop();
    begin_outage("PostgreSQL", [this] { site_.postgres.start(); });
  }

  Site& site_;
  std::mt19937 random_;
  TempDir scratch_;
  std::map<std::string, Outage> outages_;
  Words to_upgrade_;
  unsigned builds_ = 0;
  unsigned bad_builds_ = 0;
};

}  // namespace molt::test::soak
