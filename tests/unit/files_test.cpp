#include "base/files.hpp"

#include <sys/stat.h>

#include <future>

#include "support/support.hpp"

BOOST_FIXTURE_TEST_SUITE(files_test, molt::test::TempDir)
using namespace molt::test;
using molt::host::read_file;

BOOST_AUTO_TEST_CASE(a_file_that_is_replaced_by_a_rename_reads_as_one_version_or_the_other) {
  const fs::path file = path() / "file";
  write_text(path() / "0", "short");
  write_text(path() / "1", "somewhat longer");
  write_text(file, "short");
  auto replacing = std::async(std::launch::async, [&] {
    for (int i = 0; i < 20'000; ++i) {
      fs::create_hard_link(path() / std::to_string(i % 2), path() / "incoming");
      fs::rename(path() / "incoming", file);
    }
  });
  do {
    const std::string text = read_file(file, 100);
    BOOST_TEST_REQUIRE((text == "short" || text == "somewhat longer"), text);
  } while (replacing.wait_for(0s) != std::future_status::ready);
  replacing.get();
}

BOOST_AUTO_TEST_CASE(what_is_not_a_regular_file_within_the_limit_is_refused_with_the_cause) {
  const auto refusal = [&](const char* name) { return thrown_by([&] { read_file(path() / name, 1U << 20U); }); };
  fs::create_directory(path() / "folder");
  BOOST_REQUIRE(mkfifo((path() / "pipe").c_str(), 0600) == 0);
  write_text(path() / "large", std::string((1U << 20U) + 1, 'x'));
  BOOST_TEST(contains(refusal("missing"), "missing: No such file or directory"));
  BOOST_TEST(contains(refusal("folder"), "folder: Is a directory"));
  BOOST_TEST(contains(refusal("pipe"), "pipe: Operation not supported"));
  BOOST_TEST(contains(refusal("large"), "large is larger than 1 MiB"));
}

BOOST_AUTO_TEST_SUITE_END()
