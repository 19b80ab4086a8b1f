#include "net/static_files.hpp"

#include <charconv>
#include <molt/net.hpp>

#include "net/http_format.hpp"
#include "schema/words.hpp"

namespace molt::host::net {
namespace {

namespace fs = std::filesystem;

std::string content_type_of(const fs::path& file) {
  static const std::map<std::string_view, std::string_view> types{{".html", "text/html"},
                                                                  {".htm", "text/html"},
                                                                  {".css", "text/css"},
                                                                  {".js", "text/javascript"},
                                                                  {".mjs", "text/javascript"},
                                                                  {".txt", "text/plain"},
                                                                  {".csv", "text/csv"},
                                                                  {".json", "application/json"},
                                                                  {".map", "application/json"},
                                                                  {".xml", "application/xml"},
                                                                  {".wasm", "application/wasm"},
                                                                  {".pdf", "application/pdf"},
                                                                  {".webmanifest", "application/manifest+json"},
                                                                  {".svg", "image/svg+xml"},
                                                                  {".png", "image/png"},
                                                                  {".jpg", "image/jpeg"},
                                                                  {".jpeg", "image/jpeg"},
                                                                  {".gif", "image/gif"},
                                                                  {".webp", "image/webp"},
                                                                  {".avif", "image/avif"},
                                                                  {".ico", "image/x-icon"},
                                                                  {".woff", "font/woff"},
                                                                  {".woff2", "font/woff2"},
                                                                  {".ttf", "font/ttf"},
                                                                  {".otf", "font/otf"},
                                                                  {".mp3", "audio/mpeg"},
                                                                  {".ogg", "audio/ogg"},
                                                                  {".wav", "audio/wav"},
                                                                  {".mp4", "video/mp4"},
                                                                  {".webm", "video/webm"}};
  const auto found = types.find(lower_case(file.extension().native()));
  if (found == types.end()) return "application/octet-stream";
  return fmt::format("{}{}", found->second, found->second.starts_with("text/") ? "; charset=utf-8" : "");
}

/// Whether no part of the path is empty or begins with a dot, which rules out `..` too.
bool is_public(std::string_view path) {
  constexpr std::string_view exception = "/.well-known";
  if (path.starts_with(exception) && path.substr(exception.size()).starts_with('/'))
    path.remove_prefix(exception.size());
  return path.find("/.") == std::string_view::npos && path.find("//") == std::string_view::npos &&
         path.find('\\') == std::string_view::npos;
}

/// Where a path leads, if that exists and is within the folder.
std::optional<fs::path> locate(const fs::path& folder, const std::string& path) {
  std::error_code missing;
  const fs::path root = fs::canonical(folder, missing);  // each time, since a deployment may swap a link
  fs::path found = missing ? fs::path() : fs::canonical(root / path.substr(1), missing);
  if (missing || std::ranges::mismatch(root, found).in1 != root.end()) return std::nullopt;
  return found;
}

std::string_view header_of(const HttpIncoming& request, const std::string& name) {
  const auto found = request.headers.find(name);
  return found != request.headers.end() ? found->second : std::string_view();
}

struct ByteRange {
  std::uint64_t begin;
  std::uint64_t end;
};

/// What "bytes=A-B", "bytes=A-" or "bytes=-N" asks for. Nothing for any other, which gets the whole file.
std::optional<ByteRange> range_of(std::string_view header, std::uint64_t size) {
  constexpr std::string_view unit = "bytes=";
  const std::size_t dash = header.find('-');
  if (!header.starts_with(unit) || dash == std::string_view::npos) return std::nullopt;
  const auto number = [](std::string_view digits) -> std::optional<std::uint64_t> {
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
    return error == std::errc() && end == digits.end() ? std::optional(value) : std::nullopt;
  };
  const std::optional<std::uint64_t> first = number(header.substr(unit.size(), dash - unit.size()));
  const std::optional<std::uint64_t> last = number(header.substr(dash + 1));
  if (dash == unit.size() && last) return ByteRange{size - std::min(*last, size), size};
  if (first && dash + 1 == header.size()) return ByteRange{*first, size};
  if (first && last && *first <= *last) return ByteRange{*first, *last < size ? *last + 1 : size};
  return std::nullopt;
}

FileResponse respond_with(Descriptor file, const struct stat& status, const std::string& path,
                          const HttpIncoming& request) {
  const auto size = static_cast<std::uint64_t>(status.st_size);
  const std::string tag = fmt::format(R"("{:x}.{:x}-{:x}")", status.st_mtim.tv_sec, status.st_mtim.tv_nsec, size);
  HttpResponse response{200, {{"ETag", tag}, {"Cache-Control", "no-cache"}, {"Accept-Ranges", "bytes"}}};
  if (header_of(request, "if-none-match").find(tag) != std::string_view::npos) {
    response.status = 304;
    return {std::move(response)};
  }
  response.headers["Content-Type"] = content_type_of(path);
  const std::string_view version = header_of(request, "if-range");
  const auto range = version.empty() || version == tag ? range_of(header_of(request, "range"), size) : std::nullopt;
  if (!range) return {std::move(response), {std::move(file), 0, size}};
  if (range->begin >= range->end) return {{416, {{"Content-Range", fmt::format("bytes */{}", size)}}}};
  response.status = 206;
  response.headers["Content-Range"] = fmt::format("bytes {}-{}/{}", range->begin, range->end - 1, size);
  return {std::move(response), {std::move(file), range->begin, range->end - range->begin}};
}

}  // namespace

std::string FileBody::read_piece() {
  constexpr std::uint64_t longest_piece = 256 * 1024UL;
  std::string piece(std::min(left_, longest_piece), '\0');
  const ssize_t size = pread(file_.get(), piece.data(), piece.size(), static_cast<off_t>(offset_));
  piece.resize(static_cast<std::size_t>(std::max<ssize_t>(0, size)));
  offset_ += piece.size();
  left_ -= piece.size();
  return piece;
}

std::optional<FileResponse> find_file(const fs::path& folder, const HttpIncoming& request) {
  const std::string path = request.path.ends_with('/') ? request.path + "index.html" : request.path;
  const std::optional<fs::path> found = is_public(path) ? locate(folder, path) : std::nullopt;
  if (!found) return std::nullopt;
  // Without O_NONBLOCK, a pipe would hang here.
  Descriptor file(open(found->c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) return FileResponse{plain_response(errno == EACCES ? 403 : 503)};
  if (S_ISREG(status.st_mode)) return respond_with(std::move(file), status, path, request);
  if (!locate(folder, path + "/index.html")) return std::nullopt;
  // The links of that page are relative to its folder.
  HttpResponse moved = plain_response(301);
  moved.headers["Location"] =
      url_encode(fs::path(path).filename().native()) + (request.query.empty() ? "/" : "/?" + request.query);
  return FileResponse{std::move(moved)};
}

}  // namespace molt::host::net
