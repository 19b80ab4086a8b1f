// Any bytes as a client's frame, for a message that has every kind of field.
#include <molt/net_protocol.hpp>
#include <set>

#include "require.hpp"

namespace molt::fuzz {

struct Tree {
  std::int8_t leaf = 0;
  std::vector<Tree> branches;
};
MOLT_STRUCT(Tree, leaf, branches)

struct Everything {
  bool flag = false;
  std::uint16_t small = 0;
  std::int64_t large = 0;
  float ratio = 0;
  Framing choice{};
  std::string text;
  Bytes bytes;
  std::chrono::milliseconds delay{};
  Address address;
  ConnectionId connection{};
  std::optional<double> maybe;
  std::array<std::uint8_t, 2> pair{};
  std::set<std::string> words;
  std::map<std::string, Value> named;
  std::map<int, bool> numbered;
  std::variant<std::string, Tree> either;
};
MOLT_MESSAGE(Everything, flag, small, large, ratio, choice, text, bytes, delay, address, connection, maybe, pair, words,
             named, numbered, either)

using Wire = Protocol<PackedFormat, FromClient<7, Everything>>;

const std::string& sample() {
  static const std::string frame = Wire::encode(Everything{.large = -70'000,
                                                           .text = "text",
                                                           .bytes = "bytes",
                                                           .delay = std::chrono::seconds(1),
                                                           .maybe = 0.5,
                                                           .words = {"a", "b"},
                                                           .named = {{"any", Value::of(Tree{1, {Tree()}})}},
                                                           .numbered = {{1, true}},
                                                           .either = Tree{2, {Tree(), Tree()}}});
  return frame;
}

}  // namespace molt::fuzz

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

/// Now and then starts again from a whole message, which chance alone would take long to spell.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t room, unsigned seed) {
  if (seed % 8 == 0) size = molt::fuzz::sample().copy(reinterpret_cast<char*>(data), room);
  return LLVMFuzzerMutate(data, size, room);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace molt::fuzz;
  const auto message = Wire::decode<Everything>({reinterpret_cast<const char*>(data), size});
  if (!message) return 0;
  const std::string written = Wire::encode(*message);
  const auto again = Wire::decode<Everything>(written);
  require(again && Wire::encode(*again) == written, "a message that was accepted survives being written and read");
  return 0;
}
