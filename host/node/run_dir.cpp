#include "node/run_dir.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <map>

namespace molt::host {

namespace fs = std::filesystem;

RunDir::RunDir(fs::path folder, std::uint64_t node_id)
    : folder_(std::move(folder)), run_(fmt::format("{:016x}", node_id)) {
  constexpr std::size_t crashes_kept = 5;
  std::error_code error;
  fs::create_directories(folder_, error);
  if (error) throw std::system_error(error, "cannot make the run_dir " + folder_.string());
  lock_ = Descriptor(checked(open((folder_ / "lock").c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0600),
                             "cannot use the run_dir " + folder_.string()));
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0)
    throw std::runtime_error("another node is running in the run_dir " + folder_.string());

  std::multimap<fs::file_time_type, fs::path, std::greater<>> crashed;
  for (const fs::path& entry : fs::directory_iterator(folder_)) {
    const std::string name = entry.filename();
    constexpr std::string_view prefix = "modules-";
    const bool is_ours = name.starts_with(prefix) && name.size() == prefix.size() + run_.size() &&
                         name.find_first_not_of("0123456789abcdef", prefix.size()) == std::string::npos;
    if (!is_ours) continue;
    const fs::path report = folder_ / fmt::format("crash-{}.txt", name.substr(prefix.size()));
    fs::exists(report) ? static_cast<void>(crashed.emplace(fs::last_write_time(report), entry))
                       : static_cast<void>(fs::remove_all(entry));
  }
  for (std::size_t newer = 0; const auto& [time, copies] : crashed) {
    if (++newer > crashes_kept) fs::remove_all(copies);
  }
}

}  // namespace molt::host
