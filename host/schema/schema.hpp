#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace molt::host {

/// The shape of an encoded value, as a module describes it.
struct Type {
  /// A scalar's word, such as "i32", or one of struct, ref, enum, variant, tuple, optional, list, set, map and reply.
  std::string kind;
  /// Of a struct, or of the enclosing struct that a ref stands for.
  std::string name;
  /// What it is called among its parent's members.
  std::string label;
  /// Fields, enumerators, alternatives or a tuple's items; or the item, and then a map's key.
  std::vector<Type> members;
  /// The most items that a list holds.
  std::optional<std::size_t> size;
  /// A struct that writes out again the fields that it does not know.
  bool keeps_unknown = false;

  /// Throws if the text is no schema.
  static Type parse(std::string_view json);

  [[nodiscard]] const Type* member(std::string_view wanted) const;
  [[nodiscard]] std::vector<std::string> labels() const;
  [[nodiscard]] bool is_integer() const { return (kind[0] == 'i' || kind[0] == 'u') && kind.size() <= 3; }
  [[nodiscard]] bool is_float() const { return kind == "f32" || kind == "f64"; }
  [[nodiscard]] bool is_number() const { return is_integer() || is_float(); }
  /// Of a number.
  [[nodiscard]] int bits() const { return std::stoi(kind.substr(1)); }
  /// For people: "list<{x: f32, y: f32}>".
  [[nodiscard]] std::string text() const;
};

struct ModuleSchema {
  struct Message {
    Type type;
    /// For one that is sent, "null" if its reply is not read.
    Type reply;
    /// The namespace of its declaration, if the module says. It tells apart messages of one name.
    std::optional<std::string> scope;
    /// Its handler does not change the state.
    bool is_const = false;
  };
  using Sends = std::multimap<std::string, Message, std::less<>>;
  /// An older state that this build migrates from and, if `saves`, back to.
  struct Earlier {
    Type state;
    bool saves = false;
    std::string json;
  };

  static ModuleSchema parse(std::string_view json);

  std::map<std::string, Message, std::less<>> messages;
  /// Nothing, if the module does not say what it sends.
  std::optional<Sends> sends;
  /// Of its ClientApi.
  Sends requests;
  Sends pushes;
  Type config{.kind = "struct"};
  Type state{.kind = "struct"};
  /// What Type::parse makes `state` from.
  std::string state_json = R"({"struct":"","fields":{}})";
  std::uint32_t state_version = 1;
  std::map<std::uint32_t, Earlier> earlier;
  /// Its services have data besides config, state and transient.
  bool other_members = false;
  /// It makes or cancels posts.
  bool posts = false;
};

}  // namespace molt::host
