// kv-client [HOST] PORT: sends the commands on its input, one a line, and prints what each key held.
#include <boost/asio/ip/tcp.hpp>
#include <iostream>
#include <sstream>

#include "protocol.hpp"

namespace {

/// Empty for a line that is no command.
std::string request_for(const std::string& line) {
  std::istringstream words(line);
  std::string verb;
  std::string key;
  std::string value;
  if (!(words >> verb >> key)) return {};
  std::getline(words >> std::ws, value);
  for (char& c : verb) c = std::tolower(c, std::locale::classic());
  if (verb == "set") return kv::Protocol::encode(kv::Set{key, value});
  if (verb == "get" && value.empty()) return kv::Protocol::encode(kv::Get{key});
  if (verb == "del" && value.empty()) return kv::Protocol::encode(kv::Set{key, {}});
  return {};
}

/// A frame begins with its whole length, in two bytes, the low one first.
kv::Answer ask(boost::asio::ip::tcp::iostream& server, const std::string& request) {
  const std::size_t length = request.size() + 2;
  if (length > 4096) return {{}, "a command is at most 4 KiB"};
  server.expires_after(std::chrono::seconds(15));
  server << static_cast<char>(length) << static_cast<char>(length >> 8U) << request << std::flush;
  const int low = server.get();
  const int high = server.get();
  std::string frame(static_cast<std::size_t>(std::max(0, low + (high * 256) - 2)), '\0');
  if (!server.read(frame.data(), std::ssize(frame))) throw std::runtime_error(server.error().message());
  return kv::Protocol::decode<kv::Answer>(frame).value_or(kv::Answer{{}, "the answer is unreadable"});
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2 && argc != 3) {
    std::cerr << "usage: kv-client [HOST] PORT\n";
    return 2;
  }
  boost::asio::ip::tcp::iostream server(argc == 3 ? argv[1] : "127.0.0.1", argv[argc - 1]);
  if (!server) throw std::runtime_error("cannot connect: " + server.error().message());
  int status = 0;
  for (std::string line; std::getline(std::cin, line);) {
    if (line.starts_with("\xef\xbb\xbf")) line.erase(0, 3);
    if (line.ends_with('\r')) line.pop_back();
    if (line.find_first_not_of(" \t") == std::string::npos) continue;
    const std::string request = request_for(line);
    const kv::Answer answer =
        request.empty() ? kv::Answer{{}, "the commands are: get KEY, set KEY VALUE, del KEY"} : ask(server, request);
    if (answer.error.empty()) {
      std::cout << answer.value.value_or("(nothing)") << '\n';
    } else {
      std::cerr << answer.error << '\n';
      status = 1;
    }
  }
  return status;
} catch (const std::exception& error) {
  std::cerr << "kv-client: " << error.what() << '\n';
  return 1;
}
