#include "schema/schema.hpp"

#include <fmt/ranges.h>

#include <set>

#include "schema/json.hpp"

namespace molt::host {
namespace {

/// `open` has the names of the enclosing structs.
Type read_type(const Json& json, std::vector<std::string> open = {}) {
  static const std::set<std::string> scalars{
      "null", "bool",   "i8",    "i16",      "i32",         "i64",       "u8",      "u16",   "u32",        "u64", "f32",
      "f64",  "string", "bytes", "duration", "steady_time", "wall_time", "address", "timer", "connection", "any"};
  if (json.is_string() && scalars.contains(json)) return {.kind = json};
  Type type;
  const auto is = [&](const char* kind) { return json.contains(kind) && !(type.kind = kind).empty(); };
  const auto add_members = [&](const Json& members) {
    for (const auto& [label, member] : members.items())
      type.members.emplace_back(read_type(member, open)).label = label;
  };
  if (is("struct")) {
    open.push_back(type.name = json["struct"]);
    add_members(json.at("fields"));
    type.keeps_unknown = json.value("keeps_unknown", false);
  } else if (is("ref") && std::ranges::find(open, json["ref"].get<std::string>()) != open.end()) {
    type.name = json["ref"];
  } else if (is("variant") || is("tuple")) {
    add_members(json[type.kind]);
  } else if (is("enum")) {
    for (const Json& word : json["enum"]) type.members.push_back({.kind = "null", .label = word});
  } else if (is("optional") || is("list") || is("set") || is("map") || is("reply")) {
    type.members.push_back(read_type(json[type.kind], open));
    if (type.kind == "map") type.members.push_back(read_type(json.at("key"), open));
    if (json.contains("size")) type.size = json["size"].get<std::size_t>();
  } else {
    throw std::invalid_argument(json.dump() + " is not a type");
  }
  return type;
}

ModuleSchema::Message read_message(const Json& json) {
  ModuleSchema::Message message{read_type(json.at("type")), read_type(json.value("reply", Json("null"))), {}};
  if (json.contains("scope")) message.scope = json["scope"].get<std::string>();
  return message;
}

/// A message that is both sent and called is listed twice, and only once with its reply.
ModuleSchema::Sends read_sends(const Json& list) {
  ModuleSchema::Sends sends;
  for (const Json& entry : list) {
    const std::string name = entry.at("name");
    ModuleSchema::Message message = read_message(entry);
    const auto [first, last] = sends.equal_range(name);
    const auto same = std::find_if(first, last, [&](const auto& known) { return known.second.scope == message.scope; });
    if (same == last) {
      sends.emplace(name, std::move(message));
    } else if (message.reply.kind != "null") {
      same->second = std::move(message);
    }
  }
  return sends;
}

}  // namespace

Type Type::parse(std::string_view json) { return read_type(parse_json(json)); }

const Type* Type::member(std::string_view wanted) const {
  const auto found = std::ranges::find(members, wanted, &Type::label);
  return found != members.end() ? &*found : nullptr;
}

std::vector<std::string> Type::labels() const {
  std::vector<std::string> all;
  for (const Type& each : members) all.push_back(each.label);
  return all;
}

std::string Type::text() const {
  std::vector<std::string> parts;
  for (const Type& each : members)
    parts.push_back(kind == "struct" || kind == "variant" ? each.label + ": " + each.text() : each.text());
  if (keeps_unknown) parts.emplace_back("...");
  if (kind == "struct") return fmt::format("{{{}}}", fmt::join(parts, ", "));
  if (kind == "enum") return fmt::format("{}", fmt::join(labels(), "|"));
  if (kind == "map") std::swap(parts[0], parts[1]);
  if (size) parts.push_back(std::to_string(*size));
  if (kind == "ref") return name;
  return parts.empty() ? kind : fmt::format("{}<{}>", kind, fmt::join(parts, ", "));
}

ModuleSchema ModuleSchema::parse(std::string_view json) {
  const Json root = parse_json(json);
  ModuleSchema schema;
  const Json messages = root.value("messages", Json::object());
  for (const auto& [name, message] : messages.items()) {
    schema.messages[name] = read_message(message);
    schema.messages[name].is_const = message.value("const", false);
  }
  if (root.contains("sends")) schema.sends = read_sends(root["sends"]);
  schema.requests = read_sends(root.value("requests", Json::array()));
  schema.pushes = read_sends(root.value("pushes", Json::array()));
  if (root.contains("config")) schema.config = read_type(root["config"]);
  if (root.contains("state")) {
    schema.state = read_type(root["state"]);
    schema.state_json = dump_json(root["state"]);
  }
  schema.state_version = root.value("state_version", 1U);
  for (const Json& earlier : root.value("earlier", Json::array())) {
    schema.earlier[earlier.at("state_version")] = {read_type(earlier.at("state")), earlier.value("saves", false),
                                                   dump_json(earlier["state"])};
  }
  schema.other_members = root.value("other_members", false);
  schema.posts = root.value("posts", false);
  return schema;
}

}  // namespace molt::host
