// Opens this node's shards, and passes on those that Placement gives to another: after a node has joined, or in a
// drain.
//
// Nothing is forwarded or sent again. The senders hold their requests instead, until the heir says that it serves the
// shard. So each step waits for the last:
//   checking   no entity of it has what a move would break, such as a socket; no sender has noticed yet
//   closing    every linked node has answered that it holds its requests, so all earlier ones are in the mailboxes
//   settling   no handler is suspended
//   stopping   its instances have ended in order, all is stored, and nothing that they sent is still held here
//   flushing   every linked node has answered again, so all that they sent has arrived before the next instances begin
//   offered    the Ownership has written the heir into the head
// The heir is then asked to start those that were live.
//
// A handler may be waiting for a request that is held. So a move that is not done in time is called off, which lets the
// requests through, and the next try has twice as long. Few entities move at a time, to keep each hold short.
#pragma once

#include "entity/ownership.hpp"
#include "entity/peers.hpp"
#include "entity/routes.hpp"

namespace molt::host::entity {

/// For the Worker's turn, and only in a cluster.
class Mover {
 public:
  Mover(molt::Service& worker, Directory& directory, Routes& routes, Ownership& ownership, Peers& peers);

  /// After a change to the head.
  void plan();
  /// Returns how long the next step can wait, unless something changes.
  Nanos step();
  /// While another node may be serving the same keys from another store, no shard is open.
  void set_doubted(bool is_doubted) noexcept { must_open_ |= std::exchange(is_doubted_, is_doubted) != is_doubted; }
  /// Has the next step announce, whatever has changed.
  void ask_to_announce() noexcept { must_announce_ = true; }

  /// Tries each move again at once.
  void hurry();

  /// Why an owned shard has not gone.
  struct Delay {
    /// Empty if it has no heir.
    std::string_view cause;
    std::span<const Obstacle> obstacles;
    /// No waiting for handlers or for other nodes will help.
    bool is_lasting = true;
  };
  [[nodiscard]] Delay delay_of(const Shard& shard) const;
  /// Whether heirs are still starting what they have been given.
  [[nodiscard]] bool is_starting() const { return starting_ != 0 || has_unfinished(); }

 private:
  enum class Stage : std::uint8_t { waiting, checking, closing, settling, stopping, flushing, offered };

  /// What a shard's instances have found in their own turns.
  struct Survey {
    std::mutex mutex;
    std::size_t outstanding = 0;
    std::vector<Obstacle> obstacles;
    /// Holding requests will not remove one of those.
    bool is_lasting = false;
  };

  struct Move {
    Shard* shard = nullptr;
    /// 0 if it has none any more.
    NodeId heir = 0;
    Stage stage = Stage::waiting;
    /// When the next try may begin, or when the one under way is called off.
    Nanos due = 0;
    Nanos began = 0;
    Nanos patience = 0;
    /// Between two tries, unless it is urgent.
    Nanos rest = 0;
    std::size_t keys = 0;
    /// The announcement that it waits for.
    std::uint64_t serial = 0;
    std::shared_ptr<Survey> survey;
    std::set<std::string> stopped;
    /// Of the latest survey.
    std::vector<Obstacle> obstacles;
    bool is_pinned = false;
    /// Where the last try was called off.
    Stage stuck_at = Stage::waiting;
  };

  void watch_link(Nanos now);
  void watch_lease();
  /// Sets each shard's access.
  void open_shards();
  [[nodiscard]] bool may_begin(const Move& move, Nanos now) const;
  [[nodiscard]] Nanos longest_hold() const;
  /// Takes it one stage further. False if it has to wait.
  bool advance(Move& move, Nanos now);
  void begin_survey(Move& move, bool stops);
  /// False while it is under way.
  static bool end_survey(Move& move);
  void await_peers(Move& move, Stage stage);
  void call_off(Move& move, Nanos now);
  Task<> start_on(NodeId node, std::vector<std::string> names);

  [[nodiscard]] bool has_unfinished() const;

  molt::Service& worker_;
  Directory& directory_;
  const Directory::Parts& parts_;
  const Nanos lease_;
  Routes& routes_;
  Ownership& ownership_;
  Peers& peers_;

  /// By the shard's id.
  std::map<std::uint32_t, Move> moves_;
  /// Entities that heirs are still starting.
  std::size_t starting_ = 0;
  bool is_linked_;
  Nanos link_changed_at_;
  bool has_lease_ = false;
  bool is_displaced_ = false;
  bool is_doubted_ = false;
  bool must_open_ = false;
  bool must_announce_ = false;
};

}  // namespace molt::host::entity
