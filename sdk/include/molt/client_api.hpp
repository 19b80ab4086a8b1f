// What clients may ask of a service, and what it tells them unasked. docs/clients.md specifies the frames.
#pragma once

#include <molt/detail/printable.hpp>
#include <molt/net.hpp>
#include <molt/services/gate.hpp>

namespace molt {
namespace detail {

/// The first item of each frame.
enum class ApiFrame : std::uint8_t { request, answer, notification };

/// A client's frame, with its message still encoded.
struct ClientRequest {
  /// Nothing, if the frame is neither a request nor a notification.
  static std::optional<ClientRequest> read(std::string_view frame) try {
    Reader in(frame);
    const std::size_t items = in.array();
    const auto kind = static_cast<ApiFrame>(in.integer<std::uint8_t>());
    if (!(kind == ApiFrame::request && items == 4) && !(kind == ApiFrame::notification && items == 3))
      return std::nullopt;
    ClientRequest request;
    if (kind == ApiFrame::request) request.id = in.integer<std::uint64_t>();
    request.name = in.string();
    request.message = {in.position(), in.left()};
    return request;
  } catch (const Misfit&) {
    return std::nullopt;
  }

  /// None for a notification.
  std::optional<std::uint64_t> id;
  std::string_view name;
  std::string_view message;
};

/// The client whose frame is being handled.
class ClientCaller {
 public:
  ClientCaller(NetService& service, ConnectionId connection, std::optional<std::uint64_t> id)
      : service_(service), connection_(connection), gate_(service.sender()), id_(id) {}

  [[nodiscard]] ConnectionId connection() const noexcept { return connection_; }

  template <class T>
  void reply(const T& value) const {
    answer(std::monostate(), value);
  }

  /// For a frame that no handler gets.
  void refuse(molt_status status, std::string_view cause) const {
    if (id_) return fail(molt_status_code(status), cause);
    if (!gate_) return service_.close(connection_, "bad_frame");
    static_cast<void>(service_.send(gate_, GateKick{connection_, "bad_frame"}));
  }

  /// What the node or a standard service says of a failure may name addresses and paths, and is only for the log.
  void report(const Error& error) const {
    const std::string_view code = error.code();
    const bool is_internal = is_node_code(code) || code.starts_with("store_") || code == "handshake_failed" ||
                             code == "bad_response" || code == "closed";
    is_internal ? fail(molt_status_code(MOLT_HANDLER_FAILED), "the server could not handle the request")
                : fail(code, error.text());
    if (is_internal || !id_) settle_failure(runtime_of(service_), {}, error);
  }

 private:
  void fail(std::string_view code, std::string_view text) const {
    answer(std::pair(std::string(code), std::string(text)), std::monostate());
  }

  template <class Failure, class T>
  void answer(const Failure& failure, const T& value) const {
    if (!id_) return;
    Writer out;
    out.array(4);
    out.natural(static_cast<std::uint8_t>(ApiFrame::answer));
    out.natural(*id_);
    write(out, failure);
    write(out, value);
    if (!gate_) return static_cast<void>(service_.write(connection_, out.bytes()));
    if (const Result<> sent = service_.send(gate_, GateWrite{connection_, Bytes(out.bytes())}); !sent)
      service_.log(Level::warn, "a client gets no answer: {}", sent.error().what());
  }

