// A schema does not say whom a message is sent to. So a sender is taken to talk to each handler of that name whose
// types fit, unless the namespaces of their declarations show that another is meant.
#include "schema/peers.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace molt::host {
namespace {

using Message = ModuleSchema::Message;
using Gap = Change::Kind;

const Message* handler_in(const ModuleSchema& schema, const std::string& name) {
  const auto found = schema.messages.find(name);
  return found != schema.messages.end() ? &found->second : nullptr;
}

const ModuleSchema::Sends& sends_of(const ModuleSchema& schema) {
  static const ModuleSchema::Sends none;
  return schema.sends ? *schema.sends : none;
}

std::vector<const Message*> sends_named(const ModuleSchema& schema, const std::string& name) {
  const auto [first, last] = sends_of(schema).equal_range(name);
  std::vector<const Message*> found;
  for (auto each = first; each != last; ++each) found.push_back(&each->second);
  return found;
}

/// One direction of an exchange: the message, or its reply.
struct Flow {
  static Flow request(const std::string& name, const Message& sent, const Message& handled) {
    return {name, sent.type, handled.type, false};
  }
  static Flow reply(const std::string& name, const Message& sent, const Message& handled) {
    return {name + ".reply", handled.reply, sent.reply, true};
  }

  /// What is written and not read, or read and not written.
  [[nodiscard]] std::vector<Change> gaps() const {
    if (read.kind == "null") return {};
    std::vector<Change> found = compare(written, read, "message", name);
    if (written.kind == "null" && read.kind != "optional" && read.kind != "any") found.front().kind = Gap::retyped;
    std::erase_if(found, [](const Change& change) { return change.kind < Gap::added; });
    return found;
  }

  std::string name;
  const Type& written;
  const Type& read;
  bool is_reply;
};

bool has_gap(const std::vector<Change>& gaps, Gap kind) {
  return std::ranges::find(gaps, kind, &Change::kind) != gaps.end();
}

bool fits(const std::string& name, const Message& sent, const Message& handled) {
  const auto is_shared = [&](const Type& field) { return handled.type.member(field.label) != nullptr; };
  return (sent.type.members.empty() || handled.type.members.empty() ||
          std::ranges::any_of(sent.type.members, is_shared)) &&
         !has_gap(Flow::request(name, sent, handled).gaps(), Gap::retyped) &&
         !has_gap(Flow::reply(name, sent, handled).gaps(), Gap::retyped);
}

/// How likely it is that the two come from one declaration. A standard module's are all in the SDK's headers.
int kinship(const Message& sent, const Message& handled) {
  if (sent.scope == handled.scope) return 2;
  return handled.scope.value_or("").starts_with("molt::") ? 0 : 1;
}

/// Those whom this message may be meant for today.
std::vector<const Peer*> handlers_of(const std::string& name, const Message& sent, const std::vector<Peer>& peers) {
  std::vector<const Peer*> found;
  int closest = 0;
  for (const Peer& peer : peers) {
    const Message* handled = handler_in(*peer.before, name);
    if (handled == nullptr || !fits(name, sent, *handled)) continue;
    found.push_back(&peer);
    closest = std::max(closest, kinship(sent, *handled));
  }
  std::erase_if(found, [&](const Peer* peer) {
    const Message& handled = *handler_in(*peer->before, name);
    return handled.scope && kinship(sent, handled) < closest;
  });
  return found;
}

/// A field is lost only if it got across before. One that a caller merely stops reading is not lost either, unless the
/// caller looks for another in its place.
std::vector<Change> losses(const Flow& before, const Flow& after, std::string_view writer, std::string_view reader) {
  const std::vector<Change> old_gaps = before.gaps();
  std::vector<Change> gaps = after.gaps();
  std::erase_if(gaps, [&](const Change& gap) {
    return std::ranges::any_of(old_gaps, [&](const Change& old) {
      return gap.kind >= Gap::rejected ? gap.field == old.field && gap.kind == old.kind && gap.what == old.what
                                       : is_within(gap.field, old.field) && old.kind < Gap::rejected;
    });
  });
  const auto is_new_in = [&](const Type& was, const Type& is, const Change& gap) {
    return std::ranges::any_of(compare(was, is, "message", after.name), [&](const Change& change) {
      return change.kind == Gap::added && is_within(gap.field, change.field);
    });
  };
  const auto has_stand_in = [&](const Change& gap) {
    const auto parent = [](const Change& of) { return of.field.substr(0, of.field.rfind('.')); };
    return std::ranges::any_of(
        gaps, [&](const Change& other) { return other.kind == Gap::added && parent(other) == parent(gap); });
  };

  std::vector<Change> lost;
  for (const Change& gap : gaps) {
    const auto lose = [&](std::string what) { lost.push_back({gap.part, gap.field, std::move(what), true, gap.kind}); };
    if (gap.kind == Gap::added) {
      if (!is_new_in(before.read, after.read, gap))
        lose(fmt::format("{} reads it, and {} would not send it", reader, writer));
    } else if (gap.kind == Gap::skipped || gap.kind == Gap::kept) {
      if (!is_new_in(before.written, after.written, gap) &&
          ((!after.is_reply && gap.kind == Gap::skipped) || has_stand_in(gap)))
        lose(fmt::format("{} sends it, and {} would not read it", writer, reader));
    } else if (gap.kind == Gap::rejected) {
      lose(fmt::format("{} may send it, and {} would not know it", writer, reader));
    } else {
      lose(fmt::format("on its way from {} to {}, {}", writer, reader, gap.what));
    }
  }
  return lost;
}

class Exchange {
 public:
  Exchange(const Peer& sender, const Peer& handler, const std::string& name, const Message& sent)
      : sender_(sender), handler_(handler), name_(name), sent_(sent), handled_(*handler_in(*handler.before, name)) {}

