// A service of the mesh, which passes each token to another that is picked at random.
#include "messages.hpp"

namespace bench {
namespace {

struct Wanderer : molt::Service {
  struct {
    std::vector<molt::Address> others;
    Tally tally;
  } transient;

  void on(Meet meeting) { transient.others = std::move(meeting.others); }
  Tally on(Count /*message*/) { return transient.tally; }

  void on(Hop token) {
    ++transient.tally.count;
    const auto random = static_cast<std::uint32_t>((token.value * token.value * 0x9e3779b97f4a7c15) >> 32U);
    send(transient.others[(random * transient.others.size()) >> 32U], Hop{token.value - 1});
  }
};

}  // namespace

MOLT_MODULE(wanderer, Wanderer, Hop, Meet, Count)

}  // namespace bench
