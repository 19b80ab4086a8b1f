// From a client's numbered messages to typed handlers.
#pragma once

#include <molt/net.hpp>

namespace molt {

/// A message that clients send, by its number. The service handles it in on(ConnectionId, M), which may be a coroutine.
template <std::uint32_t Id, class M>
struct FromClient {
  static constexpr std::uint32_t id = Id;
  static constexpr bool incoming = true;
  using Message = M;
};

/// A message that clients are sent.
template <std::uint32_t Id, class M>
struct ToClient : FromClient<Id, M> {
  static constexpr bool incoming = false;
};

/// The usual format of a frame: a little-endian 16-bit number, and then a MOLT_STRUCT as MessagePack. Another format
/// has the same three functions, and may derive from this to keep some.
struct PackedFormat {
  /// Takes the number off the front of a frame. Nothing, if it has none.
  static std::optional<std::uint32_t> take_id(std::string_view& frame) {
    if (frame.size() < 2) return std::nullopt;
    const std::uint32_t low = static_cast<std::uint8_t>(frame[0]);
    const std::uint32_t high = static_cast<std::uint8_t>(frame[1]);
    frame.remove_prefix(2);
    return low | (high << 8U);
  }

  /// False if the body is not an M.
  template <class M>
  static bool decode(std::string_view body, M& message) try {
    if (!body.empty()) detail::decode_into(detail::Reader(body), message);
    return true;
  } catch (const Error&) {
    return false;
  }

  /// The whole frame.
  template <class M>
  static std::string encode(std::uint32_t id, const M& message) {
    if (id > UINT16_MAX) throw std::invalid_argument("a message's number does not fit in 16 bits");
    return std::string{static_cast<char>(id), static_cast<char>(id >> 8U)} + detail::encode(message);
  }
};

/// A list of FromClient and ToClient, in a format.
template <class Format, class... Route>
class Protocol {
  template <class R>
  static constexpr bool is_distinct = ((R::id == Route::id && R::incoming == Route::incoming) + ...) == 1;
  static_assert((is_distinct<Route> && ...), "molt: two messages of a Protocol have one number and one direction");

 public:
  /// For on(NetFrame) to return. A frame that is none of the FromClient messages closes its connection, as bad_frame.
  template <class S>
  static Task<> dispatch(S& service, const NetFrame& frame) {
    std::string_view body = frame.data;
    const std::optional<std::uint32_t> id = Format::take_id(body);
    std::optional<Task<>> handling;
    const auto attempt = [&]<class R>(R /*route*/) {
      if constexpr (R::incoming) {
        if (id != R::id) return;
        typename R::Message message{};
        if (Format::decode(body, message)) handling = handle(service, frame.connection, std::move(message));
      }
    };
    (attempt(Route()), ...);
    return handling ? std::move(*handling) : refuse(service, frame.connection);
  }

  /// A listed message as a frame, for write() or broadcast().
  template <class M>
  static std::string encode(const M& message) {
    return Format::encode(id_of<M>(), message);
  }

  /// The message in a frame, if that is an M.
  template <class M>
  static std::optional<M> decode(std::string_view frame) {
    M message{};
    if (Format::take_id(frame) != id_of<M>() || !Format::decode(frame, message)) return std::nullopt;
    return message;
  }

 private:
  template <class M>
  static constexpr std::uint32_t id_of() {
    constexpr std::uint32_t id = std::max({(std::same_as<M, typename Route::Message> ? Route::id : 0)...});
    static_assert((std::same_as<M, typename Route::Message> || ...), "molt: this message is not in the Protocol");
    static_assert(((!std::same_as<M, typename Route::Message> || Route::id == id) && ...),
                  "molt: this message has two numbers in the Protocol");
    return id;
  }

  template <class S, class M>
  static Task<> handle(S& service, ConnectionId connection, M message) {
    static_assert(
        requires { service.on(connection, std::move(message)); },
        "molt: a FromClient message has no handler; add a public on(molt::ConnectionId, Message)");
    if constexpr (std::is_void_v<decltype(service.on(connection, std::move(message)))>) {
      service.on(connection, std::move(message));
    } else {
      co_await service.on(connection, std::move(message));
    }
    co_return;
  }

  template <class S>
  static Task<> refuse(S& service, ConnectionId connection) {
    service.close(connection, "bad_frame");
    co_return;
  }
};

}  // namespace molt
