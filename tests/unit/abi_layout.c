/* Compiling this is the test: abi.h is C, and everything that was released is still where it was. */
#include <molt/abi.h>

#define CHECK(name, condition) typedef char name[(condition) ? 1 : -1]
#define AT(type, member, offset) CHECK(type##_##member##_has_moved, offsetof(type, member) == (offset))
#define HOST(member, index) AT(molt_host, member, 8 + 8 * (index))
#define MODULE(member, index) AT(molt_module, member, 8 + 8 * (index))

CHECK(version, MOLT_ABI_VERSION == 1);
CHECK(sizes, sizeof(molt_bytes) == 16 && sizeof(molt_address) == 16 && sizeof(molt_target) == 32 &&
                 sizeof(molt_load) == 8 && sizeof(molt_sink) == 16);
CHECK(statuses, MOLT_OK == 0 && MOLT_TIMEOUT == 3 && MOLT_MAILBOX_FULL == 7 && MOLT_REFUSED == 10);
CHECK(kinds, MOLT_SEND == 0 && MOLT_FAILURE == 3 && MOLT_START == 4 && MOLT_CONFIGURE == 8);

AT(molt_message, kind, 0);
AT(molt_message, type, 8);
AT(molt_message, from, 16);
AT(molt_message, payload, 32);
AT(molt_message, code, 48);

HOST(allocate, 0);
HOST(deallocate, 1);
HOST(extension, 2);
HOST(self, 3);
HOST(now, 4);
HOST(setting, 5);
HOST(log_level, 6);
HOST(log, 7);
HOST(send, 8);
HOST(send_when_ready, 9);
HOST(call, 10);
HOST(sleep, 11);
HOST(offload, 12);
HOST(cancel_wait, 13);
HOST(keep, 14);
HOST(reply, 15);
HOST(fail, 16);
HOST(forward, 17);
HOST(fault, 18);
HOST(set_timer, 19);
HOST(cancel_timer, 20);
HOST(launch, 21);
HOST(stop, 22);
HOST(kill, 23);
HOST(register_name, 24);
HOST(unregister_name, 25);
HOST(lookup, 26);
HOST(watch, 27);
HOST(unwatch, 28);
HOST(metric, 29);

MODULE(name, 0);
MODULE(schema, 1);
MODULE(create, 2);
MODULE(init, 3);
MODULE(release, 4);
MODULE(dispatch, 5);
MODULE(signal, 6);
MODULE(save, 7);
MODULE(restore, 8);
MODULE(tasks, 9);
