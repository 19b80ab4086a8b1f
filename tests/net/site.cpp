// Answers HTTP and clients in all the ways that a handler can, and in those that it should not.
#include <molt/client_api.hpp>
#include <molt/json.hpp>

using molt::ConnectionId;

struct SiteConfig {
  std::string listen;
  molt::NetOptions net;
};
MOLT_STRUCT(SiteConfig, listen, net)

struct Order {
  std::uint64_t id = 0;
  std::vector<std::int32_t> counts;
};
MOLT_STRUCT(Order, id, counts)

struct Mirror {
  std::int64_t low = 0;
  std::uint64_t high = 0;
  double real = 0;
  molt::Bytes bytes;
  std::map<std::string, std::int32_t> by_name;
  std::optional<std::string> note;
  using Reply = Mirror;
};
MOLT_MESSAGE(Mirror, low, high, real, bytes, by_name, note)

/// It must come in order. It is answered with itself, and followed by a push of the same number.
struct Count {
  std::uint64_t number = 0;
  molt::Bytes padding;
};
MOLT_MESSAGE(Count, number, padding)

struct Counted {
  std::uint64_t number = 0;
  molt::Bytes padding;
};
MOLT_MESSAGE(Counted, number, padding)

struct Act {
  std::string what;
};
MOLT_MESSAGE(Act, what)

/// Not for clients.
struct Release {};
MOLT_MESSAGE(Release)

struct SiteState {
  std::uint64_t requests = 0;
  std::uint64_t counted = 0;
  std::uint64_t out_of_order = 0;
  std::vector<std::string> events;
  ConnectionId last{};
};
MOLT_STRUCT(SiteState, requests, counted, out_of_order, events, last)

struct Site : molt::NetService {
  using Api = molt::ClientApi<Mirror, Count, Act>;

  SiteConfig config;
  SiteState state;
  struct {
    molt::Condition released;
  } transient;

  void start() { listen(config.listen, config.net); }

  molt::Task<molt::HttpResponse> on(const molt::HttpIncoming& request) {
    ++state.requests;
    auto query = molt::form_fields(request.query);
    const std::string& path = request.path;
    if (path == "/count") co_return {200, {}, std::to_string(state.requests)};
    if (path == "/body") co_return {200, {}, request.body};
    if (path == "/order") co_return {201, {}, molt::to_json(molt::from_json<Order>(request.body))};
    if (path == "/fill") co_return {200, {}, std::string(std::stoul(query["size"]), 'x')};
    if (path == "/status") co_return {std::stoi(query["is"]), {}, "body"};
    if (path == "/header") co_return {200, {{query["name"], query["value"]}}, "body"};
    if (path == "/cookies") co_return {.cookies = {"a=1; Expires=Wed, 21 Oct 2099 07:28:00 GMT", query["more"]}};
    if (path.starts_with("/act")) co_return {200, {}, co_await on(ConnectionId(), Act{query["what"]})};
    molt::HttpIncoming seen = request;
    seen.peer.resize(seen.peer.rfind(':'));
    co_return {0, {{"Content-Type", "application/json"}}, molt::to_json(seen)};
  }

  void on(Release /*message*/) {
    transient.released.wake_all();
    unpause(state.last);
  }

  void on(const molt::NetOpened& opened) {
    state.last = opened.connection;
    state.events.push_back("opened " + opened.subprotocol);
  }
  void on(const molt::NetClosed& closed) { state.events.push_back("closed " + closed.reason); }

  molt::Task<> on(const molt::NetFrame& frame) {
    if (frame.text) co_return static_cast<void>(write_text(frame.connection, frame.data));
    co_await Api::dispatch(*this, frame);
  }

  static Mirror on(ConnectionId /*client*/, Mirror mirror) { return mirror; }

  std::uint64_t on(ConnectionId client, Count count) {
    if (count.number != state.counted++) ++state.out_of_order;
    write(client, Api::push(Counted{count.number, std::move(count.padding)}));
    return count.number;
  }

  molt::Task<std::string> on(ConnectionId client, Act act) {
    if (act.what == "refuse") throw molt::Error("too_poor", "not enough gold");
    if (act.what == "throw") throw std::runtime_error("the secret is 42");
    if (act.what == "store") throw molt::Error("store_failed", "the secret is 42");
    if (act.what == "call") co_await call("the secret", Release{});
    if (act.what == "wait") co_await wait(transient.released);
    if (act.what == "pause") pause(client);
    if (act.what == "close") {
      write(client, Api::push(Counted{7}));
      close(client, "game_over");
    }
    state.events.push_back(act.what);
    co_return "done";
  }
};
MOLT_MODULE(site, Site, molt::HttpIncoming, molt::NetOpened, molt::NetFrame, molt::NetClosed, Release)
