#include "cluster/connection.hpp"

#include <charconv>

#include "cluster/wire.hpp"

namespace molt::host::cluster {
namespace {

/// Twice a server's highest max_payload, since JetStream gives a value back in base64.
constexpr std::size_t largest_message = std::size_t{128} << 20U;

[[noreturn]] void throw_malformed() { throw std::runtime_error("the server has sent a malformed message"); }

std::string_view take_first_word(std::string_view& line) {
  const std::size_t space = line.find(' ');
  const std::string_view word = line.substr(0, space);
  line.remove_prefix(std::min(line.find_first_not_of(' ', space), line.size()));
  return word;
}

std::string_view take_last_word(std::string_view& line) {
  const std::string_view word = line.substr(line.rfind(' ') + 1);
  line.remove_suffix(std::min(word.size() + 1, line.size()));
  return word;
}

std::size_t number_in(std::string_view word) {
  std::size_t number = 0;
  if (std::from_chars(word.data(), word.data() + word.size(), number).ec != std::errc()) throw_malformed();
  return number;
}

}  // namespace

// The timeout is no shorter, or callers would be told `unreachable` while a frozen server can still thaw and deliver
// their calls.
Connection::Connection(Dialer& dialer)
    : dialed_(dialer.dial()),
      write_timeout_(dialer.settings().node_timeout.count()),
      reader_([this] { read_until_closed(); }) {}

void Connection::write(std::initializer_list<std::string_view> parts) {
  const std::lock_guard guard(write_mutex_);
  if (closed_) return;
  output_.clear();
  for (const std::string_view part : parts) output_ += part;
  try {
    dialed_.socket->write(output_, steady_now() + write_timeout_);
  } catch (const std::runtime_error& error) {
    end(error.what());  // under the mutex, so that nothing follows half a message
  }
}

void Connection::subscribe(std::string_view subject, std::function<void(const Message&)> on_message,
                           std::function<void()> on_trouble) {
  std::unique_lock lock(mutex_);
  const std::string id = std::to_string(subscribers_.size());
  subscribers_.push_back({std::move(on_message), std::move(on_trouble)});
  lock.unlock();
  write({"SUB ", subject, " ", id, "\r\n"});
}

void Connection::publish(std::string_view subject, std::string_view data, std::string_view reply,
                         std::string_view headers) {
  const std::string_view gap = reply.empty() ? "" : " ";
  if (headers.empty())
    return write({"PUB ", subject, gap, reply, " ", std::to_string(data.size()), "\r\n", data, "\r\n"});
  const std::string block = fmt::format("NATS/1.0\r\n{}\r\n", headers);
  const std::string sizes = fmt::format(" {} {}\r\n", block.size(), block.size() + data.size());
  write({"HPUB ", subject, gap, reply, sizes, block, data, "\r\n"});
}

void Connection::flush() {
  std::unique_lock lock(mutex_);
  const std::uint64_t before = pongs_;
  lock.unlock();
  write({"PING\r\n"});
  lock.lock();
  ponged_.wait_for(lock, std::chrono::milliseconds(500), [&] { return pongs_ > before || closed_; });
}

void Connection::close() {
  end({});
  reader_ = {};
}

void Connection::end(std::string_view cause) {
  const std::lock_guard guard(mutex_);
  if (closed_) return;
  if (trouble_.empty()) trouble_ = cause;
  closed_ = true;
  dialed_.socket->shut_down();
  ponged_.notify_all();
}

std::string Connection::trouble() const {
  const std::lock_guard guard(mutex_);
  return trouble_;
}

const Connection::Subscriber* Connection::subscriber(std::size_t index) const {
  const std::lock_guard guard(mutex_);
  return index < subscribers_.size() ? &subscribers_[index] : nullptr;
}

void Connection::tell_of_trouble() {
  for (std::size_t index = 0; const Subscriber* each = subscriber(index); ++index) {
    if (each->on_trouble) each->on_trouble();
  }
}

void Connection::read_until_closed() {
  pthread_setname_np(pthread_self(), "molt-nats");
  try {
    for (std::string line; !closed_;) {
      line = dialed_.socket->read_line(never);
      if (line.starts_with("MSG ") || line.starts_with("HMSG ")) {
        read_message(line);
      } else if (line == "PING") {
        write({"PONG\r\n"});
      } else if (line == "PONG") {
        const std::lock_guard guard(mutex_);
        ++pongs_;
        ponged_.notify_all();
      } else if (const std::optional<std::string> complaint = complaint_in(line)) {
        {
          const std::lock_guard guard(mutex_);
          trouble_ = "the server says: " + *complaint;
        }
        tell_of_trouble();
      }
    }
  } catch (const std::exception& error) {
    end(error.what());
  }
  tell_of_trouble();
}

/// "MSG subject id [reply] size", or "HMSG subject id [reply] header-size size"
void Connection::read_message(std::string_view line) {
  const bool has_headers = take_first_word(line) == "HMSG";
  const std::string_view subject = take_first_word(line);
  const Subscriber* receiver = subscriber(number_in(take_first_word(line)));
  const std::size_t size = number_in(take_last_word(line));
  const std::size_t header_size = has_headers ? number_in(take_last_word(line)) : 0;
  if (receiver == nullptr || size > largest_message || header_size > size) throw_malformed();
  const std::string_view bytes = dialed_.socket->read_exactly(size + 2, never).substr(0, size);
  receiver->on_message({subject, bytes.substr(header_size), header_size == size && bytes.starts_with("NATS/1.0 503")});
}

}  // namespace molt::host::cluster