  NetService& service_;
  ConnectionId connection_;
  /// Nobody, unless a gate has relayed the frame.
  Address gate_;
  std::optional<std::uint64_t> id_;
};

template <class S, class M>
using ClientHandling = decltype(std::declval<S&>().on(ConnectionId(), std::declval<M>()));

/// The message's `Reply`, or without one, what its handler comes to.
template <class S, class M>
using ClientReply =
    std::conditional_t<std::is_void_v<ReplyOf<M>>, std::remove_cvref_t<Outcome<ClientHandling<S, M>>>, ReplyOf<M>>;

template <class S, class M>
[[gnu::visibility("hidden")]] inline const SchemaEntry<SchemaList::client_requests> client_request{
    name_of<M>(),
    [] { return describe_message<M, false>() + R"(,"reply":)" + schema_of<Storable<ClientReply<S, M>>>(); }};

template <class M>
[[gnu::visibility("hidden")]] inline const SchemaEntry<SchemaList::client_pushes> client_push{
    name_of<M>(), describe_message<M, false>};

template <class S, class M>
Task<> handle_client(S& service, ClientCaller caller, std::string_view encoded) {
  using R = ClientReply<S, M>;
  static_assert(Answers<Outcome<ClientHandling<S, M>>, R>,
                "molt: the handler's return type does not match its message's `using Reply`");
  static_cast<void>(&client_request<S, M>);
  runtime_of(service).origin.handler = Codec<M>::name.data();
  M message{};
  try {
    decode_into(Reader(encoded), message);
  } catch (const Error& misfit) {
    caller.refuse(MOLT_BAD_MESSAGE, misfit.text());
    co_return;
  }
  try {
    const auto handle = [&]() -> decltype(auto) { return service.on(caller.connection(), std::move(message)); };
    if constexpr (!std::is_void_v<R> && is_task<ClientHandling<S, M>>) {
      caller.reply<R>(co_await handle());
    } else if constexpr (!std::is_void_v<R>) {
      caller.reply<R>(handle());
    } else if constexpr (is_task<ClientHandling<S, M>>) {
      co_await handle();
    } else {
      handle();
    }
    if constexpr (std::is_void_v<R>) caller.reply(std::monostate());
  } catch (...) {
    caller.report(caught());
  }
}

inline Task<> refuse_client(ClientCaller caller, std::string_view name) {
  caller.refuse(MOLT_UNHANDLED, printable(fmt::format("there is no request {:.64}", name)));
  co_return;
}

}  // namespace detail

/// The messages that clients may send to a service, which handles each in on(ConnectionId, Message). That may be a
/// coroutine. Nothing else can be reached.
template <class... Messages>
class ClientApi {
  static_assert((detail::Message<Messages> && ...),
                "molt: a ClientApi lists types that are declared with MOLT_MESSAGE");

  template <class M>
  static constexpr bool is_distinct = ((detail::name_of<M>() == detail::name_of<Messages>()) + ... + 0) == 1;
  static_assert((is_distinct<Messages> && ...), "molt: two messages of a ClientApi have the same name");

  template <class S, class M>
  static constexpr bool is_handled = requires { typename detail::ClientHandling<S, M>; };

 public:
  /// For on(NetFrame) to return. A request is answered with its handler's value, or with the code and the text of the
  /// molt::Error that it throws. A frame that cannot be handled, and has no id to answer, closes its connection.
  template <std::derived_from<NetService> S>
  static Task<> dispatch(S& service, const NetFrame& frame) {
    static_assert((is_handled<S, Messages> && ...),
                  "molt: a message of a ClientApi has no handler; add a public on(molt::ConnectionId, Message)");
    const detail::ClientRequest request = detail::ClientRequest::read(frame.data).value_or(detail::ClientRequest());
    const detail::ClientCaller caller(service, frame.connection, request.id);
    std::optional<Task<>> handling;
    const auto attempt = [&]<class M>(std::type_identity<M> /*message*/) {
      if constexpr (is_handled<S, M>) {
        if (request.name == detail::name_of<M>())
          handling = detail::handle_client<S, M>(service, caller, request.message);
      }
    };
    (attempt(std::type_identity<Messages>()), ...);
    return handling ? std::move(*handling) : detail::refuse_client(caller, request.name);
  }

  /// Any message as a frame for clients, to write() or broadcast().
  template <detail::Message M>
  static std::string push(const M& message) {
    static_cast<void>(&detail::client_push<M>);
    detail::Writer out;
    out.array(3);
    out.natural(static_cast<std::uint8_t>(detail::ApiFrame::notification));
    out.string(detail::name_of<M>());
    detail::write(out, message);
    return std::string(out.bytes());
  }
};

}  // namespace molt
