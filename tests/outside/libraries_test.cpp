// Each row of the manual's table of libraries, with Debian's own builds of them.
#include <csignal>

#include "compile.hpp"

namespace {

/// A node with one service, whose Use does what the test says.
struct Workshop : molt::test::NodeProcess {
  /// Links as molt_add_module does. `use` is the body of the handler, and returns a string.
  void launch(const std::string& top, const std::string& use, molt::test::Words flags = {}) {
    flags.insert(flags.end(),
                 {"-I" + dir.path().string(), "-fvisibility=hidden", "-Wl,--as-needed",
                  "-Wl,--version-script=" + (molt::test::source_dir() / "sdk/cmake/exports.map").string()});
    build_into(*this, "user",
               fmt::format(R"({}
      #include <molt/molt.hpp>
      struct Use {{ using Reply = std::string; }}; MOLT_MESSAGE(Use)
      struct User : molt::Service {{ std::string on(Use) {{ {} }} }};
      MOLT_MODULE(user, User, Use))",
                           top, use),
               flags);
    (*this)("launch user --name u");
    answer = (*this)("call u Use");
  }

  /// The error, if there is one.
  std::string upgrade() {
    install_variant(*this, dir / "modules/user.so", ++variants);
    return error("upgrade user");
  }

  void check_end() {
    BOOST_TEST((*this)("call u Use") == answer);
    process().signal(SIGTERM);
    BOOST_TEST(process().wait() == 0, process().err());
  }

  void check_upgrades_and_is_kept(const std::string& why, int upgrades = 2) {
    for (int i = 0; i < upgrades; ++i) {
      BOOST_TEST_REQUIRE(upgrade() == "(it succeeded)");
      BOOST_TEST((*this)("call u Use") == answer);
    }
    BOOST_TEST((*this)("rollback user")["moved"] == 1);
    const molt::test::Json rows = (*this)("modules");
    const auto first = std::ranges::find(rows, "user", [](const molt::test::Json& row) { return row["module"]; });
    BOOST_TEST((*first)["status"] == "retained");
    BOOST_TEST(molt::test::contains((*first)["note"].dump(), why));
    BOOST_TEST(molt::test::mapped_generations("user", std::to_string(process().pid())) == upgrades + 1U);
    check_end();
  }

  void generate(const std::string& options) {
    molt::test::write_text(dir / "move.proto", "syntax = \"proto3\"; " + options + " message Move { int32 x = 1; }");
    BOOST_TEST_REQUIRE(
        molt::test::run_program({"protoc", "--cpp_out=.", "move.proto"}, {.folder = dir.path()}).status == 0);
  }

  std::string answer;
  int variants = 0;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(libraries_test, Workshop)
using namespace molt::test;

const std::string use_move = "Move move; move.set_x(3); return std::to_string(move.SerializeAsString().size());";
const Words spdlog_flags{"-DSPDLOG_SHARED_LIB", "-DSPDLOG_COMPILED_LIB", "-DSPDLOG_FMT_EXTERNAL", "-lspdlog"};
const std::string spdlog_headers = "#include <spdlog/spdlog.h>\n#include <spdlog/sinks/stdout_sinks.h>\n";

BOOST_AUTO_TEST_CASE(protobuf_code_in_the_module_is_refused_with_the_cause_and_the_mend) {
  generate("");
  launch(R"(#include "move.pb.cc")", use_move, {"-lprotobuf"});
  const std::string refusal = upgrade();
  for (const char* part : {"File already exists in database: move.proto", "LITE_RUNTIME", "`isolate = true`"})
    BOOST_TEST(contains(refusal, part));
  BOOST_TEST(contains(error("reload user"), "File already exists"));
  (*this)("launch datacenter");
  check_end();
}

BOOST_AUTO_TEST_CASE(protobuf_code_in_the_module_upgrades_once_that_is_isolated) {
  generate("");
  launch(R"(#include "move.pb.cc")", use_move, {"-lprotobuf"});
  configure("[[module]]\nname = 'user'\nisolate = true\n");
  (*this)("apply");
  for (int i = 0; i < 2; ++i) BOOST_TEST(upgrade() == "(it succeeded)");
  BOOST_TEST((*this)("rollback user")["moved"] == 1);
  check_end();
}

BOOST_AUTO_TEST_CASE(protobuf_lite_upgrades) {
  generate("option optimize_for = LITE_RUNTIME;");
  launch(R"(#include "move.pb.cc")", use_move, {"-lprotobuf-lite"});
  check_upgrades_and_is_kept("libprotobuf-lite.so");
}

BOOST_AUTO_TEST_CASE(protobuf_code_in_a_library_of_its_own_upgrades) {
  generate("");
  const std::string folder = dir.path();
  const Ran built = compile(MOLT_CXX, R"(#include "move.pb.cc")",
                            {"-I" + folder, "-shared", "-o", dir / "libmoves.so", "-lprotobuf"});
  BOOST_TEST_REQUIRE(built.status == 0, built.err);
  launch(R"(#include "move.pb.h")", use_move, {"-L" + folder, "-Wl,-rpath," + folder, "-lmoves", "-lprotobuf"});
  check_upgrades_and_is_kept("libmoves.so");
}

BOOST_AUTO_TEST_CASE(spdlog_upgrades_with_a_logger_that_is_replaced) {
  launch(spdlog_headers, R"(spdlog::drop("audit"); spdlog::stdout_logger_mt("audit")->info("hello"); return "ok";)",
         spdlog_flags);
  check_upgrades_and_is_kept("libspdlog.so");
}

BOOST_AUTO_TEST_CASE(spdlog_is_refused_with_a_logger_that_a_static_initialiser_registers) {
  launch(spdlog_headers + R"(static auto audit = spdlog::stdout_logger_mt("audit");)", R"(return "ok";)", spdlog_flags);
  const std::string refusal = upgrade();
  for (const char* part : {"logger with name 'audit' already exists", "register in start() or resume()"})
    BOOST_TEST(contains(refusal, part));
  check_end();
}

BOOST_AUTO_TEST_CASE(sqlite_and_openssl_upgrade_with_callbacks_left_in_them) {
  launch(
      "#include <sqlite3.h>\n#include <openssl/crypto.h>\nstatic int hook(sqlite3*, char**, const void*) { return 0; }",
      R"(OPENSSL_init_crypto(0, nullptr);
            OPENSSL_atexit([] {});
            sqlite3_auto_extension(reinterpret_cast<void (*)()>(hook));
            sqlite3* database = nullptr;
            const int status = sqlite3_open(":memory:", &database);
            sqlite3_close(database);
            return std::to_string(status);)",
      {"-lsqlite3"});  // libcrypto is the node's, and is not even named
  check_upgrades_and_is_kept("libcrypto.so");
}

