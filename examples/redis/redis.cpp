// A small Redis client, written with connect, read_line and read.
#include <molt/net.hpp>

struct RedisConfig {
  std::string server = "127.0.0.1:6379";
};
MOLT_STRUCT(RedisConfig, server)

struct RedisState {
  molt::ConnectionId connection{};
};
MOLT_STRUCT(RedisState, connection)

/// The reply is null, a number, a string, or an array of those. One of Redis's errors fails the call, as "redis".
struct Command {
  std::vector<std::string> words;
  using Reply = molt::Value;
};
MOLT_MESSAGE(Command, words)

struct Redis : molt::NetService {
  RedisConfig config;
  RedisState state;
  struct {
    molt::Lock turn;
  } transient;

  molt::Task<molt::Value> on(const Command& command) {
    if (command.words.empty()) throw molt::Error("redis", "the command is empty");
    std::string request = fmt::format("*{}\r\n", command.words.size());
    for (const std::string& word : command.words) request += fmt::format("${}\r\n{}\r\n", word.size(), word);

    const auto guard = co_await acquire(transient.turn);
    if (!write(state.connection, request)) {
      state.connection = co_await connect(config.server, {.framing = molt::Framing::manual});
      write(state.connection, request);
    }
    std::string error;
    const molt::Value reply = co_await read_reply(error, 0);
    if (!error.empty()) throw molt::Error("redis", error);
    co_return reply;
  }

  /// An error inside an array is only noted, since the rest of the array must still be read.
  molt::Task<molt::Value> read_reply(std::string& error, int depth) {
    const std::string line = co_await read_line(state.connection);
    if (line.starts_with('-')) error = line.substr(1);
    if (line.starts_with('-') || line.starts_with('+')) co_return molt::Value::of(line.substr(1));
    if (line.size() < 2 || line.find_first_of(":$*") != 0 || depth > 32) {
      close(state.connection, "bad_frame");
      throw molt::Error("redis", "the server's answer is not in Redis's protocol");
    }
    const std::int64_t number = std::strtoll(&line[1], nullptr, 10);
    if (line[0] == ':') co_return molt::Value::of(number);
    if (number < 0) co_return molt::Value();
    if (line[0] == '$') {
      const std::string text = co_await read(state.connection, static_cast<std::uint64_t>(number));
      co_await read_line(state.connection);
      co_return molt::Value::of(text);
    }
    std::vector<molt::Value> items;
    while (std::ssize(items) < number) items.push_back(co_await read_reply(error, depth + 1));
    co_return molt::Value::of(items);
  }
};
MOLT_MODULE(redis, Redis, Command)
