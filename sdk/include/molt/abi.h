/* The contract between a molt node and a module. C99 and C++; the C++ SDK is a layer over this file alone.
 *
 * Only integers, handles and pointer-length pairs cross it, and no exception may. Tables grow at the end
 * only: read `size` before using a member that an older peer may lack.
 *
 * Threads
 *   [turn]  Called by, or only from within, the service's own callbacks. A service has one turn at a time,
 *           though not always on the same thread.
 *   [any]   Any thread, at any time.
 *
 * Lifetimes
 *   Unless a function says otherwise, a pointer passed in is valid until that function returns, and the
 *   receiver copies what it keeps. A molt_context is valid from `init` or `restore` until `release` returns.
 *
 * Payloads
 *   A message, a config and a state are each a MessagePack map keyed by field name; a reply is any
 *   MessagePack value. docs/abi.md gives the encoding and the schema text. */
#ifndef MOLT_ABI_H
#define MOLT_ABI_H

/* NOLINTBEGIN(modernize-*,performance-enum-size): this header is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MOLT_ABI_VERSION 1

/* Bytes or text, not terminated. `data` may be null when `size` is 0. */
typedef struct molt_bytes {
  const char* data;
  size_t size;
} molt_bytes;

/* One service of one run of one node. Opaque, and never reused. All zero is nobody. */
typedef struct molt_address {
  uint64_t node;
  uint64_t id;
} molt_address;

/* The service of that name ("name" or "name@node"), or the one at `address` when the name is empty. */
typedef struct molt_target {
  molt_address address;
  molt_bytes name;
} molt_target;

typedef uint32_t molt_status;
enum {
  MOLT_OK,
  MOLT_NO_SERVICE,
  MOLT_SERVICE_EXITED,
  MOLT_TIMEOUT,
  MOLT_UNHANDLED,
  MOLT_BAD_MESSAGE,
  MOLT_HANDLER_FAILED,
  MOLT_MAILBOX_FULL,
  MOLT_TOO_LARGE,
  MOLT_UNREACHABLE,
  MOLT_REFUSED, /* anything else that the node will not do, such as giving out a name twice */
  MOLT_CRASHED  /* only ever a failure's code: the isolated callee lost its process */
};

/* [any] The error code that a status stands for, as it appears in a failure. */
static inline const char* molt_status_code(molt_status status) {
  static const char* const codes[] = {"ok",          "no_service",     "service_exited", "timeout",   "unhandled",
                                      "bad_message", "handler_failed", "mailbox_full",   "too_large", "unreachable"};
  if (status == MOLT_CRASHED) return "crashed";
  return status < MOLT_REFUSED ? codes[status] : "refused";
}

/* [any] The type of the messages of this name: its 64-bit FNV-1a hash. */
static inline uint64_t molt_type(const char* name) {
  uint64_t hash = UINT64_C(14695981039346656037);
  for (; *name; ++name) hash = (hash ^ (uint8_t)*name) * UINT64_C(1099511628211);
  return hash;
}

enum { MOLT_LOG_DEBUG, MOLT_LOG_INFO, MOLT_LOG_WARN, MOLT_LOG_ERROR };
enum { MOLT_CLOCK_STEADY, MOLT_CLOCK_WALL };
enum { MOLT_METRIC_COUNTER, MOLT_METRIC_GAUGE };

/* What `dispatch` is given. A module ignores the kinds it does not know. */
enum {
  MOLT_SEND,    /* a message, a timer's included; no answer is expected */
  MOLT_CALL,    /* a message that must be answered, or kept, before dispatch returns */
  MOLT_REPLY,   /* the wait tagged `type` has succeeded with `payload` */
  MOLT_FAILURE, /* the wait tagged `type` has failed with `code`; `payload` is the cause, as text */
  /* The rest succeed by themselves when dispatch returns, unless it calls `fail`. Their `type` is the number of the
   * first generation that had this build, or 0 from a host that does not say. */
  MOLT_START,    /* the first dispatch after `init`; may be kept and answered later */
  MOLT_STOP,     /* the end is orderly, and queued work is done; may be kept and answered later */
  MOLT_SUSPEND,  /* the state is about to move to another generation */
  MOLT_RESUME,   /* the first dispatch after `restore`, or the next after a SUSPEND whose move failed */
  MOLT_CONFIGURE /* `payload` is the service's changed config */
};

typedef struct molt_message {
  uint32_t kind;
  uint64_t type;
  molt_address from;
  molt_bytes payload;
  molt_bytes code;
} molt_message;

