// Any bytes as what a child has left in a lane: first as raw memory, and then as frames that have passed its checks.
#include <sys/mman.h>

#include "core/service/commit.hpp"
#include "isolation/host_call_server.hpp"
#include "require.hpp"
#include "testing/world.hpp"

namespace molt::fuzz {
namespace {

using namespace host;

struct WouldWait {};

void try_memory(std::string_view bytes) {
  static const Descriptor memory = Lane::make_memory();
  static void* const childs_view = mmap(nullptr, Lane::memory_size, PROT_WRITE, MAP_SHARED, memory.get(), 0);
  std::memset(childs_view, 0, sizeof(Lane::Header));
  Lane lane(memory);
  const Lane::Patience none = []() -> Nanos { throw WouldWait(); };
  lane.send("a request", none);
  bytes.copy(static_cast<char*>(childs_view), bytes.size());
  std::string frame;
  try {
    lane.receive(frame, none);
    require(frame.size() <= Lane::largest_chunk, "a frame of one chunk fits its lane");
  } catch (const Garbage&) {    // NOLINT(bugprone-empty-catch): the node ends that child
  } catch (const WouldWait&) {  // NOLINT(bugprone-empty-catch): until hang_after
  }
}

/// Each frame follows a byte with its size.
void try_frames(host::Service& service, std::string_view bytes) {
  BlobLoans blobs;
  HostCallServer server(&service, blobs, [](auto... /*job*/) { return [] {}; });
  Commit commit({});
  service.hold_effects(&commit.effects);
  bool is_whole = true;
  try {
    for (std::string answer; !bytes.empty(); answer.clear()) {
      const std::string_view frame = bytes.substr(1, static_cast<std::uint8_t>(bytes.front()));
      bytes.remove_prefix(1 + frame.size());
      wire::Reader in(frame);
      if (server.serve(in, answer)) break;
    }
  } catch (const Garbage&) {
    is_whole = false;
  }
  service.hold_effects(nullptr);
  if (is_whole) commit.confirm();
}

/// A call with likely arguments, which chance alone would take long to spell.
std::string sample(unsigned seed) {
  std::string frame(1, static_cast<char>(seed % 48));
  for (unsigned choices = seed / 48, i = 0; i < 6; ++i, choices /= 3) {
    const molt_target target{{}, detail::to_abi("bystander")};
    if (choices % 3 == 0) wire::put(frame, std::uint64_t{i % 2});
    if (choices % 3 == 1) wire::put(frame, detail::to_abi("word"));
    if (choices % 3 == 2) wire::put(frame, &target);
  }
  return static_cast<char>(frame.size()) + frame;
}

}  // namespace
}  // namespace molt::fuzz

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t room, unsigned seed) {
  if (seed % 4 == 0) return molt::fuzz::sample(seed / 4).copy(reinterpret_cast<char*>(data), room);
  return LLVMFuzzerMutate(data, size, room);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace molt;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  fuzz::try_memory(bytes);

  static detail::StandInState ignored;
  static detail::TestWorld world({});
  const auto launch = [&](const std::string& name) {
    const std::string config = detail::encode(reinterpret_cast<std::uintptr_t>(&ignored));
    world.core.launcher.launch_and_wait({detail::TestWorld::stand_in_module, {name}, config, host::Rank::unique})
        .value();
    return world.find(name);
  };
  launch("logger");
  launch("bystander");
  const host::ServiceId victim = launch("victim");
  world.core.router.run_on(victim, [&](host::Service* service) { fuzz::try_frames(*service, bytes); });
  world.advance(0);
  world.core.launcher.kill(victim);
  world.advance(0);
  fuzz::require(!world.core.services.exists(victim), "the service can still be ended");
  ignored.received.clear();
  return 0;
}
