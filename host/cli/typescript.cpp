#include "cli/typescript.hpp"

#include <fmt/ranges.h>

#include <algorithm>

namespace molt::cli {
namespace {

using host::ModuleSchema;
using host::Type;

/// Spells types, and declares an interface for each struct that it meets.
class Declarations {
 public:
  std::string spell(const Type& type) {
    const std::string& kind = type.kind;
    if (kind == "struct") return declare(type);
    if (kind == "ref") return std::ranges::find(open_.rbegin(), open_.rend(), type.name, &Open::struct_name)->name;
    if (kind == "optional") return spell(type.members[0]) + " | null";
    if (kind == "list" || kind == "set") return list_of(spell(type.members[0]));
    if (kind == "map") return spell_map(type.members[1], type.members[0]);
    if (kind == "tuple") return "[" + spell_each(type, ", ", "{1}") + "]";
    if (kind == "variant") return spell_each(type, " | ", "{{ {0}: {1} }}");
    if (kind == "enum") return type.members.empty() ? "never" : spell_each(type, " | ", "'{0}'");
    if (type.is_float() || (type.is_integer() && type.bits() < 64)) return "number";
    if (kind == "string" || kind == "null") return kind;
    if (kind == "bool") return "boolean";
    if (kind == "bytes") return "Uint8Array";
    return kind == "any" || kind == "address" || kind == "reply" ? "unknown" : "Int64";
  }

  std::string text;

 private:
  struct Open {
    std::string struct_name;
    std::string name;
  };

  static std::string list_of(const std::string& item) {
    return item.find('|') != std::string::npos ? "(" + item + ")[]" : item + "[]";
  }

  std::string spell_map(const Type& key, const Type& value) {
    const std::string values = spell(value);
    return key.kind == "string" ? fmt::format("{{ [key: string]: {} }}", values)
                                : fmt::format("[{}, {}][]", spell(key), values);
  }

  /// `form` has each member's label and its type.
  std::string spell_each(const Type& type, std::string_view separator, std::string_view form) {
    std::vector<std::string> parts;
    for (const Type& member : type.members)
      parts.push_back(fmt::format(fmt::runtime(form), member.label, spell(member)));
    return fmt::to_string(fmt::join(parts, separator));
  }

  /// Structs of several namespaces may share a name. The later ones get a number.
  std::string declare(const Type& type) {
    std::string name = type.name;
    for (int number = 2; shapes_.contains(name) && shapes_[name] != type.text(); ++number)
      name = fmt::format("{}{}", type.name, number);
    if (!shapes_.emplace(name, type.text()).second) return name;
    open_.push_back({type.name, name});
    // TypeScript takes anything for an interface with no members.
    text += type.members.empty()
                ? fmt::format("\nexport type {} = {{ [key: string]: never }};\n", name)
                : fmt::format("\nexport interface {} {{\n{}}}\n", name, spell_each(type, "", "  {0}: {1};\n"));
    open_.pop_back();
    return name;
  }

  /// By name. Those that are there from the start fit no struct.
  std::map<std::string, std::string> shapes_{{"Api", ""}, {"Int64", ""}, {"Uint8Array", ""}};
  std::vector<Open> open_;
};

/// The members of `requests` or of `pushes`.
template <class Spell>
std::string list_messages(const std::map<std::string, ModuleSchema>& modules, ModuleSchema::Sends ModuleSchema::* list,
                          Spell spell) {
  std::map<std::string, std::pair<std::string, std::string>> known;
  for (const auto& [module, schema] : modules) {
    for (const auto& [name, message] : schema.*list) {
      const std::string spelled = spell(message);
      const auto& [first_module, first] = known.try_emplace(name, module, spelled).first->second;
      if (first != spelled)
        throw std::runtime_error(fmt::format("{} and {} have different messages named {}", first_module, module, name));
    }
  }
  std::string text;
  for (const auto& [name, entry] : known) text += fmt::format("    {}: {};\n", name, entry.second);
  return text;
}

}  // namespace

std::string typescript_of(const std::map<std::string, ModuleSchema>& modules) {
  Declarations declarations;
  const std::string requests = list_messages(modules, &ModuleSchema::requests, [&](const ModuleSchema::Message& each) {
    const std::string message = declarations.spell(each.type);
    return fmt::format("{{ message: {}; reply: {} }}", message, declarations.spell(each.reply));
  });
  const std::string pushes = list_messages(
      modules, &ModuleSchema::pushes, [&](const ModuleSchema::Message& each) { return declarations.spell(each.type); });
  std::vector<std::string_view> names;
  for (const auto& [name, schema] : modules) names.push_back(name);
  return fmt::format(
      "// Written by `molt types` from {}. Edit those, and not this.\n\n"
      "/** A bigint arrives only where a number would not be exact. Times are in nanoseconds. */\n"
      "export type Int64 = number | bigint;\n{}\n"
      "export interface Api {{\n  requests: {{\n{}  }};\n  pushes: {{\n{}  }};\n}}\n",
      fmt::join(names, ", "), declarations.text, requests, pushes);
}

}  // namespace molt::cli
