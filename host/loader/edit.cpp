#include "loader/edit.hpp"

#include "core/log.hpp"
#include "core/message_names.hpp"
#include "loader/build_hash.hpp"
#include "loader/linker.hpp"

namespace molt::host {

namespace fs = std::filesystem;

namespace {

struct MappedBuild final : Build {
  /// Nothing for as long as the build has only run isolated.
  std::optional<Mapping> mapping;

  void map() { code = mapping.emplace(file).descriptor(); }
};

}  // namespace

Loader::Edit::Edit(Loader& loader, std::string_view module)
    : loader_(loader),
      module_(loader.entry(module)),
      lock_(module_.editing),
      history_(loader.copies_.parent_path(), module_.name) {
  settle_trial();
}

std::vector<std::shared_ptr<Build>> Loader::Edit::live() const {
  std::vector<std::shared_ptr<Build>> builds;
  for (const Record& record : module_.records) {
    if (std::shared_ptr<Build> build = record.build.lock()) builds.push_back(std::move(build));
  }
  return builds;
}

Candidate Loader::Edit::stage() { return stage(read_from_folder(), false); }

/// Canaries, and the rest of an unfinished rollback. Not a service that has gone back ahead of the others.
bool Loader::Edit::has_strays() const {
  return module_.current && std::ranges::any_of(live(), [&](const std::shared_ptr<Build>& build) {
           if (build == module_.current || build->services == 0) return false;
           return build->number == module_.left_behind ||
                  (build->number > module_.current->number && (build->file != module_.previous || module_.rolled_back));
         });
}

Loader::Edit::Standing Loader::Edit::standing() const {
  if (has_strays()) return Standing::upgraded;
  if (module_.current && module_.fell_short) return Standing::fell_short;
  if (module_.current && module_.sat_out) return Standing::sat_out;
  return module_.rolled_back ? Standing::rolled_back : Standing::upgraded;
}

Candidate Loader::Edit::stage_previous() {
  if (has_strays()) return stage_current();
  if (module_.previous) return candidate_for(module_.previous);
  const fs::path of_earlier_run = module_.current ? history_.last_good(module_.current->file->hash) : fs::path();
  if (of_earlier_run.empty())
    throw detail::make_error(MOLT_REFUSED, fmt::format("{} has no previous build to go back to", module_.name));
  Candidate candidate = stage(loader_.read(of_earlier_run), true);
  module_.previous = candidate.file;
  return candidate;
}

Candidate Loader::Edit::stage(const BuildContents& contents, bool is_private) try {
  const auto& [path, bytes, hash] = contents;
  std::shared_ptr<const BuildFile> file = find_kept(hash);
  for (const std::shared_ptr<Build>& build : live()) {
    if (build->file->hash == hash) file = build->file;
  }
  if (!file && module_.previous && module_.previous->hash == hash) file = module_.previous;
  if (!file && is_private) file = std::make_shared<BuildFile>(path, bytes, hash);
  if (!file) {
    make_private_folder(loader_.copies_);  // again, if run_dir has been cleaned
    file =
        BuildFile::copy(loader_.copies_ / fmt::format("{}.{}.so", module_.name, module_.last_number + 1), bytes, hash);
  }
  file->check_name(module_.name);
  if (!is_isolated()) check_libraries(*file);
  return candidate_for(std::move(file));
} catch (const std::exception& error) {
  throw cannot_load(contents.path, error);
}

/// Only a build that is newer than the current one may become it, so that numbers tell the order.
Candidate Loader::Edit::candidate_for(std::shared_ptr<const BuildFile> file) const {
  for (const std::shared_ptr<Build>& known : live()) {
    if (known->file == file && (!module_.current || known->number >= module_.current->number) &&
        !known->has_failed_trial())
      return {std::move(file), known->number, known};
  }
  return {std::move(file), module_.last_number + 1, nullptr};
}

void Loader::Edit::load(Candidate& candidate, bool isolated) try {
  const std::shared_ptr<const BuildFile>& file = candidate.file;
  if (const std::string why = isolated ? file->why_not_isolable() : ""; !why.empty()) throw std::runtime_error(why);
  if (!candidate.build) candidate.build = add_generation(candidate, isolated);
  auto& build = static_cast<MappedBuild&>(*candidate.build);
  if (!isolated && !build.mapping) {
    check_libraries(*file);
    build.map();
  }
  build.is_isolated.store(isolated, std::memory_order_release);  // to an Instance, which then reads `code`
  if (isolated || !build.mapping) return;
  build.isolation->let_go();

  const std::lock_guard guard(loader_.mutex_);
  std::erase_if(module_.records, [&](const Record& record) { return record.build.expired() && record.kept == file; });
  record_of(build).kept = file->reach.why_kept.empty() ? nullptr : file;
  record_of(build).library = build.mapping->library();
} catch (const std::exception& error) {
  throw cannot_load(candidate.file->file_name(), error);
}

std::shared_ptr<Build> Loader::Edit::add_generation(const Candidate& candidate, bool isolated) {
  const std::shared_ptr<const BuildFile>& file = candidate.file;
  auto build = std::make_shared<MappedBuild>();
  build->module = module_.name;
  build->number = candidate.number;
  build->build_id = file->build_id;
  build->state_version = file->schema.state_version;
  build->posts = file->schema.posts;
  build->file = file;
  if (!isolated) build->map();  // first, so that one which does not load takes no number
  build->build_number = module_.build_numbers.try_emplace(file->hash, build->number).first->second;
  build->isolation = loader_.make_isolation_(*build);
  for (const auto& [name, message] : file->schema.messages) {
    build->message_names[detail::hash_name(name)] = name;
    if (message.is_const) build->const_messages.insert(detail::hash_name(name));
    loader_.message_names_.learn(name);
  }
  if (const auto& sends = file->schema.sends) {
    for (const auto& [name, message] : *sends) loader_.message_names_.learn(name);
  }

  const std::lock_guard guard(loader_.mutex_);
  std::erase_if(module_.records, [&](const Record& record) { return record.build.expired() && !record.kept; });
  module_.records.push_back(
      {.info = {build->module, build->number, build->build_id, std::chrono::system_clock::now()}, .build = build});
  module_.last_number = build->number;
  return build;
}

void Loader::Edit::start() {
  const BuildContents in_folder = read_from_folder();
  std::optional<History::Fallback> fallback = history_.instead_of(in_folder.path, in_folder.hash);
  Candidate candidate;
  try {
    if (fallback && !fallback->file.empty()) {
      candidate = stage(loader_.read(fallback->file), true);
      load(candidate, is_isolated());
      candidate.build->is_fallback = true;
    }
  } catch (const Error& error) {
    fallback->why = fmt::format("the folder's {} is bad, but runs since the last good build does not: {}",
                                in_folder.path.filename().string(), error.text());
  }
  if (!candidate.build) {
    candidate = stage(in_folder, false);
    load(candidate, is_isolated());
  }
  if (fallback) {
    std::unique_lock lock(loader_.mutex_);
    record_of(*candidate.build).info.note = fallback->why;
    const bool is_log_open = loader_.is_log_open_;
    lock.unlock();
    if (is_log_open) loader_.log_(Level::warn, "{}", fallback->why);
  }
  set_lineage({.current = candidate.build,
               .fell_short = candidate.build->is_fallback,
               .sat_out = history_.has_sat_out(candidate.file->hash)});
}

void Loader::Edit::start_last_good() {
  const fs::path file = history_.last_good(0);
  if (file.empty()) return;
  const std::uint64_t in_folder = read_from_folder().hash;
  try {
    const BuildContents good = loader_.read(file);
    if (good.hash == in_folder) return;
    Candidate candidate = stage(good, true);
    load(candidate, is_isolated());
    set_lineage({.current = candidate.build});
  } catch (const Error& error) {
    loader_.log_(Level::warn, "the last good build of {} is no way back: {}", module_.name, error.text());
  }
}

bool Loader::Edit::reload() {
  Candidate candidate = stage();
  if (candidate.build && candidate.build == module_.current) return false;
  if (loader_.check_reload_) loader_.check_reload_(*candidate.file);
  load(candidate, is_isolated() || (candidate.build && candidate.build->trial()));
  publish(candidate.build, false);
  return true;
}

/// The best build to go back to. The current one is that only if it has not failed, is not on trial, and has either had
/// a service or has no predecessor.
std::shared_ptr<const BuildFile> Loader::Edit::last_that_ran() const {
  if (!module_.current || module_.failed || module_.before_trial) return module_.previous;
  const bool has_run = module_.current->has_run || module_.left_behind != 0;
  return has_run || !module_.previous ? module_.current->file : module_.previous;
}

void Loader::Edit::keep_last_that_ran() {
  if (const std::shared_ptr<const BuildFile> good = last_that_ran()) remember([&] { history_.keep(*good); });
}

void Loader::Edit::publish(const std::shared_ptr<Build>& build, bool as_rollback) {
  before_publishing_ = module_;
  const std::shared_ptr<Build> replaced = module_.current;
  const std::uint64_t hash = build->file->hash;
  const bool is_on_trial = build->trial() != nullptr;
  if (replaced == build) {
    if (as_rollback) {
      module_.fell_short = false;
    } else if ((std::exchange(module_.failed, false) || history_.exists()) && !is_on_trial) {
      remember([&] { history_.acquit(hash); });
    }
    return;
  }

  // A rollback that undoes another returns to a build that is in doubt, as an upgrade does.
  const bool goes_back = as_rollback && !module_.rolled_back;
  if (!goes_back) keep_last_that_ran();
  remember([&] {
    if (goes_back && replaced) history_.reject(replaced->file->hash, History::Verdict::rolled_back);
    history_.set_sat_out(hash, false);
    history_.acquit(hash);
    if (goes_back) history_.keep(*build->file);
    if (!goes_back && is_on_trial) history_.reject(hash, History::Verdict::trial);
  });
  if (!goes_back) on_crash(*build, history_.path_of(hash, History::Verdict::crashed));
  const std::shared_ptr<const BuildFile> good = last_that_ran();
  std::shared_ptr<const Lineage> before_trial = is_on_trial ? module_.before_trial : nullptr;
  if (is_on_trial && !before_trial) before_trial = std::make_shared<Lineage>(before_publishing_);
  set_lineage({.current = build,
               .previous = good != build->file ? good : nullptr,
               .left_behind = as_rollback && replaced ? replaced->number : 0,
               .rolled_back = goes_back,
               .before_trial = std::move(before_trial)});
}

void Loader::Edit::withdraw() {
  if (before_publishing_.current && before_publishing_.current != module_.current) go_back_to(before_publishing_);
}

void Loader::Edit::go_back_to(Lineage lineage) {
  set_lineage(std::move(lineage));
  if (!module_.failed && !module_.before_trial) remember([&] { history_.acquit(module_.current->file->hash); });
  keep_last_that_ran();
}

void Loader::Edit::settle_trial() {
  const std::shared_ptr<Build> tried = module_.current;
  if (!module_.before_trial || !tried->has_failed_trial()) return;
  // First, so that the earlier build is never seen to be current again without the reason.
  show_failed_trial(*tried, *module_.before_trial->current);
  go_back_to(*module_.before_trial);
  note_fell_short();
}

void Loader::Edit::note_failed_trial(const Build& build) {
  if (build.number <= module_.current->number) return;  // that is old news
  note_fell_short();
  show_failed_trial(build, *module_.current);
}

void Loader::Edit::show_failed_trial(const Build& failed, const Build& in_its_place) {
  std::string note = fmt::format("generation {} (build {:.12}) failed its trial: {}", failed.number, failed.build_id,
                                 failed.trial()->failure().value_or(""));
  const std::lock_guard guard(loader_.mutex_);
  record_of(in_its_place).info.note = std::move(note);
}

void Loader::Edit::pass_trial(const Build& build) {
  if (module_.current.get() != &build) return;
  module_.before_trial = nullptr;
  if (!module_.failed) remember([&] { history_.acquit(build.file->hash); });
  note_good();
}

/// Without a History no build has a verdict, and so none needs a good one in its place.
void Loader::Edit::note_good() {
  if (module_.current && module_.current->has_run && history_.exists()) keep_last_that_ran();
}

void Loader::Edit::note_failure() {
  if (module_.rolled_back) return;  // there is nothing better to go back to
  module_.failed = true;
  remember([&] { history_.reject(module_.current->file->hash, History::Verdict::failed); });
}

void Loader::Edit::note_canary(const Build& build) {
  if (!module_.current || build.file == module_.current->file) return;
  remember([&] { history_.reject(build.file->hash, History::Verdict::canary); });
  keep_last_that_ran();
  on_crash(build, history_.path_of(build.file->hash, History::Verdict::crashed));
}

void Loader::Edit::note_held_back(const BuildFile& file) {
  note_fell_short();
  remember([&] { history_.reject(file.hash, History::Verdict::orphaned); });
  keep_last_that_ran();
}

void Loader::Edit::note_release(bool unchanged, bool finished) {
  if (!module_.current) return;
  if (unchanged && !module_.unfinished) {
    module_.sat_out = true;
    return remember([&] { history_.set_sat_out(module_.current->file->hash, true); });
  }
  if (!module_.fell_short) module_.unfinished = !finished;
}

void Loader::Edit::tie(const BuildFile& file, Edit& other, const Build& needed) {
  keep_last_that_ran();
  other.on_crash(needed, history_.path_of(file.hash, History::Verdict::orphaned));
}

bool Loader::Edit::restart_runs_current() const try {
  const BuildContents in_folder = read_from_folder();
  const std::optional<History::Fallback> fallback = history_.instead_of(in_folder.path, in_folder.hash);
  const std::uint64_t after_restart =
      fallback && !fallback->file.empty() ? loader_.read(fallback->file).hash : in_folder.hash;
  return after_restart == module_.current->file->hash;
} catch (const std::exception&) {
  return false;
}

void Loader::Edit::set_lineage(Lineage lineage) {
  const Lineage replaced = module_;  // its build may be unmapped, and that not under the mutex
  const std::lock_guard guard(loader_.mutex_);
  if (replaced.current) record_of(*replaced.current).info.note.clear();
  static_cast<Lineage&>(module_) = std::move(lineage);
}

Loader::Record& Loader::Edit::record_of(const Build& build) {
  return *std::ranges::find(module_.records, build.number, [](const Record& record) { return record.info.number; });
}

void Loader::Edit::on_crash(const Build& build, const fs::path& verdict) {
  const std::lock_guard guard(loader_.mutex_);
  record_of(build).crash_verdicts.insert(verdict);
}

void Loader::Edit::remember(const std::function<void()>& write) try { write(); } catch (const std::exception& error) {
  loader_.log_(Level::warn, "a restart may not run the last good build of {}: {}", module_.name, error.what());
}

}  // namespace molt::host
