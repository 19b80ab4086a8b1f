#include "messages.hpp"

struct Visits {
  std::int64_t count = 0;
};
MOLT_STRUCT(Visits, count)

struct Greeter : molt::Service {
  Visits state;  // what an upgrade carries over

  std::string on(const Greet& greet) {
    return fmt::format("Hello, {}! You are visitor {}.", greet.name, ++state.count);
  }
};
MOLT_MODULE(sample, Greeter, Greet)
