// A plain service that calls a fragile one, and keeps count of what it hears.
#include <random>
#include <set>

#include "fragile.hpp"

namespace fragile {
namespace {

struct Hammer : molt::Service {
  struct {
    Tally tally;
    /// Those that are under way, and whether their effect has come.
    std::map<std::uint64_t, bool> calls;
    std::uint64_t last_serial = 0;
    std::uint32_t clients = 0;
    bool is_finishing = false;
    molt::Condition finished;
    std::mt19937 random;
  } transient;

  molt::Task<> on(Try wanted) {
    ++transient.clients;
    const std::size_t place = transient.tally.outcomes.size();
    transient.tally.outcomes.emplace_back();
    std::string outcome = "ok";
    try {
      if (wanted.name == "Add") outcome = co_await add(wanted.target, wanted.message.as<Add>());
      if (wanted.name == "Keep") co_await call(wanted.target, wanted.message.as<Keep>(), molt::Duration::forever());
      if (wanted.name == "Nap") co_await call(wanted.target, wanted.message.as<Nap>(), molt::Duration::forever());
    } catch (const molt::Error& error) {
      outcome = error.code();
    }
    transient.tally.outcomes[place] = outcome;
    leave();
  }

  void on(const Begin& begin) {
    transient.random.seed(begin.seed);
    transient.clients += begin.clients;
    for (std::uint32_t i = 0; i < begin.clients; ++i) fork(keep_calling(begin));
  }

  void on(Seen seen) {
    ++transient.tally.seen;
    const auto found = transient.calls.find(seen.serial);
    if (found == transient.calls.end() || std::exchange(found->second, true)) ++transient.tally.wrongly_seen;
  }

  molt::Task<Tally> on(Finish /*message*/) {
    transient.is_finishing = true;
    while (transient.clients != 0) co_await wait(transient.finished);
    transient.is_finishing = false;
    co_return std::exchange(transient.tally, {});
  }

 private:
  molt::Task<std::string> add(std::string target, Add message) {
    message.serial = ++transient.last_serial;
    transient.calls[message.serial] = false;
    const molt::Result<std::uint64_t> count = co_await try_call(target, message, molt::Duration::forever());
    const bool was_seen = transient.calls.extract(message.serial).mapped();
    if (count) ++transient.tally.acknowledged;
    if (!count && was_seen) ++transient.tally.wrongly_seen;
    if (!count && count.error().code() == "crashed") ++transient.tally.crashed;
    co_return count ? std::to_string(*count) : std::string(count.error().code());
  }

  molt::Task<> keep_calling(Begin begin) {
    constexpr std::array ways{How::segfault, How::segfault, How::abort,     How::exit,    How::quiet_exit,
                              How::overflow, How::kill,     How::bad_state, How::scribble};
    while (!transient.is_finishing) {
      Add message{.where = static_cast<Where>(transient.random() % 6)};
      if (message.where > Where::after_effects && transient.random() % 8 != 0) message.where = Where::after_effects;
      if (begin.odds != 0 && transient.random() % begin.odds == 0)
        message.crash = message.where > Where::after_sleep ? How::segfault : ways.at(transient.random() % ways.size());
      const std::string outcome = co_await add(begin.target, message);
      if (outcome != "crashed" && std::isdigit(outcome[0]) == 0) transient.tally.outcomes.push_back(outcome);
    }
    leave();
  }

  void leave() {
    if (--transient.clients == 0) transient.finished.wake_all();
  }
};

}  // namespace

MOLT_MODULE(hammer, Hammer, Try, Begin, Seen, Finish)

}  // namespace fragile