  void check(const std::vector<Peer>& peers, std::vector<Breach>& breaches) const {
    const auto add = [&](Change change) { breaches.push_back({sender_.module, handler_.module, std::move(change)}); };
    const auto refuse = [&](std::string what) { add({"message", name_, std::move(what), true, Gap::rejected}); };
    const Message* sent = successor(peers);
    const Message* handled = handler_in(*handler_.after, name_);
    if (sent == nullptr) {
      if (const std::string other = new_name(peers); !other.empty())
        refuse(fmt::format("{} handles it, and {} would send {}, which nothing handles", handler_.module,
                           sender_.module, other));
      return;
    }
    if (handled == nullptr)
      return refuse(fmt::format("{} sends it, and {} would not handle it", sender_.module, handler_.module));
    std::ranges::for_each(losses(Flow::request(name_, sent_, handled_), Flow::request(name_, *sent, *handled),
                                 sender_.module, handler_.module),
                          add);
    if (sent_.reply.kind == "null") return;
    std::ranges::for_each(losses(Flow::reply(name_, sent_, handled_), Flow::reply(name_, *sent, *handled),
                                 handler_.module, sender_.module),
                          add);
  }

 private:
  /// The message as the sender's next build has it. Null if that sends it no more.
  [[nodiscard]] const Message* successor(const std::vector<Peer>& peers) const {
    const std::vector<const Message*> candidates = sends_named(*sender_.after, name_);
    if (const auto same = std::ranges::find(candidates, sent_.scope, &Message::scope); same != candidates.end())
      return *same;
    // Its declaration may have moved to another namespace, unless that one's message is known to be another.
    const std::vector<const Message*> before = sends_named(*sender_.before, name_);
    for (const Message* candidate : candidates) {
      const auto is_meant = [&](const Peer& peer) {
        const Message* handled = handler_in(*peer.after, name_);
        return peer.module != handler_.module && handled != nullptr && handled->scope == candidate->scope;
      };
      if (std::ranges::find(before, candidate->scope, &Message::scope) == before.end() &&
          std::ranges::none_of(peers, is_meant))
        return candidate;
    }
    return nullptr;
  }

