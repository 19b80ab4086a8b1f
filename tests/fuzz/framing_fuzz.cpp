// Any bytes as a client's stream: through the framer, under any options and in any pieces, and as a PROXY header.
#include <fuzzer/FuzzedDataProvider.h>

#include "net/proxy.hpp"
#include "require.hpp"
#include "wire/framing.hpp"

namespace molt::fuzz {
namespace {

using host::net::Framer;

struct Outcome {
  std::vector<std::string> frames;
  Framer::Status end = Framer::Status::incomplete;

  bool operator==(const Outcome&) const = default;
};

/// Each piece is freed once it has been fed, so that the sanitizer sees a framer that still looks at it. With a
/// `quota`, frames are left in the framer between pieces, as they are for a client that is paused.
Outcome cut(const NetOptions& options, std::string_view stream, std::size_t piece_size, std::size_t quota = SIZE_MAX) {
  constexpr std::size_t longest_header = 4;
  Framer framer(options);
  Outcome outcome;
  while (!stream.empty() && outcome.end <= Framer::Status::incomplete) {
    const std::vector<char> piece(stream.begin(), stream.begin() + std::min(piece_size, stream.size()));
    stream.remove_prefix(piece.size());
    framer.feed({piece.data(), piece.size()});
    for (std::size_t taken = 0; taken < quota || stream.empty(); ++taken) {
      const Framer::Cut next = framer.next();
      if ((outcome.end = next.status) != Framer::Status::frame) break;
      require(next.frame.size() <= options.max_frame, "no frame is longer than max_frame");
      outcome.frames.emplace_back(next.frame);
    }
    framer.keep();
  }
  if (outcome.end == Framer::Status::incomplete)
    require(framer.size() <= options.max_frame + longest_header, "no more than one frame is waited for");
  return outcome;
}

std::string rewrite(const NetOptions& options, const Outcome& outcome) {
  std::string stream;
  for (const std::string& frame : outcome.frames) {
    const auto wrapping = host::net::wrap(options, frame);
    require(wrapping.has_value(), "a frame that was read can be written");
    if (wrapping) stream.append(wrapping->header).append(frame).append(wrapping->trailer);
  }
  return stream;
}

void check_framing(const NetOptions& options, std::string_view stream, std::size_t piece_size, std::size_t quota) {
  const Outcome pieces = cut(options, stream, piece_size, quota);
  if (options.framing == Framing::raw) return require(rewrite(options, pieces) == stream, "raw loses nothing");
  require(pieces == cut(options, stream, SIZE_MAX), "the frames do not depend on how the bytes arrive");
  // A line may have ended in CRLF, and is written with LF.
  if (options.framing != Framing::lines)
    require(stream.starts_with(rewrite(options, pieces)), "writing the frames gives the bytes that were read");
}

void check_proxy_header(std::string_view stream) {
  for (std::size_t size = 0; size <= stream.size();) {
    const std::vector<char> so_far(stream.begin(), stream.begin() + size);
    const auto header = host::net::parse_proxy_header({so_far.data(), so_far.size()});
    if (!header) return;
    require(header->peer.find_first_not_of("0123456789abcdef.:[]") == std::string::npos, "a peer is an address");
    if (header->missing == 0) return;
    size += header->missing;
  }
}

}  // namespace
}  // namespace molt::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace molt;
  FuzzedDataProvider input(data, size);
  const NetOptions options{
      .framing = Framing{input.ConsumeIntegralInRange<std::uint8_t>(0, static_cast<std::uint8_t>(Framing::u32le))},
      .length_includes_header = input.ConsumeBool(),
      .max_frame = input.ConsumeIntegralInRange<std::uint32_t>(1, 256)};
  const auto piece_size = input.ConsumeIntegralInRange<std::size_t>(1, 64);
  const auto quota = input.ConsumeIntegralInRange<std::size_t>(1, 8);
  const std::string stream = input.ConsumeRemainingBytesAsString();
  fuzz::check_framing(options, stream, piece_size, quota);
  using namespace std::string_literals;
  for (const std::string& start : {""s, "PROXY TCP4 "s, "PROXY TCP6 "s, "\r\n\r\n\0\r\nQUIT\n"s})
    fuzz::check_proxy_header(start + stream);
  return 0;
}
