// The entity that the tests use. Its builds: the first; one with a field more; one with another state version and hooks
// both ways; and that one without its hooks.
#include "vault.hpp"

#include <molt/cluster.hpp>
#include <molt/molt.hpp>
#include <molt/net.hpp>
#include <molt/services/gate.hpp>

namespace vault {

struct First {
  Books books;
  molt::PostId alarm;
  molt::TimerId timer{};
  std::vector<molt::Reply<>> waiting;
#ifdef IS_grown
  std::int64_t gems = 0;
#endif
};
#ifdef IS_grown
MOLT_STRUCT(First, books, alarm, timer, waiting, gems)
#else
MOLT_STRUCT(First, books, alarm, timer, waiting)
#endif

struct Second {
  static constexpr int state_version = 2;
  Books books;
  molt::PostId alarm;
  molt::TimerId timer{};
  std::vector<molt::Reply<>> waiting;
  /// Gold is kept here, and the books have none.
  std::int64_t cents = 0;
};
MOLT_STRUCT(Second, books, alarm, timer, waiting, cents)

#ifdef IS_grown
constexpr bool is_grown = true;
#else
constexpr bool is_grown = false;
#endif

using molt::NetFrame;
using molt::NetOpened;

struct Vault : molt::NetService {
  Config config;
  std::vector<molt::Reply<std::int64_t>> transient;
#if defined(IS_migrating) || defined(IS_forgetful)
  Second state;
  void add_gold(std::int64_t gold) { state.cents += 100 * gold; }
  [[nodiscard]] std::int64_t gold() const { return state.cents / 100; }
#else
  First state;
  void add_gold(std::int64_t gold) { state.books.gold += gold; }
  [[nodiscard]] std::int64_t gold() const { return state.books.gold; }
#endif
#ifdef IS_migrating
  using Earlier = molt::Versions<First>;
  static void migrate(First& /*from*/, Second& to) { to.cents = 100 * std::exchange(to.books.gold, 0); }
  static void migrate(Second& from, First& to) { to.books.gold = from.cents / 100; }
#endif

  void start() {
    add_gold(config.bonus);
    if (config.fails_to_start || (is_grown && key() == "unlucky" && gold() > 1))
      throw molt::Error("no_start", "as configured");
  }

  molt::Task<> stop() {
    if (config.stop_delay.count() == 0) co_return;
    co_await sleep(config.stop_delay);
    state.books.notes.emplace_back("stopped");
  }

  std::int64_t on(Add add) {
    change(add.gold);
    return gold();
  }

  [[nodiscard]] Books on(Read /*message*/) const {
    Books books = state.books;
    books.gold = gold();
    return books;
  }

  std::uint64_t on(Pay pay) {
    change(-pay.gold);
    const bool is_counted = !pay.due && pay.delay.count() == 0;
    const Credit credit{pay.gold, key(), is_counted ? ++state.books.paid[pay.to] : 0, pay.due, pay.delay};
    pay.due ? post(molt::entity("vault", pay.to), credit, *pay.due) : post(molt::entity("vault", pay.to), credit);
    return credit.serial;
  }

  molt::Task<> on(Credit credit) {
    if (state.books.refuses_credit) throw molt::Error("closed", "no credit today");
    if (credit.delay.count() != 0) co_await sleep(credit.delay);
    if (credit.serial != 0 && credit.serial != ++state.books.credited[credit.from]) ++state.books.mistakes;
    if (credit.due && wall_now() < *credit.due) ++state.books.mistakes;
    change(credit.gold);
  }

  void on(SetAlarm set) {
    cancel(state.alarm);
    state.books.awaits_alarm = set.due.has_value();
    if (set.due) state.alarm = post(molt::entity("vault", key()), Alarm{++state.books.alarms_set}, *set.due);
  }

  void on(Alarm alarm) {
    if (state.books.refuses_credit) throw molt::Error("closed", "no alarm today");
    if (!std::exchange(state.books.awaits_alarm, false) || alarm.number != state.books.alarms_set)
      ++state.books.mistakes;
    ++state.books.alarms_rung;
  }

  void on(Wait /*message*/, molt::Reply<> reply) { state.waiting.push_back(std::move(reply)); }
  void on(Relay relay, molt::Reply<std::int64_t> reply) {
    if (relay.to.empty()) return transient.push_back(std::move(reply));
    forward(std::move(reply), relay.to, Add{});
  }
  void on(molt::Exited exited) { state.books.notes.push_back(exited.name + " ended " + exited.failure); }
  void on(molt::GateOpened opened) {
    static_cast<void>(send(sender(), molt::GateForward{.connection = opened.connection, .name = "vault/player"}));
  }
  void on(molt::GateClosed closed) { state.books.notes.push_back("closed " + closed.reason); }
  void on(NetOpened opened) { state.books.notes.push_back(fmt::format("{}", opened.connection)); }
  void on(NetFrame frame) {
    change(1);
    if (sender())
      return static_cast<void>(
          send(sender(), molt::GateWrite{frame.connection, fmt::format("{}={}", std::string(frame.data), gold())}));
    write(frame.connection, fmt::format("{} has {}", key(), gold()));
  }

