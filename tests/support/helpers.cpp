#include <fcntl.h>
#include <fmt/format.h>
#include <netinet/in.h>
#include <sys/file.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "support/support.hpp"

namespace molt::test {

fs::path build_dir() { return MOLT_BUILD_DIR; }
fs::path source_dir() { return MOLT_SOURCE_DIR; }
fs::path fixture(const std::string& folder, const std::string& module) {
  return build_dir() / "fixtures" / folder / (module + ".so");
}

std::uint64_t from_environment(const char* name, std::uint64_t otherwise) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): no test sets a variable
  return text != nullptr ? std::stoull(text) : otherwise;
}

Words isolated_modules() {
  const char* listed = std::getenv("MOLT_TEST_ISOLATE");  // NOLINT(concurrency-mt-unsafe): no test sets a variable
  std::istringstream words(listed != nullptr ? listed : "");
  return {std::istream_iterator<std::string>(words), {}};
}

void eventually(const std::function<bool()>& condition, std::source_location where) {
  const auto began = std::chrono::steady_clock::now();
  while (!condition()) {
    const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - began;
    if (waited > patience)
      throw std::runtime_error(fmt::format("{}:{}: this never came true", where.file_name(), where.line()));
    // Ever less often, since asking takes the cores from what is awaited.
    std::this_thread::sleep_for(std::clamp<std::chrono::nanoseconds>(waited / 8, 2ms, 100ms));
  }
}

boost::test_tools::assertion_result contains(std::string_view text, std::string_view part) {
  boost::test_tools::assertion_result result(text.find(part) != std::string_view::npos);
  result.message() << "looked for <" << part << "> in <" << text.substr(0, 4000) << ">";
  return result;
}

std::string thrown_by(const std::function<void()>& function) try {
  function();
  return "(nothing thrown)";
} catch (const std::exception& error) {
  return error.what();
}

std::string read_text(const fs::path& file) {
  std::ostringstream text;
  text << std::ifstream(file).rdbuf();
  return text.str();
}

void write_text(const fs::path& file, std::string_view text) {
  fs::create_directories(file.parent_path());
  host::write_file(file, text);
}

namespace {

bool can_bind(int port) {
  const host::Descriptor probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  return bind(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

}  // namespace

/// Below the range that the kernel hands out, and claimed until this process ends by a lock on one byte of a file.
int free_port() {
  static const host::Descriptor claims(
      open((fs::temp_directory_path() / fmt::format("molt-test-ports-{}", getuid())).c_str(),
           O_CREAT | O_RDWR | O_CLOEXEC, 0600));
  static std::atomic<int> next = getpid() * 37;
  for (int tries = 0; tries < 10'000; ++tries) {
    const int port = 20'000 + (next++ % 10'000);
    struct flock byte{F_WRLCK, SEEK_SET, port, 1, 0};
    if (fcntl(claims.get(), F_OFD_SETLK, &byte) == 0 && can_bind(port)) return port;
  }
  throw std::runtime_error("no port is free");
}

}  // namespace molt::test
