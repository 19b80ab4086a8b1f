// The probe is this same program, started again with a marker in place of its name. It is caught before main(), so
// every program that contains a node can probe, a user's test included.
#include "loader/probe.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <boost/core/demangle.hpp>
#include <csignal>
#include <molt/value.hpp>

#include "base/child.hpp"
#include "loader/elf.hpp"

namespace molt::host {
namespace {

constexpr const char* probe_marker = "molt-probe";
constexpr int report_descriptor = 3;
constexpr std::chrono::seconds probe_timeout{5};

struct ProbeReport {
  std::string error;
  std::string name;
  std::string schema;
  std::vector<std::string> libraries;
};
MOLT_STRUCT(ProbeReport, error, name, schema, libraries)

std::vector<std::string> mapped_libraries() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* list) {
        static_cast<std::vector<std::string>*>(list)->emplace_back(library->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

ProbeReport examine(const char* file) {
  std::vector<std::string> before = mapped_libraries();
  before.emplace_back(file);
  void* library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return {.error = dlerror()};  // NOLINT(concurrency-mt-unsafe): the probe has one thread
  const auto entry = reinterpret_cast<decltype(&molt_module_entry)>(dlsym(library, "molt_module_entry"));
  if (entry == nullptr) return {.error = "it does not export molt_module_entry; is MOLT_MODULE missing?"};
  const molt_module* module = entry();
  if (module == nullptr) return {.error = "molt_module_entry returned null"};
  if (module->abi_version != MOLT_ABI_VERSION) {
    return {.error = fmt::format("it was built for ABI version {}, and this molt has {}; rebuild it with this SDK",
                                 module->abi_version, MOLT_ABI_VERSION)};
  }
  if (module->size < offsetof(molt_module, signal) || module->name == nullptr || module->schema == nullptr ||
      module->create == nullptr || module->init == nullptr || module->release == nullptr ||
      module->dispatch == nullptr || module->schema() == nullptr) {
    return {.error = "its descriptor is incomplete: it needs a size, name, schema, create, init, release and dispatch"};
  }
  ProbeReport report{.name = module->name, .schema = module->schema(), .libraries = mapped_libraries()};
  std::erase_if(report.libraries,
                [&](const std::string& path) { return std::ranges::find(before, path) != before.end(); });
  dlclose(library);  // a static destructor can crash too
  return report;
}

[[gnu::constructor]] void run_if_probe(int argc, char** argv) {
  if (argc != 2 || std::string_view(argv[0]) != probe_marker) return;
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  for (const int fatal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) std::signal(fatal, SIG_DFL);
  alarm(2 * probe_timeout.count());  // in case the node dies first
  const std::string report = detail::encode(examine(argv[1]));
  _exit(write(report_descriptor, report.data(), report.size()) == std::ssize(report) ? 0 : 1);
}

ProbeReport run_probe(const std::string& file) {
  const auto [report, status, timed_out] =
      run_child("/proc/self/exe", {probe_marker, file}, report_descriptor, nanos(probe_timeout));
  if (timed_out)
    return {.error = fmt::format("it hangs while loading (for over {} s); look at its static initialisers",
                                 probe_timeout.count())};
  if (WIFSIGNALED(status))
    return {.error = fmt::format("it crashes while loading (SIG{}); look at its static initialisers and destructors",
                                 sigabbrev_np(WTERMSIG(status)))};
  if (report.empty())
    return {.error = fmt::format("it exits with status {} while loading; look at its static initialisers",
                                 WEXITSTATUS(status))};
  return detail::decode<ProbeReport>(report);
}

/// The dynamic linker's message, less the private copy's path, and with the mend.
std::string explain(std::string error, const std::string& file, const ElfFacts& facts) {
  if (error.starts_with(file + ": ")) error.erase(0, file.size() + 2);
  if (constexpr std::string_view prefix = "undefined symbol: "; error.starts_with(prefix)) {
    return fmt::format("{}{}; link the library that defines it", prefix,
                       boost::core::demangle(error.c_str() + prefix.size()));
  }
  if (facts.uses_origin && error.find("cannot open shared object") != std::string::npos) {
    error +=
        "; $ORIGIN does not work, since a private copy of the module is loaded: link the library statically, or use an "
        "absolute rpath";
  }
  return error;
}

}  // namespace

Probed probe(const std::filesystem::path& file, std::string_view bytes) {
  const ElfFacts facts = read_elf(bytes);
  if (!facts.unique_symbols.empty()) {
    throw std::runtime_error(
        fmt::format("it exports the unique symbol {}, which its generations would share; build it with molt_add_module "
                    "or -fno-gnu-unique",
                    boost::core::demangle(facts.unique_symbols.front().c_str())));
  }
  const std::string path = std::filesystem::absolute(file);
  ProbeReport report = run_probe(path);
  if (!report.error.empty()) throw std::runtime_error(explain(report.error, path, facts));
  const std::string build_id =
      facts.build_id.empty() ? fmt::format("{:016x}", std::hash<std::string_view>()(bytes)) : facts.build_id;
  try {
    return {report.name, build_id, ModuleSchema::parse(report.schema), std::move(report.libraries)};
  } catch (const std::exception& error) {
    throw std::runtime_error(fmt::format("its schema is malformed: {}", error.what()));
  }
}

void check_name(const Probed& probed, std::string_view name) {
  if (probed.name != name)
    throw std::runtime_error(
        fmt::format("it calls itself '{0}', not '{1}'; rename the file to {0}.so, or the module", probed.name, name));
}

}  // namespace molt::host
