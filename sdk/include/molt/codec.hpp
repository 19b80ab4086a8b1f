// What a struct can say about its own encoding.
#pragma once

#include <cstddef>
#include <string>

namespace molt {

/// Specialise this to let any type be a field. It travels as another type, which a field can already have:
///
///   static Other encode(const T& value);
///   static T decode(Other other);  // throws if it is no T
template <class T>
struct Codec {};

namespace detail {
template <class T, class Known, class Rest>
struct StructCodec;
}

/// As a member of a struct, this keeps the fields that the struct does not know, and they are written out again with
/// it. List it in MOLT_STRUCT like any other.
class Unknown {
 public:
  friend bool operator==(const Unknown&, const Unknown&) = default;

 private:
  template <class T, class Known, class Rest>
  friend struct detail::StructCodec;

  std::size_t count_ = 0;
  /// Keys and values in turn.
  std::string encoded_;
};

}  // namespace molt
