#include "wire/framing.hpp"

namespace molt::host::net {
namespace {

std::size_t header_size(Framing framing) {
  if (framing == Framing::u16be || framing == Framing::u16le) return 2;
  return framing == Framing::u32be || framing == Framing::u32le ? 4 : 0;
}

/// How far the header's byte at `index` is shifted.
std::size_t shift_of(Framing framing, std::size_t index) {
  const bool big = framing == Framing::u16be || framing == Framing::u32be;
  return 8 * (big ? header_size(framing) - 1 - index : index);
}

}  // namespace

std::optional<Wrapping> wrap(const NetOptions& options, std::string_view frame) {
  if (options.framing == Framing::lines) {
    if (frame.find('\n') != std::string_view::npos) return std::nullopt;
    return Wrapping{{}, "\n"};
  }
  const std::size_t size = header_size(options.framing);
  const std::uint64_t length = frame.size() + (options.length_includes_header ? size : 0);
  if (size != 0 && length >> (8 * size) != 0) return std::nullopt;
  Wrapping wrapping;
  for (std::size_t i = 0; i < size; ++i) wrapping.header += static_cast<char>(length >> shift_of(options.framing, i));
  return wrapping;
}

void Framer::feed(std::string_view bytes) {
  keep();
  if (kept_.empty()) {
    unread_ = bytes;
    return;
  }
  kept_.erase(kept_.begin(), kept_.end() - std::ssize(unread_));
  kept_.insert(kept_.end(), bytes.begin(), bytes.end());
  unread_ = {kept_.data(), kept_.size()};
}

void Framer::keep() {
  if (!kept_.empty() && unread_.size() > kept_.capacity() / 4) return;
  kept_ = std::vector<char>(unread_.begin(), unread_.end());
  unread_ = {kept_.data(), kept_.size()};
}

Framer::Cut Framer::next() {
  if (framing_ == Framing::lines) return line();
  if (header_size(framing_) != 0) return prefixed();
  return unread_.empty() ? Cut{Status::incomplete} : take(0, std::min<std::size_t>(unread_.size(), max_frame_), 0);
}

Framer::Cut Framer::line() {
  const std::size_t end = searched_ = std::min(unread_.find('\n', searched_), unread_.size());
  const std::size_t size = unread_.substr(0, end).ends_with('\r') ? end - 1 : end;
  if (size > max_frame_) return {Status::too_large};
  return end == unread_.size() ? Cut{Status::incomplete} : take(0, size, end + 1 - size);
}

Framer::Cut Framer::exactly(std::uint64_t size) {
  if (size > max_frame_) return {Status::too_large};
  return unread_.size() < size ? Cut{Status::incomplete} : take(0, size, 0);
}

Framer::Cut Framer::prefixed() {
  const std::size_t header = header_size(framing_);
  if (unread_.size() < header) return {Status::incomplete};
  std::size_t length = 0;
  for (std::size_t i = 0; i < header; ++i)
    length |= std::size_t{static_cast<std::uint8_t>(unread_[i])} << shift_of(framing_, i);
  if (counts_header_ && length < header) return {Status::malformed};
  if (counts_header_) length -= header;
  if (length > max_frame_) return {Status::too_large};
  return unread_.size() - header < length ? Cut{Status::incomplete} : take(header, length, 0);
}

Framer::Cut Framer::take(std::size_t skip, std::size_t size, std::size_t drop) {
  const std::string_view frame = unread_.substr(skip, size);
  unread_.remove_prefix(skip + size + drop);
  searched_ = 0;
  return {Status::frame, frame};
}

}  // namespace molt::host::net
