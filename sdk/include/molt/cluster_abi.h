/* The "cluster" extension: what answers to `NAME@*`, and values that all nodes share. A node without [cluster] is a
 * cluster of one. abi.h explains the thread marks, the lifetimes, waits and inert services.
 *
 * The maps called Claim and NameLost below have the fields of the structs of the same names in cluster.hpp. */
#ifndef MOLT_CLUSTER_ABI_H
#define MOLT_CLUSTER_ABI_H

/* NOLINTBEGIN(modernize-*,performance-enum-size): this header is C. */
#include <molt/abi.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MOLT_CLUSTER_NAME "cluster"
#define MOLT_CLUSTER_REVISION 1

typedef struct molt_cluster {
  uint32_t revision;
  uint32_t size;

  /* [turn] Waits for a Claim, which says who holds the name after this service has tried to take it. A holder keeps
   * the name until it leaves it, ends, or is sent NameLost. */
  uint64_t (*claim)(molt_context*, molt_bytes name, int64_t timeout, uint64_t tag);
  /* [turn] Nonzero if this service holds the name at this instant, whatever notice is still in its mailbox. */
  uint32_t (*holds)(molt_context*, molt_bytes name);
  /* [turn] Has this service share the name's messages with the others that join it. MOLT_BAD_MESSAGE if it is no
   * name. */
  molt_status (*join)(molt_context*, molt_bytes name);
  /* [turn] Undoes a join, or a claim that was won. */
  void (*leave)(molt_context*, molt_bytes name);
  /* [turn] Writes an array of the addresses that have claimed or joined the name, as far as this node has heard. */
  void (*members)(molt_context*, molt_bytes name, const molt_sink* out);

  /* [turn] Waits for the key's encoded value, which is null if it has none. A node's gets and sets run in order. */
  uint64_t (*get)(molt_context*, molt_bytes key, int64_t timeout, uint64_t tag);
  /* [turn] Waits for the encoded value to be stored. Null removes the key. */
  uint64_t (*set)(molt_context*, molt_bytes key, molt_bytes value, int64_t timeout, uint64_t tag);
} molt_cluster;

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,performance-enum-size) */
#endif
