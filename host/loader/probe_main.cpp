// What runs in a probe.
#include <dlfcn.h>
#include <link.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <csignal>

#include "loader/probe.hpp"

namespace molt::host {
namespace {

/// Its descriptors. The files follow.
constexpr int socket_to_node = 3;
constexpr int step_counter = 4;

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

auto entry_of(void* library) {
  return reinterpret_cast<decltype(&molt_module_entry)>(dlsym(library, "molt_module_entry"));
}

ProbeReport examine(int descriptor, ProbedFile& file) {
  const std::string path = fmt::format("/proc/self/fd/{}", descriptor);
  std::vector<std::string> before = mapped_libraries();
  before.push_back(path);
  file.library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (file.library == nullptr) {
    const std::string error = dlerror();  // NOLINT(concurrency-mt-unsafe): glibc has one for each thread
    return {.error = error.starts_with(path + ": ") ? error.substr(path.size() + 2) : error};
  }
  const auto entry = entry_of(file.library);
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
  file.code = descriptor_of(file.library);
  ProbeReport report{.name = module->name,
                     .schema = module->schema(),
                     .libraries = mapped_libraries(),
                     .saves = file.code.save != nullptr,
                     .restores = file.code.restore != nullptr,
                     .takes_signals = file.code.signal != nullptr};
  std::erase_if(report.libraries,
                [&](const std::string& each) { return std::ranges::find(before, each) != before.end(); });
  return report;
}

void tell_node(std::string_view answer) { write_all(socket_to_node, framed(answer), "cannot answer"); }

}  // namespace

void finish_step() { eventfd_write(step_counter, 1); }

molt_module descriptor_of(void* library) {
  const molt_module* given = entry_of(library)();
  molt_module code{};
  std::memcpy(&code, given, std::min<std::size_t>(given->size, sizeof code));
  return code;
}

void serve_if_probe(int argc, char** argv, std::string_view marker,
                    const std::function<std::string(const std::vector<ProbedFile>&, std::string_view)>& answer) {
  if (argc != 2 || argv[0] != marker) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  for (const int fatal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) std::signal(fatal, SIG_DFL);
  fcntl(socket_to_node, F_SETFD, FD_CLOEXEC);  // or a program that a module starts would hide the probe's death

  std::vector<ProbedFile> files(std::stoul(argv[1]));
  for (int descriptor = step_counter; ProbedFile & file : files) tell_node(detail::encode(examine(++descriptor, file)));
  std::FILE* requests = fdopen(socket_to_node, "r");
  std::string request;
  for (std::size_t size = 0; std::fread(&size, sizeof size, 1, requests) == 1;) {
    request.resize(size);
    if (std::fread(request.data(), 1, size, requests) != size) break;
    tell_node(answer(files, request));
  }
  _exit(0);
}

}  // namespace molt::host
