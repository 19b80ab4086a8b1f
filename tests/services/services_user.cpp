// Uses offload and the standard services as an application would, on the tests' behalf.
#include <unistd.h>

#include <cstdio>
#include <molt/molt.hpp>
#include <molt/services/channel.hpp>
#include <molt/services/datacenter.hpp>
#include <molt/services/store.hpp>
#include <molt/services/tables.hpp>

namespace {

/// Offloads a job that makes the file `path`.began, blocks until there is a `path`.go, and then makes `path`.done.
struct Block {
  std::string path;
  using Reply = std::string;
};
MOLT_MESSAGE(Block, path)

struct Throw {
  std::string kind;
};
MOLT_MESSAGE(Throw, kind)

struct Listen {
  std::string topic;
};
MOLT_MESSAGE(Listen, topic)

/// Waits on the datacenter, and notes the value as heard.
struct Await {
  std::string key;
};
MOLT_MESSAGE(Await, key)

struct Item {
  double damage = 0;
  std::string title = "untitled";
  std::vector<std::string> tags;
};
MOLT_STRUCT(Item, damage, title, tags)

/// Reads from the snapshot that it holds.
struct Look {
  std::string key;
  bool refresh = false;
  using Reply = std::optional<Item>;
};
MOLT_MESSAGE(Look, key, refresh)

struct Keys {
  std::string table;
  using Reply = std::vector<std::string>;
};
MOLT_MESSAGE(Keys, table)

struct Load {
  std::string key;
  using Reply = Item;
};
MOLT_MESSAGE(Load, key)

/// Asks for this many writes at once, each followed by a read, and replies with what the reads gave.
struct Burst {
  int count = 0;
  using Reply = std::vector<molt::Value>;
};
MOLT_MESSAGE(Burst, count)

/// Asks for a small write, a write of this size and another small one at once, and replies with their error codes.
struct Squeeze {
  std::size_t bytes = 0;
  using Reply = std::vector<std::string>;
};
MOLT_MESSAGE(Squeeze, bytes)

struct State {
  std::vector<molt::Value> heard;
  int finished = 0;
};
MOLT_STRUCT(State, heard, finished)

void touch(const std::string& path) {
  if (std::FILE* file = std::fopen(path.c_str(), "w")) std::fclose(file);
}

struct User : molt::Service {
  State state;
  struct {
    molt::tables::Snapshot tables;
    std::string word = "a word that is too long to be stored inline";
  } transient;

  molt::Task<std::string> on(Block block) {
    std::string word = co_await offload([this, path = block.path] {
      touch(path + ".began");
      while (access((path + ".go").c_str(), F_OK) != 0 && access((path + ".began").c_str(), F_OK) == 0) usleep(1000);
      std::string own = transient.word;  // the instance must still be there, even if it was killed
      touch(path + ".done");
      return own;
    });
    ++state.finished;
    co_return word;
  }

  molt::Task<> on(Throw what) {
    return offload([kind = what.kind] {
      if (kind == "own") throw molt::Error("no_luck", "from the job");
      if (kind == "standard") throw std::runtime_error("from the job");
      throw 7;
    });
  }

  molt::Task<> on(Listen listen) { co_await call("channel", molt::channel::Subscribe{listen.topic}); }
  void on(const molt::channel::Published& published) { state.heard.push_back(published.value); }

  molt::Task<> on(Await wanted) {
    using namespace std::chrono_literals;
    state.heard.push_back(co_await call("datacenter", molt::datacenter::Wait{wanted.key, 1h}, 1h));
  }

  std::optional<Item> on(const Look& look) {
    if (look.refresh && transient.tables.stale()) transient.tables = molt::tables::Snapshot(*this);
    return transient.tables.find<Item>("items", look.key);
  }

  std::vector<std::string> on(const Keys& keys) {
    const molt::tables::Snapshot tables(*this);
    const std::vector<std::string_view> found = tables.keys(keys.table);
    return {found.begin(), found.end()};
  }

  molt::Task<Item> on(Load load) { co_return (co_await call("store", molt::store::Get{load.key})).as<Item>(); }

  molt::Task<std::vector<molt::Value>> on(Burst burst) {
    std::vector<molt::Pending<molt::Value>> reads;
    for (int i = 0; i < burst.count; ++i) {
      send("store", molt::store::Put{"burst", molt::Value::of(i)});
      reads.push_back(call("store", molt::store::Get{"burst"}));
    }
    return molt::all(std::move(reads));
  }

  molt::Task<std::vector<std::string>> on(Squeeze squeeze) {
    std::vector<molt::Pending<molt::Result<>>> writes;
    for (const std::size_t size : {std::size_t{1}, squeeze.bytes, std::size_t{2}})
      writes.push_back(
          try_call("store", molt::store::Put{std::to_string(size), molt::Value::of(std::string(size, 'x'))}));
    std::vector<std::string> codes;
    for (const molt::Result<>& result : co_await molt::all(std::move(writes)))
      codes.emplace_back(result ? "ok" : result.error().code());
    co_return codes;
  }
};

}  // namespace

MOLT_MODULE(services_user, User, Block, Throw, Listen, molt::channel::Published, Await, Look, Keys, Load, Burst,
            Squeeze)
