/* The "blobs" extension: immutable bytes that one service publishes, and that any service of the node reads in place.
 * The host owns and counts them, so they outlive upgrades of either side. abi.h explains [turn] and [any]. */
#ifndef MOLT_BLOBS_ABI_H
#define MOLT_BLOBS_ABI_H

/* NOLINTBEGIN(modernize-*): this header is C. */
#include <molt/abi.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MOLT_BLOBS_NAME "blobs"
#define MOLT_BLOBS_REVISION 1

typedef struct molt_blob molt_blob;

typedef struct molt_blobs {
  uint32_t revision;
  uint32_t size;

  /* [turn] Publishes a copy of `bytes` under one of this service's own keys, in one step, in place of what was there.
   * It is withdrawn when the service ends. MOLT_TOO_LARGE past 1 GiB, a key of 256 bytes, or 1,024 keys. */
  molt_status (*publish)(molt_context*, molt_bytes key, molt_bytes bytes);
  /* [turn] What that service of this node has published under the key, to be given to `release`. Null if there is
   * nothing, or the caller is inert. */
  const molt_blob* (*acquire)(molt_context*, const molt_target* publisher, molt_bytes key);
  /* [any] Gives up what one `acquire` took, also while inert. An instance does so by the end of its own release. */
  void (*release)(const molt_blob*);
  /* [any] Valid and unchanged until the blob is released. */
  molt_bytes (*bytes)(const molt_blob*);
  /* [any] 0 once the blob has been replaced or withdrawn. It takes no lock. */
  uint32_t (*is_current)(const molt_blob*);
} molt_blobs;

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */
#endif
