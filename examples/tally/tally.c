/* A module in plain C, against abi.h alone. It counts its Bump messages, and keeps the count across upgrades. */
#include <molt/abi.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  const molt_host* host;
  molt_context* context;
  uint32_t count;
} tally;

/* A count is written as a MessagePack uint32, and the state as a map of that one field. */
enum { count_size = 5, key_size = 7 };
static const char state_key[] =
    "\x81\xa5"
    "count";

static molt_bytes text(const char* string) { return (molt_bytes){string, strlen(string)}; }

static molt_bytes write_count(char out[count_size], uint32_t count) {
  out[0] = '\xce';
  for (int i = 1; i < count_size; ++i) out[i] = (char)(count >> (32 - 8 * i));
  return (molt_bytes){out, count_size};
}

static const char* schema(void) {
  return "{\"messages\": {\"Bump\": {\"type\": {\"struct\": \"Bump\", \"fields\": {}}, \"reply\": \"u32\"}},"
         " \"state\": {\"struct\": \"Tally\", \"fields\": {\"count\": \"u32\"}}}";
}

static void* create(void) { return calloc(1, sizeof(tally)); }

static molt_status init(void* instance, const molt_host* host, molt_context* context, molt_bytes config,
                        const molt_sink* error) {
  (void)config, (void)error;
  *(tally*)instance = (tally){host, context, 0};
  return MOLT_OK;
}

static molt_load dispatch(void* instance, const molt_message* message) {
  tally* self = instance;
  char reply[count_size];
  if (message->kind != MOLT_SEND && message->kind != MOLT_CALL) return (molt_load){0, 0};
  if (message->type == molt_type("Bump")) {
    self->host->reply(self->context, MOLT_CURRENT, write_count(reply, ++self->count));
  } else {
    self->host->fail(self->context, MOLT_CURRENT, text(molt_status_code(MOLT_UNHANDLED)),
                     text("tally only handles Bump"));
  }
  return (molt_load){0, 0};
}

static molt_status save(void* instance, uint32_t version, const molt_sink* out) {
  char count[count_size];
  (void)version;
  out->write(out->target, text(state_key));
  out->write(out->target, write_count(count, ((tally*)instance)->count));
  return MOLT_OK;
}

static molt_status restore(void* instance, const molt_host* host, molt_context* context, molt_bytes config,
                           uint32_t version, molt_bytes state, const molt_sink* error) {
  tally* self = instance;
  (void)version;
  if (state.size != key_size + count_size || memcmp(state.data, state_key, key_size) != 0 ||
      state.data[key_size] != '\xce') {
    error->write(error->target, text("the state is not one that tally saved"));
    return MOLT_BAD_MESSAGE;
  }
  init(self, host, context, config, error);
  for (int i = 1; i < count_size; ++i) self->count = self->count << 8 | (uint8_t)state.data[key_size + i];
  return MOLT_OK;
}

const molt_module* molt_module_entry(void) {
  static const molt_module descriptor = {.abi_version = MOLT_ABI_VERSION,
                                         .size = sizeof(molt_module),
                                         .name = "tally",
                                         .schema = schema,
                                         .create = create,
                                         .init = init,
                                         .release = free,
                                         .dispatch = dispatch,
                                         .save = save,
                                         .restore = restore};
  return &descriptor;
}
