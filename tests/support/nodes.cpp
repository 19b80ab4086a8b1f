#include <csignal>

#include "admin/client.hpp"
#include "node/node.hpp"
#include "support/support.hpp"

namespace molt::test {

NodeFolder::NodeFolder(const std::string& toml) {
  fs::create_directory(dir / "modules");
  configure(toml);
}

void NodeFolder::configure(const std::string& toml) {
  const auto unless_given = [&](std::string_view key, const std::string& line) {
    return toml.find(key) == std::string::npos ? line : "";
  };
  std::string isolated;
  for (const std::string& module : isolated_modules())
    isolated += fmt::format("[[module]]\nname = '{}'\nisolate = true\n", module);
  // A suite's second run, with isolated modules, covers several socket threads too.
  const std::string threads = unless_given("workers =", "workers = 2\n") +
                              unless_given("socket_threads =", isolated.empty() ? "" : "socket_threads = 3\n");
  write_text(file(),
             fmt::format("[node]\nmodules = ['modules', '{0}/modules', '{0}/fixtures/common']\n{1}{2}\n{3}{4}",
                         build_dir().string(), threads, toml,
                         unless_given("[log]", fmt::format("[log]\nfile = '{}'\n", (dir / "log").string())), isolated));
}

void NodeFolder::install(const fs::path& module, const std::string& as) {
  fs::copy_file(module, dir / "incoming");
  fs::rename(dir / "incoming", dir / "modules" / (as.empty() ? module.filename().string() : as + ".so"));
}

void NodeFolder::await_log(std::string_view text, std::source_location where) const try {
  eventually([&] { return log().find(text) != std::string::npos; }, where);
} catch (const std::exception& error) {
  throw std::runtime_error(fmt::format("{}; the log has no <{}>:\n{}", error.what(), text, log()));
}

Json NodeFolder::operator()(const std::string& command) {
  Json outcome = respond(command);
  if (outcome["ok"] != true)
    throw Error(outcome.value("code", ""), fmt::format("{} (from: {:.200})", outcome.value("error", ""), command));
  return std::move(outcome["result"]);
}

std::string NodeFolder::error(const std::string& command) {
  const Json outcome = respond(command);
  return outcome["ok"] == true ? "(it succeeded)" : outcome.value("code", "") + ": " + outcome.value("error", "");
}

TestNode::TestNode(const std::string& toml, const std::vector<fs::path>& modules) : NodeFolder(toml) {
  for (const fs::path& module : modules) install(module);
  node_ = std::make_unique<host::Node>(host::NodeFile(file()));
  node_->start();
}

TestNode::~TestNode() = default;

Json TestNode::respond(const std::string& command) {
  return node_->commands().respond(host::split_words(command), "test");
}

NodeProcess::NodeProcess(const std::string& toml, const std::vector<fs::path>& modules, const Words& environment)
    : NodeFolder(toml) {
  for (const fs::path& module : modules) install(module);
  start(environment);
}

NodeProcess::~NodeProcess() try {
  process_->signal(SIGCONT);
  process_->signal(SIGTERM);
  process_->wait();
  BOOST_TEST(!contains(process_->err(), "Sanitizer"), process_->err());
  BOOST_TEST(!contains(process_->err(), "runtime error:"), process_->err());
} catch (const std::exception& error) {
  BOOST_ERROR(error.what());
  return;
}

void NodeProcess::start(const Words& environment) {
  process_ = std::make_unique<Process>(Words{build_dir() / "bin/molt", "run", file()},
                                       Process::Options{.environment = environment});
  eventually([&] {
    if (!process_->running()) throw std::runtime_error("the node did not start: " + process_->err());
    return thrown_by([&] { (*this)("ping"); }) == "(nothing thrown)";
  });
}

Json NodeProcess::respond(const std::string& command) {
  return host::AdminClient(dir / "run/admin.sock").ask(host::split_words(command));
}

Ran NodeProcess::ctl(Words arguments) {
  arguments.insert(arguments.begin(), {"ctl", "--config", file()});
  return run_molt(arguments);
}

}  // namespace molt::test
