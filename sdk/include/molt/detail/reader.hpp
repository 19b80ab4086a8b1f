#pragma once

#include <algorithm>
#include <charconv>
#include <limits>
#include <molt/detail/writer.hpp>
#include <vector>

namespace molt::detail {

class Runtime;

/// Thrown inside the codec. Each struct and container that it passes through adds to the front of `path`.
struct Misfit {
  std::string cause;
  std::string path;

  [[nodiscard]] std::string text() const {
    return path.empty() ? cause : fmt::format("{}: {}", std::string_view(path).substr(path[0] == '.' ? 1 : 0), cause);
  }
};

/// Takes MessagePack values from the front of untrusted bytes. No length is believed before it is checked.
class Reader {
 public:
  enum class Type : std::uint8_t { nil, boolean, integer, real, string, binary, array, map, extension };

  /// Counts one level of nesting while it lives.
  class Nested {
   public:
    explicit Nested(Reader& in) : in_(in) {
      if (in_.depth_ == max_depth) too_deep(max_depth);
      ++in_.depth_;
    }
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;
    ~Nested() { --in_.depth_; }

   private:
    Reader& in_;
  };

  explicit Reader(std::string_view bytes) noexcept : at_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  /// The service whose state this is, and whose kept replies it may therefore hold.
  Runtime* owner = nullptr;
  /// For a migration's first draft: a field that does not fit keeps its default, for the hook to fill.
  bool skips_misfits = false;
  /// For a setting, which may have come out of a variable: a string can spell a number or a bool.
  bool reads_spelled = false;
  /// Set for what was JSON, which has bytes as text, and does not tell a float from an integer.
  std::string (*json_bytes)(std::string_view text) = nullptr;
  /// For a migration, which reads the same bytes as the old struct and then as the draft: where the entries begin that
  /// the old one has kept as unknown.
  std::vector<const char*>* unknown_entries = nullptr;

  /// Whether an Unknown is to keep this entry. A draft keeps none that the old struct knew: those are the hook's.
  bool may_keep(const char* entry) const {
    if (unknown_entries == nullptr) return true;
    if (skips_misfits) return std::binary_search(unknown_entries->begin(), unknown_entries->end(), entry);
    unknown_entries->push_back(entry);
    return true;
  }

  [[nodiscard]] std::size_t left() const noexcept { return static_cast<std::size_t>(end_ - at_); }
  [[nodiscard]] const char* position() const noexcept { return at_; }
  void rewind(const char* position) noexcept { at_ = position; }

  [[nodiscard]] Type type() const {
    const unsigned tag = peek();
    if (tag < 0x80 || tag >= 0xe0 || (tag >= 0xcc && tag <= 0xd3)) return Type::integer;
    if (tag < 0x90 || tag >= 0xde) return Type::map;
    if (tag < 0xa0 || tag >= 0xdc) return Type::array;
    if (tag < 0xc0 || tag >= 0xd9) return Type::string;
    if (tag == 0xc0) return Type::nil;
    if (tag == 0xc1) fail("the bytes are not MessagePack");
    if (tag <= 0xc3) return Type::boolean;
    if (tag <= 0xc6) return Type::binary;
    return tag == 0xca || tag == 0xcb ? Type::real : Type::extension;
  }

  /// Takes exactly these bytes, if they are next.
  [[gnu::always_inline]] bool accept(std::string_view bytes) noexcept {
    if (left() < bytes.size() || std::memcmp(at_, bytes.data(), bytes.size()) != 0) return false;
    at_ += bytes.size();
    return true;
  }
  /// Takes a flat value through its codec's scan(). False, with nothing taken, if that does not know it.
  template <class FlatCodec, class T>
  [[gnu::always_inline]] bool scan(T& value) noexcept {
    const char* end =
        at_ != end_ && depth_ + FlatCodec::levels <= max_depth ? FlatCodec::scan(at_, end_, value) : nullptr;
    if (end != nullptr) at_ = end;
    return end != nullptr;
  }
  /// The same for a run of them, until the end is near. Returns how many it took.
  template <class FlatCodec, class T>
  std::size_t scan_run(T* values, std::size_t count) noexcept {
    if (depth_ + FlatCodec::levels > max_depth || left() < FlatCodec::longest) return 0;
    const char* const last = end_ - FlatCodec::longest;
    const char* at = at_;
    std::size_t taken = 0;
    for (; taken < count && at <= last; ++taken) {
      const char* next = FlatCodec::scan(at, FarEnd(), values[taken]);
      if (next == nullptr) break;
      at = next;
    }
    at_ = at;
    return taken;
  }
  bool nil() noexcept { return accept("\xc0"); }