  /// Of a message that only the next build sends, with this one's fields, and that nobody handles.
  [[nodiscard]] std::string new_name(const std::vector<Peer>& peers) const {
    for (const auto& [name, sent] : sends_of(*sender_.after)) {
      const auto handles = [&](const Peer& peer) { return peer.after->messages.contains(name); };
      if (!sends_of(*sender_.before).contains(name) && sent.type.text() == sent_.type.text() &&
          sent.reply.text() == sent_.reply.text() && std::ranges::none_of(peers, handles))
        return name;
    }
    return {};
  }

  const Peer& sender_;
  const Peer& handler_;
  const std::string& name_;
  const Message& sent_;
  const Message& handled_;
};

/// How many parts of a message would not be read, and of its reply would not come.
std::size_t harm(const std::string& name, const Message& sent, const Message* handled) {
  if (handled == nullptr) return SIZE_MAX;
  const auto is_unread = [](const Change& gap) { return gap.kind != Gap::added; };
  const auto is_missed = [](const Change& gap) { return gap.kind != Gap::skipped && gap.kind != Gap::kept; };
  return static_cast<std::size_t>(std::ranges::count_if(Flow::request(name, sent, *handled).gaps(), is_unread) +
                                  std::ranges::count_if(Flow::reply(name, sent, *handled).gaps(), is_missed));
}

/// Whether something that `sender` sends suits the build `own` of a module better than its build `other`.
bool prefers(const ModuleSchema& sender, const ModuleSchema& own, const ModuleSchema& other) {
  return std::ranges::any_of(sends_of(sender), [&](const auto& entry) {
    const auto& [name, sent] = entry;
    const Message* handled = handler_in(own, name);
    return handled != nullptr && fits(name, sent, *handled) &&
           harm(name, sent, handler_in(other, name)) > harm(name, sent, handled);
  });
}

}  // namespace

std::vector<Breach> find_breaches(const std::vector<Peer>& peers) {
  std::vector<Breach> breaches;
  for (const Peer& sender : peers) {
    for (const auto& [name, sent] : sends_of(*sender.before)) {
      for (const Peer* handler : handlers_of(name, sent, peers)) {
        if (handler->module != sender.module && (sender.before != sender.after || handler->before != handler->after))
          Exchange(sender, *handler, name, sent).check(peers, breaches);
      }
    }
  }
  return breaches;
}

std::vector<Breach> find_breaches_while_moving(const Peer& peer) {
  const Peer unmoved{peer.module, peer.before, peer.before};
  const std::vector<Peer> peers{peer};
  std::vector<Breach> breaches;
  for (const auto& [name, sent] : sends_of(*peer.before)) {
    for (const Peer* handler : handlers_of(name, sent, peers))
      Exchange(unmoved, *handler, name, sent).check(peers, breaches);
  }
  return breaches;
}

std::vector<std::string> find_disagreements(const std::vector<Peer>& peers) {
  const auto disagree = [](const Flow& flow) {
    const std::vector<Change> gaps = flow.gaps();
    return has_gap(gaps, Gap::retyped) ||
           (has_gap(gaps, Gap::added) && (has_gap(gaps, Gap::skipped) || has_gap(gaps, Gap::kept)));
  };
  std::vector<std::string> found;
  for (const Peer& sender : peers) {
    for (const auto& [name, sent] : sends_of(*sender.before)) {
      std::string complaint;
      for (const Peer& handler : peers) {
        const Message* handled = handler_in(*handler.before, name);
        if (handled == nullptr || handled->scope != sent.scope || &handler == &sender) continue;
        const Flow request = Flow::request(name, sent, *handled);
        const Flow flow = disagree(request) ? request : Flow::reply(name, sent, *handled);
        if (!disagree(flow)) {  // so this is the one that is meant
          complaint.clear();
          break;
        }
        complaint = fmt::format("{} and {} disagree about {}: {} is sent, and {} is read", sender.module,
                                handler.module, flow.name, flow.written.text(), flow.read.text());
      }
      if (!complaint.empty()) found.push_back(std::move(complaint));
    }
  }
  return found;
}

bool must_move_before(const Peer& first, const Peer& second) {
  return prefers(*second.after, *first.after, *first.before) || prefers(*first.before, *second.before, *second.after);
}

}  // namespace molt::host
