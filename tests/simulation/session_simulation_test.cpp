// The node's side of molt.1 against a client that is written from the manual, over sockets that a seed delays and cuts.
// Either end may learn of a cut late or never, a hello may be overtaken, and the service pauses at times.
#include <random>

#include "net/sessions.hpp"
#include "seeds.hpp"

BOOST_AUTO_TEST_SUITE(session_simulation_test)
using namespace molt::host::net;
using namespace molt::test;
using session_frames::bytes_of;
using session_frames::number_in;

namespace {

/// What is under way on one socket.
struct Pipe {
  std::deque<std::string> up;
  std::deque<std::string> down;
  Transport::User reader;
  Transport::User writer;
  std::optional<std::string> farewell;
  bool is_closed = false;
  bool was_cut = false;
};

class PipeEnd final : public Transport {
 public:
  explicit PipeEnd(Pipe& pipe) : pipe_(pipe) {}

  [[nodiscard]] Unit unit() const override { return Unit::messages; }
  void read(User user) override { pipe_.reader = std::move(user); }
  void write(User user, const std::list<Outgoing>& frames) override {
    for (const Outgoing& frame : frames) pipe_.down.push_back(frame.header + *frame.body);
    pipe_.writer = std::move(user);
  }
  void shut_down(User /*user*/, std::string_view reason) override { pipe_.farewell = reason; }
  void close() override { pipe_.is_closed = true; }

 private:
  Pipe& pipe_;
};

/// In the place of a connection.
struct SessionUser final : TransportUser {
  void received(std::string_view bytes, bool /*text*/, std::string_view /*sender*/) override {
    frames.emplace_back(bytes);
    is_reading = false;
  }
  void written() override { is_writing = false; }
  void failed(const std::string& reason) override { end = reason; }
  void received_nothing() override {}
  void input_ended() override {}
  void heard() override {}
  void was_shut_down() override {}

  Words frames;
  std::optional<std::string> end;
  bool is_reading = false;
  bool is_writing = false;
};

class SessionSimulation {
 public:
  explicit SessionSimulation(std::uint64_t seed) : random_(seed) {}
  SessionSimulation(const SessionSimulation&) = delete;
  SessionSimulation& operator=(const SessionSimulation&) = delete;
  ~SessionSimulation() {  // NOLINT(bugprone-exception-escape): that would fail the test, as it should
    if (session_) session_->close();
    for (Pipe& pipe : pipes_) fail(pipe);
    run_handlers();
  }

  std::string run() {
    connect();
    while (token_.empty()) step(false);
    for (int i = 0; i < 6000; ++i) step(true);
    // The service closes once it has all that the client sent, and the cuts go on meanwhile.
    for (int i = 0; i < 200'000 && !user_->end; ++i) {
      if (user_->frames.size() == client_sent_.size() && !user_->is_writing && !std::exchange(is_closing_, true))
        session_->shut_down(user_, "over");
      step(i < 1000, false);
    }
    if (!broken_.empty()) return broken_;
    if (user_->end != "over")
      return "a session ends only when it is closed, and not by " + user_->end.value_or("hanging");
    if (user_->frames != client_sent_) return "the service gets each frame once, in order";
    return client_got_ == service_sent_ ? "" : "the client gets each frame once, in order, before the close";
  }

  std::uint32_t attempts = 0;

