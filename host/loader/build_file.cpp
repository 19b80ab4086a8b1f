#include "loader/build_file.hpp"

#include <dlfcn.h>

#include <boost/core/demangle.hpp>
#include <molt/detail/script_build.hpp>

#include "loader/build_hash.hpp"
#include "loader/probe.hpp"

namespace molt::host {
namespace {

constexpr const char* probe_marker = "molt-probe";

/// Its one request is to unload the file, since a static destructor can crash too.
[[gnu::constructor]] void run_if_probe(int argc, char** argv) {
  serve_if_probe(argc, argv, probe_marker, [](const std::vector<ProbedFile>& files, std::string_view /*request*/) {
    dlclose(files.back().library);
    return std::string();
  });
}

/// For a build that loads by itself, but not beside these.
std::string explain_conflict(const BuildFile& candidate, const BuildFiles& others, const std::string& error) {
  std::set<std::string> modules;
  for (const auto& other : others) modules.insert(other->name);
  const auto uses = [&](std::string_view library) {
    return std::ranges::any_of(candidate.reach.shared,
                               [&](const std::string& file) { return file.starts_with(library); });
  };
  std::string text = fmt::format("{} loads by itself, but not beside the node's builds of {}: {}", candidate.name,
                                 fmt::join(modules, ", "), explain_link_error(error));
  if (error.find("static TLS") != std::string::npos) return text;
  const std::string last_resorts =
      "restart the node, or set `isolate = true` under [[module]], so that no two generations share a process";
  if (uses("libprotobuf.so")) {
    return text +
           ". protobuf registers each .proto file once for the whole process: generate it with `option optimize_for = "
           "LITE_RUNTIME;` and link protobuf-lite, or put the generated code in a shared library of its own, or " +
           last_resorts;
  }
  return text +
         ". A shared library has one registry for all generations: register in start() or resume() and replace what "
         "is there, or link the library statically, or " +
         last_resorts;
}

}  // namespace

std::string explain_link_error(std::string error) {
  if (constexpr std::string_view prefix = "undefined symbol: "; error.starts_with(prefix)) {
    return fmt::format("{}{}; link the library that defines it", prefix,
                       boost::core::demangle(error.c_str() + prefix.size()));
  }
  if (error.find("static TLS") != std::string::npos) {
    error +=
        "; each build takes its own, for good: compile it with -ftls-model=global-dynamic, or restart the node, "
        "perhaps with more in GLIBC_TUNABLES=glibc.rtld.optional_static_tls=BYTES";
  }
  return error;
}

BuildFile::BuildFile(std::filesystem::path file, std::string_view bytes, std::uint64_t known_hash)
    : path(std::move(file)),
      descriptor(checked(open(path.c_str(), O_RDONLY | O_CLOEXEC), "cannot read " + path.string())),
      hash(known_hash),
      is_script(detail::find_script(bytes).has_value()) {
  const ElfFacts facts = read_elf(bytes);
  if (!facts.unique_symbols.empty()) {
    throw std::runtime_error(
        fmt::format("it exports the unique symbol {}, which its generations would share; build it with molt_add_module "
                    "or -fno-gnu-unique",
                    boost::core::demangle(facts.unique_symbols.front().c_str())));
  }
  Probe probe(probe_marker, {descriptor.get()});
  ProbeReport report = probe.loaded(is_script ? "its top level" : Probe::usual_suspect);
  if (facts.uses_origin && report.error.find("cannot open shared object") != std::string::npos) {
    report.error +=
        "; $ORIGIN does not work, since a private copy of the module is loaded: link the library statically, or use an "
        "absolute rpath";
  }
  if (!report.error.empty()) throw std::runtime_error(explain_link_error(report.error));
  if (is_script && report.schema.starts_with(detail::script_failure_mark))
    throw std::runtime_error(report.schema.substr(1));
  // The Lua runtime leaves nothing behind in the libraries that it uses.
  if (!is_script) reach = reach_of(facts, report.libraries);
  if (reach.why_kept.empty()) {
    probe.ask({});
    if (const Result<std::string> unloaded = probe.answer("while unloading"); !unloaded)
      throw std::runtime_error(fmt::format("{}; look at its static destructors", unloaded.error().text()));
  }
  name = report.name;
  saves = report.saves;
  restores = report.restores;
  takes_signals = report.takes_signals;
  build_id = facts.build_id.empty() ? fmt::format("{:016x}", std::hash<std::string_view>()(bytes)) : facts.build_id;
  libraries = std::move(report.libraries);
  if (is_script) {  // the runtime's are the same for every script
    build_id = fmt::format("{:016x}", hash);
    libraries.clear();
  }
  try {
    schema = ModuleSchema::parse(report.schema);
  } catch (const std::exception& error) {
    throw std::runtime_error(fmt::format("its schema is malformed: {}", error.what()));
  }
}

std::shared_ptr<const BuildFile> BuildFile::copy(const std::filesystem::path& path, std::string_view bytes,
                                                 std::uint64_t hash) {
  struct Copy {
    explicit Copy(std::filesystem::path at) : path(std::move(at)) {}
    Copy(const Copy&) = delete;
    Copy& operator=(const Copy&) = delete;
    ~Copy() { unlink(path.c_str()); }

    std::filesystem::path path;
    std::optional<BuildFile> file;
  };
  const auto made = std::make_shared<Copy>(path);
  write_file(path, bytes);
  return {made, &made->file.emplace(path, bytes, hash)};
}

void BuildFile::check_name(std::string_view expected) const {
  if (name == expected) return;
  throw std::runtime_error(
      fmt::format("it calls itself '{0}', not '{1}'; rename the file to {0}.so, or the module", name, expected));
}

std::string BuildFile::why_no_commits(std::string_view role, std::string_view occasion) const {
  if (!saves || !restores) return fmt::format("{} cannot {}, since it has no save or restore", name, role);
  if (!schema.other_members) return {};
  if (is_script) return fmt::format("{} cannot {}, since it {}", name, role, script_keeps_locals);
  return fmt::format(
      "{} cannot {}, since it has data members besides config, state and transient, which {} would "
      "reset; put those in state or transient",
      name, role, occasion);
}

std::filesystem::path BuildFile::reachable_path() const {
  const std::filesystem::path by_descriptor = fmt::format("/proc/self/fd/{}", descriptor.get());
  std::error_code gone;
  return std::filesystem::equivalent(path, by_descriptor, gone) ? path : by_descriptor;
}

std::unique_ptr<Probe> probe_beside(const char* marker, BuildFiles& loaded, const BuildFiles& candidates) {
  for (;;) {
    BuildFiles all = loaded;
    std::ranges::copy_if(candidates, std::back_inserter(all),
                         [&](const auto& file) { return std::ranges::find(loaded, file) == loaded.end(); });
    std::vector<int> descriptors;
    for (const auto& file : all) descriptors.push_back(file->descriptor.get());
    auto probe = std::make_unique<Probe>(marker, descriptors);

    std::string error;
    const auto failed =
        std::ranges::find_if(all, [&](const auto& /*file*/) { return !(error = probe->loaded().error).empty(); });
    if (failed == all.end()) {
      loaded = std::move(all);
      return probe;
    }
    if (std::ranges::find(candidates, *failed) != candidates.end()) {
      throw std::runtime_error(failed == all.begin() ? explain_link_error(error)
                                                     : explain_conflict(**failed, {all.begin(), failed}, error));
    }
    // A build that runs may be unable to load a second time, as one that takes a lock is. It must not block others.
    std::erase(loaded, *failed);
  }
}

void try_beside(BuildFiles loaded, const std::shared_ptr<const BuildFile>& candidate) {
  probe_beside(probe_marker, loaded, {candidate});
}

}  // namespace molt::host