BOOST_AUTO_TEST_CASE(a_thread_outlives_its_generation_and_one_that_is_never_joined_does_not_spoil_the_exit) {
  launch(
      "#include <thread>\nstatic std::atomic<long> beats;",
      R"(static std::thread beating([] { for (;;) ++beats, std::this_thread::sleep_for(std::chrono::milliseconds(1)); });
            for (const long before = beats; beats < before + 5;) std::this_thread::yield();
            return "ok";)");
  check_upgrades_and_is_kept("it can start threads");
  BOOST_TEST(contains(process().err(), "a module's static destructor or thread crashed or hung"));
}

BOOST_AUTO_TEST_CASE(a_signal_handler_and_a_thread_local_outlive_theirs) {
  launch("#include <csignal>",
         R"(thread_local std::string text(100, 'x');
            struct sigaction now{};
            sigaction(SIGUSR2, nullptr, &now);
            if (now.sa_handler == SIG_DFL) std::signal(SIGUSR2, [](int) {});
            raise(SIGUSR2);
            return text;)");
  check_upgrades_and_is_kept("it has thread-locals with destructors; it can set signal handlers");
}

const std::string use_scratch = "return std::to_string(++scratch[now().time_since_epoch().count() % 64] * 0);";

BOOST_AUTO_TEST_CASE(static_tls_lasts_for_many_upgrades) {
  launch(R"(static thread_local volatile char scratch[256] __attribute__((tls_model("initial-exec")));)", use_scratch,
         {"-w"});
  check_upgrades_and_is_kept("static TLS", 50);
}

BOOST_AUTO_TEST_CASE(when_static_tls_runs_out_an_upgrade_is_refused_and_a_rollback_still_works) {
  launch(R"(static thread_local volatile char scratch[7000] __attribute__((tls_model("initial-exec")));)", use_scratch,
         {"-w"});
  BOOST_TEST(upgrade() == "(it succeeded)");
  BOOST_TEST(contains(upgrade(), "-ftls-model=global-dynamic"));
  BOOST_TEST((*this)("rollback user")["moved"] == 1);
  check_end();
}

BOOST_AUTO_TEST_CASE(a_running_build_that_cannot_be_loaded_twice_can_still_be_left) {
  launch(fmt::format(R"(#include <fcntl.h>
                        #include <sys/file.h>
                        static const bool alone = flock(open("{}", O_CREAT | O_RDWR, 0600), LOCK_EX | LOCK_NB) == 0 || (__builtin_trap(), false);)",
                     (dir / "lock").string()),
         R"(return "ok";)");
  fs::remove(dir / "modules/user.so");
  build_into(*this, "user", R"(#include <molt/molt.hpp>
    struct Use { using Reply = std::string; }; MOLT_MESSAGE(Use)
    struct User : molt::Service { std::string on(Use) { return "ok"; } };
    MOLT_MODULE(user, User, Use))");
  BOOST_TEST((*this)("upgrade user")["moved"] == 1);
  check_end();
}

BOOST_AUTO_TEST_SUITE_END()
