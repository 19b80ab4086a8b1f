/* Compiling this is the test: the ABI's headers are C, and everything that was released is still where it was. */
#include <molt/abi.h>
#include <molt/blobs_abi.h>
#include <molt/cluster_abi.h>
#include <molt/net_abi.h>

#define CHECK(name, condition) typedef char name[(condition) ? 1 : -1]
#define AT(type, member, offset) CHECK(type##_##member##_has_moved, offsetof(type, member) == (offset))
#define ENTRY(table, member, index) AT(table, member, 8 + 8 * (index))

CHECK(version, MOLT_ABI_VERSION == 1);
CHECK(sizes, sizeof(molt_bytes) == 16 && sizeof(molt_address) == 16 && sizeof(molt_target) == 32 &&
                 sizeof(molt_load) == 8 && sizeof(molt_sink) == 16);
CHECK(statuses,
      MOLT_OK == 0 && MOLT_TIMEOUT == 3 && MOLT_MAILBOX_FULL == 7 && MOLT_REFUSED == 10 && MOLT_CRASHED == 11);
CHECK(kinds, MOLT_SEND == 0 && MOLT_FAILURE == 3 && MOLT_START == 4 && MOLT_CONFIGURE == 8);

AT(molt_message, kind, 0);
AT(molt_message, type, 8);
AT(molt_message, from, 16);
AT(molt_message, payload, 32);
AT(molt_message, code, 48);

ENTRY(molt_host, allocate, 0);
ENTRY(molt_host, deallocate, 1);
ENTRY(molt_host, extension, 2);
ENTRY(molt_host, self, 3);
ENTRY(molt_host, now, 4);
ENTRY(molt_host, setting, 5);
ENTRY(molt_host, log_level, 6);
ENTRY(molt_host, log, 7);
ENTRY(molt_host, send, 8);
ENTRY(molt_host, send_when_ready, 9);
ENTRY(molt_host, call, 10);
ENTRY(molt_host, sleep, 11);
ENTRY(molt_host, offload, 12);
ENTRY(molt_host, cancel_wait, 13);
ENTRY(molt_host, keep, 14);
ENTRY(molt_host, reply, 15);
ENTRY(molt_host, fail, 16);
ENTRY(molt_host, forward, 17);
ENTRY(molt_host, fault, 18);
ENTRY(molt_host, set_timer, 19);
ENTRY(molt_host, cancel_timer, 20);
ENTRY(molt_host, launch, 21);
ENTRY(molt_host, stop, 22);
ENTRY(molt_host, kill, 23);
ENTRY(molt_host, register_name, 24);
ENTRY(molt_host, unregister_name, 25);
ENTRY(molt_host, lookup, 26);
ENTRY(molt_host, watch, 27);
ENTRY(molt_host, unwatch, 28);
ENTRY(molt_host, metric, 29);

ENTRY(molt_module, name, 0);
ENTRY(molt_module, schema, 1);
ENTRY(molt_module, create, 2);
ENTRY(molt_module, init, 3);
ENTRY(molt_module, release, 4);
ENTRY(molt_module, dispatch, 5);
ENTRY(molt_module, signal, 6);
ENTRY(molt_module, save, 7);
ENTRY(molt_module, restore, 8);
ENTRY(molt_module, tasks, 9);

ENTRY(molt_net, listen, 0);
ENTRY(molt_net, connect, 1);
ENTRY(molt_net, write, 2);
ENTRY(molt_net, read, 3);
ENTRY(molt_net, close, 4);
ENTRY(molt_net, set_paused, 5);
ENTRY(molt_net, hand_over, 6);
ENTRY(molt_net, fetch, 7);

ENTRY(molt_blobs, publish, 0);
ENTRY(molt_blobs, acquire, 1);
ENTRY(molt_blobs, release, 2);
ENTRY(molt_blobs, bytes, 3);
ENTRY(molt_blobs, is_current, 4);

ENTRY(molt_cluster, claim, 0);
ENTRY(molt_cluster, holds, 1);
ENTRY(molt_cluster, join, 2);
ENTRY(molt_cluster, leave, 3);
ENTRY(molt_cluster, members, 4);
ENTRY(molt_cluster, get, 5);
ENTRY(molt_cluster, set, 6);