  bool boolean() {
    if (accept("\xc3")) return true;
    return accept("\xc2") ? false : spelled_boolean();
  }

  template <class T>
  [[gnu::always_inline]] T integer() {
    const unsigned tag = peek();
    if (tag < 0x80) return static_cast<T>(number<std::uint8_t>());
    if (tag == 0xcd) return fit<T>(after_tag<std::uint16_t>());
    if (tag == 0xce) return fit<T>(after_tag<std::uint32_t>());
    return rare_integer<T>(tag);
  }

  double real() {
    const unsigned tag = peek();
    if (tag == 0xca) return static_cast<double>(std::bit_cast<float>(after_tag<std::uint32_t>()));
    if (tag == 0xcb) return std::bit_cast<double>(after_tag<std::uint64_t>());
    if (type() != Type::integer) return spelled_number<double>("a number");
    if (json_bytes != nullptr)
      return tag == 0xcf ? static_cast<double>(integer<std::uint64_t>()) : static_cast<double>(integer<std::int64_t>());
    const auto whole = integer<std::int64_t>();
    constexpr std::int64_t exact = std::int64_t{1} << std::numeric_limits<double>::digits;
    if (whole > exact || whole < -exact) out_of_range(whole);
    return static_cast<double>(whole);
  }

  /// A string or a binary: the two differ only in how they are displayed.
  std::string_view string() {
    const unsigned tag = peek();
    if ((tag & 0xe0U) == 0xa0) return take(number<std::uint8_t>() & 0x1fU);
    if (tag >= 0xd9 && tag <= 0xdb) return take(length(tag - 0xd9));
    if (tag >= 0xc4 && tag <= 0xc6) return take(length(tag - 0xc4));
    expected("a string");
  }

  /// An empty map will do, since Lua has one empty table for both.
  std::size_t array() { return json_bytes == nullptr && accept("\x80") ? 0 : count(0x90, 0xdc, "an array"); }
  [[gnu::always_inline]] std::size_t map() { return count(0x80, 0xde, "a map"); }

  molt_address address() {
    if (!accept("\xd8\x01")) expected("an address");
    const auto node = number<std::uint64_t>();
    return {node, number<std::uint64_t>()};
  }

  /// Takes one value of any type, and returns its encoding.
  std::string_view skip() { return skip(max_payload_depth - depth_, max_payload_depth); }
  /// The same, for what is to be a Value.
  std::string_view value() { return skip(max_depth, max_depth); }

  void finish() const {
    if (at_ != end_) fail("bytes follow the value");
  }

  [[noreturn, gnu::noinline]] static void fail(std::string_view cause) { throw Misfit{std::string(cause), {}}; }

  [[noreturn, gnu::noinline]] void expected(std::string_view what) const {
    constexpr std::string_view names[] = {"null",  "a bool",   "an integer", "a float",     "a string",
                                          "bytes", "an array", "a map",      "an extension"};
    fail(fmt::format("expected {}, found {}", what, names[static_cast<std::size_t>(type())]));
  }

  template <class T>
  [[noreturn, gnu::noinline]] static void out_of_range(T value) {
    fail(fmt::format("{} is out of range", value));
  }

  [[noreturn, gnu::noinline]] static void too_deep(int limit) { fail(fmt::format("nests more than {} deep", limit)); }

 private:
  [[noreturn, gnu::noinline]] static void cut_short() { fail("the value is cut short"); }

  [[nodiscard, gnu::always_inline]] unsigned peek() const {
    if (at_ == end_) cut_short();
    return static_cast<std::uint8_t>(*at_);
  }

  [[gnu::always_inline]] std::string_view take(std::size_t count) {
    if (left() < count) cut_short();
    return {std::exchange(at_, at_ + count), count};
  }

  template <class T>
  [[gnu::always_inline]] T number() {
    T value;
    std::memcpy(&value, take(sizeof value).begin(), sizeof value);
    return big_endian(value);
  }

  template <class T>
  [[gnu::always_inline]] T after_tag() {
    ++at_;
    return number<T>();
  }

