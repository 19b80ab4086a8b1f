// The folder that a listener serves. All of this blocks, and so is for a helper's thread.
#pragma once

#include <molt/net_messages.hpp>
#include <optional>

#include "base/files.hpp"

namespace molt::host::net {

/// A part of an open file, which is read a piece at a time.
class FileBody {
 public:
  FileBody() = default;
  FileBody(Descriptor file, std::uint64_t offset, std::uint64_t size) noexcept
      : file_(std::move(file)), offset_(offset), left_(size) {}

  [[nodiscard]] std::uint64_t left() const noexcept { return left_; }
  /// Empty if the file has shrunk, or cannot be read.
  std::string read_piece();

 private:
  Descriptor file_;
  std::uint64_t offset_ = 0;
  std::uint64_t left_ = 0;
};

struct FileResponse {
  HttpResponse response;
  FileBody body;
};

/// The answer to a GET. Nothing if the folder has no such file for the public: one that is hidden, or that a link
/// leads out of the folder to, does not count.
std::optional<FileResponse> find_file(const std::filesystem::path& folder, const HttpIncoming& request);

}  // namespace molt::host::net
