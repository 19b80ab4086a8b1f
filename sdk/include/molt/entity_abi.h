/* The "entity" extension: an entity's key, and its posts. A node without [[entity]] has no such extension. abi.h
 * explains the thread marks, the lifetimes and inert services.
 *
 * `post` and `cancel` are a part of the entity's next commit. They are for a module whose schema has `"posts": true`.
 * Each writes the cause to `out` if it is refused. A dispatch that calls `fail` or `fault` after a refusal is undone as
 * if it had crashed, so that no state is stored without its posts. */
#ifndef MOLT_ENTITY_ABI_H
#define MOLT_ENTITY_ABI_H

/* NOLINTBEGIN(modernize-*,performance-enum-size): this header is C. */
#include <molt/abi.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MOLT_ENTITY_NAME "entity"
#define MOLT_ENTITY_REVISION 1

typedef struct molt_entity {
  uint32_t revision;
  uint32_t size;

  /* [turn] Writes the entity's key; or nothing, for a service that is no entity. */
  void (*key)(molt_context*, const molt_sink* out);
  /* [turn] Has the entity named `to` called with a message once: at the wall time `due`, or with 0 as soon as it can
   * be. Writes the post's number, encoded. The type 0 is refused with `payload` as the cause: for a post that the
   * module could not encode. */
  molt_status (*post)(molt_context*, molt_bytes to, uint64_t type, molt_bytes payload, int64_t due,
                      const molt_sink* out);
  /* [turn] Takes back the post of that receiver, time and number, unless it has been handled. */
  molt_status (*cancel)(molt_context*, molt_bytes to, int64_t due, uint64_t number, const molt_sink* out);
} molt_entity;

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,performance-enum-size) */
#endif
