#include "wire/framing.hpp"

#include "net/proxy.hpp"
#include "peers.hpp"
#include "wire/url.hpp"

BOOST_AUTO_TEST_SUITE(framing_test)
using namespace molt::test;
using namespace std::string_literals;
using molt::Framing;
using molt::host::net::Framer;
using molt::host::net::Url;

/// The frames of a stream that arrives in these pieces, and then why they stopped.
std::string frames_of(const molt::NetOptions& options, const Words& pieces) {
  Framer framer(options);
  std::string seen;
  for (std::string piece : pieces) {
    framer.feed(piece);
    Framer::Cut cut{};
    while ((cut = framer.next()).status == Framer::Status::frame) seen += fmt::format("<{}>", cut.frame);
    if (cut.status == Framer::Status::too_large) return seen + "too_large";
    if (cut.status == Framer::Status::malformed) return seen + "malformed";
    framer.keep();
    std::ranges::fill(piece, '#');
  }
  return seen;
}

BOOST_AUTO_TEST_CASE(each_framing_reads_and_writes_its_bytes_wherever_they_are_split) {
  const std::vector<std::tuple<Framing, bool, std::string>> streams{
      {Framing::lines, false, "abc\n\nd\n"},
      {Framing::u16be, false, "\0\3abc\0\0\0\1d"s},
      {Framing::u16le, false, "\3\0abc\0\0\1\0d"s},
      {Framing::u16be, true, "\0\5abc\0\2\0\3d"s},
      {Framing::u16le, true, "\5\0abc\2\0\3\0d"s},
      {Framing::u32be, false, "\0\0\0\3abc\0\0\0\0\0\0\0\1d"s},
      {Framing::u32le, false, "\3\0\0\0abc\0\0\0\0\1\0\0\0d"s},
      {Framing::u32be, true, "\0\0\0\7abc\0\0\0\4\0\0\0\5d"s},
      {Framing::u32le, true, "\7\0\0\0abc\4\0\0\0\5\0\0\0d"s}};
  for (const auto& [framing, counts_header, stream] : streams) {
    const molt::NetOptions options{.framing = framing, .length_includes_header = counts_header, .max_frame = 3};
    std::string written;
    for (const std::string frame : {"abc", "", "d"}) {
      const auto wrapping = molt::host::net::wrap(options, frame).value_or(molt::host::net::Wrapping());
      written.append(wrapping.header).append(frame).append(wrapping.trailer);
    }
    BOOST_TEST(written == stream);
    for (std::size_t i = 0; i <= stream.size(); ++i) {
      for (std::size_t j = i; j <= stream.size(); ++j)
        BOOST_TEST(frames_of(options, {stream.substr(0, i), stream.substr(i, j - i), stream.substr(j)}) ==
                   "<abc><><d>");
    }
  }
}

BOOST_AUTO_TEST_CASE(limits) {
  BOOST_TEST(frames_of({.framing = Framing::lines, .max_frame = 3}, {"abc\r", "\nab", "cd"}) == "<abc>too_large");
  BOOST_TEST(frames_of({.framing = Framing::u32be}, {"\xff\xff\xff\xff"}) == "too_large");
  BOOST_TEST(frames_of({.framing = Framing::u16le, .length_includes_header = true}, {"\1\0"s}) == "malformed");
  BOOST_TEST(frames_of({.max_frame = 2}, {"abcde"}) == "<ab><cd><e>");
  using molt::host::net::wrap;
  BOOST_TEST(!wrap({.framing = Framing::lines}, "two\nlines"));
  BOOST_TEST(wrap({.framing = Framing::u16be}, std::string(65'535, 'x')).has_value());
  BOOST_TEST(!wrap({.framing = Framing::u16be}, std::string(65'536, 'x')));
  BOOST_TEST(!wrap({.framing = Framing::u16le, .length_includes_header = true}, std::string(65'534, 'x')));
}

BOOST_AUTO_TEST_CASE(a_proxy_header_is_read_to_its_end_and_no_further) {
  const auto read = [](const std::string& header) {
    const std::string stream = header + "what follows the header";
    for (std::size_t size = 0; size <= stream.size();) {
      const auto parsed = molt::host::net::parse_proxy_header(stream.substr(0, size));
      if (!parsed) return "refused"s;
      if (parsed->missing == 0) return size == header.size() ? parsed->peer : "misread";
      size += parsed->missing;
    }
    return "unfinished"s;
  };
  const std::string binary = "\r\n\r\n\0\r\nQUIT\n"s;
  BOOST_TEST(read("PROXY TCP4 192.0.2.1 192.0.2.2 4000 80\r\n") == "192.0.2.1:4000");
  BOOST_TEST(read("PROXY TCP6 2001:db8::1 ::1 400 80\r\n") == "[2001:db8::1]:400");
  for (const std::string family : {"TCP4", "TCP6"})
    BOOST_TEST(read("PROXY " + family + " ::ffff:192.0.2.1 ::ffff:192.0.2.2 400 80\r\n") == "192.0.2.1:400");
  BOOST_TEST(read(binary + "\x21\x21\0\x24"s + std::string(10, 0) + "\xff\xff\xc0\0\2\1"s + std::string(17, 0) +
                  "\7\0\0"s) == "192.0.2.1:7");
  BOOST_TEST(read("PROXY UNKNOWN\r\n") == "");
  BOOST_TEST(read(binary + "\x21\x11\0\x0f\xc0\0\2\1\xc0\0\2\2\1\0\0\x50\4\0\0"s) == "192.0.2.1:256");
  BOOST_TEST(read(binary + "\x21\x21\0\x24"s + std::string(15, 0) + "\1" + std::string(17, 0) + "\7\0\0"s) ==
             "[::1]:7");
  BOOST_TEST(read(binary + "\x20\0\0\0"s) == "");
  for (const std::string& bad :
       {"GET / HTTP/1.1\r\n"s, "PROXY \r\n"s, "PROXY TCP4 name 192.0.2.2 1 2\r\n"s, "PROXY " + std::string(200, 'x'),
        "PROXY TCP4 192.0.2.1 192.0.2.2 70000 2\r\n"s, binary + "\x21\x11\0\1x"s, binary + "\x31\x11\0\0"s})
    BOOST_TEST(read(bad) == "refused");
}

BOOST_AUTO_TEST_CASE(addresses) {
  const auto parts = [](const Url& url) {
    return fmt::format("{} {} {} {}", url.scheme, url.host, url.port, url.path);
  };
  BOOST_TEST(parts(Url::of_address("7000")) == "tcp 127.0.0.1 7000 /");
  BOOST_TEST(parts(Url::of_address(":7000")) == "tcp 127.0.0.1 7000 /");
  BOOST_TEST(parts(Url::of_address("TLS://[::1]:1")) == "tls ::1 1 /");
  BOOST_TEST(parts(Url::of_address("wss://localhost/a?b#c")) == "wss localhost 443 /a?b");
  BOOST_TEST(parts(Url::of_url("http://[::1]?q")) == "http ::1 80 /?q");
  for (const char* bad :
       {"", "localhost", "x:65536", "x:1x", "::1:7", "ftp://x:1", "x:1/path", "ws://a@b", "ws://x/ y"})
    BOOST_TEST(contains(thrown_by([&] { Url::of_address(bad); }), "bad_message"), bad);
  for (const char* bad : {"localhost", "http://", "http:///x", "http://x/\r\nHost: y"})
    BOOST_TEST(contains(thrown_by([&] { Url::of_url(bad); }), "bad_message"), bad);
}

BOOST_AUTO_TEST_SUITE_END()
