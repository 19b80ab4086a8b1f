#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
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

 private:
  int number_;
};

/// Passes on the result of a system call, or throws its errno.
template <class Number>
Number checked(Number result, const std::string& doing) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), doing);
  return result;
}

/// For a descriptor that a library has opened, so that no child process keeps it open.
inline void close_on_exec(int descriptor) noexcept { fcntl(descriptor, F_SETFD, FD_CLOEXEC); }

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
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (error) throw std::system_error(error, "cannot read " + path.string());
  if (size > limit)
    throw std::runtime_error(path.string() + " is larger than " + std::to_string(limit >> 20U) + " MiB");
  std::ifstream file(path, std::ios::binary);
  checked(file ? 0 : -1, "cannot read " + path.string());
  std::string bytes(size, '\0');
  bytes.resize(static_cast<std::size_t>(file.read(bytes.data(), static_cast<std::streamsize>(size)).gcount()));
  return bytes;
}

inline void write_file(const std::filesystem::path& path, std::string_view bytes) {
  std::ofstream file(path, std::ios::binary);
  checked(file << bytes << std::flush ? 0 : -1, "cannot write " + path.string());
}

}  // namespace molt::host
