// From KIND/KEY to the node that serves it.
//
// A request goes to this node's instance, or to the node that says that it serves the key's shard. While there is
// neither, as when the shard is moving or its owner has died, it is held here. So are all later ones to that shard
// until the Worker has sent the held ones on, which keeps each sender's order. mover.hpp has the other half.
//
// The mutex is never held while anything is sent, since requests from other nodes come in under the links' own.
#pragma once

#include "entity/directory.hpp"

namespace molt::host::entity {

/// Thread-safe.
class Routes final : public NameResolver {
 public:
  explicit Routes(Directory& directory) noexcept : directory_(directory), router_(directory.parts.router) {}

  [[nodiscard]] bool covers(std::string_view name) const noexcept override {
    return directory_.kinds.of(name) != nullptr;
  }
  [[nodiscard]] ServiceId find(std::string_view name) const override { return directory_.find(name); }
  Reached reach(std::string_view name, ServiceId gone) override { return directory_.reach(name, gone); }
  Reached wake(std::string_view name) override { return directory_.wake(name); }
  [[nodiscard]] molt_status check(std::string_view name) const override { return directory_.check(name); }
  [[nodiscard]] std::string explain(molt_status status, std::string_view name) const override {
    return directory_.explain(status, name);
  }
  [[nodiscard]] std::shared_ptr<Generation> generation_for(std::string_view name) const override;

  [[nodiscard]] std::uint64_t node_of(std::string_view name) const noexcept override;
  molt_status send_away(std::string_view name, const Envelope& message, std::string_view payload,
                        std::optional<Nanos> wait) override;
  molt_status receive(std::string_view name, const Envelope& message, std::string_view payload) override;

  /// For the Worker's turn: sends on what can go, and fails what has waited for too long.
  void flush();
  [[nodiscard]] std::uint64_t count_held() const;

 private:
  struct Request {
    std::string name;
    Envelope message;
    std::string payload;
    /// It is a send_when_ready.
    bool waits = false;
    Nanos deadline = 0;
    bool is_from_other_node = false;
    /// Null unless an entity of this node has sent it.
    Shard* origin = nullptr;
  };
  using Requests = std::deque<Request>;

  molt_status send_here(std::string_view name, const Envelope& message, std::string_view payload,
                        Directory::Asker asker, Mailbox::Limits limits);
  molt_status send_there(std::string_view name, const Envelope& message, std::string_view payload,
                         std::optional<Nanos> wait);
  molt_status hold(Shard& shard, Request request);
  void flush(Shard& shard, Nanos now);
  /// False if it has to wait longer.
  bool send_held(Shard& shard, const Request& request, Nanos now);
  [[nodiscard]] Nanos usual_deadline() const;

  Directory& directory_;
  Router& router_;
  mutable std::mutex mutex_;
  /// By the shard's id.
  std::map<std::uint32_t, std::pair<Shard*, Requests>> held_;
  Backlog backlog_;
  bool has_asked_for_flush_ = false;
};

}  // namespace molt::host::entity
