#include "loader/loader.hpp"

#include <dlfcn.h>

#define BOOST_DLL_USE_STD_FS
#include <boost/dll/shared_library.hpp>

#include "base/files.hpp"
#include "core/log.hpp"
#include "core/message_names.hpp"
#include "loader/probe.hpp"

namespace molt::host {

namespace fs = std::filesystem;

namespace {

/// The file is private, so overwriting or deleting the original harms nothing.
struct MappedBuild final : Build {
  MappedBuild() = default;
  MappedBuild(const MappedBuild&) = delete;
  MappedBuild& operator=(const MappedBuild&) = delete;
  ~MappedBuild() override {
    library.unload();
    std::error_code ignored;
    fs::remove(copy, ignored);
  }

  boost::dll::shared_library library;
};

bool is_mapped(const fs::path& library) {
  void* handle = dlopen(library.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  return handle != nullptr && dlclose(handle) == 0;
}

std::size_t fingerprint_of(std::string_view bytes) { return std::hash<std::string_view>()(bytes); }

}  // namespace

Loader::Loader(Folders folders, fs::path copies, std::unique_ptr<Executor> background, MessageNames& message_names,
               Log& log)
    : message_names_(message_names),
      log_(log),
      folders_(std::move(folders)),
      copies_(std::move(copies)),
      background_(std::move(background)) {
  for (const fs::path& folder : folders_) refuse_if_world_writable(folder);
  fs::create_directories(copies_);
  fs::permissions(copies_, fs::perms::owner_all);
}

Loader::~Loader() {
  stop();
  modules_.clear();
  std::error_code ignored;
  fs::remove_all(copies_, ignored);
}

Loader::Module& Loader::entry(std::string_view module) {
  if (!is_loaded(module)) find_module(folders_, module);  // so that mistyped names leave nothing behind
  const std::lock_guard guard(mutex_);
  const auto [found, added] = modules_.try_emplace(std::string(module));
  if (added) found->second.name = module;
  return found->second;
}

std::shared_ptr<Build> Loader::find_current(std::string_view module) const {
  const std::lock_guard guard(mutex_);
  const auto found = modules_.find(module);
  return found != modules_.end() ? found->second.current : nullptr;
}

Lease Loader::current(std::string_view module) {
  const std::lock_guard guard(mutex_);  // held while the lease is counted: see Lease
  const auto found = modules_.find(module);
  return found != modules_.end() && found->second.current ? Lease(found->second.current) : Lease();
}

std::shared_ptr<Build> Loader::ensure_loaded(std::string_view module) {
  if (std::shared_ptr<Build> build = find_current(module)) return build;
  Edit edit(*this, module);
  if (!edit.current()) edit.publish(edit.prepare());
  return edit.current();
}

void Loader::load_then(std::string module, std::function<void(const Result<>&)> done) {
  const auto load = [this, module = std::move(module), done] {
    try {
      ensure_loaded(module);
    } catch (const std::exception& error) {
      const auto* known = dynamic_cast<const Error*>(&error);
      return done(known != nullptr ? *known : detail::make_error(MOLT_REFUSED, error.what()));
    }
    done({});
  };
  if (!background_->submit(load))
    done(detail::make_error(MOLT_REFUSED, "the loader is stopping, or has too much to do"));
}

std::vector<GenerationInfo> Loader::generations() {
  std::vector<std::pair<Record, std::uint32_t>> records;
  {
    const std::lock_guard guard(mutex_);
    for (const auto& [name, module] : modules_) {
      for (const Record& record : module.records)
        records.emplace_back(record, module.current ? module.current->number : 0);
    }
  }
  std::vector<GenerationInfo> all;
  for (auto& [record, current_number] : records) {
    if (const std::shared_ptr<Build> build = record.build.lock()) {
      record.info.services = build->services;
      record.info.status =
          build->number == current_number ? "current" : (build->number < current_number ? "old" : "canary");
    } else if (!fs::exists(record.copy) && is_mapped(record.copy)) {  // the copy goes only after the attempt to unmap
      record.info.status = "retained";
    } else {
      continue;
    }
    all.push_back(std::move(record.info));
  }
  return all;
}

/// The dynamic linker goes by name, so a new generation would quietly get the library that the old one has mapped.
void Loader::check_libraries(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    const Library wanted{path, fingerprint_of(read_file(path, largest_module))};
    const std::string name = fs::path(path).filename();
    std::unique_lock lock(mutex_);
    const Library known = libraries_.try_emplace(name, wanted).first->second;
    lock.unlock();
    if (known.fingerprint != wanted.fingerprint && is_mapped(known.path)) {
      throw std::runtime_error(
          fmt::format("its dependency {} has changed, and the node still has the old one loaded; link changing code "
                      "statically, or restart",
                      name));
    }
    lock.lock();
    libraries_[name] = wanted;
  }
}

Loader::Edit::Edit(Loader& loader, std::string_view module)
    : loader_(loader), module_(loader.entry(module)), lock_(module_.editing) {}

std::shared_ptr<Build> Loader::Edit::current() const { return module_.current; }

std::vector<std::shared_ptr<Build>> Loader::Edit::live() const {
  std::vector<std::shared_ptr<Build>> builds;
  for (const Record& record : module_.records) {
    if (std::shared_ptr<Build> build = record.build.lock()) builds.push_back(std::move(build));
  }
  return builds;
}

std::shared_ptr<Build> Loader::Edit::prepare() { return load(find_module(loader_.folders_, module_.name)); }

std::shared_ptr<Build> Loader::Edit::prepare_previous() {
  // Canaries go back to the current build, and so does the rest of an unfinished rollback.
  for (const std::shared_ptr<Build>& build : live()) {
    if (!module_.current || build == module_.current || build->services == 0) continue;
    const bool is_previous = build->fingerprint == module_.previous;
    if (is_previous ? module_.rolled_back : build->number > module_.current->number) return module_.current;
  }
  if (!module_.previous)
    throw detail::make_error(MOLT_REFUSED, fmt::format("{} has no previous build to go back to", module_.name));
  return load(loader_.copies_ / (module_.name + ".previous"));
}

std::shared_ptr<Build> Loader::Edit::load(const fs::path& file) try {
  const std::string bytes = read_file(file, largest_module);
  const auto build = std::make_shared<MappedBuild>();
  build->module = module_.name;
  build->number = module_.last_number + 1;
  build->fingerprint = fingerprint_of(bytes);
  build->copy = loader_.copies_ / fmt::format("{}.{}.so", build->module, build->number);
  write_file(build->copy, bytes);
  Probed probed = probe(build->copy, bytes);
  check_name(probed, module_.name);
  loader_.check_libraries(probed.libraries);
  // Only a build that is newer than the current one may become it, so that numbers tell the order.
  for (const std::shared_ptr<Build>& known : live()) {
    if (known->fingerprint == build->fingerprint && (!module_.current || known->number >= module_.current->number))
      return known;
  }

  build->library.load(build->copy, boost::dll::load_mode::rtld_now | boost::dll::load_mode::rtld_local);
  const molt_module* descriptor = build->library.get<const molt_module*()>("molt_module_entry")();
  std::memcpy(&build->code, descriptor, std::min<std::size_t>(descriptor->size, sizeof build->code));
  build->build_id = std::move(probed.build_id);
  build->schema = std::move(probed.schema);
  for (const auto& [name, message] : build->schema.messages) build->message_names[detail::hash_name(name)] = name;
  loader_.message_names_.learn(*build);

  std::vector<Record> records = module_.records;
  std::erase_if(records, [](const Record& record) { return record.build.expired() && !is_mapped(record.copy); });
  records.push_back(
      {{build->module, build->number, build->build_id, std::chrono::system_clock::now(), 0, {}}, build, build->copy});
  const std::lock_guard guard(loader_.mutex_);
  module_.records = std::move(records);
  module_.last_number = build->number;
  return build;
} catch (const std::exception& error) {
  throw detail::make_error(MOLT_REFUSED, fmt::format("cannot load {}: {}", file.string(), error.what()));
}

void Loader::Edit::publish(const std::shared_ptr<Build>& build, bool as_rollback) {
  const std::shared_ptr<Build> replaced = module_.current;  // it may be unmapped, and that not under the mutex
  if (replaced == build) return;
  if (replaced) {
    const fs::path kept = loader_.copies_ / (module_.name + ".previous");
    std::error_code error;
    fs::remove(kept, error);
    fs::copy_file(replaced->copy, kept, error);
    module_.previous = error ? std::nullopt : std::optional(replaced->fingerprint);
    if (error) loader_.log_(Level::warn, "{} cannot be rolled back: {}", module_.name, error.message());
  }
  module_.rolled_back = as_rollback;
  const std::lock_guard guard(loader_.mutex_);
  module_.current = build;
}

}  // namespace molt::host
