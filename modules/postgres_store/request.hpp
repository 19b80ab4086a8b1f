#pragma once

#include <cstddef>
#include <memory>
#include <molt/services/store.hpp>
#include <optional>
#include <span>
#include <string_view>
#include <variant>

namespace molt::postgres_store {

/// One message, and what has come of it.
struct Request {
  using Message = std::variant<store::Get, store::Scan, store::Delete, store::Batch>;

  template <class M>
  [[nodiscard]] const M* as() const {
    return std::get_if<M>(&message);
  }
  [[nodiscard]] bool writes() const { return as<store::Delete>() != nullptr || as<store::Batch>() != nullptr; }

  Message message;
  std::size_t bytes = 0;
  std::variant<Value, store::Page, bool> reply;
  std::optional<Error> error;
};

using Requests = std::span<const std::shared_ptr<Request>>;

// No MessagePack is empty, so between here and the server that stands for an absent key.

inline std::string_view to_stored(const Value& value) {
  return value.is_null() ? std::string_view("") : value.encoded();
}

inline Value from_stored(std::string_view bytes) { return bytes.empty() ? Value() : Value::from_encoded(bytes); }

}  // namespace molt::postgres_store
