// MessagePack has several encodings of one value, and each library picks its own.
#pragma once

#include <algorithm>
#include <molt/detail/reader.hpp>
#include <vector>

namespace molt::detail {

/// Copies a value in the one encoding that all equal values share: the writer's widths, and maps in sorted order.
/// The value must have been checked.
inline void write_canonical(Reader& in, Writer& out) {
  switch (in.type()) {
    case Reader::Type::integer:
      return *in.position() == '\xcf' ? out.natural(in.integer<std::uint64_t>())
                                      : out.integer(in.integer<std::int64_t>());
    case Reader::Type::real: return out.real(in.real());
    case Reader::Type::string: return out.string(in.string());
    case Reader::Type::binary: return out.binary(in.string());
    case Reader::Type::array: {
      std::size_t count = in.array();
      for (out.array(count); count > 0; --count) write_canonical(in, out);
      return;
    }
    case Reader::Type::map: {
      std::vector<std::string> entries(in.map());
      for (std::string& entry : entries) {
        Writer pair;
        write_canonical(in, pair);
        write_canonical(in, pair);
        entry = pair.bytes();
      }
      std::sort(entries.begin(), entries.end());
      out.map(entries.size());
      for (const std::string& entry : entries) out.raw(entry);
      return;
    }
    default: return out.raw(in.skip());
  }
}

inline std::string canonical(std::string_view encoded) {
  Reader in(encoded);
  Writer out;
  write_canonical(in, out);
  return std::string(out.bytes());
}

}  // namespace molt::detail
