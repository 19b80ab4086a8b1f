#include "schema/changes.hpp"

#include <fmt/format.h>

#include "schema/open_structs.hpp"

namespace molt::host {
namespace {

class Comparison {
  using Kind = Change::Kind;

 public:
  Comparison(std::vector<Change>& changes, const char* part) : changes_(changes), part_(part) {}

  void note(const std::string& field, std::string what, Kind kind) {
    changes_.push_back({part_, field, std::move(what), kind > Kind::added, kind});
  }

  void compare(const Type& given_from, const Type& given_to, const std::string& field) {
    const Type& from = open_.resolve(given_from, &OpenStructs::Pair::from);
    const Type& to = open_.resolve(given_to, &OpenStructs::Pair::to);
    const auto changed = [&](Kind kind) { note(field, fmt::format("{} becomes {}", from.text(), to.text()), kind); };
    if (from.kind != to.kind) {
      if (to.kind != "optional" && (from.kind != "set" || to.kind != "list")) return changed(kind_of_change(from, to));
      changed(Kind::other);
      return compare(to.kind == "optional" ? from : from.members[0], to.members[0], field);
    }
    if (from.kind == "struct" || from.kind == "variant" || from.kind == "enum" || from.kind == "tuple")
      return compare_members(from, to, field);
    if (from.size != to.size)
      changed(to.size.value_or(SIZE_MAX) < from.size.value_or(SIZE_MAX) ? Kind::narrowed : Kind::other);
    // Maps with string keys have an encoding of their own.
    if (from.kind == "map" && (from.members[1].kind == "string") != (to.members[1].kind == "string"))
      return changed(Kind::retyped);
    for (std::size_t i = 0; i < from.members.size(); ++i) compare(from.members[i], to.members[i], field);
  }

 private:
  static Kind kind_of_change(const Type& from, const Type& to) {
    if (from.kind == "null" || widens(from, to)) return Kind::other;
    const bool some_fit = (from.is_number() && to.is_number()) || from.kind == "optional" || from.kind == "any" ||
                          (from.kind == "list" && to.kind == "set") || (from.kind == "bytes" && to.kind == "string");
    return some_fit ? Kind::narrowed : Kind::retyped;
  }

  void compare_members(const Type& from, const Type& to, const std::string& field) {
    if (open_.find(from, to) != nullptr) return;
    open_.push(from, to, field);
    const Kind removed = from.kind != "struct" ? Kind::rejected : (to.keeps_unknown ? Kind::kept : Kind::skipped);
    for (const Type& member : from.members) {
      if (const Type* successor = to.member(member.label)) {
        compare(member, *successor, field_in(field, member.label));
      } else {
        note(field_in(field, member.label), removed == Kind::kept ? "removed, and kept as unknown" : "removed",
             removed);
      }
    }
    if (from.keeps_unknown && !to.keeps_unknown) note(field_in(field, unknown_fields), "removed", Kind::unkept);
    const Kind added = from.kind == "struct" || from.kind == "tuple" ? Kind::added : Kind::other;
    for (const Type& member : to.members) {
      if (from.member(member.label) == nullptr) note(field_in(field, member.label), "added", added);
    }
    open_.pop();
  }

  std::vector<Change>& changes_;
  const char* part_;
  OpenStructs open_;
};

/// The newer build has the migrations, whichever way the move goes.
void compare_states(const ModuleSchema& from, const ModuleSchema& to, Transition& transition) {
  Comparison state(transition.changes, "state");
  const std::uint32_t version = std::min(from.state_version, to.state_version);
  const Type* saved = &from.state;
  const Type* restored = &to.state;
  if (from.state_version != to.state_version) {
    const bool forward = from.state_version < to.state_version;
    const auto& known = (forward ? to : from).earlier;
    const auto earlier = known.find(version);
    if (earlier == known.end() || (!forward && !earlier->second.saves)) return;
    state.note("", fmt::format("migrated from version {} to {}", from.state_version, to.state_version),
               Change::Kind::other);
    (forward ? restored : saved) = &earlier->second.state;
  }
  state.compare(*saved, *restored, "");
  transition.state_version = version;
  transition.saved = saved;
  transition.restored = restored;
}

}  // namespace

bool widens(const Type& from, const Type& to) {
  if (to.kind == "any" || (from.kind == "string" && to.kind == "bytes")) return true;
  if (from.kind == "f32") return to.kind == "f64";
  if (!from.is_integer()) return false;
  if (to.is_float()) return from.bits() <= to.bits() / 2;
  return to.is_integer() && from.bits() < to.bits() && (from.kind[0] == 'u' || to.kind[0] == 'i');
}

std::vector<Change> compare(const Type& from, const Type& to, const char* part, const std::string& field) {
  std::vector<Change> changes;
  Comparison(changes, part).compare(from, to, field);
  return changes;
}

Transition compare(const ModuleSchema& from, const ModuleSchema& to) {
  // A config that no longer fits shows in the rehearsal, and one that has lost a key loses no data.
  Transition transition{.changes = compare(from.config, to.config, "config", "")};
  for (Change& change : transition.changes) change.loses = false;

  compare_states(from, to, transition);

  Comparison messages(transition.changes, "message");
  for (const auto& [name, message] : from.messages) {
    const auto successor = to.messages.find(name);
    if (successor == to.messages.end()) {
      messages.note(name, "no longer handled", Change::Kind::rejected);
      continue;
    }
    messages.compare(message.type, successor->second.type, name);
    messages.compare(message.reply, successor->second.reply, name + ".reply");
  }
  for (const auto& [name, message] : to.messages) {
    if (!from.messages.contains(name)) messages.note(name, "added", Change::Kind::other);
  }
  return transition;
}

}  // namespace molt::host
