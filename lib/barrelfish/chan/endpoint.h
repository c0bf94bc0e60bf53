/* Endpoints, as raw channels and bindings share them. */
#ifndef CHAN_ENDPOINT_H
#define CHAN_ENDPOINT_H

#include "../event/event.h"

#include <barrelfish/lmp_endpoints.h>

/* Called disabled, with LMP_SIGNAL_ bits. */
typedef void endpoint_signal_fn(struct lmp_endpoint *endpoint, uint32_t signals);

struct lmp_endpoint {
    struct lmp_buffer *buffer;
    uint32_t cells, location;
    struct capref cap;
    endpoint_signal_fn *on_signal;

    /* Only for raw channels. */
    struct waitset_chanstate receiver, signal_receiver;
    uint32_t untaken_signals;
};

/* Make an endpoint whose buffer has `cells` cells, a power of two. */
errval_t libos_endpoint_open(struct lmp_endpoint *endpoint, uint32_t cells,
                             endpoint_signal_fn *on_signal);

/* End it everywhere, destroying the capabilities of unread messages. No signal follows. */
void libos_endpoint_close(struct lmp_endpoint *endpoint);

/* Make sure that there is a slot for the next capability. */
errval_t libos_endpoint_arm(struct lmp_endpoint *endpoint);

/* MONITOR_SEND to `target`, or to `iref` if that is NULL_CAP. */
errval_t libos_monitor_send(struct capref cap, struct capref target, iref_t iref, uint64_t flags,
                            uint64_t word);

static inline bool endpoint_has_message(const struct lmp_endpoint *endpoint)
{
    return endpoint->buffer->delivered != endpoint->buffer->consumed;
}

/* The oldest message, which must exist. */
static inline const struct lmp_cell *endpoint_peek(const struct lmp_endpoint *endpoint)
{
    compiler_barrier();
    return &endpoint->buffer->cells[endpoint->buffer->consumed & (endpoint->cells - 1)];
}

/* Drop the oldest message, and return whether a sender may have found the buffer full. */
static inline bool endpoint_consume(struct lmp_endpoint *endpoint)
{
    struct lmp_buffer *buffer = endpoint->buffer;
    uint32_t oldest = buffer->consumed;
    compiler_barrier();
    buffer->consumed = oldest + 1;
    return buffer->delivered - oldest >= endpoint->cells;
}

/* The slot with this capref_address(), or NULL_CAP for 0. */
static inline struct capref endpoint_slot(uint64_t address)
{
    if (likely(address == 0))
        return NULL_CAP;
    capaddr_t root = (address >> 32) & CAPREF_CROOT_MASK, low = (capaddr_t)address;
    if (unlikely(address & CAPREF_IN_ROOT))
        return (struct capref){{root, 0, CNODE_TYPE_ROOT}, low};
    cslot_t slot = low % L2_CNODE_SLOTS;
    return (struct capref){{root, low - slot, CNODE_TYPE_OTHER}, slot};
}

#endif
