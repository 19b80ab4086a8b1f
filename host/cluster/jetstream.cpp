#include "cluster/jetstream.hpp"

#include <random>

#include "cluster/wire.hpp"
#include "schema/json.hpp"

namespace molt::host::cluster {
namespace {

/// Stands for the server's "no responders", which has no body.
constexpr std::string_view no_listener_answer =
    R"({"error": {"err_code": -1, "description": "it does not answer; is it enabled on the server?"}})";

}  // namespace

Error JetStream::unreachable(std::string_view cause) {
  return detail::make_error(MOLT_UNREACHABLE, fmt::format("JetStream cannot be reached: {}", cause));
}

// The codes are those of errors.json in the server's source.
JetStream::Outcome JetStream::outcome_of(const Json& answer) {
  if (!answer.contains("error")) return Outcome::done;
  switch (answer["error"].value("err_code", 0)) {
    case -1: return Outcome::no_listener;
    case 10037: return Outcome::no_message;
    case 10071:
    case 10164:  // from 2.11, when the rival's write is still being replicated
      return Outcome::wrong_revision;
    case 10002:  // the account's limit
    case 10023:  // the server's
    case 10047:  // the server's, for a reservation
      return Outcome::full;
    case 10077: return cause_of(answer).starts_with("maximum bytes") ? Outcome::full : Outcome::refused;
    case 10008:  // there is no leader
    case 10058:  // another node is making the stream
    case 10059:
    case 10065:
    case 10118:  // its servers are offline
      return Outcome::not_yet;
    default: return Outcome::refused;
  }
}

std::string JetStream::cause_of(const Json& answer) { return answer.at("error").value("description", ""); }

bool JetStream::connect() {
  if (connection_ && !connection_->closed()) return false;
  try {
    connection_ = std::make_unique<Connection>(dialer_);
  } catch (const std::runtime_error& error) {
    throw unreachable(error.what());
  }
  std::random_device entropy;
  inbox_ = fmt::format("_INBOX.{:016x}.", std::uniform_int_distribution<std::uint64_t>()(entropy));
  connection_->subscribe(inbox_ + "*", std::bind_front(&JetStream::hear, this), [this] {
    const std::lock_guard guard(mutex_);
    answered_.notify_all();
  });
  return true;
}

void JetStream::hear(const Connection::Message& message) {
  const std::lock_guard guard(mutex_);
  if (message.subject != awaited_subject_ || answer_) return;
  answer_ = message.bounced ? no_listener_answer : message.data;
  answered_.notify_all();
}

Json JetStream::request(const std::string& subject, std::string_view body, std::string_view headers, Nanos deadline) {
  if (body.size() + headers.size() + (headers.empty() ? 0 : 12) > connection_->max_payload())
    throw detail::make_error(MOLT_TOO_LARGE, "the value is over the NATS server's max_payload");
  const std::string reply = inbox_ + std::to_string(++last_request_);
  std::unique_lock lock(mutex_);
  awaited_subject_ = reply;
  answer_.reset();
  lock.unlock();
  connection_->publish(subject, body, reply, headers);
  lock.lock();
  answered_.wait_for(lock, std::chrono::nanoseconds(deadline - steady_now()),
                     [&] { return answer_ || !connection_->trouble().empty(); });
  const std::optional<std::string> text = std::exchange(answer_, {});
  lock.unlock();
  if (Json answer = Json::parse(text.value_or(""), nullptr, false); answer.is_object()) return answer;

  const std::string trouble = connection_->trouble();
  connection_.reset();  // the next one may find a better server
  if (trouble.find("Permissions Violation") != std::string::npos)
    throw detail::make_error(MOLT_REFUSED, "JetStream cannot be used: " + trouble);
  if (text) throw unreachable("its answer is not JSON");
  throw unreachable(trouble.empty() ? "no answer in time" : trouble);
}

}  // namespace molt::host::cluster