/* The work that a service has begun and not finished, and that its saved state does not describe. */
typedef struct molt_load {
  uint32_t handlers; /* begun by messages: they count against max_in_flight, and a stop waits for them */
  uint32_t tasks;    /* all of it, handlers included: a service moves only when this is 0 */
} molt_load;

/* Where a module writes bytes for the host. Valid for the call that it is passed to. */
typedef struct molt_sink {
  void* target;
  void (*write)(void* target, molt_bytes bytes);
} molt_sink;

typedef struct molt_context molt_context;

/* In place of a kept reply's id: the message being dispatched. */
#define MOLT_CURRENT UINT64_C(0)
/* In place of a timeout. Times are nanoseconds throughout. */
#define MOLT_DEFAULT_TIMEOUT INT64_C(-1)
#define MOLT_FOREVER INT64_MAX

/* The host's functions. The table outlives every module.
 *
 * A function that takes a `tag` begins a wait, and returns its id. Unless it is cancelled, the wait ends in
 * exactly one later dispatch of MOLT_REPLY or MOLT_FAILURE that carries the tag, refusals included.
 *
 * During `save`, `restore` and `release` a service is inert: functions that would change anything do
 * nothing, and return MOLT_REFUSED or the id 0. A kept reply that a replaced instance passes to `fail` during
 * its `release` is failed by the host, unless an instance restored from the same state does so too.
 *
 * During the MOLT_RESUME that follows `restore`, what others would see is held, in order, until that dispatch has
 * succeeded; a status says what was known at the time. If it fails, what was held is dropped, and its waits,
 * timers, new names and listeners are undone. Logs, metrics and `offload` are never held.
 *
 * The same goes for every dispatch of an isolated module, until a later `save` has succeeded. After a crash, a kept
 * reply stays owed only if an instance restored from that state passes it to `fail` during its `release`. */
typedef struct molt_host {
  uint32_t abi_version;
  uint32_t size;

  /* [any] Pooled memory, aligned to 16 bytes, for short-lived blocks. Null when there is none. */
  void* (*allocate)(size_t size);
  /* [any] Takes back a block, given the size that was asked for. */
  void (*deallocate)(void* block, size_t size);

  /* [turn] An extension's table, of at least this revision, or null. It outlives every module. */
  const void* (*extension)(molt_context*, molt_bytes name, uint32_t revision);
  /* [turn] */
  molt_address (*self)(molt_context*);
  /* [turn] The node's steady or wall clock. The latter counts from 1970 UTC. */
  int64_t (*now)(molt_context*, uint32_t clock);
  /* [turn] The encoded value of a dotted key of the node's file, or no bytes. Valid as long as the context. */
  molt_bytes (*setting)(molt_context*, molt_bytes key);
  /* [turn] The lowest level that is logged. */
  uint32_t (*log_level)(molt_context*);
  /* [turn] */
  void (*log)(molt_context*, uint32_t level, molt_bytes text);

  /* [turn] Queues a message, or says why not. */
  molt_status (*send)(molt_context*, const molt_target* to, uint64_t type, molt_bytes payload);
  /* [turn] Waits for the message to be queued: as `send`, but a full mailbox is tried until the timeout. */
  uint64_t (*send_when_ready)(molt_context*, const molt_target* to, uint64_t type, molt_bytes payload, int64_t timeout,
                              uint64_t tag);
  /* [turn] Waits for the answer to a message. */
  uint64_t (*call)(molt_context*, const molt_target* to, uint64_t type, molt_bytes payload, int64_t timeout,
                   uint64_t tag);
  /* [turn] Waits at least this long, and then succeeds. */
  uint64_t (*sleep)(molt_context*, int64_t duration, uint64_t tag);
  /* [turn] Waits for `job(argument)`, which runs on a thread that is not a worker and makes no [turn] call.
   * The instance is neither released nor moved until the job has returned. Cancelling the wait does not stop
   * the job. Returns 0, and begins nothing, if too many jobs are queued. */
  uint64_t (*offload)(molt_context*, void (*job)(void*), void* argument, uint64_t tag);
  /* [turn] Forgets a wait: its end is never dispatched. */
  void (*cancel_wait)(molt_context*, uint64_t wait);

  /* [turn] Takes over the duty to answer the message being dispatched. The id stays valid across upgrades,
   * until one of the next three functions is given it. Returns 0 if no answer is owed. */
  uint64_t (*keep)(molt_context*);
  /* [turn] Answers a kept reply, or MOLT_CURRENT. Like the next two, does nothing if none is owed. */
  void (*reply)(molt_context*, uint64_t kept, molt_bytes payload);
  /* [turn] Answers with an error. `code` is a molt_status_code or the module's own word. */
  void (*fail)(molt_context*, uint64_t kept, molt_bytes code, molt_bytes text);
  /* [turn] Passes the duty on: `to` gets this message as a call from the original caller. */
  void (*forward)(molt_context*, uint64_t kept, const molt_target* to, uint64_t type, molt_bytes payload);
  /* [turn] Reports that handling the message so named went wrong. The host counts and logs it, and ends the
   * service for MOLT_HANDLER_FAILED if its policy says so. It answers nobody. */
  void (*fault)(molt_context*, molt_status status, molt_bytes message, molt_bytes text);

  /* [turn] Has a message dispatched to this service, never early: after `when` on the steady clock, or at
   * `when` on the wall clock; and then every `period`, unless that is 0. Returns the timer's id, or 0 if the
   * payload or the number of timers is past its limit. */
  uint64_t (*set_timer)(molt_context*, uint32_t clock, int64_t when, int64_t period, uint64_t type, molt_bytes payload);
  /* [turn] The timer is not dispatched again. Returns 0 if it had already ended. */
  uint32_t (*cancel_timer)(molt_context*, uint64_t timer);

  /* [turn] Waits for a new service to start; the reply is its address. `name` and `config` may be empty.
   * With `unique`, a service that already has the name is waited for and returned instead. */
  uint64_t (*launch)(molt_context*, molt_bytes module, molt_bytes name, molt_bytes config, uint32_t unique,
                     uint64_t tag);
  /* [turn] Asks a service of this node, which may be this one, to end in order. A `failure` that is not empty
   * is what its watchers and its supervisor are told went wrong. */
  molt_status (*stop)(molt_context*, const molt_target* service, molt_bytes failure);
  /* [turn] Ends a service of this node without waiting for its work. */
  molt_status (*kill)(molt_context*, const molt_target* service);
  /* [turn] Gives this service one more name. MOLT_REFUSED if it is taken, MOLT_BAD_MESSAGE if it is no name. */
  molt_status (*register_name)(molt_context*, molt_bytes name);
  /* [turn] Gives up one of this service's names. */
  void (*unregister_name)(molt_context*, molt_bytes name);
  /* [turn] Who has this name on this node, or nobody. */
  molt_address (*lookup)(molt_context*, molt_bytes name);
  /* [turn] Asks for one `Exited` message when that service ends, or at once if there is none. */
  void (*watch)(molt_context*, const molt_target* service);
  /* [turn] Withdraws a watch. A notice that is already queued still arrives. */
  void (*unwatch)(molt_context*, const molt_target* service);

  /* [turn] Adds to a counter or sets a gauge. MOLT_REFUSED for a bad name or one series too many. */
  molt_status (*metric)(molt_context*, uint32_t kind, molt_bytes name, double value);
} molt_host;