  molt::Task<std::string> on(Do order) {
    using std::chrono::milliseconds;
    const auto& [verb, text, number] = order;
    if (verb == "key") co_return key();
    if (verb == "address") co_return self().text();
    if (verb == "note") state.books.notes.push_back(text + std::string(static_cast<std::size_t>(number), '.'));
    if (verb == "sleep") co_await sleep(milliseconds(number));
    if (verb == "add_to") co_return std::to_string(co_await call(text, Add{number}));
    if (verb == "add_when_ready") co_await send_when_ready(text, Add{number});
    if (verb == "hand_over") hand_over(molt::ConnectionId(number), text);
    if (verb == "listen") listen(text);
    if (verb == "register") co_return register_name(text) ? "yes" : "no";
    if (verb == "count") add_metric("vault_counted_total");
    for (; verb == "loop"; co_await sleep(milliseconds(1))) {
      change(0);
      static_cast<void>(send("witness", Do{"none", std::string(1 << 20, '.')}));
    }
    if (verb == "stream") co_return co_await stream(text, number);
    if (verb == "watch") watch(text);
    if (verb == "exit") exit();
    if (verb == "crash") std::abort();
    if (verb == "refuse") state.books.refuses_credit = number != 0;
    if (verb == "claim") co_return (co_await molt::Cluster(*this).claim(text)).holder == self() ? "won" : "lost";
    if (verb == "join") molt::Cluster(*this).join(text);
    if (verb == "leave") molt::Cluster(*this).leave(text);
#ifdef IS_grown
    if (verb == "gems") co_return std::to_string(state.gems += number);
#endif
    co_return with_ids(order) + with_posts(order);
  }

 private:
  /// Gives each of so many keys numbered Credits, in every way that one can be sent, until it refuses credit itself.
  /// Returns how many each has got.
  molt::Task<std::string> stream(std::string from, std::int64_t keys) {
    std::uint64_t serial = 0;
    for (; !state.books.refuses_credit; serial += 3, ++state.books.changes) {
      std::vector<molt::Pending<>> waits;
      for (std::int64_t number = 0; number < keys; ++number) {
        const std::string to = fmt::format("vault/{}", number);
        send(to, Credit{1, from, serial + 1}).value();
        waits.push_back(call(to, Credit{1, from, serial + 2}, std::chrono::minutes(1)));
        waits.push_back(send_when_ready(to, Credit{1, from, serial + 3}, std::chrono::minutes(1)));
      }
      co_await molt::all(std::move(waits));
    }
    co_return std::to_string(serial);
  }

  void change(std::int64_t gold) {
    add_gold(gold);
    static_cast<void>(send("witness", Seen{key(), ++state.books.changes}));
  }

  std::string with_ids(const Do& order) {
    const std::chrono::milliseconds time(order.number);
    if (order.verb == "keep_timer") state.timer = after(time, Add{1000});
    if (order.verb == "set_timer") after(time, Add{1});
    if (order.verb == "tick") every(time, Read{});
    if (order.verb == "cancel_timer") return cancel(state.timer) ? "cancelled" : "none";
    if (order.verb == "answer") {
      state.waiting.front().send();
      state.waiting.erase(state.waiting.begin());
    }
    return {};
  }

  std::string with_posts(const Do& order) {
    // "post" has the text "VERB ENTITY", and posts that verb `number` times.
    const std::size_t space = order.text.find(' ');
    const Do inner{order.text.substr(0, space), key()};
    for (std::int64_t i = 0; order.verb == "post" && i < order.number; ++i) post(order.text.substr(space + 1), inner);
    if (order.verb == "post_relay") post("vault/relay", Relay{order.text});
    if (order.verb == "post_note_at")
      post(molt::entity("vault", key()), Do{"note", order.text}, wall_now() + std::chrono::milliseconds(order.number));
    if (order.verb == "remind")
      state.alarm = post(order.text, Add{}, wall_now() + std::chrono::milliseconds(order.number));
    if (order.verb == "forget") cancel(state.alarm);
    if (order.verb == "post_large")
      post("vault/large", Do{"none", std::string(static_cast<std::size_t>(order.number), '.')});
    if (order.verb != "try_post") return {};
    try {
      add_gold(order.number);
      post(order.text, Add{});
      return "posted";
    } catch (const molt::Error& error) {
      return error.what();
    }
  }
};

MOLT_MODULE(vault, Vault, Add, Read, Pay, Credit, SetAlarm, Alarm, Wait, Relay, Do, NetOpened, NetFrame, molt::Exited,
            molt::GateOpened, molt::GateClosed)

}  // namespace vault
