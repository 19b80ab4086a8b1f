// The JavaScript client as a user gets it, with the types of the example `notes`.
#include <boost/algorithm/string/replace.hpp>

#include "compile.hpp"

BOOST_AUTO_TEST_SUITE(typescript_test)
using namespace molt::test;

namespace {

std::string run_in(const fs::path& folder, const Words& command, const Words& environment = {}) {
  const Ran ran = run_program(command, {.folder = folder, .environment = environment}, 300s);
  BOOST_TEST_REQUIRE(ran.status == 0, command.front() << ": " << ran.out << ran.err);
  return ran.out;
}

}  // namespace

BOOST_AUTO_TEST_CASE(the_packed_client_installs_and_a_renamed_field_does_not_compile) {
  const int port = free_port();
  TestNode node(fmt::format("[[service]]\nmodule = 'notes'\nconfig.listen = 'http://{}'\n", port));
  const fs::path package = node.dir / "package";
  const fs::path app = node.dir / "app";
  for (const fs::path& folder : {package, app}) fs::create_directory(folder);
  for (const char* name : {"package.json", "package-lock.json", "tsconfig.json", "README.md", "src"})
    fs::copy(source_dir() / "clients/js" / name, package / name);
  run_in(package, {"npm", "ci", "--prefer-offline", "--no-audit"});
  run_in(package, {"npm", "pack"});
  write_text(app / "package.json", R"({"type": "module"})");
  run_in(app, {"npm", "install", "--prefer-offline", "--no-audit", package / "molt-client-0.1.0.tgz"});

  fs::copy(source_dir() / "examples/notes/client.ts", app);
  write_text(app / "api.ts", run_molt({"types", build_dir() / "modules/notes.so"}).out);
  const Words tsc{"tsc",    "--strict",           "--target", "es2022",   "--module",
                  "es2022", "--moduleResolution", "node",     "client.ts"};
  run_in(app, tsc);
  write_text(app / "socket.cjs", "globalThis.WebSocket = require('ws');");
  BOOST_TEST(run_in(app, {"node", "--require", "./socket.cjs", "client.js"},
                    {"NODE_PATH=/usr/share/nodejs", fmt::format("NOTES_PORT={}", port)}) ==
             "open\n1: hello\nmine is number 1\nclosed\n");
  BOOST_TEST(run_program({"curl", "-s", "--noproxy", "*", fmt::format("127.0.0.1:{}/notes", port)}).out ==
             R"([{"number":1,"text":"hello"}])");

  build_into(node, "notes",
             boost::replace_all_copy(read_text(source_dir() / "examples/notes/notes.cpp"), "text", "words"));
  write_text(app / "api.ts", run_molt({"types", node.dir / "modules/notes.so"}).out);
  const Ran refused = run_program(tsc, {.folder = app}, 300s);
  BOOST_TEST(contains(refused.out, "'text' does not exist in type 'AddNote'"));
  BOOST_TEST(contains(refused.out, "Property 'text' does not exist on type 'Note'"));
}

BOOST_AUTO_TEST_CASE(each_type_has_its_spelling_and_modules_that_disagree_are_refused) {
  IdleFolder folder;
  build_into(folder, "odd", R"(#include <molt/client_api.hpp>
    enum class Side { left, right }; MOLT_ENUM(Side, left, right)
    struct Api { std::vector<Api> children; }; MOLT_STRUCT(Api, children)
    struct Note { std::vector<std::optional<Side>> sides; std::map<int, molt::Bytes> pairs; std::variant<Api, bool> either;
                  std::map<std::string, std::chrono::seconds> times; molt::Value any; };
    MOLT_MESSAGE(Note, sides, pairs, either, times, any)
    struct Odd : molt::NetService { void start() { write({}, molt::ClientApi<>::push(Note{})); } };
    MOLT_MODULE(odd, Odd))");
  const fs::path odd = folder.dir / "modules/odd.so";
  BOOST_TEST(contains(run_molt({"types", odd}).out, R"(
export interface Api2 {
  children: Api2[];
}

export interface Note {
  sides: ('left' | 'right' | null)[];
  pairs: [number, Uint8Array][];
  either: { Api: Api2 } | { bool: boolean };
  times: { [key: string]: Int64 };
  any: unknown;
}
)"));
  BOOST_TEST(contains(run_molt({"types", odd, build_dir() / "modules/notes.so"}).err,
                      "notes and odd have different messages named Note"));
  BOOST_TEST(contains(run_molt({"types", build_dir() / "modules/echo.so"}).err, "has no ClientApi"));
}

BOOST_AUTO_TEST_SUITE_END()
