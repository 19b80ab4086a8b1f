// A PostgreSQL server on loopback, for one test or for a whole suite.
#pragma once

#include <fmt/format.h>

#include <csignal>
#include <memory>
#include <stdexcept>
#include <string>

#include "support/support.hpp"

namespace molt::test {

/// It dies with the thread that started it.
class PostgresServer {
 public:
  static constexpr const char* password = "hush-7Qx2";

  PostgresServer() { start(); }
  PostgresServer(const PostgresServer&) = delete;
  PostgresServer& operator=(const PostgresServer&) = delete;
  ~PostgresServer() {
    thrown_by([&] { stop(); });  // one that does not stop is killed
  }

  /// The one server of this process, running and with a new database. That takes a twentieth of a new server's time.
  static PostgresServer& shared() {
    static PostgresServer server;
    server.start();
    server.use_new_database();
    return server;
  }

  /// Returns when it accepts connections. It has the data that it had before.
  void start() {
    if (process_) return;
    process_ = std::make_unique<Process>(
        Words{source_dir() / "tools/postgres.sh", dir.path(), std::to_string(port), "--fsync=off"}, with_password());
    eventually([&] {
      if (!process_->running()) throw std::runtime_error("PostgreSQL did not start: " + log());
      return log().find("ready to accept connections") != std::string::npos;
    });
  }

  /// At once, as in a crash.
  void stop() {
    if (!process_) return;
    process_->signal(SIGQUIT);
    process_->wait();
    process_.reset();
  }

  /// From now on, url(), service() and sql() are about a new and empty database.
  void use_new_database() {
    const std::string name = fmt::format("test_{}", ++databases_);
    sql(fmt::format("CREATE DATABASE {} STRATEGY file_copy", name));
    database_ = name;
  }

  [[nodiscard]] std::string url() const { return url(port); }
  /// For going through a proxy.
  [[nodiscard]] std::string url(int other_port) const {
    return fmt::format("postgresql://molt:{}@127.0.0.1:{}/{}", password, other_port, database_);
  }

  /// For a node's file. More keys, such as `config.timeout`, may follow it.
  [[nodiscard]] std::string service(const std::string& other_url = {}) const {
    return fmt::format("[[service]]\nmodule = 'postgres_store'\nname = 'store'\nconfig.url = '{}'\n",
                       other_url.empty() ? url() : other_url);
  }

  /// The command that runs these statements, one after another in one session.
  [[nodiscard]] Words psql(const Words& statements) const {
    Words command{programs() / "psql", "-XqAt", "--set=ON_ERROR_STOP=1", url()};
    for (const std::string& statement : statements) command.push_back("--command=" + statement);
    return command;
  }

  /// The rows that a statement gives, with no last newline. Throws if it fails.
  std::string sql(const std::string& statement) const {
    const Ran ran = run_program(psql({statement}));
    if (ran.status != 0) throw std::runtime_error(ran.err);
    return ran.out.substr(0, ran.out.find_last_not_of('\n') + 1);
  }

  /// Since its last start.
  [[nodiscard]] std::string log() const { return process_ ? process_->err() : ""; }

  const TempDir dir;
  const int port = free_port();

 private:
  static Process::Options with_password() { return {.environment = {"PGPASSWORD="s + password}}; }

  [[nodiscard]] fs::path programs() const {
    return fmt::format("/usr/lib/postgresql/{}/bin", std::stoi(read_text(dir / "data/PG_VERSION")));
  }

  std::unique_ptr<Process> process_;
  std::string database_ = "postgres";
  int databases_ = 0;
};

}  // namespace molt::test