 private:
  std::size_t below(std::size_t bound) { return random_() % bound; }
  std::string new_frame(const Words& before) {
    return std::to_string(before.size()) + std::string(below(below(20) == 0 ? 20'000 : 50), '.');
  }

  void run_handlers() {
    io_.restart();
    io_.poll();
  }

  void step(bool has_faults, bool has_news = true) {
    has_news &= has_faults;
    // The latest few, so that stale ones still get their turn.
    Pipe& pipe = pipes_[pipes_.size() - 1 - (below(4) == 0 ? below(std::min<std::size_t>(4, pipes_.size())) : 0)];
    if (has_faults && below(300) == 0) is_paused_ = !is_paused_;
    if (const Pipe& latest = pipes_.back(); latest.is_closed && !latest.was_cut && !latest.farewell)
      broken_ = "a hello that has been overtaken displaces no socket";
    if (has_faults && below(120) == 0) {
      pipe.was_cut = true;
      fail(pipe);
    }
    if ((has_faults && below(120) == 0) || (pipes_.back().is_closed && below(5) == 0)) connect();
    switch (below(8)) {
      case 0:
        if (has_news) client_sent_.push_back(new_frame(client_sent_));
        return flush();
      case 1: return has_news ? write() : void();
      case 2:
        if (session_ && !(is_paused_ && has_faults) && !std::exchange(user_->is_reading, true)) session_->read(user_);
        return;
      case 3: return pass_up(pipe);
      case 4:
        if (const Transport::User writer = std::move(pipe.writer)) writer->written();
        return;
      case 5: return run_handlers();
      default: return pass_down(pipes_.back());
    }
  }

  void write() {
    if (std::exchange(user_->is_writing, true)) return;
    std::list<Outgoing> frames;
    for (std::size_t left = 1 + below(5); left > 0; --left)
      frames.push_back({.body = std::make_shared<std::string>(service_sent_.emplace_back(new_frame(service_sent_)))});
    session_->write(user_, frames);
  }

  static void fail(Pipe& pipe) {
    pipe.is_closed = true;
    for (const Transport::User& user : {std::move(pipe.reader), std::move(pipe.writer)}) {
      if (user) user->failed("peer_closed");
    }
  }

  void pass_up(Pipe& pipe) {
    if (pipe.is_closed) return fail(pipe);
    if (pipe.up.empty()) return;
    if (!pipe.reader) {
      if (is_welcomed_ && &pipe == &pipes_.back()) broken_ = "a client that keeps within the window is always read";
      return;
    }
    const std::string frame = std::move(pipe.up.front());
    pipe.up.pop_front();
    std::exchange(pipe.reader, nullptr)->received(frame, false, {});
  }

  // The client

  void connect() {
    Pipe& pipe = pipes_.emplace_back();
    pipe.up.push_back(
        "\x01" + (token_.empty() ? "" : token_ + bytes_of(++attempts) + bytes_of<std::uint64_t>(client_got_.size())));
    is_welcomed_ = false;
    sessions_.greet(io_, std::make_unique<PipeEnd>(pipe), {"here", 1h, 1h, 1 + below(30'000), 1U << 20U},
                    molt::host::never, [this](std::unique_ptr<Transport> session, const std::string& /*failure*/) {
                      if (session) session_ = std::move(session);
                    });
  }

  void pass_down(Pipe& pipe) {
    if (pipe.down.empty()) return;
    const char kind = pipe.down.front().front();
    const std::string body = pipe.down.front().substr(1);
    pipe.down.pop_front();
    if (kind == 2) {
      token_ = body.substr(0, 32);
      next_ = acknowledged_ = number_in<std::uint64_t>(body.substr(32, 8)).value();
      is_welcomed_ = true;
    }
    if (kind == 3) client_got_.push_back(body);
    if (kind == 5) acknowledged_ = number_in<std::uint64_t>(body).value();
    if (kind == 6) pipe.up.push_back("\x05" + bytes_of<std::uint64_t>(client_got_.size()));
    flush();
  }

  void flush() {
    std::size_t bytes = 0;
    for (std::size_t i = acknowledged_; i < next_; ++i) bytes += client_sent_[i].size();
    for (; is_welcomed_ && next_ < client_sent_.size() && next_ - acknowledged_ < 256 && bytes < 262'144; ++next_) {
      pipes_.back().up.push_back("\x03" + client_sent_[next_]);
      bytes += client_sent_[next_].size();
    }
  }

  std::mt19937_64 random_;
  Sessions sessions_;
  boost::asio::io_context io_;
  std::deque<Pipe> pipes_;
  std::string broken_;

  std::unique_ptr<Transport> session_;
  std::shared_ptr<SessionUser> user_ = std::make_shared<SessionUser>();
  Words service_sent_;
  bool is_paused_ = false;
  bool is_closing_ = false;

  std::string token_;
  Words client_sent_;
  Words client_got_;
  std::size_t acknowledged_ = 0;
  std::size_t next_ = 0;
  bool is_welcomed_ = false;
};

}  // namespace

BOOST_AUTO_TEST_CASE(each_frame_arrives_once_and_in_order_through_any_cuts) {
  std::uint64_t attempts = 0;
  const std::uint64_t seeds = try_seeds([&](std::uint64_t seed) {
    SessionSimulation simulation(seed);
    const std::string broken = simulation.run();
    attempts += simulation.attempts;
    return broken;
  });
  BOOST_TEST(attempts > 20 * seeds);
}

BOOST_AUTO_TEST_SUITE_END()