/* A module's descriptor. Members after `dispatch` may be null. */
typedef struct molt_module {
  uint32_t abi_version; /* MOLT_ABI_VERSION */
  uint32_t size;        /* sizeof(molt_module) */
  const char* name;     /* the file's name, less ".so" */

  /* [any] The messages, config and state, as JSON text that lives as long as the module. */
  const char* (*schema)(void);
  /* [any] A blank instance, or null. It makes no host call and has no side effect. */
  void* (*create)(void);
  /* [turn] Binds a new instance to its context. On failure, writes the cause to `error`. */
  molt_status (*init)(void* instance, const molt_host*, molt_context*, molt_bytes config, const molt_sink* error);
  /* [turn] Frees an instance. Follows every `create`, also when `init` or `restore` failed or never ran. */
  void (*release)(void* instance);
  /* [turn] */
  molt_load (*dispatch)(void* instance, const molt_message*);

  /* [any] Runs on the signaller's thread, even in the middle of a turn: it may touch atomics only.
   * A node gives one signal at a time. */
  void (*signal)(void* instance, int32_t number);
  /* [turn] Writes the state as `version` has it, changing nothing; on failure, writes the cause instead. */
  molt_status (*save)(void* instance, uint32_t version, const molt_sink* out);
  /* [turn] In place of `init`, for an instance that takes over a saved state. It has no side effect, since a
   * rehearsal only saves and releases the instance. That is in another process, where no other service is found. */
  molt_status (*restore)(void* instance, const molt_host*, molt_context*, molt_bytes config, uint32_t version,
                         molt_bytes state, const molt_sink* error);
  /* [turn] Writes an array that describes the unfinished work: maps of handler, waits_on, where and waited.
   * A service does not move while it lists any. */
  void (*tasks)(void* instance, const molt_sink* out);
} molt_module;

/* [any] The one symbol that a module exports. The descriptor is constant. */
__attribute__((visibility("default"))) const molt_module* molt_module_entry(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,performance-enum-size) */
#endif
