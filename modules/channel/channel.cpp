// Publish and subscribe. Each subscriber is watched, from its first subscription to its last.
#include <map>
#include <molt/molt.hpp>
#include <molt/services/channel.hpp>
#include <set>

namespace molt::channel {
namespace {

struct Config {
  std::uint32_t max_subscriptions = 1'000'000;
};
MOLT_STRUCT(Config, max_subscriptions)

struct State {
  std::map<std::string, std::set<Address>> topics;
};
MOLT_STRUCT(State, topics)

struct Channel : Service {
  Config config;
  State state;
  struct {
    /// The state the other way round, so that an exit costs only the subscriber's own topics.
    std::set<std::pair<Address, std::string>> subscriptions;
  } transient;

  void resume() {
    for (const auto& [topic, subscribers] : state.topics) {
      for (const Address subscriber : subscribers) transient.subscriptions.emplace(subscriber, topic);
    }
  }

  void on(const Subscribe& subscribe) {
    const Address who = subscriber_or_sender(subscribe.subscriber);
    if (subscribe.topic.size() > 1024) throw Error("too_large", "a topic is longer than 1024 bytes");
    if (transient.subscriptions.contains({who, subscribe.topic})) return;
    if (transient.subscriptions.size() >= config.max_subscriptions)
      throw Error("channel_full", fmt::format("max_subscriptions, which is {}, is reached", config.max_subscriptions));
    if (first_topic_of(who) == nullptr) watch(who);
    transient.subscriptions.emplace(who, subscribe.topic);
    state.topics[subscribe.topic].insert(who);
  }

  void on(const Unsubscribe& unsubscribe) {
    const Address who = subscriber_or_sender(unsubscribe.subscriber);
    remove(who, unsubscribe.topic);
    if (first_topic_of(who) == nullptr) unwatch(who);
  }

  void on(const Exited& exited) {
    while (const std::string* topic = first_topic_of(exited.service)) remove(exited.service, *topic);
  }

  std::uint64_t on(Publish publish) {
    const auto topic = state.topics.find(publish.topic);
    if (topic == state.topics.end()) return 0;
    const std::string payload = detail::encode(Published{topic->first, std::move(publish.value), sender()});
    std::uint64_t queued = 0;
    for (const Address subscriber : topic->second) {
      const molt_status status = detail::host().send(detail::runtime_of(*this).context(), Target(subscriber).raw(),
                                                     detail::type_of<Published>(), detail::to_abi(payload));
      queued += status == MOLT_OK ? 1 : 0;
    }
    if (const std::size_t missed = topic->second.size() - queued; missed != 0)
      add_metric("channel_missed_total", static_cast<double>(missed));
    return queued;
  }

 private:
  [[nodiscard]] Address subscriber_or_sender(Address given) const {
    if (!given && sender().raw().id == 0)
      throw Error("bad_message", "the sender is not a service, so name a subscriber");
    return given ? given : sender();
  }

  [[nodiscard]] const std::string* first_topic_of(Address who) const {
    const auto first = transient.subscriptions.lower_bound({who, {}});
    return first != transient.subscriptions.end() && first->first == who ? &first->second : nullptr;
  }

  void remove(Address who, std::string topic) {
    if (transient.subscriptions.erase({who, topic}) == 0) return;
    const auto subscribers = state.topics.find(topic);
    subscribers->second.erase(who);
    if (subscribers->second.empty()) state.topics.erase(subscribers);
  }
};

}  // namespace

MOLT_MODULE(channel, Channel, Publish, Subscribe, Unsubscribe, Exited)

}  // namespace molt::channel
