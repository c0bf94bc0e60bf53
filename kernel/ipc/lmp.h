/* Messages and signals to endpoints on this core. Buffers are user memory: whatever the receiver
 * writes there, the CPU driver touches nothing outside them. */
#ifndef KERNEL_IPC_LMP_H
#define KERNEL_IPC_LMP_H

#include "cap/dispatcher.h"
#include <barrelfish_kpi/lmp.h>

/* Whether a buffer of `cells` cells, perhaps with IPC_PORT, fits at `location`; else
 * SYS_ERR_ENDPOINT_BUFFER. */
errval_t lmp_check_buffer(const struct dcb *dcb, uint64_t location, uint64_t cells);

/* Put a new endpoint with a checked buffer into an empty slot. SYS_ERR_RESTART if the search
 * for its serial has to go on. */
errval_t lmp_create_endpoint(struct core *core, struct slot *dest, struct dcb *dcb,
                             uint32_t location, uint64_t cells);

/* The local endpoint with this name, or failing that a wrapper of it, or NULL. */
struct slot *lmp_find_endpoint(const struct core *core, uint64_t name);

/* Send the running dispatcher's message to a local endpoint. `payload` is a copyable slot or NULL;
 * with one, no work may be pending, and some may be left. A failure changes nothing. */
errval_t lmp_send(struct core *core, const struct slot *endpoint, struct slot *payload,
                  uint64_t flags, uint64_t user_words, uint64_t length);

/* Deliver a message of one word, and return the empty slot that the caller must now fill.
 * SYS_ERR_LMP_NO_TARGET, _LMP_BUF_OVERFLOW or _LMP_CAPTRANSFER_DST_SLOT change nothing. */
errval_t lmp_accept(struct core *core, const struct slot *endpoint,
                    const struct monitor_request *send, struct slot **dest);

/* Raise signals at a local endpoint. False if its dispatcher cannot take them. */
bool lmp_signal(struct core *core, const struct slot *endpoint, uint32_t signals);

/* Raise LMP_SIGNAL_NOTIFY for another core or a device, and let the receiver run at once. A name
 * that is no longer live is ignored. */
void lmp_signal_name(struct core *core, uint64_t name);

/* Pair two endpoint slots, so that emptying `watched` signals at `watcher`, which is local.
 * Neither is a wrapper. */
void lmp_watch(struct core *core, struct slot *watched, struct slot *watcher);

/* Undo an endpoint slot's pairing, if it has one. */
void lmp_end_watch(struct core *core, struct slot *slot, bool is_being_emptied);

#endif
