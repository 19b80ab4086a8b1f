#include "loader/reach.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <algorithm>
#include <filesystem>

#include "loader/linker.hpp"

namespace molt::host {
namespace {

struct Hazard {
  std::string_view why;
  /// Of the runtime's functions, as the linker spells them. One that ends in '*' is a prefix.
  std::vector<std::string_view> symbols;
};

/// The runtime's functions that keep a pointer to their caller's code or data. Not atexit and pthread_atfork, whose
/// entries glibc removes with their library.
const std::vector<Hazard>& hazards() {
  static const std::vector<Hazard> all{
      {"it can start threads", {"pthread_create", "thrd_create", "clone", "_ZNSt6thread15_M_start_thread*"}},
      {"it has thread-locals with destructors",
       {"__cxa_thread_atexit*", "pthread_key_create", "__pthread_key_create", "tss_create"}},
      {"it can set signal handlers", {"signal", "sigaction", "sigset", "bsd_signal", "sysv_signal", "__sysv_signal"}},
      {"it can load libraries", {"dlopen", "dlmopen"}},
      {"it can leave callbacks or buffers with the C library",
       {"on_exit", "timer_create", "mq_notify", "aio_*", "lio_listio*", "getaddrinfo_a", "makecontext", "sigaltstack",
        "putenv", "openlog", "setbuf*", "setvbuf", "fopencookie", "fmemopen", "register_printf_*", "initstate",
        "setstate"}},
      {"it can replace a handler, locale or stream buffer of the C++ library",
       {"_ZSt13set_terminate*", "_ZSt15set_new_handler*", "_ZNSt6locale6global*", "_ZNSt3pmr20set_default_resource*",
        "_ZNSt8ios_base17register_callback*", "_ZNSt6locale5_Impl16_M_install_facet*",
        "_ZNSt9basic_iosIcSt11char_traitsIcEE5rdbufEP*"}},
  };
  return all;
}

bool matches(std::string_view symbol, std::string_view pattern) {
  return pattern.ends_with('*') ? symbol.starts_with(pattern.substr(0, pattern.size() - 1)) : symbol == pattern;
}

/// The libraries whose every hazard is listed above.
bool is_runtime(std::string_view file) {
  return file.empty() || std::ranges::any_of(std::array{"ld-linux*", "linux-vdso*", "libc.so*", "libm.so*", "libdl.so*",
                                                        "librt.so*", "libpthread.so*", "libatomic.so*", "libgcc_s.so*",
                                                        "libstdc++.so*", "libfmt.so*"},
                                             [&](std::string_view pattern) { return matches(file, pattern); });
}

/// The path of this program's library that has the symbol. Empty if it has none, or has it itself.
std::string provider_of(const std::string& symbol) {
  const auto* library = static_cast<const link_map*>(library_at(dlsym(RTLD_DEFAULT, symbol.c_str())));
  return library != nullptr ? library->l_name : "";
}

}  // namespace

Reach reach_of(const ElfFacts& facts, const std::vector<std::string>& libraries) {
  Reach reach;
  std::vector<std::string> used;
  const auto use = [&](const std::filesystem::path& path) {
    const std::string file = path.filename();
    if (!is_runtime(file) && reach.shared.insert(file).second) used.push_back(file);
  };
  std::ranges::for_each(facts.needed, use);
  for (const std::string& symbol : facts.imports) use(provider_of(symbol));

  std::vector<std::string> reasons;
  if (!used.empty()) reasons.push_back(fmt::format("{} may point into it", fmt::join(used, " or ")));
  std::ranges::for_each(libraries, use);
  for (const Hazard& hazard : hazards()) {
    if (std::ranges::find_first_of(facts.imports, hazard.symbols, matches) != facts.imports.end())
      reasons.emplace_back(hazard.why);
  }
  if (facts.has_static_tls) {
    reasons.emplace_back("it has static TLS, which is not given back");
    reach.shared.emplace("static TLS");
  }
  if (facts.imports.empty()) reasons.emplace_back("it has no section headers, so what it imports is not known");
  if (facts.is_nodelete) reasons.emplace_back("it was linked with -z nodelete");
  reach.why_kept = fmt::format("{}", fmt::join(reasons, "; "));
  return reach;
}

}  // namespace molt::host
