#pragma once

#include <algorithm>

#include "schema/schema.hpp"

namespace molt::host {

/// For walking two types side by side: the structs that enclose the place reached, which is what a ref stands for.
class OpenStructs {
 public:
  struct Pair {
    const Type* from;
    const Type* to;
    std::string field;
  };

  void push(const Type& from, const Type& to, std::string field) { open_.push_back({&from, &to, std::move(field)}); }
  void pop() { open_.pop_back(); }

  /// Null unless the walk is inside these two already.
  [[nodiscard]] const Pair* find(const Type& from, const Type& to) const {
    const auto found =
        std::ranges::find_if(open_, [&](const Pair& pair) { return pair.from == &from && pair.to == &to; });
    return found != open_.end() ? &*found : nullptr;
  }

  [[nodiscard]] const Type& resolve(const Type& type, const Type* Pair::* side) const {
    if (type.kind != "ref") return type;
    const auto is_named = [&](const Pair& pair) { return (pair.*side)->name == type.name; };
    return *(*std::find_if(open_.rbegin(), open_.rend(), is_named).*side);
  }

 private:
  /// Outermost first.
  std::vector<Pair> open_;
};

}  // namespace molt::host
