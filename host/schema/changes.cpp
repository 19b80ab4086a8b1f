#include "schema/changes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace molt::host {
namespace {

/// Whether every value of one scalar type is read back whole as the other.
bool widens(const Type& from, const Type& to) {
  if (to.kind == "any" || (from.kind == "string" && to.kind == "bytes")) return true;
  if (from.kind == "f32") return to.kind == "f64";
  if (!from.is_integer()) return false;
  if (to.is_float()) return from.bits() <= to.bits() / 2;
  return to.is_integer() && from.bits() < to.bits() && (from.kind[0] == 'u' || to.kind[0] == 'i');
}

class Comparison {
 public:
  Comparison(std::vector<Change>& changes, const char* part) : changes_(changes), part_(part) {}

  void note(const std::string& field, std::string what, bool loses) {
    changes_.push_back({part_, field, std::move(what), loses});
  }

  void compare(const Type& given_from, const Type& given_to, const std::string& field) {
    const Type& from = resolve(given_from, 0);
    const Type& to = resolve(given_to, 1);
    const auto changed = [&](bool loses) { note(field, fmt::format("{} becomes {}", from.text(), to.text()), loses); };
    if (from.kind != to.kind) {
      if (to.kind != "optional" && (from.kind != "set" || to.kind != "list"))
        return changed(from.kind != "null" && !widens(from, to));
      changed(false);
      return compare(to.kind == "optional" ? from : from.members[0], to.members[0], field);
    }
    if (from.kind == "struct" || from.kind == "variant" || from.kind == "enum") return compare_members(from, to, field);
    if (from.size != to.size) changed(to.size.value_or(SIZE_MAX) < from.size.value_or(SIZE_MAX));
    // Maps with string keys have an encoding of their own.
    if (from.kind == "map" && (from.members[1].kind == "string") != (to.members[1].kind == "string"))
      return changed(true);
    for (std::size_t i = 0; i < from.members.size(); ++i) compare(from.members[i], to.members[i], field);
  }

 private:
  using Pair = std::array<const Type*, 2>;

  [[nodiscard]] const Type& resolve(const Type& type, std::size_t side) const {
    if (type.kind != "ref") return type;
    return *(*std::find_if(open_.rbegin(), open_.rend(), [&](const Pair& pair) {
              return pair.at(side)->name == type.name;
            })).at(side);
  }

  void compare_members(const Type& from, const Type& to, const std::string& field) {
    if (std::ranges::find(open_, Pair{&from, &to}) != open_.end()) return;
    open_.push_back({&from, &to});
    const auto inner = [&](const Type& member) { return field.empty() ? member.label : field + "." + member.label; };
    for (const Type& member : from.members) {
      const Type* successor = to.member(member.label);
      successor != nullptr ? compare(member, *successor, inner(member)) : note(inner(member), "removed", true);
    }
    for (const Type& member : to.members) {
      if (from.member(member.label) == nullptr) note(inner(member), "added", false);
    }
    open_.pop_back();
  }

  std::vector<Change>& changes_;
  const char* part_;
  /// The structs being compared, outermost first.
  std::vector<Pair> open_;
};

/// The newer build has the migrations, whichever way the move goes.
std::optional<std::uint32_t> compare_states(const ModuleSchema& from, const ModuleSchema& to, Comparison state) {
  if (from.state_version == to.state_version) {
    state.compare(from.state, to.state, "");
    return from.state_version;
  }
  const bool forward = from.state_version < to.state_version;
  const std::uint32_t version = std::min(from.state_version, to.state_version);
  const auto& known = (forward ? to : from).earlier;
  const auto earlier = known.find(version);
  if (earlier == known.end() || (!forward && !earlier->second.saves)) return std::nullopt;
  state.note("", fmt::format("migrated from version {} to {}", from.state_version, to.state_version), false);
  if (forward) {
    state.compare(from.state, earlier->second.state, "");
  } else {
    state.compare(earlier->second.state, to.state, "");
  }
  return version;
}

}  // namespace

Transition compare(const ModuleSchema& from, const ModuleSchema& to) {
  Transition transition;
  // A config that no longer fits shows in the rehearsal, and one that has lost a key loses no data.
  Comparison(transition.changes, "config").compare(from.config, to.config, "");
  for (Change& change : transition.changes) change.loses = false;

  transition.state_version = compare_states(from, to, Comparison(transition.changes, "state"));

  Comparison messages(transition.changes, "message");
  for (const auto& [name, message] : from.messages) {
    const auto successor = to.messages.find(name);
    if (successor == to.messages.end()) {
      messages.note(name, "no longer handled", true);
      continue;
    }
    messages.compare(message.type, successor->second.type, name);
    messages.compare(message.reply, successor->second.reply, name + ".reply");
  }
  for (const auto& [name, message] : to.messages) {
    if (!from.messages.contains(name)) messages.note(name, "added", false);
  }
  return transition;
}

}  // namespace molt::host