  template <class T, class Wide>
  static T fit(Wide value) {
    using Standard = std::conditional_t<std::is_signed_v<T>, std::make_signed_t<T>, std::make_unsigned_t<T>>;
    if (!std::in_range<Standard>(value)) out_of_range(value);
    return static_cast<T>(value);
  }

  template <class T>
  T rare_integer(unsigned tag) {
    if (tag >= 0xe0) return fit<T>(static_cast<std::int8_t>(number<std::uint8_t>()));
    switch (tag) {
      case 0xcc: return fit<T>(after_tag<std::uint8_t>());
      case 0xcf: return fit<T>(after_tag<std::uint64_t>());
      case 0xd0: return fit<T>(static_cast<std::int8_t>(after_tag<std::uint8_t>()));
      case 0xd1: return fit<T>(static_cast<std::int16_t>(after_tag<std::uint16_t>()));
      case 0xd2: return fit<T>(static_cast<std::int32_t>(after_tag<std::uint32_t>()));
      case 0xd3: return fit<T>(static_cast<std::int64_t>(after_tag<std::uint64_t>()));
      default:
        if (json_bytes != nullptr && tag == 0xcb) return fit<T>(whole_real());
        return fit<T>(
            spelled_number<std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>>("an integer"));
    }
  }

  /// Only while it is sure to be the number that was written.
  [[gnu::noinline]] std::int64_t whole_real() {
    const double number = real();
    if (!(number > -0x1p53 && number < 0x1p53) || static_cast<double>(static_cast<std::int64_t>(number)) != number)
      fail(fmt::format("expected an integer, found {}", number));
    return static_cast<std::int64_t>(number);
  }

  /// The length after a tag, in 2 to the power `width` bytes.
  std::size_t length(unsigned width) {
    if (width == 0) return after_tag<std::uint8_t>();
    return width == 1 ? after_tag<std::uint16_t>() : after_tag<std::uint32_t>();
  }

  [[gnu::always_inline]] std::size_t count(unsigned short_tag, unsigned tag16, const char* what) {
    const unsigned tag = peek();
    if ((tag & 0xf0U) == short_tag) return number<std::uint8_t>() & 0x0fU;
    if ((tag & 0xfeU) != tag16) expected(what);
    const std::size_t items = length(1 + tag - tag16);
    if (items > left()) cut_short();
    return items;
  }

  std::string_view skip(int levels_left, int limit) {
    const char* start = at_;
    const unsigned tag = peek();
    switch (const Type kind = type()) {
      case Type::string:
      case Type::binary: string(); break;
      case Type::array:
      case Type::map:
        if (levels_left == 0) too_deep(limit);
        for (std::size_t values = kind == Type::map ? 2 * map() : array(); values > 0; --values)
          skip(levels_left - 1, limit);
        break;
      case Type::real: take(tag == 0xca ? 5 : 9); break;
      case Type::extension: take(tag >= 0xd4 ? 2 + (1U << (tag - 0xd4)) : 1 + length(tag - 0xc7)); break;
      default: take(tag >= 0xcc && tag <= 0xd3 ? 1 + (1U << (tag & 3U)) : 1);
    }
    return {start, static_cast<std::size_t>(at_ - start)};
  }

  /// The string that stands for `what`, trimmed and in lower case.
  std::string spelling(std::string_view what, bool is_allowed) {
    if (!is_allowed || type() != Type::string) expected(what);
    std::string text(string());
    text.erase(text.find_last_not_of(" \t\r\n") + 1).erase(0, text.find_first_not_of(" \t"));
    for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    return text;
  }

  [[gnu::noinline]] bool spelled_boolean() {
    const std::string text = spelling("a bool", reads_spelled);
    if (text != "true" && text != "false") fail(fmt::format("expected true or false, found '{:.64}'", text));
    return text == "true";
  }

  template <class T>
  [[gnu::noinline]] T spelled_number(std::string_view what) {
    // JavaScript has no other way to put all 64 bits into JSON.
    const std::string text = spelling(what, reads_spelled || (std::is_integral_v<T> && json_bytes != nullptr));
    T number{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc() || end != text.data() + text.size())
      fail(fmt::format("expected {}, found '{:.64}'", what, text));
    return number;
  }

  const char* at_;
  const char* end_;
  int depth_ = 0;
};

}  // namespace molt::detail
