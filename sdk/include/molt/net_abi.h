/* The "net" extension: sockets. abi.h explains the thread marks, the lifetimes, waits and inert services.
 *
 * Listeners and connections have ids, which are never 0 and never reused. Each belongs to one service, and is closed
 * when that ends. The owner gets its events as messages. Those, and the maps called NetOptions, Listener, HttpRequest
 * and HttpResponse below, have the fields of the structs of the same names in net_messages.hpp. */
#ifndef MOLT_NET_ABI_H
#define MOLT_NET_ABI_H

/* NOLINTBEGIN(modernize-*,performance-enum-size): this header is C. */
#include <molt/abi.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MOLT_NET_NAME "net"
#define MOLT_NET_REVISION 1

/* A flag of `write`: a WebSocket sends the frame as text. */
#define MOLT_NET_TEXT UINT32_C(1)
/* In place of the size of a `read`: a line, which comes without its LF or CRLF. */
#define MOLT_NET_LINE UINT64_MAX

typedef struct molt_net {
  uint32_t revision;
  uint32_t size;

  /* [turn] Listens with these NetOptions, which may be empty. Writes a Listener to `out`, or else the cause. */
  molt_status (*listen)(molt_context*, molt_bytes address, molt_bytes options, const molt_sink* out);
  /* [turn] Waits for a connection to be made; the reply is its id. */
  uint64_t (*connect)(molt_context*, molt_bytes address, molt_bytes options, int64_t timeout, uint64_t tag);
  /* [turn] Queues one frame for each of these connections, whoever owns them, and returns how many took it. `peer` is
   * where a UDP listener sends it, and is otherwise empty. */
  size_t (*write)(molt_context*, const uint64_t* connections, size_t count, molt_bytes data, uint32_t flags,
                  molt_bytes peer);
  /* [turn] Waits for exactly `size` bytes of an own connection whose framing is `manual`; the reply is a binary.
   * A read that fails closes the connection. One whose wait is cancelled still takes its bytes. */
  uint64_t (*read)(molt_context*, uint64_t connection, uint64_t size, int64_t timeout, uint64_t tag);
  /* [turn] Closes a listener or a connection, whoever owns it. What was written is flushed first, and frames that
   * have not been dispatched are dropped. */
  void (*close)(molt_context*, uint64_t id, molt_bytes reason);
  /* [turn] Holds back all events of an own connection, those that are queued included, or lets them go on. */
  molt_status (*set_paused)(molt_context*, uint64_t connection, uint32_t paused);
  /* [turn] Gives an own connection, no longer paused, to a service of this node, with every event that has not been
   * dispatched. Nothing changes unless the result is MOLT_OK. */
  molt_status (*hand_over)(molt_context*, uint64_t connection, const molt_target* to);
  /* [turn] Waits for the HttpResponse to an HttpRequest. */
  uint64_t (*fetch)(molt_context*, molt_bytes request, int64_t timeout, uint64_t tag);
} molt_net;

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,performance-enum-size) */
#endif
