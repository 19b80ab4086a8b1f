#pragma once

#include <molt/net_messages.hpp>

namespace molt::host::net {

/// What goes around a frame on the wire.
struct Wrapping {
  std::string header;
  std::string_view trailer;
};

/// Nothing, if the peer could not get these bytes back as one frame.
std::optional<Wrapping> wrap(const NetOptions& options, std::string_view frame);

/// Cuts a stream into frames. It holds memory only while it has bytes left over.
class Framer {
 public:
  enum class Status : std::uint8_t { frame, incomplete, too_large, malformed };
  struct Cut {
    Status status;
    /// Valid until the next feed() or keep().
    std::string_view frame;
  };

  explicit Framer(const NetOptions& options) noexcept
      : max_frame_(options.max_frame), framing_(options.framing), counts_header_(options.length_includes_header) {}

  /// The bytes are only borrowed, until keep().
  void feed(std::string_view bytes);
  void keep();
  [[nodiscard]] std::size_t size() const noexcept { return unread_.size(); }

  /// By the connection's framing.
  Cut next();
  Cut line();
  Cut exactly(std::uint64_t size);

 private:
  Cut prefixed();
  Cut take(std::size_t skip, std::size_t size, std::size_t drop);

  /// The end of `kept_`, or borrowed if that is empty.
  std::string_view unread_;
  std::vector<char> kept_;
  /// How much has no LF, so that a line that trickles in is searched once.
  std::size_t searched_ = 0;
  std::uint32_t max_frame_;
  Framing framing_;
  bool counts_header_;
};

}  // namespace molt::host::net
