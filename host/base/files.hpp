#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <string>
#include <system_error>
#include <utility>

namespace molt::host {

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) noexcept : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  [[nodiscard]] int get() const noexcept { return number_; }
  [[nodiscard]] int release() noexcept { return std::exchange(number_, -1); }
  explicit operator bool() const noexcept { return number_ >= 0; }

 private:
  int number_;
};

/// Passes on the result of a system call, or throws its errno.
template <class Number>
Number checked(Number result, const std::string& doing) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), doing);
  return result;
}

/// A new folder that only this user can enter, removed with all that is in it.
class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string pattern = std::filesystem::temp_directory_path() / "molt-XXXXXX";
    checked(mkdtemp(pattern.data()) != nullptr ? 0 : -1, "cannot make a temporary folder");
    path_ = pattern;
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& below) const { return path_ / below; }

 private:
  std::filesystem::path path_;
};

/// Throws for what is missing, not a regular file, or longer than `limit`.
inline std::string read_file(const std::filesystem::path& path, std::uintmax_t limit) {
  const std::string doing = "cannot read " + path.string();
  // The open file is measured, since a rename may give the path to another. Without O_NONBLOCK, a pipe would hang here.
  const Descriptor file(checked(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY), doing));
  struct stat status{};
  checked(fstat(file.get(), &status), doing);
  if (!S_ISREG(status.st_mode))
    throw std::system_error(S_ISDIR(status.st_mode) ? EISDIR : ENOTSUP, std::generic_category(), doing);
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size > limit)
    throw std::runtime_error(path.string() + " is larger than " + std::to_string(limit >> 20U) + " MiB");
  std::string bytes(size + 1, '\0');  // one more, to find the end where it is expected
  std::size_t filled = 0;
  while (const ssize_t count = checked(read(file.get(), &bytes[filled], bytes.size() - filled), doing))
    filled += static_cast<std::size_t>(count);
  if (filled != size) throw std::runtime_error(path.string() + " changed while it was being read");
  bytes.pop_back();
  return bytes;
}

inline void write_all(int descriptor, std::string_view bytes, const std::string& doing) {
  while (!bytes.empty())
    bytes.remove_prefix(static_cast<std::size_t>(checked(write(descriptor, bytes.data(), bytes.size()), doing)));
}

inline void write_file(const std::filesystem::path& path, std::string_view bytes) {
  const std::string doing = "cannot write " + path.string();
  const Descriptor file(checked(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), doing));
  write_all(file.get(), bytes, doing);
}

/// Unless it exists. Only this user can enter it.
inline void make_private_folder(const std::filesystem::path& path) {
  if (std::filesystem::create_directories(path)) std::filesystem::permissions(path, std::filesystem::perms::owner_all);
}

}  // namespace molt::host
